# Writes options.json: R's answers for contrasts, subsets and the functions of several columns.
# Run from the project's root.
d <- read.csv("src/betahat/io/examples/penguins.csv", stringsAsFactors = TRUE)
seen <- subset(d, !is.na(bill_depth_mm))
cases <- list(
  list("body_mass_g ~ species * sex", contrasts = list(species = "sum", sex = "sum")),
  list("body_mass_g ~ species * bill_depth_mm + island", contrasts = list(species = "helmert", island = "poly")),
  list("body_mass_g ~ 0 + sex + species + sex:species", contrasts = list(species = "sum")),
  list("body_mass_g ~ sex + sex:species + (year > 2007):bill_depth_mm", contrasts = list(species = "poly")),
  list("body_mass_g ~ ordered(round(bill_depth_mm)) + C(island, contr.helmert)"),
  list("body_mass_g ~ factor(year, ordered = TRUE) * sex"),
  list("body_mass_g ~ interaction(sex, year, island)"),
  list("body_mass_g ~ factor(year, labels = c(\"a\", \"b\", \"c\"))"),
  list("body_mass_g ~ poly(bill_depth_mm, bill_length_mm, flipper_length_mm, degree = 2)"),
  list("body_mass_g ~ poly(bill_depth_mm, bill_length_mm, degree = 3, raw = TRUE)"),
  list("body_mass_g ~ cbind(bill_depth_mm, log(year))"),
  list("body_mass_g ~ poly(bill_depth_mm, 2) + species", subset = "sex == \"male\" & species != \"Adelie\""),
  list("body_mass_g ~ scale(year) + factor(island, labels = c(\"d\", \"t\"))",
       subset = "bill_depth_mm > median(bill_depth_mm) & island != \"Biscoe\"")
)
answers <- lapply(cases, function(case) {
  rows <- if (is.null(case$subset)) seen else droplevels(seen[which(eval(str2lang(case$subset), seen)), ])
  contrasts <- if (!is.null(case$contrasts)) lapply(case$contrasts, function(name) paste0("contr.", name))
  fit <- lm(as.formula(case[[1]]), rows, contrasts = contrasts)
  list(formula = case[[1]], options = if (length(case) > 1) case[-1], names = names(coef(fit)),
       coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), n = nobs(fit))
})
jsonlite::write_json(answers, "tests/oracle/options.json", auto_unbox = TRUE, digits = NA, na = "null", null = "null")
