"""A formula made from another, in which `.` stands for what that had in its place."""

from dataclasses import replace

from betahat.formula.absorbed import split_at_bar
from betahat.formula.nodes import Node
from betahat.formula.parser import parse, parse_expression
from betahat.formula.terms import Term, Terms, expand


def updated(old: Terms, change: str) -> str:
    """As R's `update`, with every term named. A change without a `|` keeps the absorbed factors."""
    new = parse(f". {change}" if change.lstrip().startswith("~") else change)
    response = _substituted(new.response, old.response.place.typed)
    right, after = split_at_bar(new.predictors)
    terms = expand(parse(f"{response} ~ {_substituted(right, f'({_right_side(old)})')}"))
    absorbed = old.absorbed
    if after:
        factors = _with_colons(parse_expression(_substituted(after, f"({_sum(old.absorbed) or 1})")))
        absorbed = expand(parse(f"{response} ~ {factors}")).terms
    terms = _without_offsets(terms, right, old, response)
    return f"{response} ~ {_right_side(terms)}" + (f" | {_sum(absorbed)}" if absorbed else "")


def _without_offsets(terms: Terms, right: Node, old: Terms, response: str) -> Terms:
    """Less the offsets that are taken away. Anything else that is taken away must have been there."""
    if right.kind != "chain" or "-" not in right.labels:
        return terms

    def expanded(parts: list[Node]) -> Terms:
        text = " + ".join(_substituted(part, f"({_right_side(old)})") for part in parts)
        return expand(parse(f"{response} ~ {text}"))

    signed = list(zip(("+", *right.labels), right.parts, strict=True))
    present = _names(expanded([part for sign, part in signed if sign == "+"]))
    gone: set[frozenset[str]] = set()
    for part in (part for sign, part in signed if sign == "-"):
        if (names := _names(expanded([part]))) and names.isdisjoint(present):
            raise part.place.error(f"The model has no such term. It has {_right_side(old)}.")
        gone |= names
    return replace(terms, offsets=tuple(n for n in terms.offsets if frozenset([n.text]) not in gone))


def _names(terms: Terms) -> set[frozenset[str]]:
    return {frozenset(node.text for node in term) for term in (*terms.terms, *zip(terms.offsets))}


def _substituted(node: Node, text: str) -> str:
    typed, start = node.place.typed, node.place.start
    for dot in sorted((part.place for part in node.walk() if part.text == "."), key=lambda p: -p.start):
        typed = typed[: dot.start - start] + text + typed[dot.end - start :]
    return typed


def _with_colons(node: Node) -> str:
    """Between absorbed factors `a^b` is `a:b`. Within a call or a name it is not."""
    if node.kind == "chain":
        joints = ("", *(label.replace("^", ":") for label in node.labels))
        return "".join(joint + _with_colons(part) for joint, part in zip(joints, node.parts, strict=True))
    return f"({_with_colons(node.parts[0])})" if node.kind == "group" else node.place.typed


def _sum(terms: tuple[Term, ...]) -> str:
    # As typed, because a term's name rounds its constants.
    return " + ".join(":".join(_operand(node) for node in term) for term in terms)


def _operand(node: Node) -> str:
    return node.place.typed if node.kind in ("name", "call") else f"({node.place.typed})"


def _right_side(terms: Terms) -> str:
    pieces = ["" if terms.has_constant else "0", _sum(terms.terms), *map(_operand, terms.offsets)]
    return " + ".join(filter(None, pieces)) or "1"
