# R's answers for the cases that features.py draws up: Rscript features.R FOLDER
# FOLDER holds cases.jsonl and the tables it names; the answers are printed, one line each.
library(splines)
invisible(Sys.setlocale("LC_ALL", "C.UTF-8"))
icuSetCollate(locale = "en_US")
folder <- commandArgs(trailingOnly = TRUE)[1]
tables <- new.env()
read <- function(name) {
  if (is.null(tables[[name]])) {
    table <- read.csv(file.path(folder, name), stringsAsFactors = TRUE)
    if ("t" %in% names(table)) table$t <- as.logical(table$t)
    tables[[name]] <- table
  }
  tables[[name]]
}
or_nothing <- function(answer) tryCatch(answer, error = function(e) NULL)
errors <- function(fit) sqrt(diag(vcov(fit)))

# A subset is the table filtered first, so that poly() and its kin learn from those rows alone.
linear <- function(case, data) {
  if (!is.null(case$subset)) data <- droplevels(data[which(eval(str2lang(case$subset), data)), ])
  formula <- as.formula(case$formula)
  if (!is.null(case$change)) formula <- update(formula, as.formula(case$change))
  contrasts <- case$contrasts[intersect(names(case$contrasts), attr(terms(formula), "variables") |> as.character())]
  contrasts <- if (length(contrasts)) lapply(contrasts, function(name) paste0("contr.", name))
  data$.w <- if (is.null(case$weights)) 1 else eval(str2lang(case$weights), data)
  eval(bquote(lm(.(formula), .(data), weights = .w, contrasts = .(contrasts))))
}

fitting <- function(case, data) {
  fit <- linear(case, data)
  new <- read(case$new)
  weights <- if (is.null(case$weights)) 1 else eval(str2lang(case$weights), new)
  spread <- function(v) sqrt(cov.wt(cbind(v), weights(fit))$cov[1])
  # R hands out labels afresh to whichever levels the new rows have, so it is shown the old rows too.
  both <- rbind(new, eval(fit$call$data)[rownames(fit$model), names(new)])
  weights <- c(rep_len(weights, nrow(new)), weights(fit))
  limits <- or_nothing(head(predict(fit, both, interval = "prediction", weights = weights, rankdeficient = "NA"), nrow(new)))
  response <- fit$model[[1]] - if (is.null(fit$offset)) 0 else fit$offset  # what R-squared is about
  scaled <- coef(fit) * apply(model.matrix(fit), 2, spread) / spread(response)
  list(names = names(coef(fit)), n = nobs(fit), df = df.residual(fit), coef = coef(fit), se = errors(fit),
       std_estimate = scaled[names(scaled) != "(Intercept)"], upper = limits[, "upr"])
}

after <- function(case, data) {
  fit <- linear(case, data)
  stopifnot(!anyNA(coef(fit)))
  grid <- emmeans::emmeans(fit, case$factor, by = case$by, data = eval(fit$call$data)[rownames(fit$model), ], nesting = NULL)
  means <- summary(grid)
  pairs <- summary(pairs(grid))
  # With weights, powerTransform centres the weighted residuals, which the likelihood does not.
  profile <- function(power) {
    scaled <- car::bcPower(fit$model[[1]], power, jacobian.adjusted = TRUE)
    sum(weights(fit) * lm.wfit(model.matrix(fit), scaled, weights(fit))$residuals^2)
  }
  power <- if (is.null(case$weights)) car::powerTransform(fit)$lambda else optimize(profile, c(-3, 3), tol = 1e-8)$minimum
  # Central differences of the model's columns, whose truncation error is far below the tolerance.
  rows <- eval(fit$call$data)[rownames(fit$model), ]
  at <- function(step) {
    rows[[case$along]] <- rows[[case$along]] + step
    right <- delete.response(terms(fit))
    model.matrix(right, model.frame(right, rows, xlev = fit$xlevels), contrasts.arg = fit$contrasts)
  }
  gradient <- colMeans(at(1e-5) - at(-1e-5)) / 2e-5
  list(n = nobs(fit), df = df.residual(fit), means = means$emmean, means_se = means$SE, pairs = sort(abs(pairs$estimate)),
       pairs_p = sort(pairs$p.value), power = power, slope = sum(gradient * coef(fit)),
       slope_se = sqrt(drop(gradient %*% vcov(fit) %*% gradient)),
       cooks_d = head(cooks.distance(fit), 5), dffits = head(dffits(fit), 5),
       dfbetas = if (hatvalues(fit)[1] < 1) dfbetas(fit)[1, ])  # R gives 0 where it is undefined
}

# Where fixest miscounts the effects: the same rule, with the true ranks.
clustered <- function(dummies, rows, clusters, keys, own) {
  by <- rows[unlist(clusters)]
  within <- Filter(function(key) any(vapply(by, function(g) nrow(unique(cbind(rows[key], g))) == length(unique(rows[[key]])), TRUE)), keys)
  k <- dummies$rank - qr(model.matrix(reformulate(c("1", within)), rows))$rank + 1
  groups <- min(vapply(by, function(g) length(unique(g)), 1))
  kept <- names(which(!is.na(coef(dummies)[own])))
  variance <- sandwich::vcovCL(dummies, lapply(by, as.character), type = "HC0", cadjust = FALSE, multi0 = FALSE)[kept, kept, drop = FALSE]
  parts <- eigen(variance * groups / (groups - 1) * (nrow(rows) - 1) / (nrow(rows) - k), symmetric = TRUE)
  setNames(sqrt(drop(parts$vectors^2 %*% pmax(parts$values, 0))), kept)[names(coef(dummies))[own]]
}

absorbed <- function(case, data) {
  keys <- gsub(":", "^", unlist(case$absorbed))
  formula <- as.formula(paste(case$formula, "|", paste(keys, collapse = " + ")))
  vcov <- if (!is.null(case$cluster)) reformulate(unlist(case$cluster)) else if (is.null(case$vcov)) "iid" else "hetero"
  data$.w <- if (is.null(case$weights)) 1 else data$w
  fit <- fixest::feols(formula, data, weights = ~.w, vcov = vcov, fixef.tol = 1e-11, fixef.iter = 1e5,
                       notes = FALSE, nthreads = 1)
  rows <- data[fixest::obs(fit), ]
  names <- paste0(".k", seq_along(keys))
  keyed <- function(table) {
    table[names] <- lapply(strsplit(keys, "^", fixed = TRUE), function(of) do.call(paste, table[of]))
    table
  }
  rows <- keyed(rows)
  varying <- names[vapply(rows[names], function(key) length(unique(key)) > 1, TRUE)]
  dummies <- lm(terms(reformulate(c(varying, sub(".*~", "", case$formula)), "y"), keep.order = FALSE), rows, weights = .w)
  own <- !grepl("^\\.k|^\\(Int", names(coef(dummies)))
  new <- rows[1:4, ]
  new$x <- new$x + 1
  limits <- predict(dummies, new, interval = "prediction", weights = new$.w, rankdeficient = "NA")
  # fixest takes each factor after the first to repeat one effect, whatever the islands and nesting.
  counted <- fixest::degrees_freedom(summary(fit, vcov = "iid"), "resid") == df.residual(dummies)
  plain <- is.null(case$cluster) && is.null(case$vcov)
  alike <- setequal(names(coef(fit)), names(which(!is.na(coef(dummies)[own]))))
  se <- if (plain) errors(dummies)[own] else if (!is.null(case$vcov)) {
    sqrt(diag(sandwich::vcovHC(dummies, "HC1")))[names(coef(dummies))[own]]
  } else if (counted && alike) fixest::se(fit)[names(coef(dummies))[own]] else clustered(dummies, rows, case$cluster, varying, own)
  se[which(se < 1e-6)] <- NA  # all that a repair left of a negative variance
  within <- fixest::r2(fit, "wr2")  # NaN if its own count leaves no degrees of freedom
  effects <- if (length(keys) == 1 && alike) fixest::fixef(fit)[[1]]
  list(names = names(coef(dummies))[own], n = nobs(fit), df = df.residual(dummies), coef = coef(dummies)[own], se = se,
       r2 = summary(dummies)$r.squared, within_r2 = if (!is.na(within)) within,
       aic = AIC(dummies), effects = if (length(effects)) sort(effects),
       new_rows = fixest::obs(fit)[1:4], fit = limits[, "fit"], upper = if (plain) limits[, "upr"])
}

for (line in readLines(file.path(folder, "cases.jsonl"), encoding = "UTF-8")) {
  case <- jsonlite::fromJSON(line, simplifyVector = FALSE)
  answer <- tryCatch(
    suppressMessages(suppressWarnings(get(case$kind)(case, read(case$data)))),
    error = function(e) list(error = conditionMessage(e))
  )
  answer <- lapply(Filter(Negate(is.null), answer), function(values) I(unname(c(values))))
  cat(jsonlite::toJSON(answer, digits = I(11), na = "null"), "\n", sep = "")
}
