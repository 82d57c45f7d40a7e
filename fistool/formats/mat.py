"""MAT-files."""

from typing import Any

from fistool.errors import FormatError


def read_columns(data: bytes, source: str, variable: str | None) -> Any:
    raise FormatError("MAT-files cannot be read yet", source)
