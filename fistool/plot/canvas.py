"""What the Matplotlib plots share: figures laid out in advance, and text that stays text."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from fistool.errors import FistoolError, excerpt
from fistool.plot.drawing import GREY, shortened

# Matplotlib's own font has no Chinese, Japanese or Korean. One of these comes with each operating system.
_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "WenQuanYi Zen Hei")

#: Around a chart, in inches: left, right, bottom and top.
MARGINS = (0.9, 0.3, 0.55, 0.4)
#: A vector file holds more dots than this as a picture.
MANY_DOTS = 2000


class Plot(Figure):
    def _repr_mimebundle_(self, **_: Any) -> None:
        """A notebook shows a cell's value and then every open figure; closing this one shows it once."""
        if "inline" in mpl.get_backend():
            plt.close(self)


@cache
def _wide_fonts() -> list[str]:
    return [name for name in _WIDE_FONTS if name in font_manager.get_font_names()]


def literal(**style: Any) -> dict[str, Any]:
    """Keywords for text that holds a user's names, in which $ and _ mean nothing."""
    return {"parse_math": False, "usetex": False, "family": mpl.rcParams["font.family"] + _wide_fonts(), **style}


def new_figure(width: float, height: float) -> Figure:
    return plt.figure(figsize=(width, height), FigureClass=Plot, layout="none")


def panels(
    count: int, size: tuple[float, float], margins: tuple[float, float, float, float], columns: int = 1, **options: Any
) -> list[Axes]:
    """Axes of this size in inches, each with these margins (left, right, bottom, top).

    Fixed margins take half the time of a layout engine, which draws everything twice. The axes are subplots, so that a
    user's `tight_layout` and `subplots_adjust` move them.
    """
    left, right, bottom, top = (margin * mpl.rcParams["font.size"] / 10 for margin in margins)
    rows, across, down = -(-count // columns), left + size[0] + right, bottom + size[1] + top
    width, height = columns * across, rows * down
    figure = new_figure(width, height)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    figure.subplots_adjust(wspace=(left + right) / size[0], hspace=(bottom + top) / size[1])
    made = [figure.add_subplot(rows, columns, at + 1, **options) for at in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
    return made


def whole_ticks(most: int = 10) -> MaxNLocator:
    return MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def given(ax: object) -> Axes:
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
    axes.set_xlabel(shortened(x, width + 2), **literal())
    axes.set_ylabel(shortened(y, height + 2), **literal())


def pin_labels(axes: Axes, left: float, below: float) -> None:
    """Put the axes' names this many font sizes outside them, which spares Matplotlib from measuring every tick."""
    size, figure = mpl.rcParams["font.size"], figure_of(axes)
    axes.xaxis.set_label_coords(0.5, 0, offset_copy(axes.transAxes, figure, y=-below * size, units="points"))
    axes.yaxis.set_label_coords(0, 0.5, offset_copy(axes.transAxes, figure, x=-left * size, units="points"))
    axes.set_title("", y=1)


def caption(axes: Axes, lines: Sequence[str]) -> None:
    # A fixed y spares Matplotlib from measuring the axis to place the title.
    axes.set_title("\n".join(lines), y=1, **literal(size="small", color=GREY))


def legend(axes: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """A legend above the axes, on the right: the left corner is where the y axis writes a factor such as 1e6."""
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2}
    place["ncols"] = len(entries)
    handles, names = zip(*entries, strict=True)
    # The names are set afterwards, since Matplotlib drops a label that starts with an underscore.
    made = axes.legend(handles, ["-"] * len(names), frameon=False, fontsize="small", **place | options)
    for text, name in zip(made.get_texts(), names, strict=True):
        text.set(text=name, **literal())
