"""Files sent from the browser, and the columns chosen from a table."""

import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, BinaryIO

import fistool
from fistool.designer.edits import call_text
from fistool.errors import DataError, FistoolError
from fistool.formats.tables import Dataset, Table
from fistool.model.columns import find_columns

Names = tuple[Sequence[str], Sequence[str]]

_CONTROLS = {"inputs": "Inputs", "target": "Outputs", "drop-missing": "the box above", "matrix": "“variable”"}


def reworded(message: object) -> str:
    """A reader's message, naming the designer's controls in place of command-line options."""
    option = r"--(inputs|target|drop-missing|matrix|variable|sheet|header|separator|decimal|encoding)\b"
    text = re.sub(rf"\w+= \(({option})\)", r"\1", str(message))  # as in: encoding= (--encoding)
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
    def read(cls, upload: Upload) -> "Data":
        table = fistool.read_table(upload.stream(), **upload.settings)
        if len(table.numeric) < 2:
            raise table.error(f"expected at least two columns of numbers, found {len(table.numeric)}")
        return cls(upload.name, table, call_text("fistool.read_table", upload.name, **upload.settings), upload)

    def _named(self, names: Sequence[str]) -> tuple[int, ...] | None:
        with suppress(DataError):
            found = find_columns(names, self.table.names)
            if self.table.has_header and None not in found:
                return tuple(at + 1 for at in found if at is not None)
        return None

    def with_likely_columns(self, names: Names | None) -> "Data":
        """The columns that have these names, or else the reader's own choice: the last is the target."""
        if names and (inputs := self._named(names[0])) and (targets := self._named(names[1])):
            return replace(self, inputs=inputs, targets=targets)
        numeric = tuple(at + 1 for at in self.table.numeric)
        outputs = len(names[1]) if names and sum(map(len, names)) == len(numeric) else 1
        if outputs == 1 and self.table.has_header:
            with suppress(FistoolError):
                usual = self.table.dataset(missing="keep")
                if usual.input_names and usual.target_names and (inputs := self._named(usual.input_names)):
                    return replace(self, inputs=inputs, targets=self._named(usual.target_names) or ())
        return replace(self, inputs=numeric[:-outputs], targets=numeric[-outputs:])

    def arranged(self, names: Names) -> "Data":
        """The same columns, in the order of these names if they are theirs."""
        order = {}
        for side, wanted in zip(("inputs", "targets"), names, strict=True):
            chosen, found = getattr(self, side), self._named(wanted)
            if found and found != chosen and sorted(found) == sorted(chosen):
                order[side] = found
        return replace(self, **order) if order else self  # type: ignore[arg-type]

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
