"""Files sent from the browser, and the columns chosen from a table."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, BinaryIO

import fistool
from fistool.data.columns import Names, find_columns
from fistool.data.tables import Dataset, Table
from fistool.data.tables.selection import Variables, dataset_columns
from fistool.designer.edits import call_text
from fistool.errors import DataError, FistoolError, Message, Option

_CONTROLS = {
    "inputs": "Inputs (under Data)",
    "target": "Outputs (under Data)",
    "missing": "the box above",
    "matrix": "“variable”",
}


def _as_control(option: Option) -> str:
    value = "yes" if option.value == "True" else option.value
    return _CONTROLS.get(option.name) or f"“{option.name}” {value}".strip()


def worded(message: object) -> str:
    """A message, with the designer's controls for its options."""
    return message.worded(_as_control) if isinstance(message, Message) else str(message)


@dataclass(frozen=True)
class Upload:
    """A file's bytes. Its name is only ever a label, never a path."""

    #: "model", "training" or "checking".
    role: str
    name: str
    content: bytes = field(repr=False)
    #: Keywords for the reader.
    settings: Mapping[str, Any] = field(default_factory=dict)

    def stream(self) -> BinaryIO:
        stream = io.BytesIO(self.content)
        stream.name = self.name
        return stream


@dataclass(frozen=True, eq=False)
class Data:
    name: str
    table: Table
    #: Python that gives the table.
    source: str
    upload: Upload | None = None
    #: Columns, counted from 1.
    inputs: tuple[int, ...] = ()
    targets: tuple[int, ...] = ()
    drop_missing: bool = False
    #: The user chose these columns, or they have met the system, so they need not have its variables' names.
    is_settled: bool = False

    @classmethod
    def read(cls, upload: Upload, names: Names | None) -> "Data":
        """`names` are those of the inputs and outputs that the data are for."""
        expected = {"expected": [*names[0], *names[1]]} if names else {}
        table = fistool.read_table(upload.stream(), **upload.settings, **expected)
        if len(table.numeric) < 2:
            raise table.error(f"expected at least two columns of numbers, found {len(table.numeric)}")
        # The names matter only where the header had other rows of words beside it.
        settings = {**upload.settings, **(expected if len(table.titles) else {})}
        source = call_text("fistool.read_table", upload.name, **settings)
        return cls(upload.name, table, source, upload).with_likely_columns(names)

    def matched(self, variables: Variables | None) -> "Data":
        """With the columns that every command would take for these variables."""
        inputs, targets = (tuple(at + 1 for at in side) for side in dataset_columns(self.table, fis=variables))
        return (
            self if (inputs, targets) == (self.inputs, self.targets) else replace(self, inputs=inputs, targets=targets)
        )

    def with_likely_columns(self, names: Variables | None) -> "Data":
        """The columns for these variables, or else for a new system. Where both are unclear, the user chooses."""
        for variables in [names, None] if names else [None]:
            with suppress(FistoolError):
                return replace(self.matched(variables), is_settled=variables is not None)
        return self

    def following(self, training: "Data") -> "Data":
        """As checking data: the training data's columns by name, or without names by place in a table as wide."""
        if training.table.has_header and self.table.has_header:
            with suppress(FistoolError):
                return replace(self.matched(training.names), is_settled=training.is_settled)
        elif training.table.numeric == self.table.numeric:
            return replace(self, inputs=training.inputs, targets=training.targets, is_settled=training.is_settled)
        return replace(self, is_settled=False)

    def arranged(self, names: Names) -> "Data":
        """The same columns. Each that has one of these names takes its place, and the others keep their order."""

        def ordered(chosen: tuple[int, ...], wanted: Sequence[str]) -> tuple[int, ...]:
            found = find_columns(wanted, [self.table.names[at - 1] for at in chosen])
            others = (at for place, at in enumerate(chosen) if place not in found)
            return tuple(next(others) if place is None else chosen[place] for place in found)

        inputs, targets = map(ordered, (self.inputs, self.targets), names)
        return (
            self if (inputs, targets) == (self.inputs, self.targets) else replace(self, inputs=inputs, targets=targets)
        )

    @property
    def names(self) -> Names:
        return Names(*([self.table.names[at - 1] for at in side] for side in (self.inputs, self.targets)))

    @property
    def _choice(self) -> dict[str, Any]:
        missing = {"missing": "drop"} if self.drop_missing else {}
        return {"inputs": list(self.inputs), "target": list(self.targets), **missing}

    @cached_property
    def dataset(self) -> Dataset:
        if not (self.inputs and self.targets):
            self.matched(None)  # says why none were taken, if that is the cause
            raise DataError(f"{self.name}: choose at least one input column and one output column")
        return self.table.dataset(**self._choice)

    @property
    def code(self) -> str:
        """Python that gives (X, y)."""
        return call_text(f"{self.source}.dataset", **self._choice) + "[:2]"
