"""Which rows a command holds out: its options, and the rows of a file as they ask."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import click
import numpy as np

from fistool.cli.common import combined
from fistool.cli.data import open_table

if TYPE_CHECKING:
    from fistool.data.tables import Dataset
    from fistool.data.tables.selection import Variables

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
