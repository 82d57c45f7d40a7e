"""The limits on the text of a system, whatever its format."""

from fistool import limits
from fistool.errors import FormatError


def require_size(size: int, source: str | None) -> None:
    if size > limits.MAX_FIS_BYTES:
        raise FormatError(f"this is past the limit of {limits.MAX_FIS_BYTES >> 20} MiB for a system's file", source)


def plain_lines(text: str, source: str | None) -> str:
    """The text with every line ended by \\n, if it is within the limits."""
    require_size(len(text), source)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n"
    require_at_most("lines", text.count("\n"), limits.MAX_FIS_LINES, source)
    return text


def require_at_most(what: str, count: int, limit: int, source: str | None) -> None:
    if count > limit:
        raise FormatError(f"{count:,} {what} is past the limit of {limit:,} {what} for a system's file", source)
