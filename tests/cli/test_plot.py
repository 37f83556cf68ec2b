import html
import os
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib import pyplot

import betahat as bh
from betahat.cli.app import app
from betahat.plot.figure import PlotFigure

FORMULA = "body_mass_g ~ flipper_length_mm + sex"
MODEL = f"'{FORMULA}' example:penguins"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "draw"),
    [
        (
            "fit --one-line --at sex=female --line=-4000,40 --residuals line --level 0.8",
            lambda fit, ax: bh.plot.fit(
                fit, by=False, at={"sex": "female"}, line=(-4000, 40), residuals="line", level=0.8, ax=ax
            ),
        ),
        ("residuals -x order --labels 1", lambda fit, ax: bh.plot.residuals(fit, "order", labels=1, ax=ax)),
        (
            "residuals --coef=-4000,40,300",
            lambda fit, ax: bh.plot.residuals(bh.evaluate(fit, coef=[-4000, 40, 300]), ax=ax),
        ),
        (
            "sampling --reps 50 --seed 2 --sigma 900 --show sample --index 7",
            lambda fit, ax: bh.plot.sampling(
                bh.simulate(fit, sigma=900, reps=50, seed=2), show="sample", index=7, ax=ax
            ),
        ),
        ("fit --no-adjust", lambda fit, ax: bh.plot.fit(fit, adjust=False, ax=ax)),
        ("fit", bh.plot.fit),
        ("diagnostics", bh.plot.diagnostics),
        (
            "coefficients --beside 'body_mass_g ~ sex'",
            lambda fit, ax: bh.plot.coefficients(fit, bh.lm("body_mass_g ~ sex", "example:penguins"), ax=ax),
        ),
        ("added-variable --term sex", lambda fit, ax: bh.plot.added_variable(fit, "sex", ax=ax)),
        ("test --constraint sexmale=300", lambda fit, ax: bh.plot.test(fit, "sexmale=300", ax=ax)),
        (
            "sampling --bootstrap --reps 50 --seed 2 --show lines",
            lambda fit, ax: bh.plot.sampling(bh.bootstrap(fit, 50, 2), show="lines", ax=ax),
        ),
        (
            "selection --method subsets --folds 3 --seed 2",
            lambda fit, ax: bh.plot.selection(bh.cv(bh.subsets(fit), 3, 2), ax=ax),
        ),
        ("influence --labels 2", lambda fit, ax: bh.plot.influence(fit, labels=2, ax=ax)),
    ],
)
def test_each_kind_is_the_librarys_picture(line, draw):
    open_before = pyplot.get_fignums()
    assert run(f"plot {line} {MODEL} --dpi 50 -o out.png").exit_code == 0
    assert pyplot.get_fignums() == open_before
    assert Path("out.png").read_bytes() == draw(bh.lm(FORMULA, "example:penguins"), ax=PlotFigure()).picture(
        "png", 50
    )


def test_a_scatter_plot_is_the_librarys():
    line = f"plot scatter {MODEL} --line=-4000,40 --residuals --label island --dpi 50 -o out.png"
    assert run(line).exit_code == 0
    figure = bh.plot.scatter(
        FORMULA, "example:penguins", (-4000, 40), "island", residuals=True, ax=PlotFigure()
    )
    assert Path("out.png").read_bytes() == figure.picture("png", 50)


def test_commas_list_numbers_but_are_part_of_a_level():
    rows = (f'{i % 7},{i},{i % 5},"{"ab"[i % 2]},c"' for i in range(20))
    Path("d.csv").write_text("y,x,z,g\n" + "\n".join(rows))
    picture = run("plot fit 'y ~ x * z + g' d.csv --at z=1,3 --at g=b,c --format svg -o -").stdout
    assert all(text in picture for text in ("z = 1", "z = 3", "Holding g = b,c"))


def test_a_baseline_is_for_the_models_that_have_its_factor():
    line = f"plot coefficients {MODEL} --beside 'body_mass_g ~ year' --reference sex=male --format svg -o -"
    assert "sexfemale" in run(line).stdout


def test_a_simulation_needs_no_data():
    assert "F on 1 and 18" in run("plot sampling 'y ~ x' --coef 1,0 -n 20 --show f --format svg -o -").stdout


def test_formats():
    assert run("plot test --df 4,20 -o f.PDF").exit_code == 0
    assert Path("f.PDF").read_bytes().startswith(b"%PDF")
    assert "<svg" in run("plot test --df 9 --statistic 2 --format svg -o -").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"plot fit {MODEL}", "--output"),
        (f"plot fit {MODEL} -o a.jpg", ".png, .svg or .pdf"),
        (f"plot fit {MODEL} -x flipper -o a.png", "not a predictor"),
        (f"plot fit {MODEL} --line a,b -o a.png", "INTERCEPT,SLOPE"),
        (f"plot diagnostics {MODEL} --bands none -o a.png", "--bands"),
        (f"plot sampling {MODEL} --bootstrap --errors heavy -o a.png", "simulation"),
        (f"plot sampling {MODEL} --bootstrap --sigma 2 -o a.png", "--sigma is for a simulation"),
        (f"plot sampling {MODEL} --bootstrap --reps 20 --show t -o a.png", "--show t needs a true model"),
        ("plot sampling 'y ~ x' --bootstrap -o a.png", "FORMULA and DATA"),
        ("plot test 'y ~ x' -o a.png", "FORMULA and DATA"),
        ("plot test --df 1,2,3 -o a.png", "4,20 for F"),
        ("plot test --df 9 --vcov HC3 -o a.png", "FORMULA and DATA"),
        (f"plot {MODEL} -o a.png", "KIND of plot comes first"),
        (f"plot fit {MODEL} --line 1 -o a.png", "--line 2,0.5"),
        (f"report {MODEL} -o a.pdf", "print it from a browser"),
    ],
)
def test_mistakes_leave_no_file(line, message):
    done = run(line)
    assert (done.exit_code, os.listdir()) == (2, []) and message in done.stderr


def test_a_reports_own_command_makes_it_again():
    Path("it's.csv").write_text(
        "y;a|b;g\n1;1,000;u\n3;2,000;v\n2;3,500;u\n?;4,000;v\n5;5,000;v\n4;6,000;u\n7;6,500;v\n"
    )
    options = "--decimal , --missing '?' --reference g=v --vcov HC2 --level 0.9 --title '<b> & co'"
    assert run(f"""report 'y ~ `a|b` + g' "it's.csv" {options} -o r.html""").exit_code == 0
    first = Path("r.html").read_text(encoding="utf-8")
    os.remove("r.html")
    command = html.unescape(re.findall(r"<pre>(.*?)</pre>", first, re.S)[-1])
    assert run(command.removeprefix("betahat ")).exit_code == 0
    assert Path("r.html").read_text(encoding="utf-8") == first
    assert "<h1>&lt;b&gt; &amp; co</h1>" in first


def test_the_weight_of_a_new_row_has_a_flag_of_its_own():
    line = f"plot fit {MODEL} --weights year --bands prediction --dpi 50 -o out.png"
    assert "Give --new-weights a number" in run(line).stderr
    assert run(f"{line} --new-weights 2008").exit_code == 0
