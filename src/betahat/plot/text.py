"""Users' text on a figure: as typed, in a font that has its characters, and wrapped to the room there is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.textpath import text_to_path

from betahat.tables import visible

_MOST_LINES = 6
# A line may end after a space, an underscore or a colon, but not beside = or |.
_PIECE = re.compile(r"(?: [=|] |[^ _:])*+[ _:]+|(?: [=|] |[^ _:])+")


def wrap_text(text: str, room: float, size: float | str = "medium") -> tuple[str, dict[str, Any]]:
    """`text` in lines of at most `room` points, and the properties with which to draw it."""
    text = visible(text)
    font = _font(text, size)
    return _wrapped(text, room, font), {"fontproperties": font, "parse_math": False, "usetex": False}


def text_width(text: str, size: float | str = "medium") -> float:
    """The width of the longest line, in points."""
    font = _font(text, size)
    return max(_width(visible(line), font) for line in text.split("\n"))


def line_height(size: float | str = "medium") -> float:
    return 1.3 * FontProperties(size=size).get_size_in_points()


def _width(text: str, font: FontProperties) -> float:
    return float(text_to_path.get_text_width_height_descent(text, font, False)[0]) if text else 0.0


def _wrapped(text: str, room: float, font: FontProperties) -> str:
    if _width(text, font) <= room:
        return text
    lines = [""]
    for piece in _PIECE.findall(text):
        for part in [piece] if _width(piece.rstrip(), font) <= room else piece:
            if lines[-1] and _width((lines[-1] + part).rstrip(), font) > room:
                if len(lines) == _MOST_LINES:
                    return "\n".join(lines)[:-1] + "…"
                lines.append("")
            lines[-1] += part
    return "\n".join(line.rstrip(" ") for line in lines)


def _font(text: str, size: float | str) -> FontProperties:
    families = list(matplotlib.rcParams["font.family"])
    if not text.isascii():
        usual = font_manager.findfont(FontProperties())
        families += _fallbacks(frozenset(map(ord, text.replace("\n", ""))) - _characters(usual))
    return FontProperties(family=families, size=size)


@lru_cache(maxsize=256)
def _fallbacks(missing: frozenset[int]) -> tuple[str, ...]:
    """Installed families that have these characters. Matplotlib tries only the families that it is given."""
    families: list[str] = []
    for entry in _installed() if missing else ():
        with suppress(OSError, RuntimeError):  # removed or damaged since it was listed
            if found := missing & _characters(entry.fname):
                families.append(entry.name)
                missing -= found
        if not missing:
            break
    return tuple(families)


def _installed() -> Iterator[FontEntry]:
    yield from _upright(fontManager.ttflist)
    # Matplotlib lists the fonts once, on its first run, and so misses any that were installed later.
    listed = len(fontManager.ttflist)
    for path in set(font_manager.findSystemFonts()) - {entry.fname for entry in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    yield from _upright(fontManager.ttflist[listed:])


def _upright(entries: list[FontEntry]) -> list[FontEntry]:
    """Plain sans-serif faces first. Last Resort has a box for every character."""
    plain = [e for e in entries if e.style == "normal" and e.weight in (400, "normal")]
    real = [e for e in plain if "lastresort" not in e.name.lower().replace(" ", "")]
    return sorted(real, key=lambda e: ("Sans" not in e.name, "Mono" in e.name, e.name))


@lru_cache(maxsize=16)
def _characters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())
