"""Replacing a file all at once, so that a failed write leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    for owner in (status.st_uid, -1) if hasattr(os, "chown") else ():
        with suppress(OSError):  # only root can give a file away, but the group may still be kept
            os.chown(new, owner, status.st_gid)
    shutil.copymode(old, new)


@contextmanager
def _naming(path: PathLike, if_denied: str = "") -> Iterator[None]:
    """A failure names the user's file, and not the draft. `if_denied` explains a lack of permission."""
    try:
        yield
    except OSError as error:
        hint = f"; {if_denied}" if if_denied and isinstance(error, PermissionError) else ""
        raise type(error)(error.errno, f"{error.strerror}{hint}", os.fspath(path)) from None


def _why_denied(path: PathLike) -> str:
    """Windows gives one error for a folder, a read-only file, and a file that a program holds."""
    if Path(path).is_dir():
        return "this is a folder, so name a file in it"
    return "if another program, such as Excel, has it open, close it there" if os.access(path, os.W_OK) else ""


def _is_replaceable(path: PathLike) -> bool:
    """False for a device or a pipe, which is written in place."""
    if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
        return False
    with _naming(path, _why_denied(path)), suppress(FileNotFoundError):
        Path(path).open("r+b").close()
    return True


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file beside `path`, which is removed unless it has been renamed.

    On Windows, `tempfile` would retry for ever in a folder that refuses writes (CPython issue 66305).
    """
    draft = Path(os.path.realpath(path)).with_name(f".fistool-{secrets.token_hex(6)}.tmp")
    with _naming(path, "its folder does not allow new files, so choose another"):
        stream = draft.open("x+b")
    try:
        with stream:
            yield draft, stream
    finally:
        draft.unlink(missing_ok=True)


def require_writable(path: PathLike) -> None:
    """Fail now as `replacing` would, and not after a long job."""
    if _is_replaceable(path):
        with _draft(path):
            pass


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` if the block ends without an error."""
    if not _is_replaceable(path):
        with Path(path).open("wb") as device:
            yield device
        return
    target = Path(os.path.realpath(path))
    with _draft(path) as (draft, stream):
        if target.exists():
            _copy_access(target, draft)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        stream.close()  # Windows cannot rename an open file
        with _naming(path, _why_denied(path)):
            draft.replace(target)
