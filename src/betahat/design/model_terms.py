"""A formula and its options, tied to the columns of some data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from betahat import formula
from betahat.data import Source
from betahat.design.column_uses import column_uses
from betahat.design.evaluate import FALLBACKS, resolve
from betahat.design.transforms import TRANSFORMS
from betahat.design.unknown_names import no_column, with_backticks
from betahat.design.values import Unusable
from betahat.errors import BetahatError, FormulaError, option, suggest
from betahat.formula import Node, Terms
from betahat.formula.matrices import with_matrices
from betahat.formula.numerals import check_constants


class ModelTerms:
    """Everything that a model evaluates on a row. Get one from `cached_terms`, which caches them."""

    def __init__(
        self,
        terms: Terms,
        weights: Node | None,
        required: tuple[Node, ...],
        subset: Node | None = None,
        contrasts: tuple[tuple[str, str], ...] = (),
    ) -> None:
        self.terms = terms
        self.variables = terms.variables
        self.weights = weights
        self.contrasts = contrasts
        """Those that the user chose, by factor."""
        self.subset = subset
        """The condition that a row must meet. Any other is absent, as a row of weight 0 is."""
        self.required = required
        """Expressions that a row must not be missing, though they are not in the model."""
        self.predictors = _columns([*self.variables, *terms.offsets])
        """The names that the model's columns are made from."""
        self.keys = tuple(node for term in terms.absorbed for node in term)
        """The variables of the absorbed factors."""
        self.nodes = (
            terms.response,
            *self.variables,
            *terms.offsets,
            *filter(None, [weights]),
            *required,
            *self.keys,
        )
        roots = (*filter(None, [subset]), *self.nodes)
        self.columns = _columns((*self.nodes, *roots))
        calls = {node.text: node for root in roots for node in root.walk() if node.kind == "call"}
        self.transforms = tuple(node for node in calls.values() if self._learns(node))
        """Calls that learn from the data, inner ones first."""
        numeric = (terms.response, *terms.offsets, *filter(None, [weights]))
        self.uses = (
            *(use for node in numeric for use in column_uses(node, "numbers")),
            *(use for node in (*self.variables, *filter(None, [subset])) for use in column_uses(node)),
            *(
                use
                for node in (*required, *self.keys)
                for use in column_uses(node, "labels" if node.kind == "name" else "as is")
            ),
        )

    def with_terms(self, terms: Terms, required: tuple[Node, ...] = ()) -> "ModelTerms":
        """For another model of the same rows."""
        return cached_terms(terms, self.weights, self.required + required, self.subset, self.contrasts)

    def _learns(self, call: Node) -> bool:
        try:
            return resolve(call).function in TRANSFORMS or resolve(call).learns_levels
        except Unusable as problem:
            raise call.place.error(str(problem)) from None


cached_terms = lru_cache(maxsize=512)(ModelTerms)


def specify(
    text: str,
    source: Source,
    weights: str | None = None,
    required: Sequence[str] = (),
    subset: str | None = None,
    contrasts: Mapping[str, str] | None = None,
) -> ModelTerms:
    """`required` names further columns that a row must have, such as its cluster."""
    if not isinstance(text, str):
        raise FormulaError(f'The formula comes first and is text, as in "y ~ x", not {type(text).__name__}.')
    try:
        terms = _terms(formula.parse(text), source)
    except FormulaError as error:
        raise with_backticks(error, text, source) from None
    weighting = None if weights is None else column_or_expression("weights", weights, source)
    return cached_terms(
        terms,
        weighting,
        tuple(_name(source.find(name)) for name in required),
        None if subset is None else _condition(subset, source),
        tuple(contrasts.items()) if contrasts else (),
    )


def _terms(parsed: formula.Formula, source: Source) -> Terms:
    notes = check_constants(parsed, source.names)
    dot: tuple[str, ...] = ()
    if formula.has_dot(parsed):
        # A file's header may be in another letter case. The formula's spelling then names the column.
        spelt = {source.lookup(name): name for name in parsed.predictors.columns()}
        response = {source.lookup(name) for name in parsed.response.columns()}
        own = source.names_with(parsed.response.columns())
        columns = zip(source.names if own is source.names else map(source.find, own), own, strict=True)
        dot = tuple(spelt.get(column, name) for column, name in columns if column not in response)
    terms = formula.expand(parsed, dot)
    if notes:
        terms = replace(terms, notes=(*terms.notes, *notes))
    if not set(source.names).issuperset(terms.mentioned):
        _check_names(terms, parsed, source)
    return with_matrices(terms, source.matrices) if source.matrices else terms


def column_map(names: Iterable[str], source: Source) -> dict[str, str]:
    """The source's column for each name, leaving out the names that are constants."""
    exact = {*source.names, *source.index_columns}
    return {n: n if n in exact else source.find(n) for n in names if n in exact or n not in FALLBACKS}


def _check_names(terms: Terms, parsed: formula.Formula, source: Source) -> None:
    alone = (terms.response, *terms.variables, *(node for term in terms.absorbed for node in term))
    for node in (*parsed.response.walk(), *parsed.predictors.walk()):
        if node.kind != "name" or node.value not in terms.mentioned:
            continue
        if node.value in FALLBACKS and node.value not in source.names:
            if node not in alone:
                continue
        elif source.lookup(node.value) is not None:
            continue
        raise node.place.error(no_column(node.value, source))


def column_or_expression(keyword: str, text: str, source: Source) -> Node:
    if not isinstance(text, str):
        raise BetahatError(
            f"{option(keyword)} must name a column, as in {option(keyword, 'w')}, "
            f"not be {type(text).__name__} values. Add them to the data as a column."
        )
    if source.lookup(text) is None and not set(text).isdisjoint("(/*^`+"):
        check_constants(node := _expression(text, "formula"), source.names)
        return node
    return _name(source.find(text))


def _condition(text: str, source: Source) -> Node:
    if not isinstance(text, str) or not text.strip():
        raise BetahatError(
            f"{option('subset')} is a condition in text, as in {option('subset', 'age > 40')}. To choose "
            "rows in another way, filter the table first."
        )
    node = _name(text) if source.lookup(text) is not None else _expression(text, "condition")
    check_constants(node, source.names)
    for part in node.walk():
        if part.kind == "name" and part.value not in FALLBACKS and source.lookup(part.value) is None:
            advice = f"Put quotes round text. {suggest(part.value, source.names)}".strip()
            raise part.place.error(source.no_column(part.value, advice))
    return node


def _columns(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for node in nodes for name in node.columns()))


# Nodes are compared by identity, so these are cached for the sake of the cache of specifications.
_name = lru_cache(maxsize=512)(formula.name)
_expression = lru_cache(maxsize=512)(formula.parse_expression)
