"""The rows that training works on, and the statistics that make its results independent of their units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fistool.data.rows import Rows
from fistool.engine.arrays import Indices
from fistool.engine.batch import evaluate_rows
from fistool.engine.options import Options
from fistool.model import Array, System

#: A column with no more values than this may hold codes.
_MOST_CODES = 20


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked rows of data. Its arrays have one column per row, as the engine's do."""

    #: (inputs + 1, rows). The last is all ones, so that a linear consequent is one product.
    columns: Array
    #: (outputs, rows)
    targets: Array
    input_names: Sequence[str]
    output_names: Sequence[str]

    def __len__(self) -> int:
        return self.columns.shape[1]

    def __getitem__(self, rows: slice | Indices) -> "Sample":
        if isinstance(rows, slice):
            return Sample(self.columns[:, rows], self.targets[:, rows], self.input_names, self.output_names)
        return Sample(self.columns.take(rows, 1), self.targets.take(rows, 1), self.input_names, self.output_names)

    @property
    def inputs(self) -> Array:
        return self.columns[:-1]

    @cached_property
    def originals(self) -> Indices:
        """For each row, the position of the first row that equals it. A copy adds weight, but is no new evidence.

        If every input has few values, rows repeat by nature, and new rows will too. Each row is then its own original.
        """
        # Sorting a hash of each row is much faster than `np.unique` on whole rows.
        hashes = np.zeros(len(self), dtype=np.uint64)
        for column in (*self.inputs, *self.targets):
            hashes ^= column.view(np.uint64)
            hashes ^= hashes >> 32
            hashes *= 0x9E3779B97F4A7C15
        _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        many = max(len(firsts) * 2 / 3, _MOST_CODES)
        if len(firsts) < len(self) and any(len(np.unique(column)) > many for column in self.inputs):
            return firsts[kinds]
        return np.arange(len(self))

    @property
    def distinct_rows(self) -> int:
        return int(np.count_nonzero(self.originals == np.arange(len(self))))

    def errors(self, fis: System) -> tuple[Array, int]:
        """The targets less what `evaluate` gives, and how many rows fire no rule."""
        values, row_counts = evaluate_rows(fis, Rows(fis, self.inputs.T), Options())
        return self.targets - values.T, row_counts.no_rule


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def spreads(rows: Array) -> Array:
    """Each row's standard deviation; exactly 0 for one that varies by rounding alone."""
    found = np.array([row.std() if np.ptp(row) > 1e-14 * abs(row[0]) else 0.0 for row in rows])
    return found.reshape(len(rows))


def target_units(sample: Sample) -> Array:
    """What each output's errors are divided by, so that outputs count alike whatever their units."""
    units = spreads(sample.targets)
    return np.where(units > 0, units, 1.0)


def standardiser(inputs: Array) -> Array:
    """The matrix that takes [x; 1] to inputs of mean 0 and variance 1, then 1. A constant input becomes 0."""
    spread = spreads(inputs)
    scales = np.divide(1, spread, out=np.zeros(len(inputs)), where=spread > 0)
    matrix = np.diag(np.append(scales, 1.0))
    matrix[:-1, -1] = -scales * inputs.mean(axis=1)
    return matrix
