"""Bytes to text."""

import re

import charset_normalizer

from fistool.errors import FormatError, warn

_UNICODE = ["utf_8", "utf_16", "utf_32"]
_WINDOWS = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "gb18030", "cp932", "cp949"]


def _doubt(match: charset_normalizer.CharsetMatch) -> tuple[bool, float, bool]:
    """Valid UTF-8 is no accident. A few names tell no language, so the commonest code page wins a tie."""
    return "utf_8" not in match.could_be_from_charset, match.chaos, "cp1252" not in match.could_be_from_charset


def guess_encoding(data: bytes, source: str) -> str:
    """The encoding of these bytes, with a warning if it is a legacy code page, which can only be guessed."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_UNICODE + _WINDOWS, threshold=100, preemptive_behaviour=False
    )
    best = min(matches, key=_doubt, default=None)
    if best is None:
        raise FormatError("expected text in Unicode or a Windows code page", source, advice="give {encoding}")
    if "utf_8" in best.could_be_from_charset:
        return "utf_8"
    if is_code_page(best.encoding) and not is_binary(str(best)):
        message = f"{source} is not Unicode: assumed the code page {best.encoding}, which affects names only"
        warn(message, advice="{encoding} overrules it")
    return best.encoding


def is_code_page(encoding: str) -> bool:
    """Whether an answer of `guess_encoding` may be wrong."""
    return encoding not in _UNICODE


def is_binary(text: str) -> bool:
    """Whether decoded bytes have more control characters than a text may have by accident."""
    start = text[:1000]
    return len(re.findall("[\0-\b\x0e-\x19\x1c-\x1f]", start)) > 2 + start.count("\n")


def decode(data: bytes, source: str, encoding: str | None = None) -> str:
    try:
        return data.decode(encoding or guess_encoding(data, source)).removeprefix("\ufeff")
    except LookupError:
        raise FormatError(f"there is no text encoding called {encoding!r}", source) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"expected {encoding or error.encoding} text, found the byte 0x{data[error.start]:02x}"
        raise FormatError(cause, source, line) from None
