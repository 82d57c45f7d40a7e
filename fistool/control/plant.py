"""A plant: what a controller drives. It has one input, one output, and perhaps a dead time."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import lark
import numpy as np
from scipy import linalg, signal

from fistool.errors import FormatError, ModelError, excerpt, require_number
from fistool.limits import MAX_PLANT_ORDER
from fistool.model import Array
from fistool.model.parsing import Parser
from fistool.model.values import finite_numbers, number_text, vector_text

Matrix = tuple[tuple[float, ...], ...]
#: The most steps into which the integration of a function divides one sample.
MOST_SUBSTEPS = 64


@dataclass(frozen=True, init=False, repr=False)
class Plant:
    """A continuous plant, which never changes. It is given in one of these ways:

    - `Plant([1], [1, 3, 3, 1])`: a transfer function's numerator and denominator, the highest power first.
    - `Plant("exp(-0.5s) / (2s + 1)")`: a transfer function as text.
    - `Plant(A, B, C, D)`: a state space.
    - `Plant(system)`: a linear system from python-control or SciPy.
    - `Plant(derivative, initial=[0, 0])`: a function of (state, u) that returns the state's rates of change.

    delay: the dead time before the input acts. gain: a factor on the input.
    initial: the state at time 0, for a state space or a function.
    output: for a function, another that gives the measured output from the state. By default it is `state[0]`.
    operating_point: the input and the output at which it rests before time 0, and where a controller takes over. A
        linear model describes the changes from there. For a function it is the input alone, which holds `initial`.
    """

    #: [[A, B], [C, D]], for a linear plant.
    matrix: Matrix | None
    derivative: Callable[[Array, float], Any] | None
    output: Callable[[Array], float] | None
    initial: tuple[float, ...]
    delay: float
    gain: float
    #: The input and the output from which `gain` and a linear model count. A function's output counts from 0.
    operating_point: tuple[float, float]

    def __init__(
        self,
        *model: Any,
        delay: float = 0.0,
        gain: float = 1.0,
        initial: Any = None,
        output: Callable[[Array], float] | None = None,
        operating_point: Any = None,
    ) -> None:
        delay = require_number("delay", delay, 0)
        model = _parts(model[0]) if len(model) == 1 else model
        if len(model) == 1 and isinstance(model[0], str):
            ratio = _parsed(model[0])
            model, delay = (ratio.numerator, ratio.denominator), delay + ratio.delay
        matrix, derivative = None, None
        if len(model) == 1 and callable(model[0]):
            derivative, description = model[0], getattr(model[0], "__name__", "a function")
            if initial is None:
                raise ModelError("a plant that is a function needs its state at time 0", advice="give {initial}")
        elif len(model) == 2 and initial is None:
            numerator, denominator = _polynomial(model[0], "numerator"), _polynomial(model[1], "denominator")
            matrix, description = (
                _realised(numerator, denominator),
                f"{vector_text(numerator)} / {vector_text(denominator)}",
            )
        elif len(model) == 4:
            matrix, description = _joined(*model), "a state space"
        else:
            raise ModelError(
                "plant: expected a numerator and a denominator, text such as '1/(s+1)^3', the matrices A, B, C and D, a"
                f" linear system or a function, of which only the last three take `initial`; found {excerpt(model)}"
            )
        if matrix and output:
            raise ModelError("output: only a plant that is a function takes one")
        order = len(matrix) - 1 if matrix else None
        initial = finite_numbers([0] * (order or 0) if initial is None else initial, "initial")
        if order not in (None, len(initial)):
            raise ModelError(f"initial: expected one number for each of {order} states, found {len(initial)}")
        point = () if operating_point is None else finite_numbers(operating_point, "operating_point")
        if point and len(point) != (2 if matrix else 1):
            expected = "the input and the output" if matrix else "the input alone, since `initial` gives the output"
            raise ModelError(f"operating_point: expected {expected}, found {excerpt(operating_point)}")
        description += f", about {vector_text(point)}" if point else ""
        vars(self).update(operating_point=(*point, 0.0, 0.0)[:2])
        vars(self).update(matrix=matrix, derivative=derivative, output=output, initial=initial, delay=delay)
        vars(self).update(gain=finite_numbers([gain], "gain")[0], _description=description, _compiled={})
        if derivative:
            self._rates(np.array(initial))
            finite_numbers([self.initial_output], "output, at the initial state")

    def replace(self, *, delay: float | None = None, gain: float | None = None) -> "Plant":
        """The same plant with another dead time, or another factor on its input."""
        new = object.__new__(Plant)
        vars(new).update(vars(self))
        if delay is not None:
            vars(new).update(delay=require_number("delay", delay, 0))
        if gain is not None:
            vars(new).update(gain=finite_numbers([gain], "gain")[0])
        return new

    def compiled(self, build: Callable[["Plant"], Any]) -> Any:
        """`build(self)`, worked out once for this plant and all that `replace` makes of it."""
        made = vars(self)["_compiled"]
        if build not in made:
            made[build] = build(self)
        return made[build]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}

    @property
    def initial_output(self) -> float:
        """The output at time 0."""
        if self.matrix:
            return self.operating_point[1] + float(np.dot(self.matrix[-1][:-1], self.initial))
        return self.output(np.array(self.initial)) if self.output else self.initial[0]

    def step_to(self, reference: float) -> float:
        """The size of the step from the initial output to this reference."""
        (reference,) = finite_numbers([reference], "reference")
        if reference == self.initial_output:
            raise ModelError(f"reference: expected a step away from the plant's initial output, which is {reference:g}")
        return reference - self.initial_output

    def _rates(self, state: Array) -> Array:
        assert self.derivative
        found = self.derivative(state, self.operating_point[0])
        rates = finite_numbers(found, "the plant's derivative, at the initial state")
        if len(rates) != len(state):
            raise ModelError(f"the plant's derivative gives {len(rates)} numbers, and `initial` has {len(state)}")
        return np.array(rates)

    @cached_property
    def poles(self) -> np.ndarray:
        """The poles; for a function, those of its linearisation at the initial state."""
        if self.matrix:
            return np.linalg.eigvals(np.array(self.matrix)[:-1, :-1])
        state = np.array(self.initial)
        nudges = 1e-6 * np.maximum(abs(state), 1)
        slopes = [self._rates(state + nudge) - self._rates(state) for nudge in np.diag(nudges)]
        return np.linalg.eigvals(np.array(slopes).T / nudges)

    @cached_property
    def _moving_poles(self) -> np.ndarray:
        """The poles of a linear plant without its integrators.

        Rounding moves a double integrator's poles further from 0 than a stiff plant's slow one is, so the integrators
        are counted by the rank that A loses, as its null space is taken off again and again.
        """
        if not (self.matrix and self.initial):
            return np.zeros(0)
        a, _ = linalg.matrix_balance(np.array(self.matrix)[:-1, :-1], permute=False)
        rounding = 1e-14 * np.linalg.norm(a)
        for _ in self.initial:
            _, sizes, directions = np.linalg.svd(a)
            a = directions[sizes > rounding] @ a @ directions[sizes > rounding].T
        return self.poles[np.argsort(-abs(self.poles))[: len(a)]]

    @property
    def time_scale(self) -> float:
        """The dead time plus the known time constants. A resonance counts as if it were at least lightly damped."""
        poles = self._moving_poles
        return self.delay + float(np.sum(1 / np.maximum(abs(poles.real), abs(poles) / 4)))

    @property
    def has_time_scale(self) -> bool:
        """Whether `time_scale` tells how fast a loop can be, which it does not for an integrator or a function."""
        return self.time_scale > 0 and len(self._moving_poles) == len(self.poles)

    def usual_sample_time(self) -> float:
        """About a hundredth of the time scale, as 1, 2 or 5 times a power of ten."""
        if not self.time_scale:
            raise ModelError("this plant has no time constant to take a sample time from", advice="give {dt}")
        exponent = math.floor(math.log10(self.time_scale / 100))
        return max(dt for digit in (1, 2, 5) if (dt := float(f"{digit}e{exponent}")) <= self.time_scale / 99.9)

    def require_sampled_by(self, dt: float) -> None:
        """Refuse a sample time at which a controller would miss what the plant does."""
        longest = self.time_scale / 2 if self.has_time_scale else math.inf
        if (growth := self._moving_poles.real.max(initial=0)) > 0:
            longest = min(longest, 1 / growth)
        if self.derivative and (fastest := abs(self.poles).max()) > 0:
            longest = 2 * MOST_SUBSTEPS / fastest  # past that, its integration diverges
        if dt > longest:
            raise ModelError(
                f"the sample time of {dt:g} is too long for this plant: it must be under {longest:.3g}, and about"
                f" {longest / 20:.1g} or less is usual. Are both in the same unit of time?"
            )

    def __str__(self) -> str:
        gain = "" if self.gain == 1 else f", times {number_text(self.gain)}"
        delay = f", delay {self.delay:g}" if self.delay else ""
        return f"{vars(self)['_description']}{gain}{delay}"

    def __repr__(self) -> str:
        return f"<Plant {self}>"


def as_plant(given: Any) -> Plant:
    return given if isinstance(given, Plant) else Plant(given)


def _parts(given: Any) -> tuple:
    """The coefficients or matrices in a tuple, or in a system of SciPy or python-control."""
    if not (isinstance(given, signal.lti | signal.dlti) or hasattr(given, "ninputs")):
        return given if isinstance(given, tuple) else (given,)
    if given.dt:
        raise ModelError(
            "plant: expected a continuous system, found a discrete one; it is sampled at the controller's dt"
        )
    if hasattr(given, "A"):
        return given.A, given.B, given.C, given.D
    given = given.to_tf() if isinstance(given, signal.lti) else given
    if not hasattr(given, "den") or getattr(given, "ninputs", 1) * getattr(given, "noutputs", 1) != 1:
        raise ModelError(
            "plant: expected a linear system with one input and one output, or the derivative as a function"
        )
    return np.squeeze(given.num).tolist(), np.squeeze(given.den).tolist()


def _polynomial(given: Any, what: str) -> Array:
    coefficients = np.trim_zeros(np.array(finite_numbers(given, f"the plant's {what}")), "f")
    if not 0 < len(coefficients) <= MAX_PLANT_ORDER + 1:
        raise ModelError(f"the plant's {what} is 0, or has a degree past the limit of {MAX_PLANT_ORDER}")
    return coefficients


def _realised(numerator: Array, denominator: Array) -> Matrix:
    if len(numerator) > len(denominator):
        raise ModelError(
            f"the plant is improper: its numerator has degree {len(numerator) - 1} and its denominator only"
            f" {len(denominator) - 1}, so it would answer before its input. Are the two swapped, or is a lag missing?"
        )
    if len(denominator) == 1:
        return ((float(numerator[0] / denominator[0]),),)
    # SciPy drops leading coefficients under 1e-14, which other units can give, so the scale is applied afterwards.
    scale = numerator[0] / denominator[0]
    a, b, c, d = signal.tf2ss(numerator / numerator[0], denominator / denominator[0])
    a, similarity = linalg.matrix_balance(a, permute=False)
    return _joined(a, b / np.diag(similarity)[:, None], scale * c @ similarity, scale * d)


def _joined(*matrices: Any) -> Matrix:
    try:
        a, b, c, d = (np.array(each, dtype=float) for each in matrices)
        order = b.size
        joined = np.block([[a.reshape(order, order), b.reshape(order, 1)], [c.reshape(1, order), d.reshape(1, 1)]])
    except (TypeError, ValueError):
        raise ModelError("plant: expected the matrices A, B, C and D for one input and one output") from None
    if order > MAX_PLANT_ORDER:
        raise ModelError(f"the plant has {order:,} states, past the limit of {MAX_PLANT_ORDER}")
    return tuple(finite_numbers(row, "the plant's matrices") for row in joined)


def discretised(matrix: Matrix, dt: float, late: float) -> Array:
    """[[A, B0, B1], [C, D, 0]] for a sample in which the old input holds for the time `late`, and then the new one."""
    whole = np.array(matrix)
    continuous = whole[:-1, :-1], whole[:-1, -1:], whole[-1:, :-1], whole[-1:, -1:]
    a_old, b_old, c, d, _ = signal.cont2discrete(continuous, late)
    a_new, b_new, *_ = signal.cont2discrete(continuous, dt - late)
    return np.block([[a_new @ a_old, a_new @ b_old, b_new], [c, d, np.zeros((1, 1))]])


class _Ratio(NamedTuple):
    """numerator(s) / denominator(s) times exp(-delay s). The highest power comes first."""

    numerator: Any
    denominator: Any = (1.0,)
    delay: float = 0.0


@lark.v_args(inline=True)
class _ToRatio(lark.Transformer):
    def number(self, token: str) -> _Ratio:
        return _Ratio([float(token)])

    def s(self) -> _Ratio:
        return _Ratio([1.0, 0.0])

    def polynomial(self, token: str) -> _Ratio:
        return _Ratio([float(each) for each in token[1:-1].replace(",", " ").split()])

    def negate(self, a: _Ratio) -> _Ratio:
        return a._replace(numerator=np.negative(a.numerator))

    def add(self, a: _Ratio, b: _Ratio) -> _Ratio:
        if a.delay != b.delay:
            raise FormatError("the terms of a sum have different delays, and a plant has only one")
        numerator = np.polyadd(np.polymul(a.numerator, b.denominator), np.polymul(b.numerator, a.denominator))
        return self.multiply(_Ratio(numerator, a.denominator, a.delay), _Ratio([1.0], b.denominator))

    def subtract(self, a: _Ratio, b: _Ratio) -> _Ratio:
        return self.add(a, self.negate(b))

    def multiply(self, a: _Ratio, b: _Ratio) -> _Ratio:
        numerator, denominator = np.polymul(a.numerator, b.numerator), np.polymul(a.denominator, b.denominator)
        if max(len(numerator), len(denominator)) > MAX_PLANT_ORDER + 1:
            raise FormatError(f"its degree is past the limit of {MAX_PLANT_ORDER}")
        return _Ratio(numerator, denominator, a.delay + b.delay)

    def divide(self, a: _Ratio, b: _Ratio) -> _Ratio:
        return self.multiply(a, _Ratio(b.denominator, b.numerator, -b.delay))

    def power(self, base: _Ratio, exponent: str | None) -> _Ratio:
        product = _Ratio([1.0])
        for _ in range(int(exponent or 1)):
            product = self.multiply(product, base)
        return product

    def exponential(self, a: _Ratio) -> _Ratio:
        if len(a.numerator) != 2 or a.numerator[1] or len(a.denominator) != 1 or not a.denominator[0] or a.delay:
            raise FormatError("expected a dead time in the form exp(-0.5s)")
        return _Ratio([1.0], delay=float(-a.numerator[0] / a.denominator[0]))

    def bare_exponential(self, token: str) -> _Ratio:
        return _Ratio([1.0], delay=float(token[1:-1] or 1))


@cache
def _parser() -> Parser:
    terminals = {
        "a number": "NUMBER _NAME",
        "s": "S E EXP TF",
        "'('": "LPAR LSQB LBRACE COEFFICIENTS",
        "a sign": "PLUS MINUS",
        "an operator": "STAR SLASH",
        "'^'": "_POWER",
        "a power that is a whole number from 0 to 999": "WHOLE",
        "a dead time such as -0.5s": "BARE_DELAY",
        "the end of the text": "SEMICOLON",
    }
    return Parser("plant.lark", _ToRatio(), {name: text for text, names in terminals.items() for name in names.split()})


#: A comma between digits, unless it is among a polynomial's coefficients, or in MATLAB's tf, where it separates.
_DECIMAL_COMMA = re.compile(r"(\[[^][sS]*\]|tf\s*\(.*)|(?<![\w.,])(\d+),(\d+)(?![\d.,])")
#: What a text must not have, and the message, in which \g<0> is the match.
_MISTAKES = {
    r"(?<![\w^.,])([\d.]+(?:e[-+]?\d+)?)\s*/\s*([\d.]+)\s*s": r"\g<0> has two readings: write (\1/\2)s or \1/(\2s)",
    r"\[(?=[^][s]*\d,\d)(?=[^][s]*\d,?\s+[-+.\d])[^][s]*\]": (
        r"\g<0> has two readings: write its decimals with a point, or a space after each comma"
    ),
    r"(?<![^\W\d])(?!(?:exp|tf|[es])+(?![^\W\d]))[^\W\d]+(?!.*=)": (
        r"'\g<0>' is not known: write s for the variable, a number for each constant, and a dead time as exp(-0.5s)"
    ),
}


def _with_point(found: re.Match[str]) -> str:
    kept, whole, fraction = found.groups()
    if not kept and len(fraction) == 3 and 0 < int(whole[:4]) < 1000:
        raise FormatError(f"{found[0]} has two readings: write {whole}{fraction} or {whole}.{fraction}")
    return kept or f"{whole}.{fraction}"


def _parsed(text: str) -> _Ratio:
    # Text that is pasted from a paper has raised digits, and typographic signs.
    plain = unicodedata.normalize("NFKC", re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text))
    plain = plain.translate(str.maketrans("−–·⋅×", "--***"))
    try:
        plain = _DECIMAL_COMMA.sub(_with_point, plain)
        for pattern, cause in _MISTAKES.items():
            if found := re.search(pattern, plain, re.IGNORECASE):
                raise FormatError(found.expand(cause))
        with np.errstate(all="ignore"):  # a coefficient that overflows is refused later
            ratio = _parser().parse(plain)
    except FormatError as error:
        advice = "write a decimal as 0.5, and a ratio as 1/(s+1) or tf([1], [1 1])" if "found '," in error.cause else ""
        raise FormatError(error.cause, f"the plant {excerpt(text)}", advice=advice) from None
    if ratio.delay < 0:
        raise FormatError("its delay is negative: a dead time is written exp(-0.5s)", f"the plant {excerpt(text)}")
    return ratio
