"""The options and the reading that commands on tables share."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fistool.cli.common import combined
from fistool.formats.text_files import require_writable

if TYPE_CHECKING:
    from fistool.data.tables import Dataset, Table
    from fistool.data.tables.selection import Variables

TABLE_SETTINGS = ("sheet", "matrix", "header", "separator", "decimal", "transpose")

#: How to read a table, and which columns are inputs.
table_options = combined(
    click.option(
        "--inputs", metavar="COLUMNS", help="The inputs' columns, by name or number from 1: speed,load or 2-5."
    ),
    click.option("--sheet", metavar="NAME", help="Which sheet of a workbook, by name or number."),
    click.option("--matrix", metavar="NAME", help="Which variable of a MAT-file holds the data; X,Y has targets Y."),
    click.option("--header", type=click.IntRange(0), metavar="LINE", help="The line with the names; 0 for none."),
    click.option("--separator", metavar="SIGN", help="What separates the cells: a sign, tab or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--transpose", is_flag=True, default=None, help="Each column of the file is a sample."),
)

data_options = combined(
    click.option("--target", metavar="COLUMNS", help="The target's columns.  [default: the last]"),
    table_options,
    click.option("--drop-missing", is_flag=True, help="Leave out rows that have a missing value."),
)


def table_settings(options: Mapping[str, Any], fis: "Variables | None" = None) -> dict[str, Any]:
    """The keywords of `read_table` from a command's options."""
    settings = {name: options.get(name) for name in ("encoding", *TABLE_SETTINGS)}
    settings["variable"] = settings.pop("matrix")
    expected = (*fis.input_names, *fis.output_names) if fis else ()
    return settings | {"expected": expected, "transpose": bool(settings["transpose"])}


def require_output(path: Path, sources: Sequence[str | None]) -> None:
    """Fail now, and not after the training."""
    if path.exists() and any(source and Path(source).exists() and path.samefile(source) for source in sources):
        raise click.UsageError(f"{path} holds the data, and would be overwritten: name another file")
    require_writable(path)


def open_table(path: str, options: Mapping[str, Any], fis: "Variables | None" = None) -> "Table":
    """The table in a file or on standard input, read as the `table_options` and the encoding say."""
    from fistool.data.tables import read_table  # Arrow is slow to import

    return read_table(sys.stdin.buffer if path == "-" else path, **table_settings(options, fis))


def read_dataset(
    path: str,
    options: Mapping[str, Any],
    fis: "Variables | None" = None,
    labels: bool = False,
    categories: bool = False,
) -> "Dataset":
    """The inputs and the targets of a table, as the `data_options` choose them."""
    table = open_table(path, options, fis)
    missing: Any = "drop" if options.get("drop_missing") else "error"
    return table.dataset(options.get("inputs"), options.get("target"), fis, labels, missing, categories)
