"""Finding out before long work whether its result can be written."""

import os
import warnings
from pathlib import Path

from fistool.errors import FormatError
from fistool.exchange.writing import text_in
from fistool.formats.files import write_target
from fistool.formats.registry import suffixes_for
from fistool.model import System


def require_writable(start: System, output: str | os.PathLike | None) -> tuple[Path | None, str]:
    """The file for a system like `start`, or None for standard output, and the suffix of its format."""
    target, suffix = (None, suffixes_for(start)[0]) if output in (None, "-") else write_target(start, output)
    try:
        with warnings.catch_warnings(action="ignore"):
            text_in(suffix, start)
    except FormatError as error:
        advice = "choose another format with -o, or first run `fistool convert --approximate` on the system"
        raise FormatError(error.message, advice=advice) from None
    return target, suffix
