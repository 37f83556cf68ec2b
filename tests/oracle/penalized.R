# glmnet's and pls's fits to the penguins, with a fold for each year.
#
#     Rscript penalized.R > penalized.json
#
# penalized.json was made by R 4.5.3 with glmnet 5.0, pls 2.9.0 and jsonlite.
d <- na.omit(read.csv("../../src/betahat/io/examples/penguins.csv", stringsAsFactors = TRUE))
y <- d$body_mass_g
fold <- d$year - 2006

shrunk <- function(formula, alpha, weights = NULL) {
  x <- model.matrix(as.formula(formula), d)
  intercept <- colnames(x)[1] == "(Intercept)"
  if (intercept) x <- x[, -1]
  w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  penalties <- c(300, 100, 30, 10, 3)
  found <- glmnet::cv.glmnet(
    x, y, w, lambda = penalties, foldid = fold, alpha = alpha, intercept = intercept,
    control = list(thresh = 1e-24, maxit = 1e9)
  )
  usual <- glmnet::glmnet(x, y, weights = w, alpha = alpha, intercept = intercept)$lambda
  coefficients <- as.matrix(coef(found$glmnet.fit))
  list(
    formula = formula, l1_ratio = alpha, weights = weights, penalty = penalties, usual = usual[1:4],
    path = unname(t(if (intercept) coefficients else coefficients[-1, ])), r2 = found$glmnet.fit$dev.ratio,
    nonzero = found$glmnet.fit$df, cv_mse = found$cvm, cv_se = found$cvsd, chosen = c(found$lambda.min, found$lambda.1se)
  )
}

components <- function(name, method) {
  x <- model.matrix(body_mass_g ~ . - year, d)[, -1]
  m <- method(y ~ x, scale = TRUE, validation = "CV", segments = split(seq_along(y), fold))
  list(
    method = name, slopes = unname(t(m$coefficients[, 1, ] / m$scale)), x_variance = unname(cumsum(m$Xvar) / m$Xtotvar),
    cv_mse = unname(m$validation$PRESS[1, ] / length(y))
  )
}

fits <- list()
for (alpha in c(1, 0.3, 0)) {
  fits <- c(fits, list(
    shrunk("body_mass_g ~ . - year", alpha),
    shrunk("body_mass_g ~ species * sex + log(bill_length_mm)", alpha, "bill_depth_mm"),
    shrunk("body_mass_g ~ 0 + island + bill_depth_mm", alpha)
  ))
}
found <- list(shrunk = fits, components = list(components("pcr", pls::pcr), components("pls", pls::plsr)))
cat(jsonlite::toJSON(found, digits = I(12), auto_unbox = TRUE, null = "null"), "\n")
