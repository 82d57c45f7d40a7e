"""Files sent from the browser, and what there is to pick in them."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO

from fistool.data.tables import is_workbook
from fistool.formats.isolation import parse_apart
from fistool.formats.mat import HEAD_BYTES, is_mat_file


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

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def part(self) -> str | None:
        """The reader's keyword that picks one part of a file of this kind."""
        head = self.content[:HEAD_BYTES]
        return "variable" if is_mat_file(head) else "sheet" if self.role != "model" and is_workbook(head) else None

    def parts(self) -> list[str]:
        """The sheets of a workbook, or the systems or the matrices of a MAT-file."""
        if self.part is None:
            return []
        function = "sheets" if self.part == "sheet" else "systems" if self.role == "model" else "matrices"
        return parse_apart(f"fistool.designer.contents:{function}", self.content, self.name, "file")
