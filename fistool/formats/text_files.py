"""What the text formats share: decoding, limits, parsed sections, the result of writing, and safe replacement."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import charset_normalizer

from fistool import limits
from fistool.errors import FormatError, warn

_UNICODE = ["utf_8", "utf_16", "utf_32"]
_WINDOWS = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "gb18030", "cp932", "cp949"]


def _rank(match: charset_normalizer.CharsetMatch) -> tuple[bool, float, bool]:
    """Order guesses, best first: valid UTF-8, then the least garbled text, then the commonest code page."""
    return "utf_8" not in match.could_be_from_charset, match.chaos, "cp1252" not in match.could_be_from_charset


def guess_encoding(data: bytes, source: str) -> str:
    """The encoding of these bytes, with a warning if it is a legacy code page, which can only be guessed."""
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_UNICODE + _WINDOWS, threshold=100, preemptive_behaviour=False
    )
    best = min(matches, key=_rank, default=None)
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
    """The bytes as text, in the given encoding or else in a guessed one."""
    try:
        return data.decode(encoding or guess_encoding(data, source)).removeprefix("\ufeff")
    except LookupError:
        raise FormatError(f"there is no text encoding called {encoding!r}", source) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"expected {encoding or error.encoding} text, found the byte 0x{data[error.start]:02x}"
        raise FormatError(cause, source, line) from None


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


class Section(NamedTuple):
    """A section of a parsed file."""

    line: int
    #: Its keyword, such as "input" or "FUZZIFY".
    kind: str
    #: What its first line says: the whole of "[Input1]" in a .fis file, and the name after the keyword in others.
    header: str
    entries: Any


class SettingLine(NamedTuple):
    line: int
    key: str
    value: Any


def flat_entries(parts: Iterable[Any]) -> Iterator[Any]:
    """A section's entries, one by one. For speed, a grammar gives a whole run of plain lines as one part."""
    return chain.from_iterable([part] if isinstance(part, tuple) else part for part in parts)


class Limitation(NamedTuple):
    """Something that a format cannot hold, so that the file would give other outputs than the system."""

    #: "sampling" and "nan" need only be reported; "default" matters only where no rule fires, and "faint" only
    #: where every rule is weak; "clipping" and "other" always do.
    kind: str
    #: What the format lacks, in words.
    what: str


class Written(NamedTuple):
    """The text that a format's writer made."""

    text: str
    limitations: Sequence[Limitation] = ()
    #: The system's inputs and then its outputs as the file names them, where their order may differ there.
    names: Sequence[str] = ()


def cannot_hold(suffix: str, limitations: Sequence[Limitation]) -> str:
    """A sentence that lists the first few limitations."""
    listed = list(dict.fromkeys(each.what for each in limitations))
    if len(listed) > 5:
        listed[4:] = [f"{len(listed) - 4:,} more"]
    return f"a {suffix} file cannot hold {'; '.join(listed)}"


def serious(limitations: Sequence[Limitation]) -> list[Limitation]:
    """The limitations that are refused unless the user accepts an approximation."""
    return [limitation for limitation in limitations if limitation.kind not in ("sampling", "nan", "faint")]


PathLike = str | os.PathLike[str]


def _copy_access(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        status = old.stat()
        for owner in status.st_uid, -1:
            with suppress(OSError):  # only root can give a file away, but the group may still be kept
                os.chown(new, owner, status.st_gid)
    shutil.copymode(old, new)


@contextmanager
def _errors_naming(path: PathLike, if_denied: str = "") -> Iterator[None]:
    """Make an OSError name the user's file, not the temporary one. `if_denied` explains a lack of permission."""
    try:
        yield
    except OSError as error:
        hint = f"; {if_denied}" if if_denied and isinstance(error, PermissionError) else ""
        raise type(error)(error.errno, f"{error.strerror}{hint}", os.fspath(path)) from None


def _why_denied(path: PathLike) -> str:
    """A likely reason, since Windows gives one error for a folder, a read-only file, and a file that is in use."""
    if Path(path).is_dir():
        return "this is a folder, so name a file in it"
    return "if another program, such as Excel, has it open, close it there" if os.access(path, os.W_OK) else ""


def _is_replaceable(path: PathLike) -> bool:
    """False for a device or a pipe, which is written in place."""
    if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
        return False
    with _errors_naming(path, _why_denied(path)), suppress(FileNotFoundError):
        Path(path).open("r+b").close()
    return True


@contextmanager
def _temporary_file(path: PathLike) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file beside `path`, which is removed unless it has been renamed.

    On Windows, `tempfile` would retry for ever in a folder that refuses writes (CPython issue 66305).
    """
    temporary = Path(os.path.realpath(path)).with_name(f".fistool-{secrets.token_hex(6)}.tmp")
    with _errors_naming(path, "its folder does not allow new files, so choose another"):
        stream = temporary.open("x+b")
    try:
        with stream:
            yield temporary, stream
    finally:
        temporary.unlink(missing_ok=True)


def require_writable(path: PathLike) -> None:
    """Fail now as `replacing` would, and not after a long job."""
    if _is_replaceable(path):
        with _temporary_file(path):
            pass


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` if the block ends without an error."""
    if not _is_replaceable(path):
        with Path(path).open("wb") as device:
            yield device
        return
    target = Path(os.path.realpath(path))
    with _temporary_file(path) as (temporary, stream):
        if target.exists():
            _copy_access(target, temporary)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        stream.close()  # Windows cannot rename an open file
        with _errors_naming(path, _why_denied(path)):
            temporary.replace(target)
