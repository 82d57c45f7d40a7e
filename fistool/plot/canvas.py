"""What the Matplotlib plots share: figures with fixed margins, literal text, and the rendering of a Drawing."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, offset_copy

from fistool.errors import FistoolError, excerpt
from fistool.plot.views import GREY, Drawing, Label, shortened

# Matplotlib's own font has no Chinese, Japanese or Korean. One of these comes with each operating system.
_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "WenQuanYi Zen Hei")

#: Around a chart, in inches: left, right, bottom and top.
Margins = tuple[float, float, float, float]
MARGINS = (0.9, 0.3, 0.55, 0.4)
#: A vector file holds more dots than this as a picture.
MANY_DOTS = 2000


class _NotebookFigure(Figure):
    def _repr_mimebundle_(self, **_: Any) -> None:
        """A notebook shows a cell's value and then every open figure; closing this one shows it once."""
        if "inline" in mpl.get_backend():
            plt.close(self)


@cache
def _wide_fonts() -> list[str]:
    return [name for name in _WIDE_FONTS if name in font_manager.get_font_names()]


def literal_text(**style: Any) -> dict[str, Any]:
    """Keywords for text that holds a user's names, in which $ and _ mean nothing."""
    return {"parse_math": False, "usetex": False, "family": mpl.rcParams["font.family"] + _wide_fonts(), **style}


def _new_figure(width: float, height: float) -> Figure:
    return plt.figure(figsize=(width, height), FigureClass=_NotebookFigure, layout="none")


def panels(count: int, size: tuple[float, float], margins: Margins, columns: int = 1, **options: Any) -> list[Axes]:
    """Axes of this size in inches, each with these margins.

    Fixed margins take half the time of a layout engine, which draws everything twice. The axes are subplots, so that a
    user's `tight_layout` and `subplots_adjust` move them.
    """
    left, right, bottom, top = (margin * mpl.rcParams["font.size"] / 10 for margin in margins)
    rows, across, down = -(-count // columns), left + size[0] + right, bottom + size[1] + top
    width, height = columns * across, rows * down
    figure = _new_figure(width, height)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    figure.subplots_adjust(wspace=(left + right) / size[0], hspace=(bottom + top) / size[1])
    made = [figure.add_subplot(rows, columns, at + 1, **options) for at in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
    return made


def integer_ticks(most: int = 10) -> MaxNLocator:
    return MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def chart(ax: object, size: tuple[float, float] = (5.1, 3), margins: Margins = MARGINS, **options: Any) -> Axes:
    """The user's axes, or if they are None, those of a new figure."""
    if ax is None:
        return panels(1, size, margins, **options)[0]
    if not isinstance(ax, Axes):
        raise FistoolError(f"ax: expected Matplotlib axes, found {excerpt(ax)}")
    return ax


def figure_of(axes: Axes) -> Figure:
    return axes.figure.figure  # the outer one, for axes in a subfigure


def extent(axes: Axes) -> tuple[float, float]:
    """The width and height of the axes, in units of the font's size."""
    scale = 72 / axes.figure.dpi / mpl.rcParams["font.size"]
    return axes.bbox.width * scale, axes.bbox.height * scale


def name_axes(axes: Axes, x: str, y: str) -> None:
    width, height = extent(axes)
    axes.set_xlabel(shortened(x, width + 2), **literal_text())
    axes.set_ylabel(shortened(y, height + 2), **literal_text())


def pin_labels(axes: Axes, left: float, below: float) -> None:
    """Put the axes' names this many font sizes outside them, which spares Matplotlib from measuring every tick."""
    size, figure = mpl.rcParams["font.size"], figure_of(axes)
    axes.xaxis.set_label_coords(0.5, 0, offset_copy(axes.transAxes, figure, y=-below * size, units="points"))
    axes.yaxis.set_label_coords(0, 0.5, offset_copy(axes.transAxes, figure, x=-left * size, units="points"))
    axes.set_title("", y=1)


def caption(axes: Axes, lines: Sequence[str]) -> None:
    # A fixed y spares Matplotlib from measuring the axis to place the title.
    axes.set_title("\n".join(lines), y=1, **literal_text(size="small", color=GREY))


def legend(axes: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """A legend above the axes, on the right: the left corner is where the y axis writes a factor such as 1e6."""
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2}
    place["ncols"] = len(entries)
    handles, names = zip(*entries, strict=True)
    # The names are set afterwards, since Matplotlib drops a label that starts with an underscore.
    made = axes.legend(handles, ["-"] * len(names), frameon=False, fontsize="small", **place | options)
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set(text=name, **literal_text())


_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH
#: The part of a text's width that lies to the left of its place.
_LEFT_PART = {"left": 0, "center": 0.5, "right": 1}


def _outline(text: str, font: FontProperties) -> tuple[Path, float]:
    """The shapes of a text's letters and their width, at a font size of 1."""
    vertices, codes = text_to_path.get_text_path(font, text)
    points = np.reshape(vertices, (-1, 2)) / text_to_path.FONT_SCALE
    return Path(points, codes), float(points[np.not_equal(codes, Path.CLOSEPOLY), 0].max(initial=0))


class _LabelArtist(Artist):
    """All the text of a drawing.

    A large rule viewer has thousands of labels, and a Text for each makes the figure three times as slow to draw
    as filling their outlines. So Texts are made only for a vector file, or when `figure.findobj(Text)` asks.
    """

    zorder = 2

    def __init__(self, labels: list[Label]) -> None:
        super().__init__()
        self._labels, self._style = [label for label in labels if label.text.strip()], literal_text()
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


def render(drawing: Drawing) -> Figure:
    """A Drawing as a figure with one axes and a collection for each pen. An axes for each cell would take minutes."""
    figure = _new_figure(drawing.width / _PIXELS_PER_INCH, drawing.height / _PIXELS_PER_INCH)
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
    axes.add_artist(_LabelArtist(drawing.labels))
    return figure
