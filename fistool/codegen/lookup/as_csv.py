"""A lookup table as CSV: a line of names, and then a row for each point."""

import numpy as np

from fistool.codegen.lookup.table import grid_rows
from fistool.codegen.request import Request
from fistool.data.columns import distinct
from fistool.model import Array, System
from fistool.model.portability import printable
from fistool.model.values import vector_text


def files(request: Request) -> dict[str, str]:
    lookup = request.lookup
    request.notes.extend(lookup.report())
    rows = np.hstack([grid_rows(lookup.points), lookup.values.reshape(-1, len(lookup.system.outputs))])
    return {".csv": _text(lookup.system, rows)}


def _heading(system: System) -> str:
    import pyarrow as pa

    from fistool.data.tables.writing import csv_cells

    names = distinct([printable(name).strip() for name in system.input_names + system.output_names])
    # A spreadsheet may be set to split at semicolons, and takes a file for UTF-8 only if it is marked so.
    heading = ",".join(csv_cells(pa.array(names), ",;").to_pylist())
    return "\ufeff" * (not heading.isascii()) + heading


def _text(system: System, rows: Array) -> str:
    lines = (vector_text(row)[1:-1].replace(" ", ",") for row in (rows + 0.0).tolist())
    return "\n".join([_heading(system), *lines, ""])


def is_ours(old: bytes, system: System) -> bool:
    """CSV has no comment to hold a mark. So: whether these are the very bytes of a full grid for these variables."""
    if not old.startswith(_heading(system).encode()):
        return False
    try:
        rows = np.array([line.split(b",") for line in old.splitlines()[1:]], dtype=float)
    except ValueError:
        return False
    if rows.ndim != 2 or rows.shape[1] != len(system.inputs) + len(system.outputs):
        return False
    inputs = rows[:, : len(system.inputs)]
    points = list(map(np.unique, inputs.T))
    is_full = np.prod(list(map(len, points)), dtype=float) == len(rows) and (grid_rows(points) == inputs).all()
    spans_ranges = [(each[0], each[-1]) for each in points] == [each.range for each in system.inputs]
    return bool(is_full and spans_ranges) and _text(system, rows).encode() == old
