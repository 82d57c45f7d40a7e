"""The options, the reading and the output that several commands share.

A command takes the values of the shared options as `**options`, and hands them to the functions here. So an option for
reading a model is added to `model_options` and `read_model`, and no command needs to know of it.
"""

import glob
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, NoReturn, TypeVar

import click
import numpy as np
from click.core import ParameterSource

import fistool
from fistool.data.categories import TASKS, as_categories, class_positions, input_categories, task_of
from fistool.data.columns import distinct, find_columns, find_variable, input_names
from fistool.display import Facts, as_text
from fistool.errors import DataError, FistoolError, FormatError, counted, excerpt, listing
from fistool.formats.files import WORKBOOKS, suffixes_for, write_target
from fistool.formats.text_files import replacing, require_writable
from fistool.model import Array, System
from fistool.model.categories import code_of
from fistool.model.controller import FuzzyPID
from fistool.model.values import find
from fistool.scoring.tables import table_text

if TYPE_CHECKING:
    import pandas as pd

    from fistool.data.tables import Table
    from fistool.data.tables.selection import Variables
    from fistool.training.result import Result
    from fistool.workflow import Subset

Command = TypeVar("Command", bound=Callable[..., Any])
OptionValues = Mapping[str, Any]

EVALUATION_SETTINGS = ("out_of_range", "no_rule", "samples")
TABLE_SETTINGS = ("sheet", "matrix", "header", "separator", "decimal", "transpose")
#: For a command whose arguments may be negative numbers, such as -3. It must call `refuse_unknown_options`.
TAKES_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}
#: By the reason for which a run stopped. Shells give 130 after Ctrl-C.
_EXIT_STATUSES = {"interrupted": 130, "error": 1}


def combined(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several click decorators as one."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def parsed_by(parse: Callable[[str], Any], expected: str) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """The callback for an option whose text `parse` converts, or refuses with a ValueError."""

    def callback(_: click.Context, __: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text)
        except ValueError:
            raise click.BadParameter(f"expected {expected}, found {excerpt(text)}") from None

    return callback


def share(text: str) -> float:
    """The share that 30% or 0.3 stands for."""
    value = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    if not 0 < value < 1:
        raise click.BadParameter(f"expected a share such as 30% or 0.3, found {text!r}")
    return value


as_share = parsed_by(share, "a share such as 90% or 0.9")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
encoding_option = click.option("--encoding", metavar="NAME", help="The encoding of text files, such as cp1251.")
approximate_option = click.option(
    "--approximate", is_flag=True, help="Accept the nearest system that the format can hold."
)
task_option = click.option(
    "--task", type=click.Choice(TASKS), help="What the target is.  [default: classes, if text or a few whole numbers]"
)
system_output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    callback=parsed_by(lambda text: None if text == "-" else Path(text), "a file"),
    help="Where to write the system.  [default: standard output]",
)


def _script_values(_: click.Context, __: click.Parameter, assignments: Sequence[str]) -> dict[str, Any] | None:
    if not assignments:
        return None
    from fistool.formats.script import values_from  # slow to import

    return values_from(assignments)


model_options = combined(
    encoding_option,
    click.option("--variable", metavar="NAME", help="Which system to take from a MAT-file or a script."),
    click.option(
        "--set",
        "script_values",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_script_values,
        help="A value that a .m script lacks, as in MATLAB.",
    ),
)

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
        callback=parsed_by(
            lambda text: text if text in ("midpoint", "nan", "error") else float(text),
            "midpoint, nan, error or a number",
        ),
        help="The answer where no rule fires.",
    ),
    click.option(
        "--samples", type=int, help="Points on a Mamdani output's range.  [default: the system's own, or 101]"
    ),
)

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
    click.option("--transpose", is_flag=True, help="Each column of the file is a sample."),
)

data_options = combined(
    click.option("--target", metavar="COLUMNS", help="The target's columns.  [default: the last]"),
    table_options,
    click.option("--drop-missing", is_flag=True, help="Leave out rows that have a missing value."),
)

held_out_options = combined(
    click.option("--group", metavar="COLUMNS", help="Hold out together the rows that agree here, such as a subject's."),
    click.option(
        "--hold-out",
        type=click.Choice(["random", "last"]),
        help="Which rows.  [default: the last if they are sorted by date or overlap, else random]",
    ),
)


def pick(options: OptionValues, *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names}


def typed(names: Iterable[str]) -> list[str]:
    """Those of these options that the user typed."""
    source_of = click.get_current_context().get_parameter_source
    return [name for name in names if source_of(name) is ParameterSource.COMMANDLINE]


def refuse_unknown_options(words: Sequence[str]) -> None:
    """Refuse the mistyped options that TAKES_NEGATIVE_NUMBERS lets through as arguments."""
    known = [name for option in click.get_current_context().command.params for name in option.opts]
    for word in words:
        if word.startswith("--"):
            raise click.NoSuchOption(word, possibilities=[name for name in known if name.startswith("--")])


# Reading models and tables.


def matching_files(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    """Expand * and ? in a list of files to read, which Windows leaves to the program. Brackets are part of a name."""
    if sys.platform != "win32":
        return names
    matches = (sorted(glob.glob(name.replace("[", "[[]"), recursive=True)) or [name] for name in names)  # noqa: PTH207
    return tuple(path for paths in matches for path in paths)


def standard_input() -> BinaryIO:
    """The file called -, which a command can read only once."""
    state = click.get_current_context().meta
    if "fistool.input_was_read" in state:
        raise click.UsageError("only one file can come from standard input")
    state["fistool.input_was_read"] = True
    return sys.stdin.buffer


def read_model(path: str, options: OptionValues, keeps_controller: bool = False) -> Any:
    """The system or tree in a file or on standard input, read as the `model_options` say.

    Of a controller, that is its system, unless the command can use all of it.
    """
    source = standard_input() if path == "-" else path
    variable, values = options.get("variable"), options.get("script_values")
    model = fistool.read(source, encoding=options["encoding"], variable=variable, values=values)
    return model.fis if isinstance(model, FuzzyPID) and not keeps_controller else model


def name_or_number(text: str, names: Sequence[str]) -> str | int:
    """Digits stand for a position from 1, unless they are one of the names."""
    return int(text) if text.isdecimal() and text not in distinct(names) else text


def member_position(system: System, text: str) -> int:
    """The position, from 0, of the member with this name or number."""
    names = [member.name for member in system.systems]
    return find(name_or_number(text, names), names, "member")


def table_settings(options: OptionValues, fis: "Variables | None" = None) -> dict[str, Any]:
    """The keywords of `read_table` from a command's options."""
    settings = pick(options, "encoding", *TABLE_SETTINGS)
    settings["variable"] = settings.pop("matrix")
    return settings | {"expected": (*fis.input_names, *fis.output_names) if fis else ()}


def open_table(path: str, options: OptionValues, fis: "Variables | None" = None) -> "Table":
    """The table in a file or on standard input, read as the `table_options` say."""
    return fistool.read_table(standard_input() if path == "-" else path, **table_settings(options, fis))


def table_rows(
    table: "Table", options: OptionValues, fis: "Variables | None" = None, holds_out: bool = False, **text: bool
) -> "Subset":
    """The rows that the `data_options` choose. `text` is `labels` and `categories`, as for `Table.dataset`.

    For a command that `holds_out` rows, they also follow the `held_out_options`, and the earliest date comes first.
    """
    from fistool.data.tables.selection import grouped, sorting_dates  # Arrow is slow to import
    from fistool.workflow import Subset

    group, way = options.get("group"), options.get("hold_out")
    missing = "drop" if options["drop_missing"] else "error"
    arrays, groups = grouped(table, group, fis, missing=missing, **pick(options, "inputs", "target"), **text)
    rows = Subset(*arrays, groups, None if way is None else way == "last", positions=np.arange(len(arrays.X)))
    # Groups that were asked for overrule an order that was only noticed.
    if holds_out and (way == "last" or not (way or group)) and (dates := sorting_dates(table)):
        return replace(rows[::-1] if dates.is_reversed else rows, ordered=True, order_reason=f", by {dates.label}")
    return rows


class SingleTarget(NamedTuple):
    """The rows of `neuron` and `compare`, whose one target holds classes or numbers."""

    X: Array
    y: np.ndarray
    task: str
    input_names: Sequence[str]
    target_name: str

    @classmethod
    def of(cls, rows: "Subset", task: str | None) -> "SingleTarget":
        if rows.y.shape[1] > 1:
            found = listing(rows.output_names) if rows.output_names else counted(rows.y.shape[1], "column")
            raise DataError(f"--target: expected one column, found {found}")
        if not len(rows):
            raise DataError("no row is left to learn from")
        y, name = rows.y[:, 0], rows.output_names[0] if rows.output_names else "y"
        task = task or task_of(y)
        if rows.has_labels:  # the classes get the names that `learn` would give them
            values, codes = as_categories(y, name)
            y = np.array(list(codes), dtype=object)[class_positions(values, codes)]
        elif task == "classification":
            y = y.astype(int if (y == np.round(y)).all() and np.abs(y).max() < 2**53 else str)
        return cls(rows.X, y, task, rows.input_names or [f"x{at + 1}" for at in range(rows.X.shape[1])], name)

    def __str__(self) -> str:
        return f"{self.task} of {excerpt(self.target_name)} from {listing(self.input_names)}"


# The inputs' values as words on the command line: NAME=VALUE, or bare numbers.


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
    categorical = {names[at].casefold() for at in input_categories(fis)}
    texts = {}
    for word in words:
        if "=" not in word:
            raise DataError(f"expected NAME=VALUE, such as {names[0]}=1, found {excerpt(word)}")
        # A name may hold "=", and so may a category, as in age=>=65.
        name, text = word.split("=", 1)
        if name.casefold() not in categorical:
            name, text = word.rsplit("=", 1)
        if name in texts:
            raise DataError(f"{excerpt(name)} is given more than once")
        texts[name] = text
    given = list(texts)
    found = find_columns(names, given)
    for position, name in enumerate(given):
        if position not in found:
            at = find_variable(fis, name, names)  # refuses a name that is unknown or ambiguous
            raise DataError(f"{excerpt(names[at])} is given more than once")
    return {at: _value(fis, at, texts[given[word]], names[at]) for at, word in enumerate(found) if word is not None}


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


# Output. Whatever would stop it is found before the work, which may take hours.


def require_text_name(path: str | Path) -> None:
    """Refuse to put text in the place of a file of another kind."""
    if Path(path).suffix.lower() in (*WORKBOOKS, ".mat", ".fis", ".parquet"):
        raise FistoolError(f"{path}: the table would be text, so expected a name that ends in .csv")


def require_outputs(options: OptionValues, sources: Sequence[str | Path | None], start: str | None = None) -> None:
    """Refuse an output file that cannot be written, is named twice or is a source. Only -o may replace the `start`."""
    flags: dict[Path, str] = {}
    for name in "output", "history", "predictions", "plot":
        if (path := options.get(name)) is None:
            continue
        first = flags.setdefault(path.resolve(), name)
        if first != name:
            raise click.UsageError(f"--{first} and --{name} name the same file")
        for source in sources if name == "output" else [*sources, start]:
            if source and path.exists() and Path(source).exists() and path.samefile(source):
                raise click.UsageError(f"{path} is read by this command, and would be overwritten: name another file")
        require_writable(path)
    if options.get("history"):
        require_text_name(options["history"])


def require_format(system: System | FuzzyPID, output: Path | None, advice: str = "") -> Path | None:
    """Refuse a format that cannot hold a system like this. Returns the file's full name, or None for no file."""
    from fistool.exchange.writing import text_in  # it loads the checks, which `eval` need not wait for

    target, suffix = write_target(system, output) if output else (None, suffixes_for(system)[0])
    try:
        with warnings.catch_warnings(action="ignore"):
            text_in(suffix, system)
    except FormatError as error:
        if isinstance(system, FuzzyPID):
            raise
        usual = "write a .fistree file with -o, or first run `fistool convert --approximate` on the system"
        raise FormatError(error.message, advice=advice or usual) from None
    return target


def save(result: "Result", options: OptionValues) -> None:
    """Write the system or the controller, and the history, to the files that the options name."""
    if options["output"]:
        # Should the format not quite hold the result, a warning is better than losing the work.
        fistool.write(getattr(result, "controller", result.fis), options["output"], approximate=True)
    if options.get("history"):
        write_numbers(options["history"], result.history.columns, result.history.rows())


def write_numbers(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A CSV file in which every digit is kept, and None and NaN are empty cells. This spares the import of pandas."""
    cells = (["" if cell is None or math.isnan(cell) else str(cell) for cell in row] for row in rows)
    with replacing(path) as stream:
        stream.write("".join(",".join(row) + "\n" for row in (columns, *cells)).encode())


def announce(system: System | FuzzyPID, summary: str, facts: dict[str, Any], options: OptionValues) -> None:
    """Print the summary, or the `facts` as JSON. A system that was written to no file goes to standard output."""
    output = options["output"]
    if options["as_json"]:
        echo_json(facts | ({"output": str(output)} if output else {"fis": fistool.dumps(system)}))
    elif output:
        click.echo(f"{summary}\n{as_text([Facts([('written to', str(output))])])}")
    else:
        click.echo(fistool.dumps(system).encode(), nl=False)
        click.echo(summary, err=True)


def finish(result: "Result") -> NoReturn:
    """End the command, with a status that tells whether the run was cut short."""
    click.get_current_context().exit(_EXIT_STATUSES.get(result.stop_reason, 0))


def _finite_or_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite_or_none(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite_or_none(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_text(value: Any, indent: int | None = None) -> str:
    """Strict JSON, in which NaN is null."""
    return json.dumps(_finite_or_none(value), indent=indent)


def echo_json(value: Any) -> None:
    click.echo(json_text(value, indent=2))


def echo_table(frame: "pd.DataFrame", digits: int, format: str | None = None) -> None:
    """Print a table, by default as CSV, or in aligned columns on a terminal."""
    is_terminal = sys.stdout.isatty()
    text = table_text(frame, format or ("text" if is_terminal else "csv"), digits)
    click.echo(text if is_terminal else text.encode())
