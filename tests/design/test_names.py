"""Names and levels that are not quite what they seem."""

import io
import re

import pytest

import betahat as bh

Y = [2.0, 3.5, 4.0, 7.5, 8.0, 11.0]


@pytest.mark.parametrize("name", ["NO2(GT)", "body mass", "Mkt-RF", "price ($)", "2nd", "rate %"])
def test_a_name_is_shown_in_its_backticks(name):
    data = {name: [1, 2, 4, 5, 7, 9], "RF": [3, 1, 4, 1, 5, 9], "y": Y}
    with pytest.raises(bh.FormulaError, match=re.escape(f"`{name}`")) as raised:
        bh.lm(f"y ~ {name} + RF", data)
    assert bh.lm(re.search("so write: (.*)", str(raised.value))[1], data).n == 6


def test_a_suggestion_has_its_backticks():
    with pytest.raises(bh.FormulaError, match=r"Did you mean `body mass`\?"):
        bh.lm("body_mass ~ y", {"body mass": Y, "y": Y})


def test_a_missing_column_says_how_the_file_was_read():
    with pytest.raises(bh.FormulaError, match=r"line 2 of the stream, with semicolons"):
        bh.lm("y ~ x", io.BytesIO(b"Trial\na;b\n1;2\n3;5\n"))


def test_the_dot_takes_the_heading_that_has_the_response():
    fit = bh.lm("y ~ .", io.BytesIO(b"Office,North\nx,y\n1,2\n2,5\n4,8\n7,9\n"))
    assert list(fit.coef) == ["(Intercept)", "x"]
