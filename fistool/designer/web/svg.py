"""A Drawing as SVG, with one path for each pen: the browser redraws that faster than an element for each shape."""

from functools import lru_cache
from html import escape

import numpy as np

from fistool.plot.drawing import Drawing, Label, Pen, Placed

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


def _text(label: Label) -> str:
    size, bold = 1.1 * label.size, ' font-weight="bold"' * label.bold  # the page's font is narrower than Matplotlib's
    return (
        f'<text x="{label.x:.1f}" y="{label.y + 0.35 * size:.1f}" font-size="{size:.1f}" fill="{label.colour}"'
        f' text-anchor="{_ANCHORS[label.align]}"{bold}>{escape(label.text)}</text>'
    )


def as_svg(drawing: Drawing, top: float = 0, bottom: float | None = None) -> str:
    """The whole drawing, or the strip that holds what is placed from `top` down to `bottom`."""
    end = drawing.height if bottom is None else bottom
    within = {pen: [each for each in shapes if top <= each.y < end] for pen, shapes in drawing.shapes.items()}
    parts = [_path(pen, shapes) for pen, shapes in within.items() if shapes]
    parts += [_text(label) for label in drawing.labels if top <= label.y < end]
    width, height = f"{drawing.width:.0f}", f"{end - top:.0f}"
    size = f"--width: {width}px; --height: {height}px; --ratio: {width} / {height}"
    view = f'viewBox="0 {top} {width} {height}" preserveAspectRatio="xMidYMin"'
    return f'<div class="drawing" style="{size}"><svg {view}>{"".join(parts)}</svg></div>'
