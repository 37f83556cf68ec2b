"""Any text as LaTeX that prints it, under any engine and with no packages."""

import re
import unicodedata
from functools import lru_cache

from betahat.tables.text import visible

# Unicode engines get the character. pdfLaTeX does if the document can print it, and otherwise its code point.
CHARACTER_MACRO = r"""% pdfLaTeX prints the code point of a character that it lacks.
% XeLaTeX and LuaLaTeX need a font that has the character.
\def\betahatchar#1#2{\ifdefined\Umathcode#1\else
  {\def\TextSymbolUnavailable##1{{\scriptsize[U+#2]}}%
  \ifcsname u8:\detokenize{#1}\endcsname#1\else\TextSymbolUnavailable{}\fi}\fi}%"""


def _commands(characters: str, names: str, form: str) -> dict[str, str]:
    return {c: form % name for c, name in zip(characters, names.split(), strict=True)}


_MATHS = r"\ensuremath{\%s}"
# The default font encoding lacks some Latin letters. T1 has them, and is always there to switch to.
_T1 = r"{\fontencoding{T1}\selectfont%s}"

_SYMBOLS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # After a line break, a bare [ or * would be read as the break's option.
    **{character: "{" + character + "}" for character in "[]*"},
    '"': r"\texttt{\char34}",
    **_commands("\\~^`'", "backslash asciitilde asciicircum asciigrave quotesingle", r"\text%s{}"),
    **_commands(
        "<>|–—‘’“”",
        "less greater bar endash emdash quoteleft quoteright quotedblleft quotedblright",
        r"\text%s{}",
    ),
    **_commands("ßæÆœŒøØłŁı", "ss ae AE oe OE o O l L i", r"\%s{}"),
    **_commands("ðÐþÞđĐŋŊ", r"\dh \DH \th \TH \dj \DJ \ng \NG", _T1),
    **_commands(
        "«»‹›„‚",
        r"\guillemotleft \guillemotright \guilsinglleft \guilsinglright \quotedblbase \quotesinglbase",
        _T1,
    ),
    **_commands(
        "αβγδεζηθικλμν", "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu", _MATHS
    ),
    **_commands("ξπρςστυφχψω", "xi pi rho varsigma sigma tau upsilon varphi chi psi omega", _MATHS),
    **_commands("ϵϑϕϖϱµ∆", "epsilon vartheta phi varpi varrho mu Delta", _MATHS),
    **_commands("ΓΔΘΛΞΠΣΥΦΨΩ", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega", _MATHS),
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),
    **_commands("≥≤≧≦⩾⩽≠≈≡∼≪≫∝", "geq leq geq leq geq leq neq approx equiv sim ll gg propto", _MATHS),
    **_commands(
        "±∓×÷·⋅∗∞√∑∏∫∂∇", "pm mp times div cdot cdot ast infty surd Sigma Pi smallint partial nabla", _MATHS
    ),
    **_commands("∈∉⊂⊃⊆⊇∩∪∅∧∨", "in notin subset supset subseteq supseteq cap cup emptyset wedge vee", _MATHS),
    **_commands("←→↑↓↔⇒ℓ", "leftarrow rightarrow uparrow downarrow leftrightarrow Rightarrow ell", _MATHS),
    **_commands("ο−′″", "o - ' ''", r"\ensuremath{%s}"),
    **_commands("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "0 1 2 3 4 5 6 7 8 9 + - n", r"\ensuremath{{}^{%s}}"),
    **_commands("₀₁₂₃₄₅₆₇₈₉₊₋", "0 1 2 3 4 5 6 7 8 9 + -", r"\ensuremath{{}_{%s}}"),
    **dict.fromkeys("\u00a0\u2007\u2009\u202f", "~"),
}

_ABOVE = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c", "`'^~=u.\"rHv", strict=True)
)
_BELOW = {"\u0323": "d", "\u0326": "textcommabelow", "\u0327": "c", "\u0328": "k", "\u0331": "b"}
_ACCENTS = _ABOVE | _BELOW
_ACCENTED = re.compile(".[\u0300-\u036f]*")
_LONG_WORD = 36


def escaped(text: str, longest: int | None = _LONG_WORD) -> str:
    """A line may break inside a word with more than `longest` characters."""
    words = unicodedata.normalize("NFC", visible(text)).split(" ")
    return re.sub("-(?=-)", "-{}", " ".join(_word(word, longest) for word in words))


def _word(word: str, longest: int | None) -> str:
    letters = [*map(_letter, _ACCENTED.findall(word))]
    # A code point in place of a character is five times as wide.
    stand_ins = sum(letter.count(r"\betahatchar") for letter in letters)
    if longest is None or len(letters) + 4 * stand_ins <= longest:
        return "".join(letters)
    step = 1 if stand_ins else 4
    return r"\allowbreak{}".join("".join(letters[at : at + step]) for at in range(0, len(letters), step))


@lru_cache(maxsize=4096)
def _letter(letter: str) -> str:
    """One character, with any combining accents."""
    if letter in _SYMBOLS or letter.isascii():
        return _SYMBOLS.get(letter, letter)
    base, *accents = list(unicodedata.normalize("NFD", letter))
    known = base.isalpha() and (base in _SYMBOLS or base.isascii())
    if not (known and all(accent in _ACCENTS for accent in accents)):
        return "".join(
            _SYMBOLS.get(c, c if c.isascii() else rf"\betahatchar{{{c}}}{{{ord(c):04X}}}") for c in letter
        )
    written = "\\" + base if base in "ij" and accents[0] in _ABOVE else _letter(base)
    for accent in accents:
        if accent in _ABOVE and not written.removeprefix("\\").isalpha():
            # TeX sets an accent only on a single letter of the text's font, so this one is placed by hand.
            lift = ".25ex" if (accent != accents[0] and accents[0] in _ABOVE) or base.isupper() else "0pt"
            mark = rf"\raise{lift}\hbox{{\{_ABOVE[accent]}{{}}}}"
            written = rf"{{\leavevmode\ooalign{{{written}\crcr\hidewidth{mark}\hidewidth}}}}"
        else:
            written = rf"\{_ACCENTS[accent]}{{{written}}}"
    return _T1 % written if "\u0328" in accents else written
