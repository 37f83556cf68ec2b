# The numbers behind R's plots of some models of the first penguins of each species.
#
#     Rscript plots.R > plots.json
#
# plots.json was made by R 4.5.3 with jsonlite.
d <- read.csv("../../src/betahat/io/examples/penguins.csv")[c(1:20, 153:172, 277:296), ]
rownames(d) <- NULL

record <- function(formula, weighted) {
  m <- if (weighted) lm(as.formula(formula), d, weights = bill_depth_mm) else lm(as.formula(formula), d)
  w <- if (weighted) weights(m) else rep(1, nobs(m))
  e <- weighted.residuals(m)
  r <- rstandard(m)
  X <- model.matrix(m)
  y <- model.response(model.frame(m))
  top <- function(x) names(sort(abs(x), decreasing = TRUE))[1:3]
  list(
    formula = formula, weights = if (weighted) "bill_depth_mm",
    fitted = fitted(m), residual = e, standardised = r, leverage = hatvalues(m),
    normal = sort(qqnorm(r, plot.it = FALSE)$x), quartiles = quantile(r, c(0.25, 0.75)),
    smooth = list(lowess(fitted(m), e), lowess(fitted(m), sqrt(abs(r))), lowess(hatvalues(m), r)),
    named = list(top(e), top(r), top(r), top(cooks.distance(m))),
    added_x = lm.wfit(X[, -2, drop = FALSE], X[, 2], w)$residuals,
    added_y = lm.wfit(X[, -2, drop = FALSE], y, w)$residuals
  )
}

cat(jsonlite::toJSON(auto_unbox = TRUE, null = "null", digits = I(10), list(
  record("body_mass_g ~ bill_length_mm", FALSE),
  record("log(body_mass_g) ~ bill_length_mm * species + sex", TRUE)
)), "\n", sep = "")
