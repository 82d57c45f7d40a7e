"""A model's answers over one input or two, with the others held: curves, surfaces and a classifier's regions."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Colormap, ListedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from fistool.data.frames import Frame, require_paired
from fistool.errors import DataError, FistoolError, counted, excerpt
from fistool.model import Array, System
from fistool.model.trees import require_system_or_tree
from fistool.model.values import find
from fistool.plot.canvas import MANY_DOTS, Margins, caption, chart, figure_of, legend, literal_text, name_axes
from fistool.plot.views import BLUE, FAINT, Key, Sweep, colour, shortened, sweep

Held = Mapping[Any, float | str] | None

_MOST_NAMES = 7


def _axes(view: Sweep, ax: Axes | None, size: tuple[float, float], margins: Margins, **options: Any) -> Any:
    """New axes or the given ones, with the view's notes as their caption."""
    lines = [line for note in view.notes for line in textwrap.wrap(note.replace(" = ", "\xa0=\xa0"), 78)]
    left, right, bottom, top = margins
    axes = chart(ax, size, (left, right, bottom, top + 0.16 * len(lines)), **options)
    caption(axes, lines)
    return axes


def _colour_map(view: Sweep) -> Colormap:
    """The style's colours, unless they are greys and grey is needed for the places where no rule fires."""
    chosen = mpl.colormaps.get_cmap(mpl.rcParams["image.cmap"])
    return mpl.colormaps["viridis"] if view.unfired.any() and chosen.is_gray() else chosen


def _name_categories(axes: Sequence[Axis], view: Sweep) -> None:
    """Put the names of categories and classes in place of numbers. Of many, only some have room."""
    for axis, ticks in zip(axes, view.ticks, strict=True):
        if ticks:
            names = list(ticks)[:: math.ceil(len(ticks) / _MOST_NAMES)]
            width = 35 / len(names) if axis is axes[0] else 5  # only the first axis has room along it
            labels = [shortened(name, width) for name in names]
            axis.set_ticks([ticks[name] for name in names], labels, **literal_text())


def curve(
    fis: System, x: Key | None = None, *, output: Key = 1, at: Held = None, points: int = 301, ax: Axes | None = None
) -> Figure:
    """An output against one input, with a type-2 system's interval as a band. See `surface` for the arguments."""
    view = sweep(fis, [x], output, at, points)
    axes = _axes(view, ax, (5.1, 3.1), (0.9, 0.3, 0.55, 0.25))
    (along,) = view.axes
    axes.plot(along, view.values, color=BLUE, linewidth=1.8, marker="o" if view.ticks[0] else "")
    if view.interval:
        axes.fill_between(along, *view.interval, color=BLUE, alpha=0.2, linewidth=0)
    if view.unfired.any():
        axes.fill_between(along, 0, 1, view.unfired, color=FAINT, alpha=0.5, transform=axes.get_xaxis_transform())
    axes.set_xlim(along[0], along[-1])
    axes.grid(alpha=0.3)
    name_axes(axes, view.names[0], view.output)
    _name_categories([axes.xaxis, axes.yaxis], view)
    return figure_of(axes)


def contour(
    fis: System,
    x: Key | None = None,
    y: Key | None = None,
    *,
    output: Key = 1,
    at: Held = None,
    points: int = 101,
    ax: Axes | None = None,
) -> Figure:
    """An output over two inputs, seen from above. See `surface` for the arguments."""
    view = sweep(fis, [x, y], output, at, points)
    axes = _axes(view, ax, (4.8, 3.6), (0.9, 1, 0.55, 0.25))
    levels = mpl.ticker.MaxNLocator(18, steps=[1, 2, 2.5, 5, 10]).tick_values(*view.extremes)
    filled = axes.contourf(*view.axes, view.values, levels, cmap=_colour_map(view))
    if view.unfired.any():
        axes.contourf(*view.axes, view.unfired, [0.5, 1.5], colors=[FAINT])
    bar = axes.figure.colorbar(filled, ax=axes, fraction=0.06, pad=0.04)
    bar.set_label(shortened(view.output, 26), **literal_text())
    name_axes(axes, *view.names)
    _name_categories([axes.xaxis, axes.yaxis, bar.ax.yaxis], view)
    return figure_of(axes)


def _corners(grid: Array) -> Array:
    """The values at the four corners of each cell of a grid, as (cells, 4)."""
    return np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1).reshape(-1, 4)


def surface(
    fis: System,
    x: Key | None = None,
    y: Key | None = None,
    *,
    output: Key = 1,
    at: Held = None,
    points: int = 41,
    ax: Axes | None = None,
) -> Figure:
    """An output over two inputs, in three dimensions; a curve if only one input is free.

    x, y, output: a name, or a number counted from 1. The inputs default to the first that `at` does not hold,
        and in a tree to those that the output depends on.
    at: values for the other inputs, by name. One that is left out is held at the middle of its range,
        or at its first category.
    points: how many values of each input are tried.
    """
    require_system_or_tree(fis)
    if y is None and len(fis.inputs) - (len(at) if isinstance(at, Mapping) else 0) < 2:
        return curve(fis, x, output=output, at=at, ax=ax)
    if ax is not None and not isinstance(ax, Axes3D):
        raise FistoolError("ax: a surface needs axes made with projection='3d'; `contour` draws on flat ones")
    view = sweep(fis, [x, y], output, at, points)
    axes = _axes(view, ax, (5.4, 4.7), (0.6, 0.2, 0.3, 0.05), projection="3d")
    cells = np.stack([_corners(grid) for grid in (*np.meshgrid(*view.axes), view.values)], axis=-1)
    ends = view.extremes
    colours = _colour_map(view)(Normalize(*ends)(cells[..., 2].mean(axis=1)))
    colours[_corners(view.unfired).any(axis=1)] = to_rgba(FAINT)
    edges = colours * (0.8, 0.8, 0.8, 1)
    axes.add_collection3d(Poly3DCollection(cells, facecolors=colours, edgecolors=edges, linewidths=0.25))
    axes.set(xlim=view.axes[0][[0, -1]], ylim=view.axes[1][[0, -1]], zlim=ends)
    axes.view_init(28, view.azimuth)
    for axis, name in zip((axes.xaxis, axes.yaxis, axes.zaxis), [*view.names, view.output], strict=True):
        axis.set_label_text(shortened(name, 16), **literal_text())
        axis.set_major_locator(mpl.ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_pane_color((1, 1, 1, 0))
        axis.labelpad = 8
    _name_categories([axes.xaxis, axes.yaxis, axes.zaxis], view)
    axes.zaxis.set_rotate_label(False)
    axes.zaxis.label.set(rotation=90)
    return figure_of(axes)


_MARKERS = "os^Dv"
#: Along each input, for the shading.
_POINTS = 300


def _rows(model: Any, X: Any) -> tuple[list[str], Array]:
    """The inputs' names, and the rows in the model's order."""
    known = getattr(model, "feature_names_in_", getattr(model, "input_names", None))
    frame = Frame.of(X, "X")
    if frame.labels is not None and known is not None:
        frame = frame.select(list(known))
    known = frame.labels if known is None else known
    rows = frame.matrix()
    if rows.shape[1] < 2 or not len(rows) or not np.isfinite(rows).all():
        raise DataError(f"X: expected rows of two or more finite inputs, found shape {rows.shape}")
    return [f"x{at + 1}" for at in range(rows.shape[1])] if known is None else list(map(str, known)), rows


def _classes(model: Any, rows: Array) -> Array:
    """The class that a neuron or a scikit-learn classifier gives each row."""
    if hasattr(model, "classify"):
        return model.classify(rows)
    if hasattr(model, "feature_names_in_"):
        import pandas as pd  # already loaded, since the model was fitted on a frame

        return model.predict(pd.DataFrame(rows, columns=model.feature_names_in_))
    return model.predict(rows)


def _lines(model: Any) -> list[tuple[Array, float]]:
    """The weights and bias of each linear unit; none for another kind of classifier."""
    for weights, bias in (("coef_", "intercept_"), ("weights", "bias")):
        if hasattr(model, weights):
            return list(zip(np.atleast_2d(getattr(model, weights)), np.ravel(getattr(model, bias)), strict=True))
    return []


def boundary(model: Any, X: Any, y: Any, *, inputs: Sequence[Key] = (1, 2), ax: Axes | None = None) -> Figure:
    """The regions of a fitted classifier or neuron, each unit's line, and the patterns.

    inputs: the two to draw, by name or by number from 1. Any others are held at their means.
    """
    if not hasattr(model, "classes_") and not hasattr(model, "classify"):
        raise FistoolError(f"expected a fitted classifier or neuron, found {excerpt(model)}")
    require_paired({"X": X, "y": y})
    names, rows = _rows(model, X)
    pair, labels = [find(key, names, "input") for key in inputs], np.ravel(y)
    if len(set(pair)) != 2 or len(pair) != 2:
        raise FistoolError(f"inputs: expected two different ones, found {excerpt(inputs)}")
    if len(labels) != len(rows):
        raise DataError(f"y: expected {counted(len(rows), 'label')}, one for each row of X, found {len(labels):,}")
    margins = np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0) / 5, 1)
    along = [np.linspace(rows[:, at].min() - margins[at], rows[:, at].max() + margins[at], _POINTS) for at in pair]
    grid = np.tile(rows.mean(axis=0), (_POINTS**2, 1))
    grid[:, pair] = np.stack(np.meshgrid(*along), axis=-1).reshape(-1, 2)
    kinds, codes = np.unique(labels, return_inverse=True)
    # A bare neuron answers -1 and +1, whatever the two labels were.
    answers = getattr(model, "classes_", np.array([-1, 1]))
    regions = np.searchsorted(answers, _classes(model, grid)).reshape(_POINTS, _POINTS)
    codes = np.searchsorted(answers, labels) if np.isin(kinds, answers).all() else codes

    axes = chart(ax, (4, 4), (0.9, 0.3, 0.75 if len(names) > 2 else 0.55, 0.4))
    tints = ListedColormap([colour(at) for at in range(len(answers))])
    ends = (*along[0][[0, -1]], *along[1][[0, -1]])
    shading: dict[str, Any] = {"vmin": -0.5, "vmax": len(answers) - 0.5, "alpha": 0.15, "aspect": "auto"}
    axes.imshow(regions, tints, origin="lower", extent=ends, **shading)
    for weights, bias in _lines(model):
        net = (grid @ weights + bias).reshape(_POINTS, _POINTS)
        if net.min() < 0 < net.max():
            axes.contour(*along, net, [0], colors=mpl.rcParams["text.color"], linewidths=1)
    entries = []
    for kind in kinds:
        code, size = int(codes[labels == kind][0]), float(np.clip(2000 / len(rows), 4, 60))
        marks: dict[str, Any] = {"edgecolors": "white", "linewidths": size / 80}
        marks["marker"] = _MARKERS[code % len(_MARKERS)]
        across, up = rows[labels == kind][:, pair].T
        dots = axes.scatter(across, up, size, color=colour(code), rasterized=len(rows) > MANY_DOTS, **marks)
        entries.append((dots, shortened(f"{kind:g}" if isinstance(kind, float) else str(kind), 10)))
    legend(axes, entries, ncols=min(len(entries), 5), columnspacing=1, handletextpad=0.1)
    name_axes(axes, names[pair[0]], names[pair[1]])
    if len(names) > 2:
        axes.xaxis.label.set_text(f"{axes.get_xlabel()}\n(the other inputs at their means)")
    return figure_of(axes)
