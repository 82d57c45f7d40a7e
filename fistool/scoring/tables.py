"""Tables of results as CSV, Markdown or LaTeX, in each of which a name stays text."""

import re
from collections.abc import Callable, Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fistool.errors import FistoolError, excerpt, listing, require_choice, require_count
from fistool.formats.text_files import replacing
from fistool.model.portability import printable

if TYPE_CHECKING:
    import pandas as pd

#: Rows of text, the header first.
Cells = Sequence[Sequence[str]]


def _padded(rows: Cells, left: Collection[int]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[(cell.ljust if at in left else cell.rjust)(widths[at]) for at, cell in enumerate(row)] for row in rows]


def aligned(rows: Cells, left: Collection[int] = (0,)) -> str:
    """Columns for a terminal. Those at the positions `left` hold text, and the others numbers."""
    return "\n".join("  ".join(row).rstrip() for row in _padded([list(map(printable, row)) for row in rows], left))


def _csv(rows: Cells, _: Collection[int]) -> str:
    import pyarrow as pa

    from fistool.data.tables.writing import csv_cells

    columns = [csv_cells(pa.array(column), ",").to_pylist() for column in zip(*rows, strict=True)]
    return "\n".join(map(",".join, zip(*columns, strict=True)))


def _markdown(rows: Cells, left: Collection[int]) -> str:
    def text(cell: str) -> str:
        # An underscore inside a word is no emphasis. A colon or a dot in the right place would make a link.
        return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(cell))

    header, *body = _padded([[text(cell).ljust(3 * (not at)) for cell in row] for at, row in enumerate(rows)], left)
    rule = [":".ljust(len(cell), "-") if at in left else ":".rjust(len(cell), "-") for at, cell in enumerate(header)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def _latex(rows: Cells, left: Collection[int]) -> str:
    from fistool.codegen.latex import text

    def number(cell: str) -> str:
        cell = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cell).replace("inf", r"\infty")
        return cell and f"${cell}$"

    cells = [[text(cell) if at in left else number(cell) for at, cell in enumerate(row)] for row in rows[1:]]
    header, *body = (" & ".join(row) + r" \\" for row in _padded([list(map(text, rows[0])), *cells], left))
    columns = "".join("l" if at in left else "r" for at in range(len(rows[0])))
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    )


FORMATS: dict[str, Callable[[Cells, Collection[int]], str]] = {
    "text": aligned,
    "csv": _csv,
    "markdown": _markdown,
    "latex": _latex,
}
_SUFFIXES = {".txt": "text", ".csv": "csv", ".md": "markdown", ".tex": "latex"}


def table_text(frame: "pd.DataFrame", format: str, digits: int = 4) -> str:
    """A frame in one of FORMATS. Its index is the first column, if it has a name."""
    require_choice("format", format, FORMATS)
    require_count("digits", digits)

    def text(value: Any) -> str:
        return "" if value != value else f"{value + 0:.{digits}g}" if isinstance(value, float) else str(value)

    frame = frame if frame.index.name is None else frame.reset_index(allow_duplicates=True)
    columns = [[str(name), *map(text, own.to_numpy(object, na_value=float("nan")))] for name, own in frame.items()]
    left = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiu"]
    return FORMATS[format](list(zip(*columns, strict=True)), left)


def format_for(path: str | PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise FistoolError(f"{path}: expected a name that ends in one of {listing(_SUFFIXES)}")
    return _SUFFIXES[suffix]


def write_table(table: Any, path: str | PathLike[str], *, digits: int = 4) -> None:
    """Write the result of `compare`, `score` or `importance` as .csv, .md (Markdown), .tex (LaTeX) or .txt."""
    frame = table.to_frame() if hasattr(type(table), "to_frame") else table
    if not hasattr(frame, "reset_index"):
        raise FistoolError(f"expected scores or a DataFrame, found {excerpt(table)}")
    text = table_text(frame, format := format_for(path), digits) + "\n"
    with replacing(Path(path)) as stream:
        # Excel takes a file for UTF-8 only if it is marked so.
        stream.write(text.encode("utf-8-sig" if format == "csv" and not text.isascii() else "utf-8"))
