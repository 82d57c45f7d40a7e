"""The data beside a system's answers."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fistool.errors import DataError, counted, excerpt
from fistool.model import System
from fistool.plot.canvas import MANY_DOTS, MARGINS, caption, figure_of, legend, name_axes, panels, whole_ticks
from fistool.plot.drawing import BLUE, GREY, ORANGE, brief, colour
from fistool.plot.views import Key
from fistool.plot.views.errors import Comparison, comparison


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
    by_row, against = panels(2, (3.5, 3), (*MARGINS[:3], 0.5), columns=2)
    count = sum(len(each.rows) for each in views.values())
    dots: dict[str, Any] = {"linestyle": "", "rasterized": count > MANY_DOTS}
    dots["markersize"] = size = float(np.clip(60 / np.sqrt(count), 1, 5))
    entries = []
    for (kind, each), marker, tint in zip(views.items(), "o^", (BLUE, colour(2)), strict=False):
        marks: dict[str, Any] = dots | {"marker": marker, "color": tint, "alpha": 0.6, "markeredgewidth": 0}
        entries.append((by_row.plot(each.rows, each.actual, **marks)[0], kind or "data"))
        (answers,) = by_row.plot(each.rows, each.predicted, marker="x", color=ORANGE, markeredgewidth=0.8, **dots)
        against.plot(each.actual, each.predicted, **marks)
    legend(by_row, [*entries, (answers, "system")], markerscale=5 / size)
    by_row.xaxis.set_major_locator(whole_ticks(5))
    name_axes(by_row, "row", view.output)

    ends = min(against.get_xlim() + against.get_ylim()), max(against.get_xlim() + against.get_ylim())
    against.plot(ends, ends, color=GREY, linewidth=0.8)
    against.set(xlim=ends, ylim=ends)
    against.locator_params(nbins=5)
    caption(against, [line for kind, each in views.items() for line in _scores_in_words(each, kind)])
    name_axes(against, f"{view.output}, data", f"{view.output}, system")
    return figure_of(against)
