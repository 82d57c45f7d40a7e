"""Arguments and output that several commands share."""

import glob
import json
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import click
import numpy as np

import fistool
from fistool.data.categories import TASKS, as_categories, class_positions, input_categories, task_of
from fistool.data.columns import distinct, find_columns, find_variable, input_names
from fistool.errors import DataError, FistoolError, FormatError, counted, excerpt, listing
from fistool.exchange.writing import text_in
from fistool.formats.files import WORKBOOKS, read, suffixes_for, write_target
from fistool.formats.text_files import replacing, require_writable
from fistool.model import FIS, Array, System
from fistool.model.categories import code_of
from fistool.scoring.tables import FORMATS, format_for, table_text, write_table

if TYPE_CHECKING:
    import pandas as pd

    from fistool.data.tables import Table, TableArrays
    from fistool.data.tables.selection import Variables


Command = TypeVar("Command", bound=Callable[..., Any])


def combined(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several click decorators as one."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

model_options = combined(
    click.option("--encoding", metavar="NAME", help="The encoding of text files, such as cp1251."),
    click.option("--variable", metavar="NAME", help="Which system to take from a MAT-file."),
)


def _no_rule(_: click.Context, __: click.Parameter, text: str) -> str | float:
    try:
        return text if text in ("midpoint", "nan", "error") else float(text)
    except ValueError:
        raise click.BadParameter(f"expected midpoint, nan, error or a number, found {text!r}") from None


#: These reach the command under the names of `evaluate`'s keywords.
evaluation_options = combined(
    click.option(
        "--out-of-range",
        type=click.Choice(["warn", "ignore", "clip", "error"]),
        default="warn",
        show_default=True,
        help="What to do with an input outside its range.",
    ),
    click.option(
        "--no-rule",
        metavar="[midpoint|nan|error|NUMBER]",
        default="midpoint",
        show_default=True,
        callback=_no_rule,
        help="The answer where no rule fires.",
    ),
    click.option(
        "--samples", type=int, help="Points on a Mamdani output's range.  [default: the system's own, or 101]"
    ),
)


def matching_files(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    """Expand * and ? in a list of files to read, which Windows leaves to the program. Brackets are part of a name."""
    if sys.platform != "win32":
        return names
    matches = (sorted(glob.glob(name.replace("[", "[[]"), recursive=True)) or [name] for name in names)  # noqa: PTH207
    return tuple(path for paths in matches for path in paths)


def read_model(path: str, encoding: str | None = None, variable: str | None = None) -> FIS:
    return read(sys.stdin.buffer if path == "-" else path, encoding=encoding, variable=variable)


def require_text_name(path: str | Path) -> None:
    """Refuse to put text in the place of a file of another kind."""
    if Path(path).suffix.lower() in (*WORKBOOKS, ".mat", ".fis", ".parquet"):
        raise FistoolError(f"{path}: the table would be text, so expected a name that ends in .csv")


def _finite_or_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite_or_none(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite_or_none(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def echo_json(value: Any) -> None:
    """Print strict JSON, in which NaN is null."""
    click.echo(json.dumps(_finite_or_none(value), indent=2))


# The inputs' values as words on the command line: NAME=VALUE, or bare numbers.


def refuse_unknown_options(command: click.Command, words: Sequence[str]) -> None:
    """For a command that lets unknown options through as words, so that -3 is a value."""
    for word in words:
        if word.startswith("--"):
            known = [name for option in command.params for name in option.opts if name.startswith("--")]
            raise click.NoSuchOption(word, possibilities=known)


def _value(fis: System, at: int, text: str, name: str) -> float:
    if codes := input_categories(fis).get(at):
        return code_of(text, codes, name)
    try:
        return float(text)
    except ValueError:
        advice = ": leave out brackets and commas, and write a decimal as 7.5" if set(text) & set(",[]") else ""
        raise DataError(f"{excerpt(name)}: expected a number, found {excerpt(text)}{advice}") from None


def named_values(fis: System, words: Sequence[str]) -> dict[int, float]:
    """NAME=VALUE words as values by the position of their input."""
    names = distinct(input_names(fis))
    for word in words:
        if "=" not in word:
            raise DataError(f"expected NAME=VALUE, such as {names[0]}=1, found {excerpt(word)}")
    # A name may hold "=", and so may a category, as in age=>=65.
    worded = {names[at].casefold() for at in input_categories(fis)}
    pairs = [
        word.partition("=") if word.partition("=")[0].casefold() in worded else word.rpartition("=") for word in words
    ]
    given = [name for name, _, _ in pairs]
    for name in {name for name in given if given.count(name) > 1}:
        raise DataError(f"{excerpt(name)} is given more than once")
    found = find_columns(names, given)
    for position, name in enumerate(given):
        if position not in found:
            at = find_variable(fis, name, names)  # refuses a name that is unknown or ambiguous
            raise DataError(f"{excerpt(names[at])} is given more than once")
    return {at: _value(fis, at, pairs[word][2], names[at]) for at, word in enumerate(found) if word is not None}


def one_row(fis: System, words: Sequence[str]) -> list[float]:
    """A value for every input, from NAME=VALUE words or from bare numbers in the inputs' order."""
    names = distinct(fis.input_names)
    if not any("=" in word for word in words):
        if len(words) != len(names):
            example = " ".join(f"{name}=..." for name in names[:6])
            raise DataError(f"expected {counted(len(names), 'value')}, as in {example}, found {len(words)}")
        return [_value(fis, at, word, names[at]) for at, word in enumerate(words)]
    values = named_values(fis, words)
    if missing := [name for at, name in enumerate(names) if at not in values]:
        raise DataError(f"expected a value for {listing(missing)} too")
    return [values[at] for at in range(len(names))]


# The file that `--history` names.


def write_history(path: Path, columns: Sequence[str], rows: Iterable[Sequence[float | None]]) -> None:
    """Write CSV with every digit, and with an empty cell for None and NaN. It spares the import of pandas."""
    cells = (["" if value is None or value != value else str(value) for value in row] for row in rows)
    with replacing(path) as stream:
        stream.write("".join(",".join(row) + "\n" for row in (columns, *cells)).encode())


# Handing over the system that a command has made, and finding out beforehand whether it can be written.


#: The exit status after Ctrl-C, as shells give it.
INTERRUPTED = 130


def require_format(start: System, output: str | os.PathLike | None) -> Path | None:
    """The file for a system like `start`, or None for standard output."""
    target, suffix = (None, suffixes_for(start)[0]) if output in (None, "-") else write_target(start, output)
    try:
        with warnings.catch_warnings(action="ignore"):
            text_in(suffix, start)
    except FormatError as error:
        advice = "write a .fistree file with -o, or first run `fistool convert --approximate` on the system"
        raise FormatError(error.message, advice=advice) from None
    return target


def announce(model: System, target: Path | None, summary: str, facts: dict[str, Any] | None) -> None:
    """Print the summary, or the `facts` as JSON. A system that was written to no `target` goes to standard output."""
    if facts is not None:
        echo_json(facts | ({"output": str(target)} if target else {"fis": fistool.dumps(model)}))
    elif target:
        click.echo(f"{summary}\n{'written to':<17}{target}")
    else:
        click.echo(fistool.dumps(model).encode(), nl=False)
        click.echo(summary, err=True)


# The options and the reading that commands on tables share.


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
) -> "TableArrays":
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

    data: "TableArrays"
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
    from fistool.data.tables.selection import grouped, sorting_dates  # Arrow is slow to import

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


def problem_in(data: "TableArrays", task: str | None) -> Problem:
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
