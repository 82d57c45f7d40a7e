"""The plot on which terms are dragged: the numbers that its script draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from nicegui import ui

import fistool
from fistool.designer import geometry
from fistool.designer.answers import answer_texts
from fistool.designer.edits import variable_at
from fistool.errors import FistoolError
from fistool.model import FIS, Array, Variable
from fistool.plot.views import Curve, colour, is_consequent, shortened, span, term_curves

_POINTS = 121
#: With more terms than these, only those on the page are drawn.
_MOST_CURVES = 40
#: Past this many rules, the output's curve takes too long for a drag, and has fewer points.
_MANY_RULES = 500


class TermPlot(ui.element, component="term_plot.js"):
    pass


def _parts(variable: Variable, x: Any) -> Any:
    """Values as parts of the variable's range, which is how the script takes them."""
    low, high = span(variable)
    return np.round((np.asarray(x) - low) / (high - low), 6).tolist()


def _curves(fis: FIS, position: int, shown: Sequence[int], ends: Sequence[float]) -> dict[int, Curve]:
    """The curves of the terms at these positions. A constant is a stem, and a linear term is not drawn."""
    variable = variable_at(fis, position)
    terms = {at: variable.terms[at] for at in shown if at < len(variable.terms)}
    if is_consequent(fis, position):
        return {
            at: Curve(term.name, np.clip(term.params * 2, ends[0], ends[1]), np.array([0.0, 1.0]), None)
            for at, term in terms.items()
            if term.shape == "constant"
        }
    curves = term_curves(fis, replace(variable, terms=tuple(terms.values())), _POINTS, ends)
    return dict(zip(terms, curves, strict=True))


def _line(variable: Variable, at: int, curve: Curve) -> dict[str, Any]:
    line = {"at": at, "colour": colour(at), "x": _parts(variable, curve.x), "y": curve.upper.round(3).tolist()}
    return line | {"lower": None if curve.lower is None else curve.lower.round(3).tolist()}


def terms_view(fis: FIS, position: int, page: range, before: FIS | None) -> dict[str, Any]:
    variable = variable_at(fis, position)
    ends, shown = span(variable), range(len(variable.terms)) if len(variable.terms) <= _MOST_CURVES else page
    terms = []
    for at, curve in _curves(fis, position, shown, ends).items():
        term = variable.terms[at]
        own = geometry.handles(term)
        places = np.array([each.x for each in own])
        degrees = np.ones(len(own)) if term.shape == "constant" else fistool.membership(fis, term, places)
        handles = [
            {"parameter": each.parameter, "name": each.name, "x": x, "y": y}
            for each, x, y in zip(own, _parts(variable, places), degrees.tolist(), strict=True)
        ]
        label = shortened(curve.name, max(5, 42 / len(shown)))
        more = {"name": curve.name, "label": label, "peak": _parts(variable, curve.peak), "handles": handles}
        terms.append(_line(variable, at, curve) | more)
    old = _curves(before, position, shown, ends) if before else {}
    return {
        "name": shortened(variable.name, 30),
        "range": ends,
        "step": geometry.step_along(variable) / (ends[1] - ends[0]),
        "terms": terms,
        "before": [_line(variable, at, curve) for at, curve in old.items()],
        "value": None,
    }


def effect_view(fis: FIS, position: int, row: list[float]) -> dict[str, Any]:
    """An output along an input, one of which is this variable: at the row, and at a few values of another input."""
    if not (fis.inputs and fis.outputs):
        return {"effect": None}
    count = len(fis.inputs)
    along, output = (position, 0) if position < count else (0, position - count)
    is_large = len(fis.rules) > _MANY_RULES
    x, other = np.linspace(*span(fis.inputs[along]), 21 if is_large else 81), (along + 1) % count
    levels = np.linspace(*fis.inputs[other].range, 0 if is_large or other == along else 5)
    rows = np.tile(np.array(row, dtype=float), (1 + len(levels), len(x), 1))
    rows[:, :, along] = x
    rows[1:, :, other] = np.reshape(levels, (-1, 1))
    try:
        values: Array = fistool.evaluate(fis, np.vstack([row, rows.reshape(-1, count)]), out_of_range="ignore")
    except FistoolError:  # Inference and Findings say why
        return {"effect": None}
    lines, low_high = values[1:, output].reshape(len(rows), -1), span(fis.outputs[output])
    heights = np.array([*low_high, *values[:, output][np.isfinite(values[:, output])]])
    main, *others = ({"x": _parts(fis.inputs[along], x), "y": line.tolist()} for line in lines)
    place = _parts(fis.inputs[along], row[along])
    is_inside = 0 <= place <= 1
    effect = {
        "along": shortened(fis.input_names[along], 20),
        "range": span(fis.inputs[along]),
        "heights": (float(heights.min()), float(heights.max())),
        "line": main,
        "others": others,
        "point": (place, float(values[0, output])) if is_inside and np.isfinite(values[0, output]) else None,
        "reading": f"{shortened(fis.output_names[output], 12)} = {answer_texts(fis, values[0])[output]}",
    }
    return {"effect": effect, "value": place if is_inside and position < count else None}
