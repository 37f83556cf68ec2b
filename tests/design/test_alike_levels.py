import re

import pytest

import betahat as bh


@pytest.mark.parametrize(
    ("usual", "rare", "how"),
    [
        (">50K", ">50K.", "full stop"),
        ("Köln", "Ko\u0308ln", "Unicode"),
        ("New York", "New\xa0York", "Unicode"),
        ("µg", "μg", "Unicode"),
        ("Oak", "oak", "letter case"),
    ],
)
def test_levels_that_are_nearly_the_same(usual, rare, how):
    data = {"g": [usual, usual, rare, "z", "z", usual], "y": [2.0, 3.5, 4.0, 7.5, 8.0, 11.0]}
    with pytest.raises(bh.DataError, match=f"row 3.*{how}") as raised:
        bh.lm("y ~ g", data)
    assert len(bh.lm("y ~ " + re.search("Write (.*) to merge", str(raised.value))[1], data).coef) == 2
    assert len(bh.lm("y ~ factor(g)", data).coef) == 3
