"""Text to terms. A formula is data: nothing evaluates it as Python."""

from betahat.formula.nodes import Node, name, quote
from betahat.formula.parser import Formula, parse, parse_expression
from betahat.formula.terms import Term, Terms, expand, has_dot

__all__ = [
    "Formula",
    "Node",
    "Term",
    "Terms",
    "expand",
    "has_dot",
    "name",
    "parse",
    "parse_expression",
    "quote",
]
