"""Arguments and output that several commands share."""

import glob
import json
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

import fistool
from fistool.data.categories import input_categories
from fistool.data.columns import distinct, find_columns, find_variable, input_names
from fistool.errors import DataError, FistoolError, FormatError, counted, excerpt, listing
from fistool.exchange.writing import text_in
from fistool.formats.files import WORKBOOKS, read, suffixes_for, write_target
from fistool.formats.text_files import replacing
from fistool.model import FIS, System
from fistool.model.categories import code_of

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


def require_writable(start: System, output: str | os.PathLike | None) -> Path | None:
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
