"""Pairwise differences between adjusted means, with p-values and intervals that allow for their number."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.errors import LimitError
from betahat.inference.estimates import Estimates, combined, without_rounding
from betahat.inference.mean_rows import is_defined
from betahat.inference.studentized_range import tukey_adjusted, tukey_critical
from betahat.linalg import DoubleDouble, Solution
from betahat.model.covariance import Covariance
from betahat.model.statistics import coefficient_table

ADJUSTMENTS = {
    "tukey": "P-values and intervals are adjusted by Tukey's method",
    "holm": "P-values are adjusted by Holm's method, and intervals by Bonferroni's",
    "bonferroni": "P-values and intervals are adjusted by Bonferroni's method",
    "none": "P-values and intervals are not adjusted for the number of comparisons",
}
_MOST_PAIRS = 1_000_000
_CELLS = 1 << 18


@dataclass(frozen=True, eq=False, kw_only=True)
class Pairs(Estimates):
    """The difference between each two adjusted means, from `Means.pairs`."""

    factors: tuple[str, ...]
    """The columns whose levels are compared."""
    by: tuple[str, ...]
    """The columns within whose levels they are compared."""
    adjust: str
    """`tukey`, `holm`, `bonferroni` or `none`."""

    def _title(self) -> str:
        return f"Differences in {self.response} between levels of {' and '.join(self.factors)}"

    def _on_intervals(self) -> str:
        within = f", within each level of {' and '.join(self.by)}" * bool(self.by and self.adjust != "none")
        return f"{super()._on_intervals()} {ADJUSTMENTS[self.adjust]}{within}."


class Differences(NamedTuple):
    estimates: Floats
    errors: Floats
    defined: Mask
    estimable: Mask


def check_pairs(means: int, families: int) -> None:
    if (count := families * means * (means - 1) // 2) > _MOST_PAIRS:
        raise LimitError(
            f"There would be {count:,} pairs, past the limit of {_MOST_PAIRS:,}. Compare fewer levels."
        )


def differences(solution: Solution, covariance: Covariance, rows: DoubleDouble) -> Differences:
    """B - A, C - A, ..., C - B. What the means share is taken out first, so that it costs no digits."""
    first, second = np.triu_indices(len(rows.high), 1)
    each = combined(solution, rows - rows[int(is_defined(rows).argmax())])
    defined = each.defined[first] & each.defined[second]
    estimable = each.estimable[first] & each.estimable[second]
    # Two means can lack the same unknown part, which then cancels.
    doubtful = np.flatnonzero(defined & ~each.estimable[first] & ~each.estimable[second])
    step = max(_CELLS // solution.size, 1)
    for start in range(0, len(doubtful), step):
        some = doubtful[start : start + step]
        estimable[some] = combined(solution, rows[second[some]] - rows[first[some]]).estimable
    products, parts = covariance.products(np.ascontiguousarray(each.loadings)), []
    for at, value in enumerate(each.values[:-1]):
        apart = [matrix[at + 1 :] - matrix[at] for matrix in products]
        values = without_rounding(solution, each.values[at + 1 :] - value, apart[0])
        parts.append((values, covariance.errors_from(apart)))
    estimates, errors = map(np.concatenate, zip(*parts, strict=True))
    estimates[~estimable] = errors[~estimable] = np.nan
    return Differences(estimates, errors, defined, estimable)


def adjusted(found: Differences, means: int, df: int, adjust: str, level: float) -> dict[str, Floats]:
    """One family's table. A pair that cannot be tested does not count in it."""
    tested = ~np.isnan(found.errors)
    tests = max(int(np.count_nonzero(tested)), 1)
    each = 1 - (1 - level) / tests if adjust in ("holm", "bonferroni") else level
    table = coefficient_table(found.estimates, found.errors, df, each)
    p_values = table["p_value"]
    if adjust == "tukey":
        if not tested.all():
            means = max(len(np.unique(np.array(np.triu_indices(means, 1))[:, tested])), 2)
        p_values = tukey_adjusted(p_values, table["statistic"], means, df)
        margins = tukey_critical(means, df, level) * found.errors
        table |= {"conf_low": found.estimates - margins, "conf_high": found.estimates + margins}
    elif adjust == "holm":
        order = np.argsort(p_values)  # NaN comes last
        p_values[order] = np.maximum.accumulate(p_values[order] * (tests - np.arange(len(order))))
    elif adjust == "bonferroni":
        p_values *= tests
    return table | {"p_value": np.minimum(p_values, 1.0)}
