# Times the job that Bench.time_r describes, by the rule of Bench.time.
job <- jsonlite::read_json(commandArgs(TRUE)[1])

d <- list()
for (column in job$columns) {
  values <- readBin(column$path, "double", column$size)
  values[is.nan(values)] <- NA
  levels <- unlist(column$levels)
  d[[column$name]] <- switch(column$kind,
    number = values,
    text = levels[values + 1],
    factor = factor(levels[values + 1], levels)
  )
}
d <- list2DF(d)

# The estimates and standard errors of a coefficient table, named as `fits.coefficients` names them.
coefficients_of <- function(table) {
  setNames(c(table[, 1], table[, 2]), c(rownames(table), paste("se", rownames(table))))
}

invisible(eval(parse(text = job$setup)))
timed <- function() NULL
body(timed) <- str2lang(paste("{", job$code, "}"))

least <- Inf
runs <- spent <- 0
while (runs < 2 || spent < job$seconds || (runs < 5 && spent < 5 * job$seconds)) {
  start <- unclass(Sys.time())
  result <- timed()
  took <- unclass(Sys.time()) - start
  least <- min(least, took)
  runs <- runs + 1
  spent <- spent + took
}

answer <- eval(parse(text = job$answer))
answer <- as.list(setNames(sprintf("%.17g", answer), names(answer)))
cat(jsonlite::toJSON(list(seconds = least, answer = answer), auto_unbox = TRUE, digits = NA))
