import pytest
from click.testing import CliRunner
from effect_cases import table

import betahat as bh
from betahat.cli.app import app

FORMULA = "y ~ g * poly(x, 2) + h + cut(z, c(1, 2, 3))"


@pytest.fixture
def path(tmp_path):
    table().write_csv(tmp_path / "data.csv")
    return str(tmp_path / "data.csv")


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        ("means g --by h --at z=(1,2]", lambda fit: bh.means(fit, "g", "h", {"z": 1.5})),
        ("means g h --level 0.9", lambda fit: bh.means(fit, ["g", "h"], level=0.9)),
        (
            "means g --at g=c,a --pairs --adjust holm",
            lambda fit: bh.means(fit, "g", at={"g": ["c", "a"]}).pairs("holm"),
        ),
        ("slopes", bh.slopes),
        ("slopes x --by g --at x=2,5", lambda fit: bh.slopes(fit, "x", "g", {"x": [2, 5]})),
        ("test gb/gc=1", lambda fit: bh.test(fit, "gb/gc=1")),
    ],
)
def test_commands_print_what_the_functions_give(arguments, call, path):
    command, *rest = arguments.split()
    result = CliRunner().invoke(app, [command, FORMULA, path, *rest, "--vcov", "HC1", "--format", "csv"])
    assert result.exit_code == 0, result.output
    assert result.stdout.strip() == call(bh.lm(FORMULA, path, vcov="HC1")).to_csv().strip()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("means g --adjust holm", "Add --pairs"), ("means x", "--at x=1,2"), ("test ga", "betahat means")],
)
def test_mistakes(arguments, words, path):
    command, *rest = arguments.split()
    result = CliRunner().invoke(app, [command, FORMULA, path, *rest])
    assert result.exit_code == 2 and words in result.output


@pytest.mark.parametrize("kind", ["means", "pairs", "slopes"])
def test_plots(kind, path, tmp_path):
    target = tmp_path / "plot.svg"
    result = CliRunner().invoke(app, ["plot", kind, FORMULA, path, "g", "--by", "h", "-o", str(target)])
    assert result.exit_code == 0, result.output
    assert "h = q" in target.read_text()
