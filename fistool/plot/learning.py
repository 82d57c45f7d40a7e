"""What was learned: the error by epoch, data against the output, and a classifier's boundary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from fistool.data.frames import from_arrow, require_paired
from fistool.data.rows import frame_positions, numeric
from fistool.errors import DataError, FistoolError, counted, excerpt
from fistool.model import Array, System
from fistool.model.names import find
from fistool.plot.canvas import caption, figure_of, given, legend, name_axes, panels
from fistool.plot.drawing import BLUE, GREY, INK, ORANGE, brief, colour, shortened
from fistool.plot.views import Comparison, Key, comparison, spans_decades

_MARGINS = (0.9, 0.3, 0.55, 0.4)
_MARKERS = "os^Dv"
_MANY = 2000  # points, past which a vector file holds them as a picture


def _whole_ticks(most: int = 10) -> MaxNLocator:
    return MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def _errors(result: Any) -> tuple[str, np.ndarray, dict[str, Array]]:
    """What the error is called, the epochs, and the curves."""
    if (losses := getattr(result, "loss_curve_", getattr(result, "losses", None))) is not None:
        losses = np.asarray(losses)
        measure = "wrong patterns" if losses.dtype.kind == "i" else "mean squared error"  # MADALINE counts
        return measure, np.arange(1, len(losses) + 1), {"training": losses}
    if not hasattr(getattr(result, "history", None), "train_rmse"):
        raise FistoolError(f"expected the result of `train` or `fit`, or a fitted estimator, found {excerpt(result)}")
    history = result.history
    curves = {"training": history.train_rmse}
    if result.validation_rmse is not None:
        curves["validation"] = history.validation_rmse
    return "RMSE", history.epoch, curves


def history(result: Any, *, ax: Axes | None = None) -> Figure:
    """The error by epoch, from the result of `train` or `fit`, a neuron's report, or a fitted estimator."""
    result = getattr(result, "result_", result)  # of an ANFIS estimator
    measure, epochs, curves = _errors(result)
    axes = panels(1, (5.1, 3), _MARGINS)[0] if ax is None else given(ax)
    style: dict[str, Any] = {"marker": "o" if len(epochs) <= 60 else "", "markersize": 3}
    entries = [
        (axes.plot(epochs, errors, color=tint, **style)[0], name)
        for (name, errors), tint in zip(curves.items(), (BLUE, ORANGE), strict=False)
    ]
    if best := getattr(result, "best_epoch", 0):
        entries.append((axes.axvline(best, color=GREY, linestyle=":"), f"kept: epoch {best}"))
    if spans_decades(np.concatenate(list(curves.values()))):
        axes.set_yscale("log")
        axes.yaxis.set(minor_formatter=NullFormatter(), major_formatter=FuncFormatter(lambda value, _: f"{value:g}"))
        if np.ptp(np.log10(axes.get_ylim())) < 3:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    elif curves["training"].dtype.kind == "i":
        axes.yaxis.set_major_locator(_whole_ticks())
    axes.xaxis.set_major_locator(_whole_ticks())
    axes.grid(alpha=0.3)
    legend(axes, entries)
    name_axes(axes, "epoch", measure)
    return figure_of(axes)


def _scores_in_words(view: Comparison, kind: str) -> list[str]:
    scores = view.scores
    r2 = "" if np.isnan(scores["r2"]) else f", R² {scores['r2']:.4f}"
    first, second = f"RMSE {brief(scores['rmse'])}", f"MAE {brief(scores['mae'])}{r2}"
    return [f"{kind}: {first}, {second}"] if kind else [f"{first} on {counted(len(view.rows), 'row')}", second]


def predictions(fis: System, X: Any, y: Any, *, output: Key = 1, test: tuple[Any, Any] | None = None) -> Figure:
    """The data against the system's output, row by row and one against the other, with the RMSE, MAE and R2.

    test: (X, y) that took no part in the training. They follow the other rows, with marks and scores of their own.
    """
    views = {"" if test is None else "training": (view := comparison(fis, X, y, output))}
    if test is not None:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise DataError(f"test: expected a pair (X, y), found {excerpt(test)}")
        later = comparison(fis, *test, output)
        views["test"] = later._replace(rows=later.rows + view.rows[-1])
    by_row, against = panels(2, (3.5, 3), (*_MARGINS[:3], 0.5), columns=2)
    count = sum(len(each.rows) for each in views.values())
    dots: dict[str, Any] = {"linestyle": "", "rasterized": count > _MANY}
    dots["markersize"] = size = float(np.clip(60 / np.sqrt(count), 1, 5))
    entries = []
    for (kind, each), marker, tint in zip(views.items(), "o^", (BLUE, colour(2)), strict=False):
        marks: dict[str, Any] = dots | {"marker": marker, "color": tint, "alpha": 0.6, "markeredgewidth": 0}
        entries.append((by_row.plot(each.rows, each.actual, **marks)[0], kind or "data"))
        (answers,) = by_row.plot(each.rows, each.predicted, marker="x", color=ORANGE, markeredgewidth=0.8, **dots)
        against.plot(each.actual, each.predicted, **marks)
    legend(by_row, [*entries, (answers, "system")], markerscale=5 / size)
    by_row.xaxis.set_major_locator(_whole_ticks(5))
    name_axes(by_row, "row", view.output)

    ends = min(against.get_xlim() + against.get_ylim()), max(against.get_xlim() + against.get_ylim())
    against.plot(ends, ends, color=GREY, linewidth=0.8)
    against.set(xlim=ends, ylim=ends)
    against.locator_params(nbins=5)
    caption(against, [line for kind, each in views.items() for line in _scores_in_words(each, kind)])
    name_axes(against, f"{view.output}, data", f"{view.output}, system")
    return figure_of(against)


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
    along = [np.linspace(rows[:, at].min() - margins[at], rows[:, at].max() + margins[at], 300) for at in pair]
    grid = np.tile(rows.mean(axis=0), (300 * 300, 1))
    grid[:, pair] = np.stack(np.meshgrid(*along), axis=-1).reshape(-1, 2)
    kinds, codes = np.unique(labels, return_inverse=True)
    # A bare neuron answers -1 and +1, whatever the two labels were.
    answers = getattr(model, "classes_", np.array([-1, 1]))
    regions = np.searchsorted(answers, _classes(model, grid)).reshape(300, 300)
    codes = np.searchsorted(answers, labels) if np.isin(kinds, answers).all() else codes

    axes = panels(1, (4, 4), (0.9, 0.3, 0.55 + 0.2 * (len(names) > 2), 0.4))[0] if ax is None else given(ax)
    tints = ListedColormap([colour(at) for at in range(len(answers))])
    ends = (*along[0][[0, -1]], *along[1][[0, -1]])
    shading: dict[str, Any] = {"vmin": -0.5, "vmax": len(answers) - 0.5, "alpha": 0.15, "aspect": "auto"}
    axes.imshow(regions, tints, origin="lower", extent=ends, **shading)
    for weights, bias in _lines(model):
        net = (grid @ weights + bias).reshape(300, 300)
        if net.min() < 0 < net.max():
            axes.contour(*along, net, [0], colors=INK, linewidths=1)
    entries = []
    for kind in kinds:
        code, size = int(codes[labels == kind][0]), float(np.clip(2000 / len(rows), 4, 60))
        marks: dict[str, Any] = {"marker": _MARKERS[code % 5], "edgecolors": "white", "linewidths": size / 80}
        across, up = rows[labels == kind][:, pair].T
        dots = axes.scatter(across, up, size, color=colour(code), rasterized=len(rows) > _MANY, **marks)
        entries.append((dots, shortened(f"{kind:g}" if isinstance(kind, float) else str(kind), 10)))
    legend(axes, entries, ncols=min(len(entries), 5), columnspacing=1, handletextpad=0.1)
    name_axes(axes, names[pair[0]], names[pair[1]])
    if len(names) > 2:
        axes.xaxis.label.set_text(f"{axes.get_xlabel()}\n(the other inputs at their means)")
    return figure_of(axes)
