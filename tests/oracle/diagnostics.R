# R's Box-Cox powers and influence measures for models of the penguins.
#
#     Rscript diagnostics.R > diagnostics.json
#
# diagnostics.json was made by R 4.5.3 with car and jsonlite.
penguins <- read.csv("../../src/betahat/io/examples/penguins.csv", stringsAsFactors = TRUE)

record <- function(formula, weights = NULL, rows = 344) {
  d <- penguins[seq_len(rows), ]
  fit <- function(f) do.call(lm, list(f, d, weights = if (!is.null(weights)) eval(str2lang(weights), d)))
  m <- fit(as.formula(formula))
  y <- eval(as.formula(formula)[[2]], d)
  logs <- log(y[as.integer(names(resid(m)))])
  loglik <- function(power) {
    z <- car::bcPower(y / exp(mean(logs)), power)
    f <- update(formula(m), z ~ .)
    environment(f) <- environment()
    as.numeric(logLik(fit(f))) - sum(logs)
  }
  best <- optimize(loglik, c(-8, 8), maximum = TRUE, tol = 1e-9)
  limit <- function(end) {
    below <- function(power) loglik(power) - best$objective + qchisq(0.95, 1) / 2
    uniroot(below, sort(c(best$maximum, end)), tol = 1e-11)$root
  }
  outliers <- car::outlierTest(m, cutoff = Inf, n.max = 3)
  first <- 1:12
  list(
    formula = formula, weights = weights, rows = rows,
    car = if (is.null(weights) && !anyNA(coef(m))) unname(car::powerTransform(m)$lambda),
    power = best$maximum, limits = c(limit(-20), limit(20)), loglik = sapply(c(-1, 0, 1), loglik),
    row = as.integer(names(resid(m)))[first], leverage = unname(hatvalues(m)[first]),
    student_residual = unname(rstudent(m)[first]), cooks_d = unname(cooks.distance(m)[first]),
    dffits = unname(dffits(m)[first]), dfbetas = as.list(data.frame(dfbetas(m)[first, ], check.names = FALSE)),
    outliers = as.integer(names(outliers$rstudent)), p_value = pmin(unname(outliers$bonf.p), 1)
  )
}

cat(jsonlite::toJSON(list(
  record("body_mass_g ~ flipper_length_mm"),
  record("body_mass_g ~ flipper_length_mm * species + sex"),
  record("bill_length_mm ~ 0 + species + log(body_mass_g)"),
  record("bill_length_mm ~ bill_depth_mm + species", "1/body_mass_g^2"),
  record("bill_depth_mm ~ flipper_length_mm + I(2 * flipper_length_mm) + island"),
  record("I(body_mass_g - 2690) ~ species:sex:factor(year)"),
  record("body_mass_g ~ bill_depth_mm", rows = 16)
), auto_unbox = TRUE, digits = NA, null = "null"), "\n")
