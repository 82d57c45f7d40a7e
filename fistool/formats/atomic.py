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
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` if the block ends without an error."""
    target = Path(os.path.realpath(path))
    if target.is_symlink() or (Path(path).exists() and not (Path(path).is_file() and os.access(path, os.W_OK))):
        # A device or a pipe is written in place; a folder, a read-only file or a loop of links gives the usual OSError.
        with Path(path).open("wb") as stream:
            yield stream
        return
    draft = target.with_name(f".fistool-{secrets.token_hex(6)}.tmp")
    try:
        stream = draft.open("xb")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with stream:
            if target.exists():
                _copy_access(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
