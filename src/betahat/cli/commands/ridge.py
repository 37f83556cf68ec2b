"""`betahat ridge`."""

from betahat.cli.penalties import method_command

command = method_command(
    "ridge",
    "Fit ridge regression, with its penalty cross-validated.",
    'betahat ridge "body_mass_g ~ ." example:penguins --seed 1',
    'betahat ridge "body_mass_g ~ ." example:penguins --penalty 100,10,1 --folds loo',
)
