import json

import pytest
from oracle.models import HERE, check

CASES = [json.loads(line) for line in (HERE / "models.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("case", CASES, ids=[case["formula"] for case in CASES])
def test_names_coefficients_and_predictions_are_those_of_r(case):
    check(case)
