# R's tests, covariances and diagnostics for models of the penguins.
#
#     Rscript inference.R > inference.json
#
# inference.json was made by R 4.5.3 with car, lmtest, sandwich and jsonlite.
suppressMessages({ library(car); library(lmtest); library(sandwich) })
Anova <- function(...) suppressMessages(car::Anova(...))
options(warn = -1)
penguins <- read.csv("../../src/betahat/io/examples/penguins.csv", stringsAsFactors = TRUE)

model <- function(formula, weights = NULL, rows = 344, sums = FALSE) {
  if (sums) { old <- options(contrasts = c("contr.sum", "contr.poly")); on.exit(options(old)) }
  d <- penguins[seq_len(rows), ]
  do.call(lm, list(as.formula(formula), d, weights = if (!is.null(weights)) eval(str2lang(weights), d)))
}
covariances <- list(
  classical = vcov,
  HC0 = function(m) vcovHC(m, "HC0"), HC1 = function(m) vcovHC(m, "HC1"),
  HC2 = function(m) vcovHC(m, "HC2"), HC3 = function(m) vcovHC(m, "HC3"),
  HAC = function(m) NeweyWest(m, lag = 3, prewhite = FALSE, adjust = TRUE),
  cluster = function(m) vcovCL(m, penguins[names(resid(m)), "flipper_length_mm"], type = "HC1")
)
of_terms <- function(table, column, m) I(table[labels(terms(m)), column])

record <- function(formula, weights = NULL, rows = 344) {
  m <- model(formula, weights, rows)
  sums <- model(formula, weights, rows, sums = TRUE)
  whole <- !anyNA(coef(m))
  intercept <- attr(terms(m), "intercept") == 1
  last <- tail(which(!is.na(coef(m))), 2)
  L <- diag(length(coef(m)))[last, ]
  inference <- lapply(covariances, function(of) {
    V <- of(m)
    list(
      se = I(unname(sqrt(diag(V))[names(coef(m))])),
      joint = if (whole) linearHypothesis(m, L, c(1, 2), vcov. = V)$F[2],
      type2 = if (whole && intercept) of_terms(Anova(m, type = 2, vcov. = V), "F", m),
      type3 = if (whole) of_terms(Anova(sums, type = 3, vcov. = of(sums)), "F", m)
    )
  })
  two <- if (intercept) Anova(m, type = 2)
  # lmtest ignores or refuses weights, so it is given the rescaled rows, which are the same model.
  root <- sqrt(if (is.null(weights)) 1 else weights(m))
  X <- model.matrix(m)[, !is.na(coef(m))]
  offset <- if (is.null(m$offset)) 0 else m$offset
  y <- (model.response(m$model) - offset) * root
  f <- fitted(m) - offset
  Z <- X * root
  z <- resid(m) * root
  scaled <- lm(y ~ 0 + Z)
  plain <- is.null(weights) && whole && is.null(m$offset)
  reset <- if (plain) resettest(m) else with(
    anova(scaled, lm(y ~ 0 + Z + I(f^2 * root) + I(f^3 * root))), list(statistic = F[2], p.value = `Pr(>F)`[2])
  )
  aux <- lm(I(z^2) ~ X)
  bp <- if (plain && intercept) bptest(m) else list(
    statistic = nobs(m) * summary(aux)$r.squared,
    p.value = pchisq(nobs(m) * summary(aux)$r.squared, aux$rank - 1, lower.tail = FALSE)
  )
  tests <- list(reset, dwtest(scaled, alternative = "two.sided", iterations = 200), bp, shapiro.test(z))
  shown <- unique(c(1:8, order(-cooks.distance(m))[1:5]))
  list(
    formula = formula, weights = weights, rows = rows, inference = inference,
    type1 = list(term = rownames(anova(m)), df = anova(m)$Df, sum_sq = anova(m)$`Sum Sq`, p_value = anova(m)$`Pr(>F)`),
    type2 = if (intercept) list(df = of_terms(two, "Df", m), sum_sq = of_terms(two, "Sum Sq", m)),
    vif = if (whole && intercept && length(labels(terms(m))) > 1) unname(as.matrix(suppressMessages(vif(m)))[, 1]),
    check = list(
      statistic = unname(sapply(tests, `[[`, "statistic")), p_value = unname(sapply(tests, `[[`, "p.value"))
    ),
    influential = as.integer(names(sort(-cooks.distance(m))[1:5])),
    augment = lapply(list(
      row = as.integer(names(resid(m))), fitted = fitted(m), residual = resid(m), leverage = hatvalues(m),
      std_residual = rstandard(m), student_residual = rstudent(m), cooks_d = cooks.distance(m)
    ), function(column) unname(column[shown]))
  )
}

nested <- function(formulas, weights = NULL) {
  models <- lapply(formulas, model, weights)
  table <- do.call(anova, models)
  pair <- tail(models, 2)
  by_name <- all(names(coef(pair[[1]])) %in% names(coef(pair[[2]]))) && is.null(pair[[1]]$offset)
  list(
    formulas = formulas, weights = weights, df = table$Df, sum_sq = table$`Sum of Sq`, statistic = table$F,
    p_value = table$`Pr(>F)`, HC3 = if (by_name) waldtest(pair[[1]], pair[[2]], vcov = vcovHC)$F[2]
  )
}

cat(jsonlite::toJSON(auto_unbox = TRUE, digits = I(12), null = "null", na = "null", list(
  models = list(
    record("body_mass_g ~ flipper_length_mm + bill_length_mm + species"),
    record("body_mass_g ~ bill_depth_mm * species + sex", "1/bill_length_mm^2"),
    record("bill_length_mm ~ species * sex * factor(year) + bill_depth_mm"),
    record("bill_depth_mm ~ bill_length_mm + body_mass_g", rows = 30),
    record("body_mass_g ~ bill_depth_mm + sex", "bill_length_mm", rows = 60),
    record("body_mass_g ~ 0 + species * sex + bill_depth_mm"),
    record("body_mass_g ~ 0 + bill_length_mm + bill_depth_mm"),
    record("body_mass_g ~ species * island + bill_length_mm"),
    record("log(body_mass_g) ~ cut(bill_length_mm, 8) + bill_depth_mm + offset(log(flipper_length_mm))"),
    record("body_mass_g ~ species / bill_length_mm + sex:bill_depth_mm"),
    record("body_mass_g ~ species / sex + bill_depth_mm")
  ),
  nested = list(
    nested(c("body_mass_g ~ 1", "body_mass_g ~ species", "body_mass_g ~ species * bill_depth_mm")),
    nested(c("body_mass_g ~ bill_depth_mm", "body_mass_g ~ species + bill_depth_mm"), "bill_length_mm"),
    nested(c("body_mass_g ~ species * bill_depth_mm", "body_mass_g ~ bill_depth_mm")),
    nested(c("body_mass_g ~ 0 + bill_depth_mm", "body_mass_g ~ bill_depth_mm + species")),
    nested(c("body_mass_g ~ I(bill_depth_mm + bill_length_mm)", "body_mass_g ~ bill_depth_mm + bill_length_mm")),
    nested(c("body_mass_g ~ offset(50 * flipper_length_mm)", "body_mass_g ~ flipper_length_mm + island"), "year"),
    nested(c("body_mass_g ~ species + island", "body_mass_g ~ 0 + species:island + bill_depth_mm"))
  )
)), "\n")
