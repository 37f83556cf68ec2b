"""Text to a syntax tree, with R's operators and their precedence."""

import re
from functools import lru_cache
from typing import NamedTuple

from betahat.errors import FormulaError, LimitError
from betahat.formula import nodes
from betahat.formula.nodes import Node, Place

MAX_NESTING = 100
_MAX_DEPTH = 2 * MAX_NESTING + 20  # of the tree, where operators are levels too: it is walked recursively

_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
      | (?P<name>{nodes.NAME})
      | (?P<quoted>`(?:[^`\\]|\\.)*`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>%in%|%/%|%%|\*\*|[<>=!]=|&&|\|\||[-+*/^:~()\[\],=<>!&|])
      | (?P<stray>\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

_WORDS = {"and": "&", "or": "|", "not": "!", "in": "%in%", "AND": "&", "OR": "|", "NOT": "!", "IN": "%in%"}
_MISTYPED = {
    "=>": ">=",
    "=<": "<=",
    "<>": "!=",
    "~=": "!=",
    "\u2265": ">=",
    "\u2264": "<=",
    "\u2260": "!=",
    # What is pasted from a slide or a word processor.
    **dict.fromkeys("\u223c\u02dc\uff5e", "the keyboard's ~"),
    **dict.fromkeys("\u2212\u2013", "the keyboard's -"),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", 'a straight quote, ",'),
    **dict.fromkeys("\u00d7\u2217", "*"),
}
_IN_FORMULAS = {
    "~": "A formula has one ~, between the response and the predictors.",
    "=": "To compare, write == inside I(), as in I(x == 1).",
    ",": "Join terms with +, and give the data and any options outside the formula's quotes.",
    "#": "For an interaction write a:b. If # is part of a column's name, put the name in backticks.",
}
_IN_CONDITIONS = {"~": "Write ! for not.", "=": "To compare, write ==.", ",": "Join conditions with & or |."}

_LEVELS = ["|", "&", "!", "< <= > >= == !=", "+ -", "* /", "%in% %% %/%", ":", "sign", "^"]
_BINDING = {operator: level for level, line in enumerate(_LEVELS, 1) for operator in line.split()}
_NOT, _SIGN = _BINDING.pop("!"), _BINDING.pop("sign")


class Formula(NamedTuple):
    source: str
    response: Node
    predictors: Node


class _Token(NamedTuple):
    kind: str
    text: str
    place: Place


@lru_cache(maxsize=512)
def parse(text: str) -> Formula:
    parser = _Parser(text, "formula")
    if parser.tokens[0].text in ("lm", "ols") and parser.tokens[1].kind == "(":
        raise parser.error('Only the formula goes in the quotes, as in lm("y ~ x", data).')
    if parser.next.kind == "~":
        raise parser.error("The formula needs a response before the ~, as in y ~ x.")
    response = parser.expression()
    if parser.next.kind in ("end", "="):
        raise parser.error("The formula needs a ~ between the response and the predictors, as in y ~ x.")
    parser.expect("~")
    predictors = parser.expression()
    parser.expect("end")
    return Formula(text, response, predictors)


def parse_expression(text: str, noun: str | None = None) -> Node:
    """`noun` is what messages call it. One without a noun was stored, and is read as it was when typed."""
    parser = _Parser(text, noun)
    node = parser.expression()
    parser.expect("end")
    return node


class _Parser:
    def __init__(self, text: str, noun: str | None) -> None:
        self.text, self.noun, self.typed = text, noun or "formula", noun is not None
        self.tokens = [_token(match) for match in _TOKEN.finditer(text.rstrip())]
        end = len(text.rstrip())
        self.tokens += [_Token("end", "", Place(text, end, end + 1))] * 2
        self.at = self.brackets = self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.at]

    def take(self) -> _Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def since(self, start: int) -> Place:
        return Place(self.text, start, self.tokens[self.at - 1].place.end)

    def error(self, problem: str, token: _Token | None = None) -> FormulaError:
        return (token or self.next).place.error(problem)

    def expect(self, kind: str, opening: _Token | None = None) -> None:
        if self.next.kind == "end" and opening:
            raise self.error(f"This {opening.text} is never closed.", opening)
        before = self.tokens[self.at - 1]
        for word in (self.next, before) if self.next.kind != kind else ():
            if word.text in _WORDS:
                raise self.error(f"Write {_WORDS[word.text]} for {word.text}.", word)
        if self.next.kind in ("name", "number", "quoted", "string"):
            if before.kind == "number" and self.noun == "formula" and self.next.kind == "name":
                product = f"I({before.text} * {self.next.text})"
                advice = f" The fit finds each term's coefficient; for a fixed multiple, write {product}."
            else:
                advice = ""
            join = "Join terms with +" if self.noun != "condition" else "Join conditions with & or |"
            raise self.error(
                f"An operator is missing before {self.next.text}. {join}, and put a name that "
                f"has spaces or starts with a digit in backticks, as in `floor area`.{advice}"
            )
        if self.next.kind != kind:
            raise self.unexpected()
        self.take()

    def unexpected(self) -> FormulaError:
        token = self.next
        if token.kind == "end":
            return self.error(f"The {self.noun} ends too soon: a name or number should come next.")
        if token.text in "`'\"":
            return self.error(f"This {token.text} is never closed.")
        before = self.tokens[self.at - 1] if self.at else token
        if token.text == "[" and any(earlier.text == "|" for earlier in self.tokens[: self.at]):
            return self.error(
                f"Slopes cannot be absorbed. For a slope of z at each level, write z:factor({before.text}) "
                "before the |."
            )
        if token.text in ("$", "[") and before.kind == "name" and before.place.end == token.place.start:
            return self.error(
                f'Name a column alone, and give its table as the data, as in lm("y ~ x", {before.text}). '
                f"If {token.text} is part of a column's name, put the name in backticks."
            )
        if token.kind == before.kind == ":" and self.at >= 2:
            return self.error(
                f"Leave out {self.tokens[self.at - 2].text}:: and write {self.tokens[self.at + 1].text}(...) "
                "alone. Formulas know their functions without packages."
            )
        for typed in (token.text + self.tokens[self.at + 1].text, before.text + token.text, token.text):
            if typed in _MISTYPED:
                return self.error(f"Write {_MISTYPED[typed]} for {typed}.")
        advice = (_IN_CONDITIONS if self.noun == "condition" else _IN_FORMULAS).get(
            token.text, "If it is part of a column's name, put the name in backticks."
        )
        return self.error(f"Unexpected {token.text!r} in the {self.noun}. {advice}")

    def expression(self, weakest: int = 1) -> Node:
        self.depth += 1
        self.check_nesting(self.depth)
        start = self.next.place.start
        node = self.operand()
        while (level := _BINDING.get(self.next.kind, 0)) >= weakest:
            parts, operators = [node], []
            while _BINDING.get(self.next.kind) == level:
                operators.append(self.take().kind)
                parts.append(self.expression(level if operators[-1] == "^" else level + 1))
            node = nodes.compound("chain", self.since(start), parts, operators)
            if self.typed and level == _BINDING["<"] and operators[1:]:
                a, b, c = (part.place.typed for part in parts[:3])
                both = f"{a} {operators[0]} {b} & {b} {operators[1]} {c}"
                raise node.place.error(f"Comparisons do not chain. Join two with &, as in {both}.")
        self.check_nesting(node.depth)
        self.depth -= 1
        return node

    def check_nesting(self, depth: int) -> None:
        if depth > _MAX_DEPTH or self.brackets > MAX_NESTING:
            raise LimitError(f"The formula is nested past the limit of {MAX_NESTING} levels. Simplify it.")

    def operand(self) -> Node:
        if self.next.kind not in ("name", "quoted", "number", "string", "(", "[", "+", "-", "!"):
            raise self.unexpected()
        token = self.take()
        start = token.place.start
        if token.kind in ("+", "-", "!"):
            operand = self.expression(_NOT if token.kind == "!" else _SIGN)
            return nodes.compound("unary", self.since(start), [operand], [], token.kind)
        if token.kind == "(":
            self.brackets += 1
            inner = self.expression()
            self.expect(")", token)
            self.brackets -= 1
            return nodes.compound("group", self.since(start), [inner], [])
        if token.kind == "[":
            return self.call("c", start, token, "]")
        if token.kind == "number":
            return nodes.constant(float(token.text.rstrip("L")), token.place)
        if token.kind == "string":
            return nodes.constant(_unquote(token.text), token.place)
        if token.kind == "quoted":
            return nodes.name(_unquote(token.text), token.place)
        if self.next.kind == "(":
            return self.call(token.text, start, self.take(), ")")
        if token.text in nodes.CONSTANTS:
            return Node("constant", token.text, token.place, nodes.CONSTANTS[token.text])
        return Node("name", token.text, token.place, token.text)

    def call(self, function: str, start: int, opening: _Token, closing: str) -> Node:
        self.brackets += 1
        arguments, names = list[Node](), list[str]()
        while self.next.kind not in (closing, "end"):
            if arguments:
                self.expect(",")
            named = self.next.kind == "name" and self.tokens[self.at + 1].kind == "="
            names.append(self.next.text if named else "")
            self.at += 2 * named
            arguments.append(self.expression())
        self.expect(closing, opening)
        self.brackets -= 1
        if function == "Q" and len(arguments) == 1 and arguments[0].text.startswith('"'):
            return nodes.name(str(arguments[0].value), self.since(start))  # patsy's way to quote a name
        if function == "C":
            arguments[1:] = map(_as_contrast, arguments[1:])
        return nodes.compound("call", self.since(start), arguments, names, function)


def _as_contrast(node: Node) -> Node:
    """In `C(g, contr.sum)`, and patsy's `C(g, Sum)`, the name is that of a contrast and not of a column."""
    if node.kind == "name" or (node.kind == "call" and not node.parts):
        name = node.value.removeprefix("contr.").lower()
        if node.value.startswith("contr.") or name in ("treatment", "sum", "helmert", "poly"):
            return Node("constant", node.text, node.place, f"contr.{name}")
    return node


def _token(match: re.Match[str]) -> _Token:
    kind = str(match.lastgroup)
    text = match[kind]
    return _Token(
        _SYNONYMS.get(text, text) if kind == "symbol" else kind, text, Place(match.string, *match.span(kind))
    )


def _unquote(text: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPES.get(match[1], match[1])

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", unescape, text[1:-1], flags=re.DOTALL)
