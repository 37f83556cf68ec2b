"""`betahat predict`."""

from typing import Any

import click

from betahat.cli.command import Command
from betahat.cli.inputs import data_argument
from betahat.cli.options import examples, level_option, refuse
from betahat.cli.output import chosen_format, format_option, opened, output_file, protect
from betahat.tables.result import encoded


@click.command(
    "predict",
    cls=Command,
    epilog=examples(
        'betahat fit "price ~ area + region" homes.csv --save homes.json',
        "betahat predict homes.json listings.csv --interval prediction -o priced.csv",
    ),
)
@click.argument("model", type=click.Path(readable=False))
@data_argument()
@click.option(
    "--interval",
    type=click.Choice(["confidence", "prediction"], case_sensitive=False),
    help="Add an interval for the mean (confidence) or for a new row (prediction).",
)
@click.option(
    "--weights",
    metavar="NUMBER|COLUMN",
    help="The new rows' weights, for a weighted model's prediction interval. By default, as in the model.",
)
@click.option(
    "--scale",
    type=click.Choice(["model", "response"], case_sensitive=False),
    default="model",
    show_default=True,
    help="For a log or root response: predict it as it was modelled, or in its own units.",
)
@level_option()
@format_option("csv")
@output_file
def command(
    model: str,
    data: Any,
    interval: str | None,
    weights: str | None,
    scale: str,
    level: float,
    format: str | None,
    output: str,
) -> None:
    """Write every row of DATA again, in order, with its prediction.

    MODEL is a file that --save wrote, as of `betahat fit` or `betahat lasso`. A row with a missing predictor
    gets an empty prediction. CSV is streamed, so DATA may be larger than memory.
    """
    from betahat.model import load
    from betahat.model.export import Predictions

    protect([model], "model")
    if interval is None:
        refuse(["level"], "is that of an interval. Add --interval confidence or prediction.")
    format = chosen_format(format, output, "csv")
    with opened(output) as file:
        predictions = Predictions(load(model), data, interval, level, weights, scale, format == "xlsx")
        if format == "csv":
            file.writelines(predictions.csv())
        else:
            file.write(encoded(predictions, format))
    for note in predictions.notes:
        click.echo(f"Note: {note}", err=True)
