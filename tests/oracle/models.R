# R's answers for the cases that models.py draws up: Rscript models.R FOLDER
# FOLDER holds cases.jsonl and the tables it names; the answers are printed, one line each.
library(splines)
invisible(Sys.setlocale("LC_ALL", "C.UTF-8"))
icuSetCollate(locale = "en_US")

# Unlike R, betahat lets only the variables of the remaining terms cost rows.
omit_used <- function(frame) {
  terms <- attr(frame, "terms")
  factors <- attr(terms, "factors")
  used <- c(1, attr(terms, "offset"), which(names(frame) == "(weights)"), if (length(factors)) which(rowSums(factors) > 0))
  frame[complete.cases(frame[used]), , drop = FALSE]
}

folder <- commandArgs(trailingOnly = TRUE)[1]
for (line in readLines(file.path(folder, "cases.jsonl"), encoding = "UTF-8")) {
  case <- jsonlite::fromJSON(line)
  read <- function(name) {
    table <- read.csv(file.path(folder, name), stringsAsFactors = TRUE, check.names = FALSE, encoding = "UTF-8")
    table$day <- as.Date(table$day)
    table$t <- as.logical(table$t)
    table
  }
  data <- read(case$data)
  answer <- tryCatch(suppressWarnings({
    weights <- if (case$weighted) data$w
    fit <- lm(as.formula(case$formula), data, weights = weights, na.action = omit_used)
    numbers <- summary(fit)
    errors <- coef(fit)
    errors[!is.na(errors)] <- coef(numbers)[, 2]
    predicted <- tryCatch(
      predict(fit, read("new.csv"), interval = "confidence", rankdeficient = "NA"), error = function(e) cbind(fit = 0, upr = 0)[0, ]
    )
    list(
      names = I(as.character(names(coef(fit)))), coef = I(unname(coef(fit))), se = I(unname(errors)), n = nobs(fit),
      rss = deviance(fit), aic = AIC(fit), r2 = numbers$r.squared,
      fit = I(unname(predicted[, "fit"])), upper = I(unname(predicted[, "upr"]))
    )
  }), error = function(e) list(error = conditionMessage(e)))
  cat(jsonlite::toJSON(c(case, answer), auto_unbox = TRUE, digits = I(11), na = "null"), "\n", sep = "")
}
