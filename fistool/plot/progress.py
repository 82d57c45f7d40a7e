"""The plots of a result: the error by epoch, the terms before and after, and the predictions beside the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fistool.errors import DataError, FistoolError, counted, excerpt
from fistool.model import FIS, Array, System
from fistool.model.controller import FuzzyPID
from fistool.model.trees import require_system_or_tree
from fistool.plot import views
from fistool.plot.canvas import (
    MANY_DOTS,
    MARGINS,
    caption,
    chart,
    figure_of,
    integer_ticks,
    legend,
    name_axes,
    panels,
)
from fistool.plot.systems import before_after_legend, draw_terms, require_same_variables
from fistool.plot.views import BLUE, GREY, ORANGE, Comparison, Key, brief, colour
from fistool.training.result import Result, TuningResult

#: More variables than this would be too small to read.
_MOST_PANELS = 35


def _error_curves(result: Any) -> tuple[str, dict[str, Array]]:
    """What the error is called, and its curves by name, with a value for each epoch."""
    losses = getattr(result, "loss_curve_", getattr(result, "losses", None))  # of a neuron
    if losses is not None:
        is_count = np.asarray(losses).dtype.kind == "i"  # MADALINE's
        return "wrong patterns" if is_count else "mean squared error", {"training": np.asarray(losses)}
    if not isinstance(result, Result):
        raise FistoolError(f"expected the result of `train` or `fit`, or a fitted estimator, found {excerpt(result)}")
    if result.history.by_output:
        return "RMSE", {column: result.history[column] for column in result.history.by_output}
    curves = {"training": result.history.train_rmse}
    if getattr(result, "validation_rmse", None) is not None:
        curves["validation"] = result.history.validation_rmse
    return "RMSE", curves


def _marks(points: int) -> dict[str, Any]:
    return {"marker": "o" if points <= 60 else "", "markersize": 3}


def _scale(axes: Axes, errors: Array) -> None:
    """Make the y axis logarithmic if that shows these errors better."""
    if views.spans_decades(errors):
        axes.set_yscale("log")
        axes.yaxis.set(minor_formatter=NullFormatter(), major_formatter=FuncFormatter(lambda value, _: f"{value:g}"))
        if np.ptp(np.log10(axes.get_ylim())) < 3:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    elif errors.dtype.kind == "i":
        axes.yaxis.set_major_locator(integer_ticks())
    axes.grid(alpha=0.3)


def history(result: Any, *, ax: Axes | None = None) -> Figure:
    """The cost by evaluation from `tune`; or the error by epoch from `train`, `fit`, a neuron or an estimator."""
    result = getattr(result, "result_", result)  # of an estimator
    if isinstance(result, TuningResult):
        axes = chart(ax)
        is_finite = np.isfinite(result.history.cost)
        costs = result.history.cost[is_finite]
        axes.step(result.history.evaluations[is_finite], costs, where="post", color=BLUE, **_marks(len(costs)))
        _scale(axes, costs)
        name_axes(axes, "evaluations", "least cost")
        return figure_of(axes)
    measure, curves = _error_curves(result)
    axes, entries = chart(ax), []
    for at, (name, values) in enumerate(curves.items()):
        (line,) = axes.plot(np.arange(1, len(values) + 1), values, color=colour(at), **_marks(len(values)))
        entries.append((line, name))
    if best := getattr(result, "best_epoch", 0):
        entries.append((axes.axvline(best, color=GREY, linestyle=":"), f"kept: epoch {best}"))
    _scale(axes, np.concatenate(list(curves.values())))
    axes.xaxis.set_major_locator(integer_ticks())
    legend(axes, entries)
    name_axes(axes, "epoch", measure)
    return figure_of(axes)


def tuning(result: Any, before: System | None = None) -> Figure:
    """The history of `tune` or `train`, and the terms of each variable that changed, with the old ones dashed.

    before: the system that `train` was given. The result of `tune` knows its own.
    """
    before = getattr(result, "start", None) if before is None else before
    before = before.fis if isinstance(before, FuzzyPID) else before
    if before is None or not hasattr(result, "fis"):
        raise FistoolError(f"expected the result of `tune`, or of `train` and its start, found {excerpt(result)}")
    require_system_or_tree(before)
    require_same_variables(before, result.fis)
    changed = [
        (old, new, at)
        for old, new in zip(before.systems, result.fis.systems, strict=True)
        for at, pair in enumerate(zip(old.inputs + old.outputs, new.inputs + new.outputs, strict=True))
        if pair[0] != pair[1] and not views.is_consequent(new, at)
    ][:_MOST_PANELS]
    columns = min(1 + len(changed), 2 if len(changed) < 8 else 3)
    first, *others = panels(1 + len(changed), (3.7, 1.8), (*MARGINS[:3], 0.5), columns)
    history(result, ax=first)
    for axes, (old, new, at) in zip(others, changed, strict=True):
        draw_terms(axes, new, at, old, owner="" if isinstance(before, FIS) else f"{new.name}/")
    if others:
        before_after_legend(others[0])
    return figure_of(first)


def _scores_in_words(view: Comparison, kind: str) -> list[str]:
    scores = view.scores
    r2 = "" if np.isnan(scores["r2"]) else f", R² {scores['r2']:.4f}"
    first, second = f"RMSE {brief(scores['rmse'])}", f"MAE {brief(scores['mae'])}{r2}"
    return [f"{kind}: {first}, {second}"] if kind else [f"{first} on {counted(len(view.rows), 'row')}", second]


def predictions(fis: System, X: Any, y: Any, *, output: Key = 1, test: tuple[Any, Any] | None = None) -> Figure:
    """The data against the system's output, row by row and one against the other, with the RMSE, MAE and R2.

    test: (X, y) that took no part in the training. They follow the other rows, with marks and scores of their own.
    """
    parts = {"" if test is None else "training": (view := views.comparison(fis, X, y, output))}
    if test is not None:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise DataError(f"test: expected a pair (X, y), found {excerpt(test)}")
        later = views.comparison(fis, *test, output)
        parts["test"] = later._replace(rows=later.rows + view.rows[-1])
    by_row, against = panels(2, (3.5, 3), (*MARGINS[:3], 0.5), columns=2)
    count = sum(len(each.rows) for each in parts.values())
    dots: dict[str, Any] = {"linestyle": "", "rasterized": count > MANY_DOTS}
    dots["markersize"] = size = float(np.clip(60 / np.sqrt(count), 1, 5))
    entries = []
    for (kind, each), marker, tint in zip(parts.items(), "o^", (BLUE, colour(2)), strict=False):
        marks: dict[str, Any] = dots | {"marker": marker, "color": tint, "alpha": 0.6, "markeredgewidth": 0}
        entries.append((by_row.plot(each.rows, each.actual, **marks)[0], kind or "data"))
        (answers,) = by_row.plot(each.rows, each.predicted, marker="x", color=ORANGE, markeredgewidth=0.8, **dots)
        against.plot(each.actual, each.predicted, **marks)
    legend(by_row, [*entries, (answers, "system")], markerscale=5 / size)
    by_row.xaxis.set_major_locator(integer_ticks(5))
    name_axes(by_row, "row", view.output)

    ends = min(against.get_xlim() + against.get_ylim()), max(against.get_xlim() + against.get_ylim())
    against.plot(ends, ends, color=GREY, linewidth=0.8)
    against.set(xlim=ends, ylim=ends)
    against.locator_params(nbins=5)
    caption(against, [line for kind, each in parts.items() for line in _scores_in_words(each, kind)])
    name_axes(against, f"{view.output}, data", f"{view.output}, system")
    return figure_of(against)


def response(result: Any) -> Figure:
    """The plant's output above the control signal: from `simulate`, or for each controller of `tune` on a plant.

    It also takes a dict of several responses, by their names.
    """
    responses = result if isinstance(result, dict) else getattr(result, "responses", {"output": result})
    if not (responses and all(hasattr(each, "control") for each in responses.values())):
        raise FistoolError(f"expected the result of `simulate`, or of `tune` on a plant, found {excerpt(result)}")
    upper, lower = panels(2, (6, 1.9), MARGINS)
    last = list(responses.values())[-1]
    entries = [(upper.step(last.time, last.reference, ":", where="post", color="black", linewidth=1)[0], "reference")]
    tints = (GREY, ORANGE, BLUE)[-len(responses) :] if len(responses) <= 3 else [None] * len(responses)
    for (name, each), tint in zip(responses.items(), tints, strict=True):
        entries.append((upper.plot(each.time, each.output, color=tint)[0], str(name)))
        lower.step(each.time, each.control, where="post", color=tint)
    # An unstable loop would flatten the others, so it runs off the chart.
    if stable := [each for each in responses.values() if each.stable]:
        for axes, signals in ((upper, ("output", "reference")), (lower, ("control",))):
            values = np.concatenate([getattr(each, signal) for each in stable for signal in signals])
            room = 0.05 * (np.ptp(values) or 1)
            axes.set_ylim(values.min() - room, values.max() + room)
    for axes, label in ((upper, "output"), (lower, "control signal")):
        axes.grid(alpha=0.3)
        name_axes(axes, "time", label)
    legend(upper, entries)
    return figure_of(upper)
