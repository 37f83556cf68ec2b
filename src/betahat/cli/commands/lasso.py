"""`betahat lasso`."""

from betahat.cli.penalties import method_command

command = method_command(
    "lasso",
    "Fit the lasso or the elastic net, with its penalty cross-validated.",
    'betahat lasso "body_mass_g ~ ." example:penguins --seed 1',
    'betahat lasso "body_mass_g ~ ." example:penguins --l1-ratio 0.5 --choose 1se --save model.json',
)
