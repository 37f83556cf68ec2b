# R's adjusted means, pairwise differences, average slopes and delta-method errors for models of the penguins.
#
#     Rscript effects.R > effects.json
#
# effects.json was made by R 4.5.3 with emmeans, marginaleffects, car, sandwich and jsonlite.
suppressMessages({ library(emmeans); library(marginaleffects); library(sandwich); library(splines) })
options(warn = -1)
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
penguins <- na.omit(read.csv("../../src/betahat/io/examples/penguins.csv", stringsAsFactors = TRUE))
penguins <- with(penguins, data.frame(
  mass = body_mass_g, flipper = flipper_length_mm, bill = bill_length_mm, depth = bill_depth_mm,
  species, island, sex, year, late = as.numeric(year > 2007)
))

model <- function(formula, weights) {
  do.call("lm", list(as.formula(formula), quote(penguins), weights = if (!is.null(weights)) as.name(weights)))
}
covariance <- function(m, vcov) if (vcov == "classical") vcov(m, complete = FALSE) else vcovHC(m, vcov)

means <- function(formula, factors, by = NULL, at = list(), adjust = "tukey", vcov = "classical", weights = NULL) {
  m <- model(formula, weights)
  grid <- emmeans(ref_grid(m, at = at, vcov. = covariance(m, vcov), nesting = NULL), rev(factors), by = by)
  each <- summary(grid)
  differences <- summary(pairs(grid, adjust = adjust), infer = TRUE)
  list(
    formula = formula, vcov = vcov, weights = weights, factors = I(factors), by = by, at = if (length(at)) at,
    adjust = adjust,
    means = list(estimate = each$emmean, std_error = each$SE, conf_low = each$lower.CL),
    pairs = list(
      estimate = I(-differences$estimate), std_error = I(differences$SE), p_value = I(differences$p.value),
      conf_low = I(-differences$upper.CL)
    )
  )
}

slopes <- function(formula, predictor, by = NULL, at = list(), vcov = "classical", weights = NULL) {
  m <- model(formula, weights)
  rows <- penguins
  rows[names(at)] <- at
  found <- avg_slopes(
    m, rows, predictor, vcov = covariance(m, vcov), by = if (is.null(by)) TRUE else by,
    numderiv = list("fdcenter", eps = 1)  # a slope is linear in the coefficients, so any step is exact
  )
  list(
    formula = formula, vcov = vcov, weights = weights, predictor = predictor, by = by, at = if (length(at)) at,
    slopes = list(estimate = I(found$estimate), std_error = I(found$std.error))
  )
}

delta <- function(formula, text, expression, vcov = "classical") {
  m <- model(formula, NULL)
  b <- setNames(coef(m), paste0("b", seq_along(coef(m)) - 1))
  found <- car::deltaMethod(b, expression, unname(covariance(m, vcov)))
  list(formula = formula, vcov = vcov, text = text, estimate = found$Estimate, std_error = found$SE)
}

tukey <- TukeyHSD(aov(bill ~ island, penguins), conf.level = 0.9)$island
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = NA, null = "null", na = "null", list(
  means = list(
    means("bill ~ island + sex", "island"),
    means("depth ~ species * sex + log(mass)", "species", "sex"),
    means("mass ~ species * factor(year) + late:flipper + flipper", "species", adjust = "holm"),
    means("mass ~ species * late + poly(flipper, 2)", "species", vcov = "HC3", adjust = "bonferroni"),
    means("mass ~ factor(year) * ns(bill, 3) + sex", "year", at = list(bill = 45), adjust = "none"),
    means("mass ~ island * bill + sex", "island", "bill", list(bill = c(40, 50), sex = "male")),
    means("mass ~ sex * bill + I(bill^2) + species", "sex", at = list(bill = c(40, 50))),
    means("depth ~ island + bill + I(flipper > 195)", "island", weights = "mass"),
    means("bill ~ 0 + species + sex + offset(log(flipper))", c("species", "sex")),
    means("mass ~ species * island", "island", "species", adjust = "none")
  ),
  slopes = list(
    slopes("mass ~ flipper + I(flipper^2) + sex", "flipper"),
    slopes("mass ~ poly(bill, 3) * species", "bill", "species", vcov = "HC1"),
    slopes("mass ~ ns(bill, 4) * depth", "bill", at = list(depth = 16)),
    slopes("mass ~ bs(bill, 5) + sqrt(bill):depth", "bill", weights = "flipper"),
    slopes("log(mass) ~ log(bill) * sex + I(depth / bill)", "bill", "island"),
    slopes("mass ~ species * (flipper + sex)", "species"),
    slopes("mass ~ species * (flipper + sex)", "species", "sex", vcov = "HC3"),
    slopes("mass ~ factor(year) * log(bill)", "year"),
    slopes("mass ~ log(late + 1) * bill", "late")
  ),
  delta = list(
    delta("mass ~ bill + I(bill^2)", "-bill / (2 * I(bill^2))", "-b1 / (2 * b2)"),
    delta("log(mass) ~ sex + depth", "100 * (exp(sexmale) - 1)", "100 * (exp(b1) - 1)", "HC3"),
    delta("mass ~ bill + flipper", "sqrt(bill^2 + flipper**2) / log(flipper)", "sqrt(b1^2 + b2^2) / log(b2)"),
    delta("mass ~ bill + flipper", "(3000 - (Intercept)) / (flipper + 2 bill)", "(3000 - b0) / (b2 + 2 * b1)"),
    delta("log(mass) ~ bill + flipper", "-bill^2 * 2^-flipper + bill^flipper", "-b1^2 * 2^-b2 + b1^b2")
  ),
  tukey = list(estimate = tukey[, "diff"], conf_low = tukey[, "lwr"], conf_high = tukey[, "upr"], p_value = tukey[, "p adj"])
)), "\n")
