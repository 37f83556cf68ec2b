# Rscript tests/oracle/bootstrap.R > tests/oracle/bootstrap.json
library(boot)
set.seed(1)
d <- data.frame(x = round(rexp(30), 3))
d$y <- round(1 + d$x + rexp(30)^3 * d$x, 3)
x <- cbind(1, d$x)
slope <- function(d, w) lm.wfit(x, d$y, c(w))$coefficients[[2]]
resampled <- boot(d, slope, R = 200000, stype = "w")
influence <- empinf(data = d, statistic = slope, type = "inf", stype = "w", eps = 1e-6)
intervals <- boot.ci(resampled, conf = 0.9, type = c("perc", "bca"), L = influence)
cat(jsonlite::toJSON(list(
  version = paste(R.version.string, "with boot", packageVersion("boot")),
  data = as.list(d),
  acceleration = sum(influence^3) / (6 * sum(influence^2)^1.5),
  bias = mean(resampled$t) - resampled$t0,
  std_error = sd(resampled$t),
  percentile_low = intervals$percent[4], percentile_high = intervals$percent[5],
  bca_low = intervals$bca[4], bca_high = intervals$bca[5]
), auto_unbox = TRUE, digits = 10, pretty = TRUE), "\n", sep = "")
