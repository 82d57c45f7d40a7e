"""Frames and Series: how their rows pair up, and their kinds made one."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from fistool.errors import DataError


def is_arrow(data: Any) -> bool:
    """A pyarrow Table or RecordBatch, whose `columns` are its arrays and not their names."""
    return hasattr(data, "column_names") and hasattr(data, "to_pandas")


def from_arrow(data: Any) -> Any:
    """An Arrow table as a DataFrame; anything else as it is."""
    return data.to_pandas(ignore_metadata=True) if is_arrow(data) else data


def _disagree(first: Any, other: Any) -> bool:
    if len(first) != len(other) or first.equals(other):
        return False
    is_reset = any(index.tolist() == list(range(len(index))) for index in (first, other))
    return not is_reset or set(first) == set(other)


def require_paired(pieces: Mapping[str, Any], axes: int = 1) -> None:
    """Rows pair by position, so pandas indexes must not say otherwise. A reset one beside other labels says nothing.

    The keys name the pieces in the message. With two `axes`, the columns of DataFrames pair up too.
    """
    labelled = [
        (name, each.axes[:axes])
        for name, piece in pieces.items()
        for each in (piece.values() if isinstance(piece, Mapping) else [piece])
        if hasattr(each, "iloc")
    ]
    for (name, mine), (other, theirs) in combinations(labelled, 2):
        if any(map(_disagree, mine, theirs)):
            where = f"the columns of {name}" if name == other else f"{name} and {other}"
            raise DataError(
                f"{where} have different pandas indexes, so which rows belong together is unclear",
                advice="align them with .loc to pair the rows by label, or give .to_numpy() to pair them by position",
            )
