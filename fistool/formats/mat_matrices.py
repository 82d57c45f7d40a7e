"""A MAT-file's matrices and tables as plain columns. This runs in a child process; see `isolation`."""

import base64
import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fistool import limits
from fistool.errors import FormatError, counted
from fistool.formats.mat_contents import choose, contents_of, described, items


def _is_table(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 2


def is_matrix(value: Any) -> bool:
    is_numeric = (isinstance(value, np.ndarray) or issparse(value)) and value.dtype.kind in "fiub"
    return _is_table(value) or (is_numeric and value.ndim == 2 and math.prod(value.shape) > 1)


def _has_samples_in_columns(matrices: list[Any]) -> bool:
    """Whether wide matrices, as a neural network's inputs and targets are, can be joined only by turning them."""
    heights = {max(each.shape) if 1 in each.shape else each.shape[0] for each in matrices}
    widths = {max(each.shape) if 1 in each.shape else each.shape[1] for each in matrices}
    return len(heights) > 1 and len(widths) == 1 and max(widths) >= max(heights) and not any(map(_is_table, matrices))


def _column(values: Any) -> str | list[str]:
    """Numbers as the base64 of their doubles; anything else as a list of texts."""
    if values.dtype.kind in "fiub":
        return base64.b64encode(np.asarray(values, dtype=float).tobytes()).decode()
    return ["" if each is None or each != each else " ".join(map(str, items(each))) for each in values]


def matrix_columns(
    path: str, variable: str | None, transpose: bool
) -> tuple[str, list[str] | None, list[str | list[str]], int]:
    """The values of `mat.read_columns`, in a form that JSON can hold."""
    contents = contents_of(path)
    fitting = {name: value for name, value in contents.items() if is_matrix(value)}
    wanted = [name.strip() for name in (variable or "").split(",")]
    option = "choose with {matrix}, where X,y joins several"
    chosen = [
        choose(contents, fitting, name.removesuffix("'") if variable else None, "matrix", option) for name in wanted
    ]
    matrices = [fitting[name] for name in chosen]
    if sum(math.prod(matrix.shape) for matrix in matrices) > limits.MAX_MATRIX_CELLS:
        raise FormatError(f"found more than {limits.MAX_MATRIX_CELLS:,} values, which is the limit")
    turns = [transpose or name.endswith("'") for name in wanted]
    if not any(turns):
        turns = [_has_samples_in_columns(matrices)] * len(chosen)
    names: list[str] = []
    columns: list[Any] = []
    for name, matrix, is_turned in zip(chosen, matrices, turns, strict=True):
        last_start = len(columns)
        if _is_table(matrix):
            if is_turned:
                raise FormatError(f"{name!r} is a table, whose rows are its samples: only a matrix can be transposed")
            names += map(str, matrix.columns)
            columns += [column for _, column in matrix.items()]
            continue
        matrix = matrix.toarray() if issparse(matrix) else matrix
        matrix = matrix.T if is_turned else matrix
        if 1 in matrix.shape and len(chosen) > 1:
            names.append(name)
            columns.append(matrix.ravel())
        else:
            names += [""] * min(matrix.shape[1], limits.MAX_COLUMNS + 1)
            columns += list(matrix.T[: limits.MAX_COLUMNS + 1])
    advice = "if each column is a sample, give {transpose:True}"
    if not 0 < len(columns) <= limits.MAX_COLUMNS:
        raise FormatError(f"expected 1 to {limits.MAX_COLUMNS:,} columns, with a row for each sample", advice=advice)
    if len(set(map(len, columns))) > 1:
        sizes = described({name: fitting[name] for name in chosen})
        raise FormatError(f"expected {counted(len(columns[0]), 'row')} in each of {sizes}", advice=advice)
    return ",".join(chosen), names if all(names) else None, list(map(_column, columns)), last_start
