"""`betahat pls`."""

from betahat.cli.penalties import method_command

command = method_command(
    "pls",
    "Fit partial least squares, with its components cross-validated.",
    'betahat pls "body_mass_g ~ ." example:penguins --seed 1',
    'betahat pls "body_mass_g ~ ." example:penguins --components 2',
)
