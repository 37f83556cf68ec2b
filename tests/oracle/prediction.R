# The limits that tests/model/test_predict.py expects.
d <- data.frame(x = c(1, 2, 4, 5, 8, 9, 12, 15), y = c(3.1, 4.8, 9.9, 10.2, 19.5, 16.1, 27.7, 26.0))
fit <- lm(y ~ x, d, weights = 1 / x^2)
for (weights in list(1 / c(3, 14)^2, c(0.5, 0.5)))
  print(predict(fit, data.frame(x = c(3, 14)), interval = "prediction", weights = weights), digits = 12)
print(predict(lm(y ~ x, d), data.frame(x = c(3, 14)), interval = "prediction", weights = 4), digits = 12)
