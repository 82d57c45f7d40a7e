"""The records in which the kernel finds its tables and formulas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fistool.model.formula import on_arrays


@dataclass(frozen=True, eq=False)
class Table:
    """An array that generated code reads. `about` becomes its comment."""

    name: str
    values: np.ndarray  # one or two dimensions, of floats or of ints from 0
    about: str
    #: Gives a comment for each row, or none.
    labels: Callable[[], Sequence[str]] = list

    @property
    def holds_ints(self) -> bool:
        return self.values.dtype.kind != "f"

    def __getitem__(self, row: int) -> Any:
        return self.values[row]


class Formula(NamedTuple):
    """A function of floats from the table of shapes or of operators."""

    name: str
    arguments: tuple[str, ...]
    expression: str

    def __call__(self, *values: float) -> float:
        with np.errstate(all="ignore"):
            return float(on_arrays(self.expression, self.arguments)(*map(np.float64, values)))


class Group(NamedTuple):
    """The terms of one shape."""

    degree: Formula
    #: A range and tables; or tuples, which give each term a line of code.
    members: Sequence[int]
    places: Any
    inputs: Any
    params: Any
    labels: tuple[str, ...] = ()


class Polylines(NamedTuple):
    """The terms that are lists of points."""

    count: int  # type: ignore[assignment]
    terms: Table
    points: Table


class Terms(NamedTuple):
    """All the inputs' terms: their upper functions, or the lower ones of a type-2 system."""

    #: Ends the names of the functions that are made for them.
    suffix: str
    groups: tuple[Group, ...]
    #: One, or none.
    polylines: tuple[Polylines, ...]
    #: Whether there are several shapes, so that a term's place is not its position in its group.
    is_mixed: bool
    is_scaled: bool
    scales: Any


class Modifier(NamedTuple):
    """The literals that are modified in one way."""

    count: int  # type: ignore[assignment]
    is_negated: bool
    is_hedged: bool
    places: Table
    terms: Table
    powers: Table


class Sets(NamedTuple):
    """The sampled consequents of all the Mamdani outputs: their upper functions, or their lower ones."""

    suffix: str
    is_upper: bool
    spans: Table
    curves: Table
