"""What tuning did: the cost as it fell, and the terms before and after."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fistool.errors import FistoolError, ModelError, excerpt
from fistool.model import FIS, System
from fistool.model.trees import require_system_or_tree
from fistool.plot import learning
from fistool.plot.canvas import figure_of, given, legend, name_axes, panels
from fistool.plot.drawing import BLUE, GREY
from fistool.plot.memberships import terms
from fistool.plot.views import is_consequent, spans_decades

_MARGINS = (0.9, 0.3, 0.55, 0.5)
#: More variables than this would be too small to read.
_MOST_PANELS = 35


def history(result: Any, *, ax: Axes | None = None) -> Figure:
    """The cost by evaluation from `tune`; or the error by epoch from `train`, `fit`, a neuron or an estimator."""
    if not hasattr(result, "start_cost"):
        return learning.history(result, ax=ax)
    axes = panels(1, (5.1, 3), _MARGINS)[0] if ax is None else given(ax)
    is_finite = np.isfinite(costs := result.history.cost)
    counts, costs = result.history.evaluations[is_finite], costs[is_finite]
    axes.step(counts, costs, where="post", color=BLUE, marker="o" if len(costs) <= 60 else "", markersize=3)
    if len(costs) and costs.min() > 0 and spans_decades(costs):
        axes.set_yscale("log")
        axes.yaxis.set(minor_formatter=NullFormatter(), major_formatter=FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if costs.max() < 1e3 * costs.min() else (1,)))
    axes.grid(alpha=0.3)
    name_axes(axes, "evaluations", "least cost")
    return figure_of(axes)


def tuning(result: Any, before: System | None = None) -> Figure:
    """The history of `tune` or `train`, and the terms of each variable that changed, with the old ones dashed.

    before: the system that `train` was given. The result of `tune` knows its own.
    """
    before = getattr(result, "start", None) if before is None else before
    if before is None or not hasattr(result, "fis"):
        raise FistoolError(f"expected the result of `tune`, or of `train` and its start, found {excerpt(result)}")
    require_system_or_tree(before)
    sizes = ([(len(each.inputs), len(each.outputs)) for each in system.systems] for system in (before, result.fis))
    if next(sizes) != next(sizes):
        raise ModelError("before: expected a system with the same inputs and outputs")
    changed = [
        (old, new, at)
        for old, new in zip(before.systems, result.fis.systems, strict=True)
        for at, pair in enumerate(zip(old.inputs + old.outputs, new.inputs + new.outputs, strict=True))
        if pair[0] != pair[1] and not is_consequent(new, at)
    ][:_MOST_PANELS]
    columns = 1 if not changed else 2 if len(changed) < 8 else 3
    first, *others = panels(1 + len(changed), (3.7, 1.8), _MARGINS, columns)
    history(result, ax=first)
    for axes, (old, new, at) in zip(others, changed, strict=True):
        terms(new, at + 1, before=old, ax=axes)
        axes.get_legend().remove()  # type: ignore[union-attr]
        if not isinstance(before, FIS):
            name_axes(axes, f"{new.name}/{axes.get_xlabel()}", "membership")
    if others:
        entries = [(Line2D([], [], color=GREY, linestyle="--"), "before"), (Line2D([], [], color=GREY), "after")]
        legend(others[0], entries, borderaxespad=1.5, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure_of(first)
