"""A Drawing as a Matplotlib figure."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from fistool.plot.canvas import literal, new_figure
from fistool.plot.drawing import Drawing, Label

_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH
#: The part of a text's width that lies to the left of its place.
_LEFT_PART = {"left": 0, "center": 0.5, "right": 1}


def _outline(text: str, font: FontProperties) -> tuple[Path, float]:
    """The shapes of a text's letters and their width, at a font size of 1."""
    vertices, codes = text_to_path.get_text_path(font, text)
    points = np.reshape(vertices, (-1, 2)) / text_to_path.FONT_SCALE
    return Path(points, codes), float(points[np.not_equal(codes, Path.CLOSEPOLY), 0].max(initial=0))


class Labels(Artist):
    """All the text of a drawing.

    A large rule viewer has thousands of labels, and filling their outlines takes a tenth of the time of a Text for
    each. So Texts are made only for a vector file, or for a user who looks for them, as with `figure.findobj(Text)`.
    """

    zorder = 2

    def __init__(self, labels: list[Label]) -> None:
        super().__init__()
        self._labels, self._style = [label for label in labels if label.text.strip()], literal()
        family = self._style.pop("family")
        #: By whether it is bold. They are made now, while the user's style is in force.
        self._fonts = {False: FontProperties(family=family), True: FontProperties(family=family, weight="bold")}
        self._texts: list[Artist] = []

    def _text(self, label: Label) -> Text:
        text = Text(label.x, label.baseline, label.text, fontproperties=self._fonts[label.bold], **self._style)
        text.set(size=label.size * _POINTS_PER_PIXEL, color=label.colour, ha=label.align)
        text.set(figure=self.figure, transform=self.get_transform())
        return text

    def get_children(self) -> list[Artist]:
        self._texts = self._texts or list(map(self._text, self._labels))
        return self._texts

    def draw(self, renderer: RendererBase) -> None:
        if isinstance(renderer, RendererAgg) and not self._texts:
            return self._fill_outlines(renderer)
        for text in self._texts or map(self._text, self._labels):
            text.draw(renderer)

    def _fill_outlines(self, renderer: RendererAgg) -> None:
        context = renderer.new_gc()
        context.set_linewidth(0)
        context.set_snap(False)
        # Kept for this drawing only, as a name such as "sans-serif" may mean another font by the next.
        outline = cache(lambda text, is_bold: _outline(text, self._fonts[is_bold]))
        places = self.get_transform().transform([(label.x, label.baseline) for label in self._labels])
        for label, (x, y) in zip(self._labels, places.tolist(), strict=True):
            path, width = outline(label.text, label.bold)
            size = label.size * renderer.dpi / _PIXELS_PER_INCH
            placed = Affine2D.from_values(size, 0, 0, size, x - size * width * _LEFT_PART[label.align], round(y))
            renderer.draw_path(context, path, placed, to_rgba(label.colour))


def painted(drawing: Drawing) -> Figure:
    """The figure has one axes, with one collection for each pen. An axes for each cell would take minutes."""
    figure = new_figure(drawing.width / _PIXELS_PER_INCH, drawing.height / _PIXELS_PER_INCH)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
    axes.set_facecolor("white")  # under any style, as a drawing's colours are made for white
    for part in (axes.xaxis, axes.yaxis, *axes.spines.values()):
        part.set_visible(False)
    for pen, shapes in drawing.shapes.items():
        paths = [shape.points + shape[1:] for shape in shapes]
        style: dict[str, Any] = {"alpha": pen.opacity, "linewidths": pen.width * _POINTS_PER_PIXEL, "zorder": 1}
        axes.add_collection(
            LineCollection(paths, colors=pen.colour, linestyles="--" if pen.dashed else "-", **style)
            if pen.width
            else PolyCollection(paths, facecolors=pen.colour, **style),
            autolim=False,
        )
    axes.add_artist(Labels(drawing.labels))
    return figure
