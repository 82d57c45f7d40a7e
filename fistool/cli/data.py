"""The options and the reading that commands on tables share."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import click
import numpy as np

from fistool.cli.common import combined, json_option
from fistool.data.categories import TASKS, as_categories, class_positions, task_of
from fistool.errors import DataError, excerpt, listing
from fistool.formats.text_files import require_writable
from fistool.model import Array
from fistool.scoring.tables import FORMATS, format_for, table_text, write_table

if TYPE_CHECKING:
    import pandas as pd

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


# Which rows a command holds out: its options, and the rows of a file as they ask.


held_out_options = combined(
    click.option("--group", metavar="COLUMNS", help="Hold out together the rows that agree here, such as a subject's."),
    click.option(
        "--hold-out",
        type=click.Choice(["random", "last"]),
        help="Which rows.  [default: the last if they are sorted by date or overlap, else random]",
    ),
)


def share_in(text: str, flag: str | None = None) -> float | None:
    """The share that 30% or 0.3 stands for; None for what is no number."""
    try:
        share = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return None
    if not 0 < share < 1:
        raise click.BadParameter(f"expected a share such as 30% or 0.3, found {text!r}", param_hint=flag)
    return share


def as_share(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    """The callback for an option that takes a share."""
    if (share := None if text is None else share_in(text)) is None and text is not None:
        raise click.BadParameter(f"expected a share such as 90% or 0.9, found {text!r}")
    return share


@dataclass(frozen=True)
class Rows:
    """A file's rows, the earliest first if they are to be held out in order."""

    data: "Dataset"
    #: Each row's place among those that were read, from 0.
    places: np.ndarray
    #: As `fit` takes them.
    groups: np.ndarray | None = None
    ordered: bool | None = None
    #: What to add to the words for how the rows were held out.
    reason: str = ""

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        data = self.data._replace(X=self.data.X[rows], y=self.data.y[rows])
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, data=data, places=self.places[rows], groups=groups)

    def __len__(self) -> int:
        return len(self.places)


def read_rows(
    path: str,
    options: Mapping[str, Any],
    fis: "Variables | None" = None,
    labels: bool = False,
    categories: bool = False,
) -> Rows:
    """As `read_dataset`, and by the `held_out_options` too."""
    from fistool.data.tables.dataset import grouped, sorting_dates  # Arrow is slow to import

    table = open_table(path, options, fis)
    inputs, target, group, way = map(options.get, ("inputs", "target", "group", "hold_out"))
    missing = "drop" if options.get("drop_missing") else "error"
    data, groups = grouped(
        table, group, fis, inputs=inputs, target=target, labels=labels, missing=missing, categories=categories
    )
    rows = Rows(data, np.arange(len(data.X)), groups, way and way == "last")
    # Groups that were asked for overrule an order that was only noticed.
    if (way == "last" or not (way or group)) and (dates := sorting_dates(table)):
        return replace(rows[:: -1 if dates.is_reversed else 1], ordered=True, reason=f", by {dates.label}")
    return rows


# The table of `neuron` and `compare`, whose one target may hold classes or numbers.


task_option = click.option(
    "--task", type=click.Choice(TASKS), help="What the target is.  [default: classes, if text or a few whole numbers]"
)

reading_options = combined(
    data_options,
    click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as cp1251."),
    json_option,
)


class Problem(NamedTuple):
    X: Array
    y: np.ndarray
    task: str
    input_names: tuple[str, ...]
    target_name: str

    def __str__(self) -> str:
        return f"{self.task} of {excerpt(self.target_name)} from {listing(self.input_names)}"


def _labels(y: np.ndarray, name: str) -> np.ndarray:
    """Whole numbers as integers, and other classes by the names that `learn` would give them."""
    if y.dtype.kind == "f":
        return y.astype(int) if (y == np.round(y)).all() and np.abs(y).max() < 2**53 else y.astype(str)
    values, codes = as_categories(y, name)
    return np.array(list(codes), dtype=object)[class_positions(values, codes)]


def problem_in(data: "Dataset", task: str | None) -> Problem:
    X, y, input_names, target_names = data
    if y.shape[1] > 1:
        raise DataError(f"--target: expected one column, found {listing(target_names or range(1, y.shape[1] + 1))}")
    if not len(X):
        raise DataError("no row is left to learn from")
    task, name = task or task_of(y[:, 0]), target_names[0] if target_names else "y"
    y = _labels(y[:, 0], name) if task == "classification" else y[:, 0]
    input_names = input_names or tuple(f"x{at + 1}" for at in range(X.shape[1]))
    return Problem(X, y, task, input_names, name)


# Tables of results, printed or written.


writing_options = combined(
    click.option("-o", "--output", metavar="FILE", type=Path, help="Write the table as .csv, .md, .tex or .txt."),
    click.option("--format", type=click.Choice(list(FORMATS)), help="Print the table in this form."),
)


def require_destination(output: Path | None, format: str | None, as_json: bool, sources: list[str | None]) -> None:
    """Fail now, and not after the work."""
    if format and as_json:
        raise click.UsageError("give one of --format and --json")
    if output:
        if format_for(output) != (format or format_for(output)):
            raise click.UsageError(f"the name {output} says {format_for(output)}, but --format says {format}")
        require_output(output, sources)


def echo_table(frame: "pd.DataFrame", digits: int, format: str | None = None) -> None:
    """By default CSV, or aligned columns on a terminal."""
    is_terminal = sys.stdout.isatty()
    text = table_text(frame, format or ("text" if is_terminal else "csv"), digits)
    click.echo(text if is_terminal else text.encode())


def save_table(frame: "pd.DataFrame", output: Path, digits: int) -> None:
    write_table(frame, output, digits=digits)
    click.echo(f"written to {output}", err=True)
