"""Questions about a whole column of text, which Arrow answers quickly."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

#: So many cells show whether a longer column repeats itself.
_FIRST_CELLS = 1000


def mask(flags: pa.Array) -> Mask:
    """Arrow's booleans as NumPy's, with False for null."""
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False, writable=True)


def filled(column: pa.Array) -> Mask:
    return mask(pc.binary_length(column).cast(pa.bool_()))


def matching(column: pa.Array, pattern: str) -> Mask:
    """The cells that match as a whole, in any letter case."""
    whole = f"(?i)^(?:{pattern})$"
    if len(column) > _FIRST_CELLS and 2 * len(column[:_FIRST_CELLS].unique()) < _FIRST_CELLS:
        coded = column.dictionary_encode()  # so that a label which repeats is tried only once
        return mask(pc.match_substring_regex(coded.dictionary, whole).take(coded.indices))
    return mask(pc.match_substring_regex(column, whole))


def run_together(column: pa.Array) -> bytes:
    """The cells' bytes with nothing between them. Searching these is far quicker than searching each cell."""
    _, offsets, data = column.buffers()
    if not (len(column) and data):
        return b""
    starts = np.frombuffer(offsets, np.int32)[column.offset :]
    return data[starts[0] : starts[len(column)]].to_pybytes()
