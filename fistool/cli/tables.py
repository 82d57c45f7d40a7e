"""Tables of results, printed or written."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fistool.cli.common import combined
from fistool.cli.data import require_output
from fistool.scoring.tables import FORMATS, format_for, table_text, write_table

if TYPE_CHECKING:
    import pandas as pd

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
