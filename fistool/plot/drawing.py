"""A diagram as plain shapes and text, which Matplotlib and the designer both paint."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from fistool.model import Array

BLUE, ORANGE, GREEN, RED = "#2563b0", "#e07b1a", "#2a9168", "#c8372d"
INK, GREY, FAINT = "#1f2733", "#6b7480", "#c9ced6"
_PALETTE = (BLUE, ORANGE, GREEN, RED, "#7d55b8", "#8c5a44", "#cf5fa6", "#1a9db0", "#8f9418", GREY)
COLOURS = len(_PALETTE)


def colour(position: int) -> str:
    return _PALETTE[position % COLOURS]


@cache
def _letter_width(letter: str) -> float:
    if letter in "mwMW%@" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in "fijlrtI .,:;'()-":
        return 0.35
    return 0.72 if letter.isupper() else 0.63


def text_width(text: str) -> float:
    """About how wide a text is, in units of its font's size."""
    return sum(map(_letter_width, text))


def shortened(text: str, width: float) -> str:
    """The text, without its middle if it is wider than `width`: names often differ only at the end."""
    text = " ".join(text.split())
    shown, keep = text, min(len(text), int(3 * width))
    while keep > 1 and (len(shown) > 3 * width or text_width(shown) > width):
        keep -= 1
        shown = text[: keep - keep // 3] + "…" + text[len(text) - keep // 3 :]
    return shown


def brief(value: float, digits: int = 4, scale: float = 0) -> str:
    """A number to a few digits: whole where an exponent is harder to read, and 0 if it is rounding beside `scale`."""
    if abs(value) <= 1e-13 * scale:
        return "0"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:.{digits}g}"


class Pen(NamedTuple):
    colour: str
    #: The width of the line. A pen of no width fills its shapes.
    width: float = 0
    opacity: float = 1
    dashed: bool = False


class Label(NamedTuple):
    x: float
    y: float
    text: str
    size: float = 11
    colour: str = INK
    align: Literal["left", "center", "right"] = "left"
    bold: bool = False

    @property
    def baseline(self) -> float:
        """The y on which the letters stand."""
        return self.y + 0.35 * self.size


class Placed(NamedTuple):
    """Points (n, 2), moved by x and y. Many can share one array."""

    points: Array
    x: float
    y: float


@dataclass
class Drawing:
    """Units are CSS pixels from the top left, and a label's y is its middle. Pens paint in order of first use."""

    width: float
    height: float
    shapes: dict[Pen, list[Placed]] = field(default_factory=lambda: defaultdict(list))
    labels: list[Label] = field(default_factory=list)

    def add(self, pen: Pen, points: Array | list[tuple[float, float]], x: float = 0, y: float = 0) -> None:
        self.shapes[pen].append(Placed(np.asarray(points, dtype=float), x, y))


def box(width: float, height: float) -> Array:
    return np.array([(0, 0), (width, 0), (width, height), (0, height), (0, 0)], dtype=float)
