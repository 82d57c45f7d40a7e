"""The rule viewer: a row for each rule and a column for each variable, with one input's degrees filled in."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fistool.engine.explanation import Explanation
from fistool.engine.firing import modified
from fistool.errors import counted, require_count
from fistool.model import FIS, Array, Clause
from fistool.model.clauses import HEDGES
from fistool.plot import views
from fistool.plot.views import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    RED,
    Drawing,
    Label,
    Pen,
    box,
    brief,
    shortened,
    text_width,
)

#: Widths: of the rules' numbers, between two columns, and of the column of strengths.
_MARGIN, _GAP, _STRENGTH = 44, 14, 76
#: Heights: of the variables' names, of the curves in the top row, and of a rule's curves.
_HEAD, _SUMMARY, _CURVE = 40, 56, 22
#: Where the summary ends and the rules begin, and the height of each.
FIRST_ROW, ROW = 126, 40
_HEDGE_WORDS = {power: word for word, power in HEDGES.items()}

_BAND, _BASELINE, _OUTLINE, _INACTIVE = Pen("#f2f5f9"), Pen(FAINT, 0.8), Pen(INK, 1), Pen("#9aa2ad", 0.9)
_DEGREE, _IMPLIED, _VALUE = Pen(ORANGE, opacity=0.5), Pen(BLUE, opacity=0.5), Pen(RED, 1.2, 0.85)
_STEM, _ANSWER = Pen(BLUE, 3), Pen(RED, 2.4)


class _Cell(NamedTuple):
    """What a clause looks like before any input is known."""

    name: str
    x: Array
    #: The upper bound, then for type-2 the lower.
    bounds: list[Array]
    outlines: list[Array]


def _points(x: Array, degrees: Array, height: float = _CURVE) -> Array:
    """A curve above its baseline, without the points that lie on a straight stretch."""
    y = -height * np.fmin(np.fmax(degrees, 0), 1)  # NaN becomes 0
    dx, dy = x[1:] - x[:-1], y[1:] - y[:-1]
    keep = np.ones(len(x), dtype=bool)
    # A corner may be there twice, and then both sides are 0.
    keep[1:-1] = np.abs(dx[:-1] * dy[1:] - dx[1:] * dy[:-1]) >= 1e-4 * dx[:-1] * dx[1:]
    return np.column_stack([x[keep], y[keep]])


def _area(x: Array, degrees: Array, height: float = _CURVE) -> Array:
    return np.concatenate([[(x[0], 0)], _points(x, degrees, height), [(x[-1], 0)]])


def shown_rules(explanation: Explanation, top: int) -> list[int]:
    """Every rule in order if there are at most `top`, else the strongest of those that fire, or the first."""
    require_count("top", top)
    count = len(explanation.strengths)
    return explanation.fired[:top] if count > top and explanation.fired else list(range(min(count, top)))


class RuleView:
    """Draws one system's rule viewer. It caches what does not depend on the input, so that a slider redraws quickly."""

    def __init__(self, fis: FIS, width: float = 760) -> None:
        """The columns share `width` if they can, and overflow it rather than become illegible."""
        self._fis, self._variables = fis, fis.inputs + fis.outputs
        longest = max((text_width(term.name) for each in self._variables for term in each.terms), default=0)
        least = np.clip(10 * longest + 44 + _GAP, 116, 150)
        pitch = float(np.clip((width - _MARGIN - _STRENGTH) / len(self._variables), least, 260))
        self._width = pitch - _GAP
        self._lefts = [_MARGIN + at * pitch for at in range(len(fis.inputs))]
        self._lefts += [_MARGIN + at * pitch + _STRENGTH for at in range(len(fis.inputs), len(self._variables))]
        self._baseline = np.array([(0, 0), (self._width, 0)])
        self._curves = [
            [] if views.is_consequent(fis, at) else views.term_curves(fis, variable, 61)
            for at, variable in enumerate(self._variables)
        ]
        self._cell = cache(self._new_cell)

    def _x_offset(self, column: int, values: Array | float) -> Array:
        """How far from the left of their column these values of its variable stand."""
        low, high = views.span(self._variables[column])
        return self._width * np.minimum(np.maximum((values - low) / (high - low), 0), 1)

    def _new_cell(self, column: int, clause: Clause) -> _Cell:
        name = self._variables[column].terms[clause.term].name
        if clause.power in _HEDGE_WORDS:
            name = f"{_HEDGE_WORDS[clause.power]} {name}"
        elif clause.power != 1:
            name = f"{name}^{clause.power}"
        if clause.negated:
            name = f"not {name}"
        if not self._curves[column]:  # a Sugeno output
            return _Cell(shortened(name, (self._width - 42) / 10), np.empty(0), [], [])
        curve = self._curves[column][clause.term]
        x = self._x_offset(column, curve.x)
        bounds = [modified(bound, clause) for bound in (curve.upper, curve.lower) if bound is not None]
        if clause.negated:
            bounds.reverse()
        return _Cell(shortened(name, (self._width - 28) / 10), x, bounds, [_points(x, bound) for bound in bounds])

    def draw(self, explanation: Explanation, rules: list[int]) -> Drawing:
        bottom = FIRST_ROW + ROW * len(rules)
        drawing = Drawing(self._lefts[-1] + self._width + _GAP, bottom + 26)
        drawing.shapes.update({pen: [] for pen in (_BAND, _BASELINE, _DEGREE, _IMPLIED, _INACTIVE, _OUTLINE, _STEM)})
        self._draw_summary(drawing, explanation)
        band, areas = box(drawing.width, ROW), dict[tuple[int, Clause], list[Array]]()
        for row, rule in enumerate(rules):
            top = FIRST_ROW + ROW * row
            if row % 2 == 0:
                drawing.add(_BAND, band, 0, top)
            self._draw_rule(drawing, explanation, rule, top, areas)
        count, fired = len(self._fis.rules), len(explanation.fired)
        note = f"{fired:,} of {counted(count, 'rule')} fired"
        if rules and not fired and len(rules) < count:
            note += f"; the first {len(rules)} are shown"
        elif rules and len(rules) < fired:
            note += "; the strongest " + (f"{len(rules)} are shown" if len(rules) > 1 else "is shown")
        elif rules and len(rules) < count:
            note += "; the others are left out"
        if any(views.is_compound(self._fis.rules[rule]) for rule in rules):
            note += "; (…) marks a compound condition, of which only the terms are drawn"
        drawing.labels.append(Label(_MARGIN, bottom + 14, note, 11, GREY))
        return drawing

    def _draw_summary(self, drawing: Drawing, explanation: Explanation) -> None:
        """The top row: each input among its terms, and each output in its aggregate."""
        base, inputs = _HEAD + _SUMMARY, len(self._fis.inputs)
        for column, value in enumerate([*explanation.inputs, *explanation.outputs]):
            variable, left, output = self._variables[column], self._lefts[column], column - inputs
            drawing.add(_BASELINE, self._baseline, left, base)
            if output < 0:
                for curve in self._curves[column]:
                    drawing.add(_INACTIVE, _points(self._x_offset(column, curve.x), curve.upper, _SUMMARY), left, base)
            elif explanation.points is not None:
                x = self._x_offset(column, explanation.points[output])
                for sets in (explanation.aggregates, explanation.lower_aggregates):
                    if sets is not None:  # a sum of sets can pass 1
                        scale = max(1, np.max(explanation.aggregates[output]))  # type: ignore[index]
                        drawing.add(_IMPLIED, _area(x, sets[output] / scale, _SUMMARY), left, base)
            elif explanation.rule_outputs is not None:
                for rule in np.flatnonzero(explanation.shares[:, output] * _SUMMARY > 0.5):
                    at = left + float(self._x_offset(column, explanation.rule_outputs[rule, output]))
                    drawing.add(_STEM, [(0, 0), (0, -_SUMMARY * explanation.shares[rule, output])], at, base)
            at = left + float(self._x_offset(column, value))
            drawing.add(_VALUE if output < 0 else _ANSWER, [(0, 3), (0, -_SUMMARY)], at, base)
            middle, (low, high) = left + self._width / 2, views.span(variable)
            room = (self._width + 6) / 1.12  # bold is wider
            size = 12 if 12 * text_width(variable.name) <= room else 10
            remark = " (no rule)" if output >= 0 and not explanation.shares[:, output].any() else ""
            reading = shortened(views.value_text(variable, value), room / 12)
            drawing.labels += [
                Label(middle, 11, shortened(variable.name, room / size), size, INK, "center", bold=True),
                Label(middle, 27, reading + remark, 12, RED, "center", bold=output >= 0),
                Label(left, base + 11, brief(low), 9, GREY),
                Label(left + self._width, base + 11, brief(high), 9, GREY, "right"),
            ]
        drawing.labels += [
            Label(_MARGIN / 2, FIRST_ROW - 9, "rule", 10, GREY, "center"),
            Label(self._lefts[inputs] - (_STRENGTH + _GAP) / 2, FIRST_ROW - 9, "strength", 10, GREY, "center"),
        ]

    def _draw_rule(self, drawing: Drawing, explanation: Explanation, at: int, top: float, areas: dict) -> None:
        """One rule's row: its number, its strength and a cell for each variable that it names."""
        rule, strength, inputs = self._fis.rules[at], explanation.strengths[at], len(self._fis.inputs)
        base, ink = top + ROW - 3, INK if strength else GREY
        drawing.labels.append(Label(_MARGIN / 2, top + 14, str(at + 1), 11, ink, "center", bold=bool(strength)))
        marks = {"or": views.joins_by_or(rule), "(…)": views.is_compound(rule), f"×{rule.weight:.2g}": rule.weight != 1}
        if remark := " ".join(mark for mark, applies in marks.items() if applies):
            drawing.labels.append(Label(_MARGIN / 2, top + 28, remark, 9, GREY, "center"))
        left, length = self._lefts[inputs] - _STRENGTH, _STRENGTH - _GAP
        drawing.labels.append(Label(left + length / 2, top + 13, f"{strength:.3g}", 10, ink, "center"))
        if strength:
            drawing.add(_BASELINE, box(length, 7), left, top + 23)
            drawing.add(_IMPLIED, box(length * min(strength, 1), 7), left, top + 23)

        columns: dict[int, list[Clause]] = {}
        for column, clause in views.all_clauses(rule, inputs):
            columns.setdefault(column, []).append(clause)
        for column, clauses in columns.items():
            cells, left = [self._cell(column, clause) for clause in clauses], self._lefts[column]
            drawing.add(_BASELINE, self._baseline, left, base)
            for cell in cells:
                for outline in cell.outlines:
                    drawing.add(_OUTLINE if strength else _INACTIVE, outline, left, base)
            if column < inputs:
                for clause in clauses:
                    figure = self._draw_degree(drawing, explanation, column, clause, base, areas)
            else:
                figure = self._draw_conclusion(drawing, explanation, at, column, base)
            name = cells[0].name
            if len(cells) > 1:
                name, figure = shortened(", ".join(cell.name for cell in cells), self._width / 10), ""
            drawing.labels.append(Label(left, top + 8, name, 10, ink))
            if figure:
                drawing.labels.append(Label(left + self._width, top + 8, figure, 9, GREY, "right"))

    def _draw_degree(
        self, drawing: Drawing, explanation: Explanation, column: int, clause: Clause, base: float, areas: dict
    ) -> str:
        """Fill a condition up to its degree, and return that as text. `areas` caches the shapes by clause."""
        cell, left = self._cell(column, clause), self._lefts[column]
        if (column, clause) not in areas:
            bounds = [each for each in (explanation.degrees, explanation.lower_degrees) if each]
            degrees = sorted((modified(each[column][clause.term], clause) for each in bounds), reverse=True)
            at = self._x_offset(column, explanation.inputs[column])
            filled = [_area(cell.x, np.minimum(*pair)) for pair in zip(cell.bounds, degrees, strict=True) if pair[1]]
            areas[column, clause] = degrees[0], np.array([(at, 0), (at, -_CURVE)]), filled
        degree, marker, filled = areas[column, clause]
        for area in filled:
            drawing.add(_DEGREE, area, left, base)
        drawing.add(_VALUE, marker, left, base)
        return f"{degree:.2f}" if degree else ""

    def _draw_conclusion(self, drawing: Drawing, explanation: Explanation, rule: int, column: int, base: float) -> str:
        """Draw what a rule concludes, and give a Sugeno rule's value as text."""
        output, left, strength = column - len(self._fis.inputs), self._lefts[column], explanation.strengths[rule]
        if explanation.rule_outputs is not None:
            value = explanation.rule_outputs[rule, output]
            at = left + float(self._x_offset(column, value))
            drawing.add(_INACTIVE, [(0, 0), (0, -_CURVE)], at, base)
            drawing.add(_STEM, [(0, 0), (0, -_CURVE * explanation.shares[rule, output])], at, base)
            return brief(value)
        if strength and explanation.points is not None:
            x = self._x_offset(column, explanation.points[output])
            for lower in {False, self._fis.is_type2}:
                if (implied := explanation.implied(rule, output, lower)) is not None:
                    drawing.add(_IMPLIED, _area(x, implied), left, base)
        return ""
