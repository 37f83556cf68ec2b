"""Each coefficient in plain words. Where no simple reading is true, the sentence says so and stops."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from betahat.arrays import Mask
from betahat.design.layout import Parts
from betahat.diagnostics.few_values import few_valued
from betahat.errors import listing
from betahat.formula import Node
from betahat.model.equation import is_orthogonal
from betahat.model.fitted_model import FittedModel
from betahat.parallel import numerics
from betahat.plot.number_format import figures
from betahat.plot.predictors import factor_name
from betahat.reporting import variables
from betahat.reporting.contrasts import AVERAGED, Contrast, Contrasts
from betahat.reporting.variables import ResponseWording, members, named, value

MOST_INTERPRETED = 100
"""The coefficients of one term that get a sentence."""

_TOGETHER = "It has no reading on its own: compare predictions instead."


def interpretations(model: FittedModel, response: ResponseWording, doubtful: Mask) -> list[str]:
    """One for each coefficient. It is empty where an earlier one speaks for it.

    `doubtful` marks those whose intervals include 0.
    """
    interpreter, layout = _Interpreter(model, response, doubtful), model.design.layout
    terms = [range(1)] * model.design.terms.intercept + list(layout.spans)
    return [sentence for term in terms for sentence in interpreter.of_term(term)]


class _Interpreter:
    def __init__(self, model: FittedModel, response: ResponseWording, doubtful: Mask) -> None:
        self.doubtful = doubtful
        self.model, self.response, self.layout = model, response, model.design.layout
        self.coef, self.contrasts = model.estimates[0], Contrasts(self.layout)
        few = few_valued(model, 2).items()
        self.groups = {n: v for n, v in few if len(v) == 2 and n.value not in model.design.times}
        """The columns of numbers that have two values, such as 0 and 1."""
        self.offsets = [offset.parts[0] for offset in model.design.terms.offsets]
        self.variables = [
            *dict.fromkeys(n for node in self.layout.coding for n in members(self.layout, node)),
            *self.offsets,
        ]
        uses = Counter(name for node in self.variables for name in self._columns(node))
        self.shared = {name for name, count in uses.items() if count > 1}
        """Columns that several variables are made from, so that one cannot change while the rest stay."""

    def of_term(self, term: range) -> Iterator[str]:
        said = ""
        for column in term[:MOST_INTERPRETED]:
            sentence = self._sentence(column, term)
            yield "" if sentence == said else sentence
            said = sentence
        if rest := len(term[MOST_INTERPRETED:]):
            yield from ["The rest of this term's coefficients are of the same kind.", *[""] * (rest - 1)]

    def _spelt_out(self, contrast: Contrast) -> Contrast:
        across = (
            (members(self.layout, n)[k], 0) if self.layout.coding[n].width else (n, k)
            for n, k in contrast.across
        )
        return Contrast(
            tuple(across), tuple((m, k) for n, k in contrast.where for m in members(self.layout, n))
        )

    def _columns(self, node: Node) -> list[str]:
        return [name for name in node.columns() if name not in self.model.design.learned]

    def _tied(self, column: int) -> bool:
        """Whether its value depends on which of some dependent columns was dropped."""
        solution = self.model.solution
        if solution.rank == solution.p:
            return False
        with numerics():
            return bool(solution.combine(np.eye(1, solution.p, column)).inestimable()[0])

    def _sentence(self, column: int, term: range) -> str:
        if math.isnan(self.coef[column]):
            return "Not estimated: this column adds nothing to those before it."
        parts = self.layout.parts[column]
        if sentence := next(
            filter(None, (self._inseparable(node, len(parts) > 1) for node, _ in parts)), None
        ):
            return sentence
        for node, k in parts:
            if node in self.layout.contrasted(column) and self.layout.coding[node].contrast == "poly":
                shape = ("linear", "quadratic", "cubic")[k - 1] if k <= 3 else f"degree {k}"
                varying = ", as it varies with the rest of the term" * (len(parts) > 1)
                return (
                    f"It measures the {shape} trend across the levels of {named(factor_name(node))}, taken "
                    f"as equally spaced{varying}. Its size has no simple reading: compare the means instead."
                )
        if self._tied(column):
            return f"The data cannot tell this column apart from one that is not estimated. {_TOGETHER}"
        contrast = self.contrasts.of(column, term)
        if contrast is None or len(contrast.across) > 2:
            return f"It adjusts the predictions that the other coefficients give. {_TOGETHER}"
        if not self._attainable(contrast := self._spelt_out(contrast)):
            return f"It holds where other columns are all 0, which may be true of no row. {_TOGETHER}"
        if not contrast.across:
            if self.model.design.absorbed:
                return f"It adjusts the predictions that the absorbed effects give. {_TOGETHER}"
            return self._level(self.coef[column], contrast.where)
        claim = self._difference if len(contrast.across) == 1 else self._change
        sentence = self._among(contrast) + claim(column, contrast)
        doubt = " The interval includes 0, so even the direction is uncertain." * bool(self.doubtful[column])
        return f"{sentence[0].upper()}{sentence[1:]}.{self._caution(contrast.where) or doubt}"

    def _inseparable(self, node: Node, interacting: bool) -> str | None:
        columns = listing([named(name) for name in self._columns(node)])
        if kind := variables.curve(node):
            shape = f"shape the {kind} in {columns}{', as it varies with the rest of the term' * interacting}"
            sentence = f"This term's coefficients together {shape}. Read the curve, not the single numbers."
            if is_orthogonal(self.model.design, node):
                sentence += (
                    f" Its columns are orthogonal polynomials: uncorrelated mixtures of the powers of "
                    f"{columns}, and not the powers themselves."
                )
            return sentence
        if shared := self.shared.intersection(node.columns()):
            users = [named(other) for other in self.variables if not shared.isdisjoint(other.columns())]
            return (
                f"{listing(users, most=5)} cannot change one at a time, so read their coefficients together."
            )
        return None

    def _attainable(self, contrast: Contrast) -> bool:
        """Whether some values of the data's columns surely meet its conditions."""
        nodes = [node for node, _ in contrast.where] + ([] if contrast.across else self.offsets)
        uses = Counter(name for node in nodes for name in self._columns(node))
        return not any(
            variables.curve(node)
            or (any(uses[name] > 1 for name in node.columns()) and not variables.is_power(node))
            for node in nodes
        )

    def _conditions(self, where: Iterable[tuple[Node, int]]) -> list[str]:
        said = (
            f"{named(factor_name(node))} is {self._level_name(node, k)}"
            if node in self.layout.codes
            else variables.zero(self.model, node)
            for node, k in where
            if k != AVERAGED
        )
        return list(dict.fromkeys(said))

    def _averaging(self, where: Parts) -> str:
        names = [named(factor_name(node)) for node, k in where if k == AVERAGED]
        return f"averaged equally over the levels of {listing(names)}" if names else ""

    def _level_name(self, node: Node, k: int) -> str:
        return named(self.layout.coding[node].levels[k])

    def _caution(self, where: Parts) -> str:
        if any(node not in self.layout.codes and variables.unseen(self.model, node) for node, _ in where):
            return " No row of the data is like that, so this number only anchors the fit."
        return ""

    def _level(self, mean: float, where: Parts) -> str:
        numeric = [part for part in where if part[0] not in self.layout.codes]
        if len(numeric) > 4:
            conditions = [
                "every numeric term is 0",
                *self._conditions([p for p in where if p not in numeric]),
            ]
        else:
            conditions = self._conditions(where)
        conditions += self._conditions([(offset, 0) for offset in self.offsets])
        clauses = [f"where {listing(conditions, most=len(conditions))}"] if conditions else []
        opening = ", and ".join(filter(None, [*clauses, self._averaging(where)])) or "over all the rows"
        return f"{opening[0].upper()}{opening[1:]}, {self.response.equals(mean)}.{self._caution(where)}"

    def _among(self, contrast: Contrast) -> str:
        """The rows that the comparison is made among. It is empty if that is all of them."""
        fixed = {node for node, _ in contrast.across + contrast.where}
        settled = {name for node in fixed if variables.is_power(node) for name in node.columns()}
        others = [name for node in self.variables if node not in fixed for name in self._columns(node)]
        same = [named(name) for name in dict.fromkeys(others) if name not in settled]
        conditions = self._conditions(contrast.where)
        clauses = [f"where {listing(conditions, most=len(conditions))}"] if conditions else []
        if same:
            clauses.append(
                f"with the same {listing(same)}" if len(same) <= 3 else "alike in the other predictors"
            )
        absorbed = [named(label) for label in self.model.design.terms.absorbed_labels]
        phrases = [
            f"allowing for the effects of {listing(absorbed)}" if absorbed else "",
            self._averaging(contrast.where),
            f"among rows {', and '.join(clauses)}" if clauses else "",
        ]
        return ", and ".join(filter(None, phrases)) + ", " * any(phrases)

    def _sides(self, node: Node, k: int) -> tuple[float, str, str]:
        """What a factor's column compares: by how much that moves the column, a level, and its rival."""
        contrast = self.layout.coding[node].contrast
        if contrast == "sum":
            return 1, self._level_name(node, k - 1), "the average of all its levels"
        if contrast == "helmert" and k > 1:
            return k + 1, self._level_name(node, k), f"the average of the {k} levels before that"
        return 2 if contrast == "helmert" else 1, self._level_name(node, k), self._level_name(node, 0)

    def _against(self, node: Node, k: int) -> tuple[float, str]:
        """How much a comparison adds to a variable's column, and the words for it."""
        if node in self.layout.codes:
            size, level, rival = self._sides(node, k)
            rival = f"where it is {rival}" if rival.startswith(variables.OPEN) else f"in {rival}"
            return size, f"where {named(factor_name(node))} is {level} than {rival}"
        if node in self.groups:
            low, high = self.groups[node]
            return high - low, f"where {named(node)} is {value(high)} than where it is {value(low)}"
        size, words = variables.increment(self.model, node)
        return size, f"where {words}"

    def _difference(self, column: int, contrast: Contrast) -> str:
        size, words = self._against(*contrast.across[0])
        return f"{self.response.differs(self.coef[column] * size)} {words}"

    def _change(self, column: int, contrast: Contrast) -> str:
        """An interaction of two: how one's slope or difference changes with the other."""
        (node, k), other = sorted(
            contrast.across, key=lambda part: part[0] in self.layout.codes or part[0] in self.groups
        )
        size, words = self._against(*other)
        response, change = named(self.response.node), self.coef[column] * size
        if node in self.layout.codes:
            size, level, rival = self._sides(node, k)
            subject = f"the difference in {response} by {named(factor_name(node))} ({level} minus {rival})"
            change *= size
        elif node in self.groups:
            low, high = self.groups[node]
            subject = f"the difference in {response} by {named(node)} ({value(high)} minus {value(low)})"
            change *= high - low
        else:
            subject = f"the slope of {response} on {named(node)}"
        return f"{subject} is {figures(abs(change), 3)} {'lower' if change < 0 else 'higher'} {words}"
