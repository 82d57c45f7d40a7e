"""Keeps machine code on disk between runs.

Numba stores and loads the code, but the files are named here. With `cache=True`, it would not notice a change to a
function in another file, could not keep generated functions, and might give one function's code to another when two
processes write at once.
"""

import hashlib
import inspect
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

from fistool import __version__
from fistool.formats.text_files import replacing

#: Past this many files, the oldest are deleted.
_MOST_FILES = 1000


def digest(*parts: object) -> str:
    """A hash of the parts' reprs, which is the same in every run."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def _source_digest(folder: Path) -> str:
    return digest(*(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def cached_njit(function: Callable[..., Any], *closure: object, **options: Any) -> Any:
    """Like `numba.njit(cache=True)`. A change to any source file in the function's folder, or in this one, is noticed.

    `closure` is whatever else the code depends on, such as the values that the function closes over.
    """
    folders = Path(inspect.getfile(sys.modules[function.__module__])).parent, Path(__file__).parent
    # The linker knows a function by its name, so code from another run must not share one with different code.
    function.__qualname__ += "_" + digest(function.__module__, closure, options, *map(_source_digest, folders))
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = _DiskCache(function.__qualname__)
    return dispatcher


class _DiskCache(caching.NullCache):
    """One file for each signature, named by all that its code depends on. Numba calls the two public methods.

    Where a file cannot be read or written, Numba compiles as usual.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: Any, codegen: Any) -> Path:
        folder = Path(numba.config.CACHE_DIR or user_cache_dir("numba", appauthor=False), "fistool")  # type: ignore[attr-defined]
        platform = __version__, sys.version, numba.__version__, codegen.magic_tuple()  # which names the processor
        return folder / f"{digest(self._name, signature, platform)}.code"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(Exception):  # zlib's checksum finds a damaged file
            parts = pickle.loads(zlib.decompress(self._path(sig, target_context.codegen()).read_bytes()))
            return compiler.CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        path = self._path(sig, cres.codegen)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(zlib.compress(serialize.dumps(cres._reduce())))
            for old in sorted(path.parent.glob("*.code"), key=lambda each: each.stat().st_mtime)[:-_MOST_FILES]:
                old.unlink()
