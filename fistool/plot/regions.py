"""The regions into which a classifier divides two of its inputs."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from fistool.data.columns import frame_positions
from fistool.data.frames import from_arrow, numeric, require_paired
from fistool.errors import DataError, FistoolError, counted, excerpt
from fistool.model import Array
from fistool.model.values import find
from fistool.plot.canvas import MANY_DOTS, figure_of, given, legend, name_axes, panels
from fistool.plot.drawing import colour, shortened
from fistool.plot.views import Key

_MARKERS = "os^Dv"
#: Along each input, for the shading.
_POINTS = 300


def _rows(model: Any, X: Any) -> tuple[list[str], Array]:
    """The inputs' names, and the rows in the model's order."""
    known = getattr(model, "feature_names_in_", getattr(model, "input_names", None))
    if hasattr(X := from_arrow(X), "columns"):
        X = X if known is None else X[[X.columns[at] for at in frame_positions(list(known), list(X.columns))]]
        known = X.columns if known is None else known
    rows = numeric(X, "X").astype(float)
    if rows.ndim != 2 or rows.shape[1] < 2 or not len(rows) or not np.isfinite(rows).all():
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

    axes = panels(1, (4, 4), (0.9, 0.3, 0.55 + 0.2 * (len(names) > 2), 0.4))[0] if ax is None else given(ax)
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
