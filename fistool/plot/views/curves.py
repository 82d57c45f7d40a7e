"""The curves of a variable's terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import fistool
from fistool.model import FIS, Array, Term, Variable
from fistool.model.categories import categories
from fistool.plot.drawing import brief


def span(variable: Variable) -> tuple[float, float]:
    """The range to draw, which is never empty."""
    low, high = variable.range
    margin = 0 if low < high else max(1, abs(low)) / 2
    return low - margin, high + margin


def value_text(variable: Variable, value: float, digits: int = 4) -> str:
    """A variable's value in a few digits, or the name of the category or class that it stands for."""
    names = {code: name for name, code in categories(variable).items()}
    return names.get(round(value, 6)) or brief(value, digits, variable.range[1] - variable.range[0])


def is_consequent(fis: FIS, position: int) -> bool:
    """Whether a variable, counted from 0 with the inputs first, is a Sugeno output."""
    return fis.type == "sugeno" and position >= len(fis.inputs)


class Curve(NamedTuple):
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


def _abscissas(term: Term, low: float, high: float, points: int) -> Array:
    """Even steps, and each side of every corner, so that a vertical edge or a narrow peak is drawn as it is."""
    corners = np.array(term.corners)
    beside = corners[:, None] + (high - low) * np.array([-1e-9, 0, 1e-9])
    return np.union1d(np.linspace(low, high, points), beside[(low <= beside) & (beside <= high)])


def term_curves(fis: FIS, variable: Variable, points: int = 301, ends: Sequence[float] | None = None) -> list[Curve]:
    low, high = ends or span(variable)
    curves = []
    for term in variable.terms:
        x = _abscissas(term, low, high, points)
        lower = fistool.membership(fis, term, x, lower=True) if term.lower_lag else None
        curves.append(Curve(term.name, x, fistool.membership(fis, term, x), lower))
    return curves
