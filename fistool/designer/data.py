"""Uploaded files, and tables with the columns that the user chose.

Where the user chose none, the library chooses them anew each time, as it does for the commands.
"""

import hashlib
import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import numpy as np

import fistool
from fistool.data.categories import input_categories
from fistool.data.columns import Names, find_columns, is_placeholder, variables_of
from fistool.data.tables import Table, TableArrays, is_workbook
from fistool.designer import examples
from fistool.designer.code import FILE, Code, CodeStep, call_text
from fistool.errors import DataError, FistoolError, counted, excerpt, listing, warn
from fistool.formats.isolation import parse_apart
from fistool.formats.mat import HEAD_BYTES, is_mat_file
from fistool.formats.script import system_names
from fistool.model import System
from fistool.workflow import CHOOSE_COLUMNS, Columns, are_real, checking_columns, joined, names_of


@dataclass(frozen=True)
class Upload:
    """A file's bytes. Its name is only ever a label, never a path."""

    #: "model", "training" or "checking".
    role: str
    name: str
    content: bytes = field(repr=False)
    #: Keywords for the reader. A script's `values` are still as they were typed, such as ["k=2"].
    settings: Mapping[str, Any] = field(default_factory=dict)

    def stream(self) -> BinaryIO:
        stream = io.BytesIO(self.content)
        stream.name = self.name
        return stream

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def is_script(self) -> bool:
        return self.role == "model" and self.name.lower().endswith(".m")

    @property
    def part(self) -> str | None:
        """The reader's keyword that picks one part of a file of this kind."""
        head = self.content[:HEAD_BYTES]
        if self.is_script or is_mat_file(head):
            return "variable"
        return "sheet" if self.role != "model" and is_workbook(head) else None

    def parts(self) -> list[str]:
        """The sheets of a workbook, the systems of a script, or the systems or the matrices of a MAT-file."""
        if self.part is None:
            return []
        if self.is_script:
            return system_names(self.content.decode(errors="replace"), self.name)
        if self.part == "sheet":
            function = "fistool.data.workbook:sheet_names"
        elif self.role == "model":
            function = "fistool.formats.mat_contents:system_names"
        else:
            function = "fistool.formats.mat_contents:matrix_names"
        return parse_apart(function, self.content, self.name, "file")


@dataclass(frozen=True, eq=False)
class Data:
    """Training or checking data."""

    #: A file, or the name of an example.
    origin: Upload | str
    table: Table = field(repr=False)
    #: The columns that the user chose, or that the system was made from.
    choice: Columns | None = None
    #: Training data: the columns that stand for the present system's variables, whatever those are called.
    paired: Columns | None = None
    #: Checking data: the training columns for which the choice was made. It lapses when they change.
    chosen_for: Names | None = None
    drop_missing: bool = False

    @classmethod
    def read(cls, origin: Upload | str, names: Names | None = None) -> "Data":
        """Read a file or an example. The `names` of the variables that it is for tell a header from a row of units."""
        if isinstance(origin, str):
            return cls(origin, examples.TABLES[origin]())
        settings = dict(origin.settings)
        if names:
            settings.setdefault("expected", list(map(str, joined(names))))
        table = fistool.read_table(origin.stream(), **settings)
        if len(table.used) < 2 or not len(table):
            found = f"{counted(len(table.used), 'column')} and {counted(len(table), 'row')}"
            raise table.error(f"expected rows with at least two columns, found {found}")
        # The script needs the expected names only where there were several lines to take the header from.
        return cls(replace(origin, settings=settings) if len(table.titles) else origin, table)

    @property
    def name(self) -> str:
        return self.origin if isinstance(self.origin, str) else self.origin.name

    def names(self, columns: Columns) -> Names:
        return columns.names(self.table)

    def first_cells(self, at: int, count: int) -> list[str]:
        """The top of a column, counted from 0. A stored number has 15 digits, as in a spreadsheet: more are noise."""
        cells = self.table.cells[:count]
        stored = np.full(len(cells), np.nan) if cells.stored is None else cells.stored[:, at]
        pairs = zip(cells.text(at).to_pylist(), stored.tolist(), strict=True)
        return [(text or "") if np.isnan(number) else f"{number:.15g}" for text, number in pairs]

    def text_columns(self, columns: Sequence[int]) -> list[int]:
        return [at for at in columns if at - 1 not in self.table.numeric]

    def _picked(self, columns: Columns | None, system: System | None, takes_text: bool = True) -> Columns:
        """These columns after the checks that every command makes, or with None the commands' default choice."""
        if columns and not all(columns):
            raise self.table.error("expected at least one input column and one output column", advice=CHOOSE_COLUMNS)
        inputs, targets = columns or (None, None)
        variables = variables_of(system) if system else None
        return Columns.select(self.table, inputs, targets, variables, takes_text, takes_text and not system)

    def _mentions(self, system: System) -> bool:
        """Whether the header names any of the system's variables."""
        names = [name for name in joined(names_of(system)) if not is_placeholder(name)]
        return any(at is not None for at in find_columns(names, self.table.header or ()))

    def for_new_system(self, system: System | None, takes_text: bool = True) -> Columns:
        """The columns to make a system from.

        A table that names some of the open system's variables is meant for it, and is never read by position.
        """
        if system and not self.choice:
            if self._mentions(system):
                return self._picked(None, system, takes_text)
            with suppress(FistoolError):
                return self._picked(None, system, takes_text)
        return self._picked(self.choice, None, takes_text)

    def for_system(self, system: System) -> Columns:
        """The columns to train and test this system on, in the order of its variables."""
        chosen = self.paired or self.choice
        if not chosen:
            return self._picked(None, system)
        with suppress(DataError):  # as after a variable was removed
            named = Columns.named(self.table, names_of(system))
            if self.table.has_header and all(set(own) <= set(side) for own, side in zip(named, chosen, strict=True)):
                return self._picked(named, system)
        if not self.paired and self.table.has_header and not self._mentions(system):
            self._picked(None, system)  # refuses headings that name other quantities than the system's
        columns = self._arranged(self._picked(chosen, system), names_of(system))
        if not self.paired and (names := self.left_out(columns, system)):
            cause = f"the system is for {listing(names)}, but another column is chosen in its place"
            raise self.table.error(cause, advice=f"{CHOOSE_COLUMNS}, or make a new system with {{generate}}")
        return columns

    def left_out(self, columns: Columns, system: System) -> list[str]:
        """The system's variables that have a column of their name, which is not among these on its side."""
        found = []
        for names, chosen in zip(names_of(system), columns, strict=True):
            for name, at in zip(names, find_columns(names, self.table.header or ()), strict=True):
                if at is not None and at + 1 not in chosen:
                    found.append(name)
        return found

    def _arranged(self, columns: Columns, names: Names) -> Columns:
        """The columns in the order of these names. A column with none of the names fills the next free place."""
        sides = []
        for chosen, own, wanted, opposite in zip(columns, self.names(columns), names, names[::-1], strict=True):
            if len(chosen) != len(wanted):
                cause = f"expected {counted(len(wanted), 'column')}, for {listing(wanted)}, found {len(chosen)}"
                raise self.table.error(cause, advice=CHOOSE_COLUMNS)
            found = find_columns(wanted, own) if self.table.has_header else [None] * len(wanted)
            for place in find_columns(opposite, own) if self.table.has_header else ():
                if place is not None and place not in found:
                    cause = f"column {excerpt(own[place])} is chosen for the wrong side of {listing(wanted)}"
                    raise self.table.error(cause, advice=CHOOSE_COLUMNS)
            others = (at for place, at in enumerate(chosen) if place not in found)
            sides.append(tuple(next(others) if place is None else chosen[place] for place in found))
        return Columns(*sides)

    def matching(self, training: "Data", theirs: Columns, system: System | None) -> Columns:
        """For checking data: the columns that hold the same quantities as `theirs` do in the training data."""
        names = training.names(theirs)
        was = self.chosen_for
        if self.choice and was and all(set(now) <= set(then) for now, then in zip(names, was, strict=True)):
            sides = zip(self._arranged(self._picked(self.choice, None), was), was, names, strict=True)
            return Columns(*(tuple(own[then.index(name)] for name in now) for own, then, now in sides))
        return checking_columns(self.table, training.table, theirs, system)

    def paired_with(self, system: System) -> "Data":
        """The training data for a system that was made elsewhere. Its own names come before an earlier choice."""
        if not are_real(names_of(system)):
            return replace(self, paired=self.choice)
        return replace(self, paired=None, choice=None if self._mentions(system) else self.choice)

    def replacing(self, old: "Data") -> "Data":
        """This table in the place of another, whose choices hold as far as it has the same columns."""

        def carried(columns: Columns | None) -> Columns | None:
            if columns and old.table.has_header and self.table.has_header:
                with suppress(FistoolError):
                    return Columns.named(self.table, old.names(columns))
            elif columns and self.table.used == old.table.used and not self.table.has_header:
                return columns
            return None

        choice = carried(old.choice)
        if old.choice and not choice and old.name == self.name:
            warn(f"{self.name} no longer has the columns that were in use", advice="look at {inputs} and {target}")
        return replace(old, origin=self.origin, table=self.table, choice=choice, paired=carried(old.paired))

    @cached_property
    def _datasets(self) -> dict[str, TableArrays]:
        return {}

    def rows(self, columns: Columns, system: System | None = None, takes_text: bool = True) -> "LoadedRows":
        """The rows of these columns. With `takes_text`, a column of text comes as it is, or as the system's codes."""
        options: dict[str, Any] = {"inputs": list(columns.inputs), "target": list(columns.targets)}
        if self.drop_missing:
            options["missing"] = "drop"
        if takes_text and self.text_columns(columns.targets):
            options["labels"] = True
        if takes_text and self.text_columns(columns.inputs) and not system:
            options["categories"] = True
        codes = input_categories(system) if system else {}
        key, spelling = repr((options, codes)), dict(options)
        if codes:
            options["fis"], spelling["fis"] = system, Code("fis")
        if key not in self._datasets:
            self._datasets[key] = self.table.dataset(**options)
        if isinstance(self.origin, str):
            source, file = f"examples.{self.origin}()", tuple[str, ...]()
        else:
            source = call_text("fistool.read_table", FILE, **self.origin.settings)
            file = self.name, self.origin.digest
        return LoadedRows(self._datasets[key], CodeStep(call_text(f"{source}.dataset", **spelling) + "[:2]", file))


class LoadedRows(NamedTuple):
    """Rows of data, with the Python that loads them."""

    dataset: TableArrays
    #: An expression that gives (X, y).
    step: CodeStep
