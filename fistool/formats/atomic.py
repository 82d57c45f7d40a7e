"""Replacing a file all at once, so that a failed write leaves the old one whole."""

import os
import secrets
import shutil
import tempfile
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
def _naming(path: PathLike) -> Iterator[None]:
    """A failure names the user's file, and not the draft."""
    try:
        yield
    except OSError as error:
        is_held = isinstance(error, PermissionError) and os.access(path, os.W_OK)
        hint = "; if another program, such as Excel, has it open, close it there" if is_held else ""
        raise type(error)(error.errno, f"{error.strerror}{hint}", os.fspath(path)) from None


def _is_replaceable(path: PathLike) -> bool:
    """False for a device or a pipe, which is written in place."""
    if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
        return False
    with _naming(path), suppress(FileNotFoundError):
        Path(path).open("r+b").close()  # fails for a folder, a read-only file, and on Windows one that a program holds
    return True


def require_writable(path: PathLike) -> None:
    """Fail now as `replacing` would, and not after a long job."""
    if _is_replaceable(path):
        with _naming(path):
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` if the block ends without an error."""
    if not _is_replaceable(path):
        with Path(path).open("wb") as device:
            yield device
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".fistool-{secrets.token_hex(6)}.tmp")
    with _naming(path):
        stream = draft.open("x+b")
    try:
        with stream:
            if target.exists():
                _copy_access(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        with _naming(path):
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
