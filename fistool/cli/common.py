"""Arguments and output that several commands share."""

import glob
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from fistool.errors import FistoolError
from fistool.formats.files import WORKBOOKS, read
from fistool.model import FIS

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
