"""Putting a Sugeno system together from terms, with the names and the ranges of the data."""

from collections.abc import Iterable, Sequence

import numpy as np

from fistool.model import FIS, Array, Rule, Term, Variable, sugeno
from fistool.training.training_data import Sample, spreads


def bounds(columns: Array) -> Array:
    """The least and the greatest value of each column, as (columns, 2). Those of a constant are set a little apart."""
    low, high = columns.min(axis=1), columns.max(axis=1)
    margin = np.where(spreads(columns) > 0, 0, 1e-4 * (1 + np.abs(low)))
    return np.column_stack([low - margin, high + margin])


def with_ranges(fis: FIS, sample: Sample) -> FIS:
    """The system with the ranges of these rows."""

    def ranged(variables: Sequence[Variable], rows: Array) -> list[Variable]:
        return [Variable(own.name, span, own.terms) for own, span in zip(variables, bounds(rows), strict=True)]

    return fis.replace(inputs=ranged(fis.inputs, sample.inputs), outputs=ranged(fis.outputs, sample.targets))


def assemble(
    sample: Sample,
    terms: Sequence[Iterable[Term]],
    antecedents: Sequence[Sequence[float]],
    consequent: str = "linear",
    stem: str = "mf",
    coefficients: Array | float = 0.0,
) -> FIS:
    """A system in which each rule has a consequent of its own.

    `coefficients` are (outputs, rules, parameters), where a length of 1 serves all the rules. By default they are 0.
    """
    shape = len(sample.targets), len(antecedents), len(sample.columns) if consequent == "linear" else 1
    conclusions = [
        [Term(f"out{at}{stem}{number}", consequent, row) for number, row in enumerate(own, 1)]
        for at, own in enumerate(np.broadcast_to(coefficients, shape).tolist(), 1)
    ]
    return sugeno(
        list(map(Variable, sample.input_names, bounds(sample.inputs), terms)),
        list(map(Variable, sample.output_names, bounds(sample.targets), conclusions)),
        [Rule(tuple(row), (number,) * len(conclusions)) for number, row in enumerate(antecedents, 1)],
    )
