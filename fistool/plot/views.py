"""What the Matplotlib plots and the designer both draw: diagrams as plain shapes, and the numbers behind each chart.

Nothing here imports Matplotlib, which is slow to load.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

import fistool
from fistool import limits
from fistool.data.columns import distinct, find_variable, output_names
from fistool.data.frames import numeric
from fistool.data.rows import NamedRows
from fistool.engine.batch import evaluate_rows
from fistool.engine.options import NoRule, Options
from fistool.engine.plan import upstream
from fistool.errors import DataError, FistoolError, counted, excerpt
from fistool.model import FIS, Array, Clause, Connective, Rule, System, Term, Tree, Variable
from fistool.model.categories import categories, code_of
from fistool.model.conditions import CompoundRule, statements
from fistool.model.trees import require_system_or_tree
from fistool.scoring.score import main_scores
from fistool.scoring.targets import target_frame, target_numbers

BLUE, ORANGE, GREEN, RED = "#2563b0", "#e07b1a", "#2a9168", "#c8372d"
INK, GREY, FAINT = "#1f2733", "#6b7480", "#c9ced6"
_PALETTE = (BLUE, ORANGE, GREEN, RED, "#7d55b8", "#8c5a44", "#cf5fa6", "#1a9db0", "#8f9418", GREY)
COLOURS = len(_PALETTE)


def colour(position: int) -> str:
    return _PALETTE[position % COLOURS]


@cache
def _letter_width(letter: str) -> float:
    if letter in "mwMW%@" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in "fijlrtI .,:;'()-":
        return 0.35
    return 0.72 if letter.isupper() else 0.63


def text_width(text: str) -> float:
    """About how wide a text is, in units of its font's size."""
    return sum(map(_letter_width, text))


def shortened(text: str, width: float) -> str:
    """The text, without its middle if it is wider than `width`: names often differ only at the end."""
    text = " ".join(text.split())
    shown, keep = text, min(len(text), int(3 * width))
    while keep > 1 and (len(shown) > 3 * width or text_width(shown) > width):
        keep -= 1
        shown = text[: keep - keep // 3] + "…" + text[len(text) - keep // 3 :]
    return shown


def brief(value: float, digits: int = 4, scale: float = 0) -> str:
    """A number in a few digits, without an exponent below 1e7. One that is negligible beside `scale` is 0."""
    if abs(value) <= 1e-13 * scale:
        return "0"
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:.{digits}g}"


class Pen(NamedTuple):
    colour: str
    #: The width of the line. A pen of no width fills its shapes.
    width: float = 0
    opacity: float = 1
    dashed: bool = False


class Label(NamedTuple):
    x: float
    y: float
    text: str
    size: float = 11
    colour: str = INK
    align: Literal["left", "center", "right"] = "left"
    bold: bool = False

    @property
    def baseline(self) -> float:
        """The y on which the letters stand."""
        return self.y + 0.35 * self.size


class Placed(NamedTuple):
    """Points (n, 2), moved by x and y. Many can share one array."""

    points: Array
    x: float
    y: float


@dataclass
class Drawing:
    """Units are CSS pixels from the top left, and a label's y is its middle. Pens paint in order of first use."""

    width: float
    height: float
    shapes: dict[Pen, list[Placed]] = field(default_factory=lambda: defaultdict(list))
    labels: list[Label] = field(default_factory=list)

    def add(self, pen: Pen, points: Array | list[tuple[float, float]], x: float = 0, y: float = 0) -> None:
        self.shapes[pen].append(Placed(np.asarray(points, dtype=float), x, y))


def box(width: float, height: float) -> Array:
    return np.array([(0, 0), (width, 0), (width, height), (0, height), (0, 0)], dtype=float)


#: A variable's name, or its number counted from 1.
Key = str | int


def joins_by_or(rule: Rule) -> bool:
    """Whether a plain rule joins two or more conditions by OR."""
    return not is_compound(rule) and rule.connective is Connective.OR and sum(map(bool, rule.conditions)) > 1


def is_compound(rule: Rule) -> bool:
    return isinstance(rule, CompoundRule)


def condition_clauses(rule: Rule) -> list[tuple[int, Clause]]:
    """Each different clause with its input's position. A compound condition may have several for one input."""
    if is_compound(rule):
        return list(dict.fromkeys(statements(rule)))
    return [(at, clause) for at, clause in enumerate(rule.conditions) if clause]


def conclusion_clauses(rule: Rule, first: int = 0) -> list[tuple[int, Clause]]:
    """Each clause with its output's position, counted from `first`."""
    return [(at, clause) for at, clause in enumerate(rule.conclusions, first) if clause]


def all_clauses(rule: Rule, inputs: int) -> list[tuple[int, Clause]]:
    """The clauses of both sides, with the outputs' positions following those of the inputs."""
    return condition_clauses(rule) + conclusion_clauses(rule, inputs)


def span(variable: Variable) -> tuple[float, float]:
    """The range to draw, which is never empty."""
    low, high = variable.range
    margin = 0 if low < high else max(1, abs(low)) / 2
    return low - margin, high + margin


def value_text(variable: Variable, value: float, digits: int = 4) -> str:
    """A variable's value in a few digits, or the name of the category or class that it stands for."""
    names = {code: name for name, code in categories(variable).items()}
    return names.get(round(value, 6)) or brief(value, digits, variable.range[1] - variable.range[0])


def resting_value(variable: Variable) -> float:
    """Where an input is held unless the user says otherwise: at its first category, or the middle of its range."""
    return next(iter(categories(variable).values()), variable.midpoint)


def is_consequent(fis: FIS, position: int) -> bool:
    """Whether a variable, counted from 0 with the inputs first, is a Sugeno output."""
    return fis.type == "sugeno" and position >= len(fis.inputs)


class Curve(NamedTuple):
    """A term's membership function, sampled."""

    name: str
    x: Array
    upper: Array
    #: For a type-2 term.
    lower: Array | None

    @property
    def peak(self) -> float:
        """The middle of the curve's highest stretch."""
        top = self.x[self.upper >= self.upper.max() - 1e-9]
        middle = (top[0] + top[-1]) / 2
        return float(middle if np.interp(middle, self.x, self.upper) >= self.upper.max() / 2 else top[0])


def _sample_points(term: Term, low: float, high: float, points: int) -> Array:
    """Even steps, and each side of every corner, so that a vertical edge or a narrow peak is drawn as it is."""
    corners = np.array(term.corners)
    beside = corners[:, None] + (high - low) * np.array([-1e-9, 0, 1e-9])
    return np.union1d(np.linspace(low, high, points), beside[(low <= beside) & (beside <= high)])


def term_curves(fis: FIS, variable: Variable, points: int = 301, ends: Sequence[float] | None = None) -> list[Curve]:
    low, high = ends or span(variable)
    curves = []
    for term in variable.terms:
        x = _sample_points(term, low, high, points)
        lower = fistool.membership(fis, term, x, lower=True) if term.lower_lag else None
        curves.append(Curve(term.name, x, fistool.membership(fis, term, x), lower))
    return curves


class Comparison(NamedTuple):
    """One output's data beside the system's answers, for the rows that have both."""

    output: str
    #: Counted from 1.
    rows: np.ndarray
    actual: Array
    predicted: Array

    @property
    def scores(self) -> dict[str, float]:
        return main_scores(self.actual, self.predicted)

    @property
    def rmse(self) -> float:
        return self.scores["rmse"]


def comparison(fis: System, X: Any, y: Any, output: Key = 1) -> Comparison:
    """Compare one output with its data. `y` holds every output, or only the one that is asked for."""
    predicted = fistool.predict(fis, X, out_of_range="ignore").reshape(-1, len(fis.outputs))
    column = find_variable(fis, output, distinct(fis.output_names), is_output=True)
    names, targets = output_names(fis), target_frame(fis, X, y, len(predicted))
    if targets.names is None and targets.shape == predicted.shape:
        actual = target_numbers(targets, len(predicted), names)[:, column]
    else:
        actual = target_numbers(targets, len(predicted), [names[column]])[:, 0]
    rows = np.flatnonzero(np.isfinite(actual) & np.isfinite(predicted[:, column]))
    if not len(rows):
        raise DataError("expected at least one row without a missing value, found none")
    return Comparison(fis.output_names[column], rows + 1, actual[rows], predicted[rows, column])


def spans_decades(errors: Array) -> bool:
    """Whether errors are better read on a logarithmic axis."""
    errors = errors[np.isfinite(errors)]
    return bool(len(errors) and 0 < 8 * errors.min() < errors.max())


def _held_values(fis: System, at: Mapping[Any, float | str]) -> dict[int, float]:
    if not hasattr(at, "items"):
        raise DataError(f"at: expected values by name, such as {{{fis.input_names[-1]!r}: 1}}, found {excerpt(at)}")
    held = {}
    for key, value in at.items():
        position = find_variable(fis, key, distinct(fis.input_names))
        codes = categories(fis.inputs[position]) if isinstance(value, str) else {}
        number = numeric(code_of(value, codes, fis.input_names[position]) if codes else value, f"at, {excerpt(key)}")
        if number.size != 1 or not np.isfinite(number).all():
            raise DataError(f"at, {excerpt(key)}: expected one finite number, found {excerpt(value)}")
        if position in held:
            raise DataError(f"at: {excerpt(fis.input_names[position])} is given twice")
        held[position] = float(number.item())
    return held


@dataclass(frozen=True, eq=False)
class Sweep:
    """An output over one input or two, with the others held."""

    #: The swept inputs' names, and the values that each takes.
    names: list[str]
    inputs: list[Array]
    output: str
    #: The categories of each swept input, and then the output's classes, with their codes.
    categories: list[dict[str, float]]
    #: The output, of shape (x,) or (y, x), and where no rule fires for it.
    values: Array
    unfired: Array
    #: The ends of a type-2 system's interval.
    interval: tuple[Array, Array] | None
    #: The other inputs that the output depends on, with their values.
    held: list[tuple[str, str]]
    of_tree: bool = False
    has_default: bool = False

    @property
    def axes(self) -> list[Array]:
        """Where the inputs' values are drawn. Categories stand evenly, since their codes may crowd together."""
        pairs = zip(self.inputs, self.categories, strict=False)
        return [np.arange(len(codes), dtype=float) if codes else values for values, codes in pairs]

    @property
    def ticks(self) -> list[dict[str, float]]:
        """Where each name stands on each axis, with the output's last. An axis of numbers has none."""
        *swept, classes = self.categories
        return [*({name: float(at) for at, name in enumerate(codes)} for codes in swept), classes]

    @cached_property
    def _finite_values(self) -> Array:
        """The finite values. An output whose default is NaN has none where no rule fires."""
        found = self.values[np.isfinite(self.values)]
        return found if found.size else np.zeros(1)

    @property
    def is_flat(self) -> bool:
        """Whether the output varies by no more than rounding."""
        return bool(np.ptp(self._finite_values) <= 1e-9 * np.abs(self._finite_values).max())

    @property
    def remark(self) -> str:
        """What the grey means, or that the output is flat."""
        if not self.unfired.any():
            return f"the output is {brief(self.values.flat[0])} throughout" if self.is_flat else ""
        if self.of_tree:
            value = "the middle of its range or its default" if self.has_default else "the middle of its range"
            return f"grey: no rule fires in some member, whose output is then {value}"
        return (
            f"grey: no rule fires, so the output is {'its default' if self.has_default else 'the middle of its range'}"
        )

    @property
    def extremes(self) -> tuple[float, float]:
        """The ends of the output's axis. A flat output gets some room, so that rounding does not look like a shape."""
        low, high = float(self._finite_values.min()), float(self._finite_values.max())
        if not self.is_flat:
            return low, high
        margin = abs(low) / 10 if low else 1
        return low - margin, high + margin

    @property
    def azimuth(self) -> float:
        """Where to look at a surface from, in degrees: as in MATLAB, unless that shows its slope from behind."""
        along_x, along_y = (self.values.take(-1, axis).mean() - self.values.take(0, axis).mean() for axis in (1, 0))
        angles = np.array([-128, -38, 142, 52])
        rises = -along_x * np.cos(np.radians(angles)) - along_y * np.sin(np.radians(angles))
        return float(angles[0 if rises[0] >= -0.15 * np.ptp(self.extremes) else rises.argmax()])

    @property
    def notes(self) -> list[str]:
        """The lines of the caption: the held inputs' values, and the remark."""
        notes = ["at " + ", ".join(f"{name} = {value}" for name, value in self.held)] if self.held else []
        return notes + ([self.remark] if self.remark else [])


def sweep(
    fis: System,
    swept: Sequence[Key | None],
    output: Key = 1,
    at: Mapping[Any, float | str] | None = None,
    points: int = 41,
) -> Sweep:
    """Evaluate along the swept inputs, where None stands for the first free one."""
    require_system_or_tree(fis)
    if not isinstance(points, int | np.integer) or not 2 <= points <= limits.MAX_PLOT_POINTS:
        most = limits.MAX_PLOT_POINTS
        raise FistoolError(f"points: expected a whole number from 2 to {most:,}, found {excerpt(points)}")
    names, held = distinct(fis.input_names), _held_values(fis, {} if at is None else at)
    asked = [None if key is None else find_variable(fis, key, names) for key in swept]
    for position in asked:
        if position is not None and (position in held or asked.count(position) > 1):
            raise FistoolError(f"{excerpt(names[position])} is given twice: an input is along one axis, or held")
    if (spare := len(names) - len(held)) < len(asked):
        advice = "draw a curve instead" if spare else "hold fewer"
        raise FistoolError(f"expected {counted(len(asked), 'input')} to vary, found {spare}: {advice}")
    column = find_variable(fis, output, distinct(fis.output_names), is_output=True)
    # An output of a tree may depend on only some of the inputs. The others would draw it flat.
    causes = upstream(fis.wiring, [fis.wiring.outputs[column]])
    unused = (position for position in range(len(names)) if position not in held and position not in asked)
    free = iter(sorted(unused, key=lambda position: position not in causes))
    chosen = [next(free) if position is None else position for position in asked]

    # A lone category leaves nothing to draw between, so its input is swept as numbers.
    codes = [own if len(own := categories(fis.inputs[position])) > 1 else {} for position in chosen]
    axes = [
        np.array(list(own.values())) if own else np.linspace(*span(fis.inputs[position]), points)
        for position, own in zip(chosen, codes, strict=True)
    ]
    fixed = {at: held.get(at, resting_value(each)) for at, each in enumerate(fis.inputs) if at not in chosen}
    grid = {**fixed, **dict(zip(chosen, np.meshgrid(*axes, sparse=True), strict=True))}
    rows = NamedRows(fis, {names[at]: values for at, values in grid.items()})

    def ends(no_rule: NoRule) -> Array:
        found, _ = evaluate_rows(fis, rows, Options("ignore", no_rule), interval=True)
        return found[:, column].T.reshape(2, *rows.shape)

    left, right = ends("nan")
    unfired = np.isnan(left)
    # The members after a gap go on from its midpoint, so the answer there takes a second pass.
    middle = (ends("midpoint") / 2).sum(axis=0) if unfired.any() else left / 2 + right / 2
    owner = fis.systems[fis.wiring.ports[fis.wiring.outputs[column]].member]
    return Sweep(
        [fis.input_names[position] for position in chosen],
        axes,
        fis.output_names[column],
        [*codes, categories(fis.outputs[column])],
        middle,
        unfired,
        (left, right) if owner.is_type2 else None,
        [(fis.input_names[at], value_text(fis.inputs[at], value)) for at, value in fixed.items() if at in causes],
        isinstance(fis, Tree),
        fis.outputs[column].default is not None,
    )


def surface_grid(
    fis: System,
    x: Key | None = None,
    y: Key | None = None,
    *,
    output: Key = 1,
    at: Mapping[Any, float | str] | None = None,
    points: int = 15,
) -> tuple[Array, ...]:
    """The numbers of `plot.surface`, as MATLAB's gensurf returns them: X, Y and Z, each of shape (points, points).

    X changes along a row. An input of categories takes only their codes.
    If only one input is free, the result is two lists: its values and the output's.
    """
    require_system_or_tree(fis)
    is_curve = y is None and len(fis.inputs) - len(_held_values(fis, {} if at is None else at)) == 1
    view = sweep(fis, [x] if is_curve else [x, y], output, at, points)
    return (*np.meshgrid(*view.inputs), view.values)
