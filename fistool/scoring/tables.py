"""Tables of results as CSV, Markdown or LaTeX, in each of which a name stays text."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fistool.display import TextTable, as_text, padded, printable
from fistool.errors import FistoolError, excerpt, listing, require_choice, require_count
from fistool.formats.text_files import replacing

if TYPE_CHECKING:
    import pandas as pd


def _csv(table: TextTable) -> str:
    import pyarrow as pa

    from fistool.data.tables.writing import csv_cells

    columns = [csv_cells(pa.array(column), ",").to_pylist() for column in zip(*table.rows, strict=True)]
    return "\n".join(map(",".join, zip(*columns, strict=True)))


def _markdown(table: TextTable) -> str:
    def escaped(cell: str) -> str:
        # An underscore inside a word is no emphasis. A colon or a dot in the right place would make a link.
        return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(cell))

    header, *body = ([escaped(cell) for cell in row] for row in table.rows)
    # The line under the header needs three characters for each column.
    header, *body = padded(TextTable([[cell.ljust(3) for cell in header], *body], table.left))
    dashes = ["-" * (len(cell) - 1) for cell in header]
    rule = [f":{line}" if at in table.left else f"{line}:" for at, line in enumerate(dashes)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


def _latex(table: TextTable) -> str:
    from fistool.codegen.latex import text

    def number(cell: str) -> str:
        cell = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cell).replace("inf", r"\infty")
        return f"${cell}$" if cell else ""

    (names, *rows), left = table.rows, table.left
    cells = [[text(cell) if at in left else number(cell) for at, cell in enumerate(row)] for row in rows]
    header, *body = (" & ".join(row) + r" \\" for row in padded(TextTable([list(map(text, names)), *cells], left)))
    columns = "".join("l" if at in left else "r" for at in range(len(names)))
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    )


FORMATS: dict[str, Callable[[TextTable], str]] = {
    "text": lambda table: as_text([table]),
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
        if value != value:  # NaN
            return ""
        return f"{value + 0:.{digits}g}" if isinstance(value, float) else str(value)

    frame = frame if frame.index.name is None else frame.reset_index(allow_duplicates=True)
    columns = [[str(name), *map(text, own.to_numpy(object, na_value=float("nan")))] for name, own in frame.items()]
    left = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiu"]
    return FORMATS[format](TextTable(list(zip(*columns, strict=True)), left))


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
