"""The result of `cv`."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from betahat.arrays import Floats, Indices
from betahat.data import Frame
from betahat.errors import BetahatError
from betahat.model import Fit
from betahat.model.notes import on_dropped_rows
from betahat.selection.selection import Selection
from betahat.tables import Column, Element, Notes, Paragraph, Result, Table, numbers

_MOST_SHOWN = 30  # folds


def caveats(fit: Fit) -> Iterator[str]:
    """What happened to the data, and whether the model has already seen every fold."""
    yield from fit._model.remarks
    yield from on_dropped_rows(fit._model.observed.dropped_rows)
    if fit._model.specification.selected_by is not None:
        yield (
            "The terms were chosen using all these rows, so this error is optimistic. Give cv the result of "
            "step or subsets itself, and not its fit, to repeat the search without each fold."
        )


class Curve(NamedTuple):
    """The errors of a search's models, by their number of terms."""

    size: Indices
    train_mse: Floats
    cv_mse: Floats
    cv_se: Floats


@dataclass(frozen=True, eq=False)
class CrossValidation(Result):
    """What `cv` returns. Each squared error is multiplied by its row's weight, as in `fit.mse`.

    Attributes
    ----------
    fit : Fit
        The model that was validated, or the one that the selection chose on all the rows.
    scheme : str
        How the folds were made, in words.
    folds : int
        Their number.
    seed : int or None
        That of the shuffle, if there was one.
    n : int
        The rows that were predicted.
    mse : float
        The mean squared error of predicting each row from the other folds, pooled over rows.
    se : float
        Its standard error, from the spread among the folds.
    null_mse : float
        The same error for predicting by the mean alone.
    notes : tuple of str
        What happened to the data, and the caveats.
    selection : Steps, Subsets or None
        The search that was repeated without each fold, if one was.
    frequency : mapping or None
        For a selection, the share of the folds in which each term was chosen.
    by_size : Curve or None
        For a selection, the columns of `curve` as arrays.

    Examples
    --------
    >>> import betahat as bh
    >>> result = bh.cv(bh.step("body_mass_g ~ species + sex", "example:penguins"), "year")
    >>> result.folds, result.n, result.seed, result.mse < result.null_mse
    (3, 333, None, True)
    >>> result.frequency, result.by_size.size.tolist()
    ({'species': 1.0, 'sex': 1.0}, [0, 1, 2])
    """

    fit: Fit
    scheme: str
    folds: int
    seed: int | None
    n: int
    mse: float
    se: float
    null_mse: float
    notes: tuple[str, ...]
    _by_fold: Mapping[str, Any] | Callable[[], Frame]
    """The columns of `table`, or for a fold per row, what makes it."""
    selection: Selection | None = None
    frequency: Mapping[str, float] | None = None
    by_size: Curve | None = None

    @property
    def rmse(self) -> float:
        """The root of `mse`, in the response's units.

        Examples
        --------
        >>> import betahat as bh
        >>> result = bh.cv(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"), "year")
        >>> round(result.rmse)
        408
        """
        return math.sqrt(self.mse)

    @property
    def r2(self) -> float:
        """The share of the mean's error that the model saves on unseen rows. It can be negative.

        Examples
        --------
        >>> import betahat as bh
        >>> result = bh.cv(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"), "year")
        >>> round(result.r2, 2)
        0.74
        """
        return 1 - self.mse / self.null_mse if self.null_mse else math.nan

    @cached_property
    def table(self) -> Frame:
        """A row per fold: `fold, n, mse`, and for a selection the `size` and `terms` chosen without it.

        Examples
        --------
        >>> import betahat as bh
        >>> result = bh.cv(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"), "year")
        >>> result.table["n"].to_list()
        [109, 114, 119]
        """
        return (
            self._by_fold()
            if callable(self._by_fold)
            else self.fit._model.output.table(deepcopy(self._by_fold))
        )

    @property
    def curve(self) -> Frame:
        """For a selection, a row per number of terms: `size, train_mse, cv_mse, cv_se`.

        Examples
        --------
        >>> import betahat as bh
        >>> search = bh.subsets("body_mass_g ~ species + sex", "example:penguins")
        >>> bh.cv(search, "year").curve["size"].to_list()
        [1, 2]
        """
        if self.by_size is None:
            raise BetahatError(
                "Only a selection has an error for each size. Pass cv the result of step or subsets."
            )
        return self.fit._model.output.table(self.by_size._asdict())

    def facts(self) -> Mapping[str, Any]:
        names = ("folds", "seed", "n", "mse", "se", "rmse", "null_mse", "r2")
        return {"formula": self.fit.formula, **{name: getattr(self, name) for name in names}}

    def blocks(self) -> Iterator[Element]:
        search = self.selection
        subject = self.fit.formula if search is None else f"{search.method}, from {search.full.formula}"
        yield Paragraph(f"Cross-validation of {subject}", f"{self.scheme}; {self.n:,} rows predicted.")
        mse, se, rmse, null, own = map(
            numbers.number, (self.mse, self.se, self.rmse, self.null_mse, self.fit.mse)
        )
        yield Paragraph(
            f"Cross-validated MSE: {mse} (standard error {se}), RMSE: {rmse}",
            f"MSE of the mean alone: {null}, cross-validated R-squared: {numbers.number(self.r2)}",
            f"On the rows it was fitted to, MSE: {own}, R-squared: {numbers.number(self.fit.r2)}",
        )
        if not callable(self._by_fold):
            labels, shown = {"n": "Rows", "mse": "MSE"}, self.folds <= _MOST_SHOWN
            columns = [
                Column(name, values, label=labels.get(name, name.capitalize()), shown=shown)
                for name, values in self._by_fold.items()
            ]
            yield Table(columns, name="by_fold", nan="NA", gap=2)
        if self.frequency is not None:
            chosen = sorted(
                (term for term in self.frequency if self.frequency[term]),
                key=self.frequency.__getitem__,
                reverse=True,
            )
            counts = [round(self.frequency[term] * self.folds) for term in chosen]
            columns = [Column("term", chosen, label="Term"), Column("folds", counts, label="Folds")]
            yield Table(columns, name="chosen", caption="The terms chosen, and in how many folds:", gap=2)
        if self.by_size is not None:
            titles = ("Size", "Training MSE", "Cross-validated MSE", "Std. error")
            columns = [
                Column(*pair, label=title)
                for pair, title in zip(self.by_size._asdict().items(), titles, strict=True)
            ]
            yield Table(columns, name="curve", caption="By the number of terms:", gap=2)
        yield Notes(self.notes)
