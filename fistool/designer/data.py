"""Files sent from the browser, and the columns chosen from a table."""

import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, BinaryIO

import fistool
from fistool.data.tables import Dataset, Table
from fistool.data.tables.layout import bare_name
from fistool.data.tables.selection import dataset_columns, named_columns
from fistool.designer.edits import call_text
from fistool.errors import DataError, FistoolError

Names = tuple[Sequence[str], Sequence[str]]

_CONTROLS = {"inputs": "Inputs", "target": "Outputs", "drop-missing": "the box above", "matrix": "“variable”"}


def reworded(message: object) -> str:
    """A reader's message, naming the designer's controls in place of command-line options."""
    option = r"--(inputs|target|drop-missing|matrix|variable|sheet|header|separator|decimal|encoding)\b"
    text = re.sub(rf"\w+=\S* \(({option})\)", r"\1", str(message))  # as in: encoding= (--encoding)
    return re.sub(option, lambda found: _CONTROLS.get(found[1], f"“{found[1]}”"), text)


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

    def _named(self, names: Sequence[str]) -> list[int]:
        """The column of numbers with each name, or 0."""
        with suppress(DataError):
            if self.table.has_header:
                found = named_columns(self.table, names)
                return [at + 1 if at is not None and at in self.table.numeric else 0 for at in found]
        return [0] * len(names)

    def matched(self, names: Names) -> "Data | None":
        """With the columns that have these names, if every input has one. Outputs that have none take the last."""
        inputs, targets = map(self._named, names)
        if not all(targets):
            targets = [at + 1 for at in self.table.numeric if at + 1 not in inputs][-len(targets) :]
        return replace(self, inputs=tuple(inputs), targets=tuple(targets)) if inputs and all(inputs) else None

    def with_likely_columns(self, names: Names | None) -> "Data":
        """The columns that have these names, or else the reader's own choice: the last is the target."""
        if names and (matched := self.matched(names)):
            return matched
        numeric = tuple(at + 1 for at in self.table.numeric)
        outputs = len(names[1]) if names and sum(map(len, names)) == len(numeric) else 1
        if outputs == 1:
            with suppress(FistoolError):
                inputs, targets = (tuple(at + 1 for at in side) for side in dataset_columns(self.table))
                return replace(self, inputs=inputs, targets=targets)
        return replace(self, inputs=numeric[:-outputs], targets=numeric[-outputs:])

    def following(self, training: "Data") -> "Data":
        """As checking data: the training data's columns by name, or without names by place in a table as wide."""
        if training.table.has_header and self.table.has_header:
            inputs, targets = (list(map(bare_name, side)) for side in training.names)
            return self.matched(training.names) or self.matched((inputs, targets)) or self
        if training.table.numeric == self.table.numeric:
            return replace(self, inputs=training.inputs, targets=training.targets)
        return self

    def arranged(self, names: Names) -> "Data":
        """The same columns. Each that has one of these names takes its place, and the others keep their order."""

        def ordered(chosen: tuple[int, ...], wanted: Sequence[str]) -> tuple[int, ...]:
            found = self._named(wanted)
            others = (at for at in chosen if at not in found)
            return tuple(at if at in chosen else next(others) for at in found)

        inputs, targets = map(ordered, (self.inputs, self.targets), names)
        return (
            self if (inputs, targets) == (self.inputs, self.targets) else replace(self, inputs=inputs, targets=targets)
        )

    @property
    def names(self) -> Names:
        return [self.table.names[at - 1] for at in self.inputs], [self.table.names[at - 1] for at in self.targets]

    @property
    def _choice(self) -> dict[str, Any]:
        missing = {"missing": "drop"} if self.drop_missing else {}
        return {"inputs": list(self.inputs), "target": list(self.targets), **missing}

    @cached_property
    def dataset(self) -> Dataset:
        if not (self.inputs and self.targets):
            raise DataError(f"{self.name}: choose at least one input column and one output column")
        return self.table.dataset(**self._choice)

    @property
    def code(self) -> str:
        """Python that gives (X, y)."""
        return call_text(f"{self.source}.dataset", **self._choice) + "[:2]"
