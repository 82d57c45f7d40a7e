"""The rows that training works on, and the statistics that make its results independent of their units."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fistool.data.categories import Codes, coded, coded_numbers, input_categories, output_classes, with_codes
from fistool.data.columns import distinct, find_columns, frame_positions, one_line, spelled
from fistool.data.frames import from_arrow, numeric, require_paired
from fistool.data.rows import Rows
from fistool.engine.arrays import Indices, default_threads, pool_of
from fistool.engine.batch import evaluate_rows
from fistool.engine.options import Options
from fistool.errors import DataError, counted, excerpt, listing, warn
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


# Sums over the rows, a block at a time, so that working memory does not grow with them.


_BLOCK_CELLS = 2**19


def split(sample: Sample, width: int) -> list[Sample]:
    """Blocks of near equal length, for work that needs `width` numbers a row."""
    # Wide work takes long blocks, or adding up their Gram matrices would cost more than making them.
    longest = min(4096, max(_BLOCK_CELLS // width, min(width, 1024, 2**24 // width), 16))
    count = -(-len(sample) // longest)
    return [sample[len(sample) * at // count : len(sample) * (at + 1) // count] for at in range(count)]


def summed(work: Callable[[Sample], list[Any]], blocks: Sequence[Sample]) -> list[Any]:
    """The sums, entry by entry, of what `work` gives for each block. Threads do not change the result."""

    def quietly(block: Sample) -> list[Any]:
        with np.errstate(all="ignore"):
            return work(block)

    if len(blocks) == 1:
        return quietly(blocks[0])
    parts = pool_of(default_threads()).map(quietly, blocks)  # an error or Ctrl-C while it waits cancels the rest
    totals = next(parts)
    for part in parts:
        for at, value in enumerate(part):
            totals[at] += value
    return totals


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (slow to import, but its BLAS must be loaded before the controller looks for it)

    return ThreadpoolController()


_lock = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread: NumPy's and SciPy's pools and ours would fight over the cores.

    The setting is usually the whole process's, and threadpoolctl lets only the thread that lowered it raise it
    again. So a thread that finds it lowered, by another fit or by another library, leaves it alone.
    """
    with ExitStack() as limit:
        with _lock:
            pools = _controller().select(user_api="blas")
            if busy := [pool["filepath"] for pool in pools.info() if pool["num_threads"] != 1]:
                limit.enter_context(pools.select(filepath=busy).limit(limits=1))
        yield


# From the X and y that a user gives to a `Sample`, with an error for whatever training cannot use.


#: Sums of squares of larger values overflow.
_LARGEST = 1e100


def _columns(data: Any, what: str) -> tuple[list[np.ndarray], list[Any] | None]:
    """The columns of an array, a Series, a DataFrame or a dict, with their labels if they have any."""
    labels: list[Any] | None
    if hasattr(data, "columns") or isinstance(data, dict):
        labels = list(getattr(data, "columns", data))
        pieces = [data.iloc[:, at] if hasattr(data, "iloc") else data[label] for at, label in enumerate(labels)]
        columns = [
            numeric(piece, f"{what}, column {excerpt(label)}") for piece, label in zip(pieces, labels, strict=True)
        ]
        shapes = {column.shape for column in columns}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise DataError(f"{what}: expected columns of one length, found shapes {listing(sorted(shapes))}")
    else:
        array = numeric(data, what)
        if array.ndim not in (1, 2):
            raise DataError(f"{what}: expected rows of shape (N,) or (N, columns), found shape {array.shape}")
        columns, labels = list(np.atleast_2d(array.T)), None
    if not columns:
        raise DataError(f"{what}: expected at least one column, found none")
    return columns, labels


def _names(given: Any, data: Any, labels: list[Any] | None, defaults: list[str], option: str) -> list[str]:
    """Names for new variables: those given, else the columns' own, on one line."""
    if given is None:
        own = labels or [getattr(data, "name", None)] * len(defaults)
        given = defaults if all(label is None or isinstance(label, int | np.integer) for label in own) else own
    names = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    if len(names) != len(defaults):
        raise DataError(f"{option}: expected {counted(len(defaults), 'name')}, found {listing(names)}")
    texts = [one_line(str(name)) for name in names]
    return [text if text.strip() else default for text, default in zip(texts, defaults, strict=True)]


def _stack(columns: list[np.ndarray], names: Sequence[str], what: str, ones: int = 0) -> Array:
    """The columns as the rows of one matrix, followed by `ones` rows of 1. Refuses values that are not finite."""
    matrix = np.ones((len(columns) + ones, len(columns[0])))
    for row, column, name in zip(matrix, columns, names, strict=False):
        row[:] = np.ma.filled(column.astype(float), np.nan) if np.ma.isMaskedArray(column) else column
        if not (usable := np.abs(row) <= _LARGEST).all():
            bad = np.flatnonzero(~usable)
            found = "missing (NaN)" if np.isnan(row[bad[0]]) else "infinite" if np.isinf(row[bad[0]]) else "past 1e100"
            raise DataError(
                f"{what}: {excerpt(name)} is {found} in row {bad[0]} (counting from 0), and unusable in"
                f" {counted(len(bad), 'row')} in all; drop those rows or fill in their values"
            )
    return matrix


def _sample(
    inputs: list[np.ndarray],
    targets: list[np.ndarray],
    names: tuple[Sequence[str], Sequence[str]],
    what: str,
    least: int,
) -> Sample:
    rows = len(inputs[0])
    if len(targets[0]) != rows:
        turned = "X" if len(inputs) == len(targets[0]) else "y" if len(targets) == rows else None
        advice = f"each row is a sample, so transpose {turned}" if turned else "give one target per row"
        raise DataError(f"{what}: X has {counted(rows, 'row')} but y has {len(targets[0]):,}; {advice}")
    if rows < least:
        raise DataError(f"{what}: too few rows: expected at least {least}, found {rows}; give more data")
    return Sample(_stack(inputs, names[0], what, ones=1), _stack(targets, names[1], what), *names)


def new_sample(X: Any, y: Any, input_names: Any, output_names: Any, least: int) -> Sample:
    """Data for a system that is still to be built."""
    X, y = from_arrow(X), from_arrow(y)
    require_paired({"X": X, "y": y})
    (inputs, input_labels), (targets, target_labels) = _columns(X, "X"), _columns(y, "y")
    numbered = [f"output{at + 1}" for at in range(len(targets))] if len(targets) > 1 else ["output"]
    ins = distinct(_names(input_names, X, input_labels, [f"input{at + 1}" for at in range(len(inputs))], "input_names"))
    outs = distinct(_names(output_names, y, target_labels, numbered, "output_names"), ins)
    sample = _sample(inputs, targets, (ins, outs), "training data", least)
    # This mistake comes easily to users of MATLAB's anfis, which takes one matrix with the target in it.
    for name, column in zip(ins, sample.inputs, strict=True):
        if len(ins) > 1 and any(np.array_equal(column, target) and np.ptp(target) for target in sample.targets):
            warn(f"the input {excerpt(name)} equals the target, so the system will only copy it: leave that input out")
    return sample


def _matched(data: Any, names: Sequence[str], what: str, side: str, known: dict[int, Codes]) -> list[np.ndarray]:
    """A column for each name: by its label if the data have labels, and with the `known` categories as codes."""
    if hasattr(data, "columns") or isinstance(data, dict):
        labels = list(getattr(data, "columns", data))
        # A lone target needs no name to be told from the others.
        lone = side == "output" and len(labels) == len(names) == 1 and find_columns(names, labels) == [None]
        try:
            positions = [0] if lone else frame_positions(names, labels)
        except DataError as error:
            raise DataError(f"{what}: {error}; to match by position, give an array") from None
        data = data.iloc[:, positions] if hasattr(data, "iloc") else {labels[at]: data[labels[at]] for at in positions}

    def encode(at: int, _: Any, column: Any) -> Array | None:
        if at not in known:
            return None
        is_bare = isinstance(column, np.ndarray) and column.dtype.kind == "f"
        return coded_numbers(column, known[at]) if is_bare else coded(column, known[at], names[at])

    columns, _ = _columns(with_codes(data, encode) if known else data, what)
    if len(columns) != len(names):
        raise DataError(
            f"{what}: expected {counted(len(names), f'{side} column')} ({listing(names)}), found {len(columns):,}"
        )
    return columns


def sample_for(known: System | Sample, X: Any, y: Any, what: str = "training data", least: int = 1) -> Sample:
    """Data for variables that already have names."""
    X, y = from_arrow(X), from_arrow(y)
    require_paired({f"{what}: X": X, "y": y})
    named = known if isinstance(known, Sample) else spelled(known)
    names = named.input_names, named.output_names
    codes = ({}, {}) if isinstance(known, Sample) else (input_categories(known), output_classes(known))
    inputs = _matched(X, names[0], f"{what}, X", "input", codes[0])
    targets = _matched(y, names[1], f"{what}, y", "output", codes[1])
    return _sample(inputs, targets, names, what, least)


def validation_for(known: System | Sample, validation: Any) -> Sample | None:
    if validation is None:
        return None
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise DataError(f"validation: expected a pair (X, y), found {excerpt(validation)}")
    return sample_for(known, validation[0], validation[1], "validation data")
