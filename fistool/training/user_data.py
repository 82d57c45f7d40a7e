"""From the X and y that a user gives to a `Sample`, with an error for whatever training cannot use."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.data.categories import Codes, coded, coded_numbers, input_categories, output_classes, with_codes
from fistool.data.columns import distinct, find_columns, frame_positions, one_line, spelled
from fistool.data.frames import from_arrow, numeric, require_paired
from fistool.errors import DataError, counted, excerpt, listing, warn
from fistool.model import Array, System
from fistool.training.training_data import Sample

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
