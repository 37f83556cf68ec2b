# R's printouts of random models over many scales, each with the numbers behind it.
#
#     Rscript summary.R 60 > summary.jsonl
#
# summary.jsonl was made by R 4.5.3 with jsonlite. A longer run starts with the same models.
options(width = 80, useFancyQuotes = FALSE, warn = -1)
set.seed(1)

record <- function(m) {
  s <- summary(m)
  table <- matrix(NA_real_, length(coef(m)), 4)
  table[!s$aliased, ] <- coef(s)
  f <- if (is.null(s$fstatistic)) c(NA, 0, m$df.residual) else unname(s$fstatistic)
  few <- m$df.residual <= 5
  printed <- capture.output(print(s))
  a <- if (m$df.residual > 0) anova(m)
  exact <- function(x) I(sprintf("%.17g", x))
  cat(jsonlite::toJSON(auto_unbox = TRUE, null = "null", list(
    text = printed[grep("Residuals:$", printed):length(printed)],
    terms = I(as.character(names(coef(m)))), aliased = I(unname(s$aliased)),
    estimate = exact(table[, 1]), std_error = exact(table[, 2]),
    statistic = exact(table[, 3]), p_value = exact(table[, 4]),
    residuals = exact(if (few) s$residuals else quantile(s$residuals)),
    residual_rows = if (few) I(as.integer(names(s$residuals))),
    weights = if (!is.null(m$weights)) "w",
    n = nobs(m), n_dropped = length(m$na.action), df_resid = m$df.residual, df_model = f[2],
    scalars = exact(c(s$sigma, s$r.squared, s$adj.r.squared, f[1], pf(f[1], f[2], f[3], lower.tail = FALSE))),
    anova = if (!is.null(a)) list(
      text = capture.output(print(a))[-(1:3)], terms = I(rownames(a)), columns = unname(lapply(a, exact))
    )
  )), "\n", sep = "")
}

d <- data.frame(x = c(1, 2, 4, 7, 8, 9, 13, 20), z = c(3, 1, 4, 1, 5, 9, 2, 6), zero = 0)
d$y <- c(1.2, 1.9, 4.4, 6, 9, 8.1, 14, 19)
for (formula in c(y ~ 0, y ~ 0 + zero, y ~ 1, zero ~ x, I(2 * x) ~ x)) record(lm(formula, d))
record(lm(y ~ x + z, d[1:2, ]))

for (i in seq_len(as.integer(commandArgs(TRUE)[1]))) {
  p <- sample(3, 1)
  n <- p + sample(c(2:8, 30, 200, 2000), 1)
  spread <- sample(c(0.5, 2, 6, 60), 1, prob = c(3, 4, 3, 1))
  x <- matrix(rnorm(n * p), n)
  y <- drop(x %*% 10^runif(p, -2, 1)) + rnorm(n) * 10^runif(1, -2, 1) + rnorm(1)
  d <- data.frame(y = y * 10^runif(1, -spread, spread), sweep(x, 2, 10^runif(p, -spread, spread), "*"))
  names(d)[-1] <- letters[seq_len(p)]
  if (runif(1) < 0.15) d$twice <- 2 * d$a
  if (runif(1) < 0.15) d$y[2] <- NA
  w <- if (runif(1) < 0.15) runif(n)
  record(lm(if (runif(1) < 0.15) y ~ 0 + . else y ~ ., d, weights = w))
}
