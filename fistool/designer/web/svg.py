"""A Drawing as SVG, with one path for each pen: the browser redraws that faster than an element for each shape."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from itertools import pairwise

import numpy as np

from fistool.plot.views import Drawing, Label, Pen, Placed

_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


@lru_cache(maxsize=4096)
def _steps(points: bytes) -> str:
    """A path in relative steps, which serves wherever the shape is placed."""
    steps = np.diff(np.frombuffer(points).reshape(-1, 2).round(2), axis=0, prepend=0).round(2)
    return "m" + " ".join(f"{value:g}" for value in steps.ravel().tolist())


def _path(pen: Pen, shapes: list[Placed]) -> str:
    data = "".join(f"M{x:.1f} {y:.1f}{_steps(points.tobytes())}" for points, x, y in shapes)
    paint = f'fill="none" stroke="{pen.colour}" stroke-width="{pen.width}"' if pen.width else f'fill="{pen.colour}"'
    dashes = ' stroke-dasharray="4 3"' * pen.dashed
    return f'<path d="{data}" {paint} {"stroke" if pen.width else "fill"}-opacity="{pen.opacity:.2f}"{dashes}/>'


@lru_cache(maxsize=4096)
def _text(label: Label) -> str:
    size, bold = 1.1 * label.size, ' font-weight="bold"' * label.bold  # the page's font is narrower than Matplotlib's
    return (
        f'<text x="{label.x:.1f}" y="{label.y + 0.35 * size:.1f}" font-size="{size:.1f}" fill="{label.colour}"'
        f' text-anchor="{_ANCHORS[label.align]}"{bold}>{escape(label.text)}</text>'
    )


def _svg(parts: list[str], width: float, top: float, bottom: float) -> str:
    across, down = f"{width:.0f}", f"{bottom - top:.0f}"
    size = f"--width: {across}px; --height: {down}px; --ratio: {across} / {down}"
    view = f'viewBox="0 {top} {across} {down}" preserveAspectRatio="xMidYMin"'
    return f'<div class="drawing" style="{size}"><svg {view}>{"".join(parts)}</svg></div>'


def as_strips(drawing: Drawing, cuts: Sequence[float]) -> list[str]:
    """The drawing cut across at these heights. Each shape or label goes into the strip in which it is placed."""
    strips: list[list[str]] = [[] for _ in range(len(cuts) + 1)]
    for pen, shapes in drawing.shapes.items():
        by_strip = defaultdict(list)
        for shape in shapes:
            by_strip[bisect(cuts, shape.y)].append(shape)
        for at, own in by_strip.items():
            strips[at].append(_path(pen, own))
    for label in drawing.labels:
        strips[bisect(cuts, label.y)].append(_text(label))
    edges = pairwise([0, *cuts, drawing.height])
    return [_svg(parts, drawing.width, *ends) for parts, ends in zip(strips, edges, strict=True)]


def as_svg(drawing: Drawing) -> str:
    return as_strips(drawing, [])[0]
