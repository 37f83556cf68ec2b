# R's stepwise searches, best subsets and cross-validation on the penguins.
#
#     Rscript selection.R > selection.json
#
# selection.json was made by R 4.5.3 with leaps 3.2 and jsonlite.
d <- na.omit(read.csv("../../src/betahat/io/examples/penguins.csv", stringsAsFactors = TRUE))

stepwise <- function(formula, direction, criterion, weights = NULL) {
  w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  full <- lm(as.formula(formula), d, weights = w)
  start <- if (direction == "forward") lm(body_mass_g ~ 1, d, weights = w) else full
  k <- if (criterion == "aic") 2 else log(nrow(d))
  m <- step(start, list(lower = ~1, upper = formula(full)), direction = direction, k = k, trace = 0)
  list(
    formula = formula, direction = direction, criterion = criterion, weights = weights,
    moves = I(as.character(m$anova$Step[-1])), rss = deviance(m), aic = AIC(m), bic = BIC(m)
  )
}

steps <- list()
for (formula in c("body_mass_g ~ .", "body_mass_g ~ (species + sex + bill_length_mm + bill_depth_mm + year)^2")) {
  for (direction in c("backward", "forward", "both")) {
    for (criterion in c("aic", "bic")) steps <- c(steps, list(stepwise(formula, direction, criterion)))
    steps <- c(steps, list(stepwise(formula, direction, "aic", "bill_length_mm")))
  }
}
steps <- c(steps, list(stepwise("body_mass_g ~ species * island + sex + year", "backward", "aic")))

formula <- paste(
  "body_mass_g ~ bill_length_mm + bill_depth_mm + flipper_length_mm + year + sex + log(bill_length_mm) +",
  "I(bill_depth_mm^2) + sqrt(flipper_length_mm) + I(bill_length_mm / bill_depth_mm) + I(year == 2008)"
)
s <- summary(leaps::regsubsets(as.formula(formula), d, nvmax = 10))
subsets <- list(formula = formula, rss = s$rss, r2 = s$rsq, adj_r2 = s$adjr2, cp = s$cp)

formula <- "body_mass_g ~ flipper_length_mm * species + sex"
held_out <- function(out) d$body_mass_g[out] - predict(lm(as.formula(formula), d[!out, ]), d[out, ])
by_year <- lapply(2007:2009, function(year) held_out(d$year == year))
one_out <- sapply(seq_len(nrow(d)), function(i) held_out(seq_len(nrow(d)) == i))
cv <- list(
  formula = formula, year = mean(unlist(by_year)^2), years = sapply(by_year, function(e) mean(e^2)),
  loo = mean(one_out^2), loo_se = sd(one_out^2) / sqrt(nrow(d))
)
cat(jsonlite::toJSON(list(steps = steps, subsets = subsets, cv = cv), auto_unbox = TRUE, digits = NA, null = "null"), "\n")
