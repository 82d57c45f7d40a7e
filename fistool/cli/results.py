"""Handing over the system that a command has made, and finding out beforehand whether it can be written."""

import os
import warnings
from pathlib import Path
from typing import Any

import click

import fistool
from fistool.cli.common import echo_json
from fistool.errors import FormatError
from fistool.exchange.writing import text_in
from fistool.formats.files import suffixes_for, write_target
from fistool.model import System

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
