"""`betahat pcr`."""

from betahat.cli.penalties import method_command

command = method_command(
    "pcr",
    "Regress on principal components, with their number cross-validated.",
    'betahat pcr "body_mass_g ~ ." example:penguins --seed 1',
    'betahat pcr "body_mass_g ~ ." example:penguins --components 3',
)
