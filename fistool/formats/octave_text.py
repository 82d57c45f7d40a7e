"""Octave's text format, which its `save` writes by default, as the arrays that SciPy gives for a MAT-file."""

import io
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from fistool import limits
from fistool.errors import FormatError, excerpt

_NAME = re.compile(rb"^[#%] name: (.*?)\r?\n[#%] type: (?:global )?(.*?)\r?\n", re.MULTILINE)
_SETTING = re.compile(rb"\s*[#%] (?!name:)([a-z, ]+)(?:: *(.*?))?\r?\n")
_NEXT_NAME = re.compile(rb"\n[#%] name: ")
_REAL = re.compile(r"(u?int\d+ |float |bool )?(scalar|matrix)|bool|null_matrix")


@dataclass
class Unread:
    """A value that can be neither data nor a system."""

    classname: str


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def variables(self, count: int | None = None, depth: int = 0) -> list[tuple[str, Any]]:
        """The next `count` names and values, or all that remain."""
        found: list[tuple[str, Any]] = []
        while len(found) != count and (match := _NAME.search(self._data, self._at)):
            self._at = match.end()
            name, kind = (part.decode(errors="replace") for part in match.groups())
            try:
                if depth > limits.MAX_NESTING:
                    raise ValueError
                found.append((name, self._value(kind, depth + 1)))
            except FormatError:
                raise
            except (ValueError, KeyError, IndexError):
                line = self._data.count(b"\n", 0, match.start()) + 1
                cause = f"the {kind} {excerpt(name)} does not hold what its header states; save it again"
                raise FormatError(cause, line=line) from None
        if count is not None and len(found) < count:
            raise ValueError
        return found

    def _settings(self, last: str | None = None) -> dict[str, str]:
        settings: dict[str, str] = {}
        while last not in settings and (match := _SETTING.match(self._data, self._at)):
            self._at = match.end()
            settings[match[1].decode()] = (match[2] or b"").decode(errors="replace")
            if match[1] == b"ndims":
                settings["shape"] = self._take(self._data.index(b"\n", self._at) + 1 - self._at).decode()
        if "rows" in settings:
            settings["shape"] = f"{settings['rows']} {settings.get('columns')}"
        return settings

    def _take(self, length: int) -> bytes:
        self._at += length
        return self._data[self._at - length : self._at]

    def _body(self) -> bytes:
        following = _NEXT_NAME.search(self._data, self._at - 1)
        return self._take((following.start() + 1 if following else len(self._data)) - self._at)

    def _numbers(self) -> np.ndarray:
        body = self._body().replace(b"NA", b"NaN")
        return np.loadtxt(io.BytesIO(body), comments=["#", "%"], ndmin=2) if body.strip() else np.empty((0, 3))

    def _text(self) -> np.ndarray:
        settings = self._settings("elements")
        if "elements" not in settings:  # empty, or of more than two dimensions
            return np.array([], dtype=str)
        rows = [self._take(int(self._settings("length")["length"])) for _ in range(int(settings["elements"]))]
        return np.array([row.decode(errors="replace") for row in rows], dtype=str)

    def _value(self, kind: str, depth: int) -> Any:
        if kind.endswith("string"):
            return self._text()
        settings = self._settings()
        shape = tuple(map(int, settings.get("shape", "1 1").split()))
        if kind == "cell":
            items = (value for _, value in self.variables(math.prod(shape), depth))
            return np.fromiter(items, object).reshape(shape, order="F")
        if kind.endswith("struct"):
            fields = self.variables(int(settings["length"]), depth)
            structs = np.empty(shape, [(name, object) for name, _ in fields])
            for name, value in fields:
                structs[name][(0, 0) if kind == "scalar struct" else ...] = value
            return structs
        if _REAL.fullmatch(kind):
            return self._numbers().reshape(shape, order="F" if "ndims" in settings else "C")
        if kind in ("range", "double_range"):
            base, limit, step = self._numbers()[0]
            count = math.floor((limit - base) / step * (1 + 1e-15)) + 1 if step else int(limit)
            return (base + step * np.arange(count)[None]).clip(*sorted([base, limit]) if step else [base, base])
        if kind in ("sparse matrix", "sparse bool matrix"):
            rows, columns, values = self._numbers().reshape(int(settings["nnz"]), 3).T
            return scipy.sparse.coo_array((values, (rows.astype(int) - 1, columns.astype(int) - 1)), shape)
        if kind in ("diagonal matrix", "float diagonal matrix"):
            return scipy.sparse.diags_array(self._numbers().ravel(), shape=shape)
        # What an object or a function handle holds follows it, and is not among the file's variables.
        held = re.search(rb"^[#%] length: (\d+)\s*\Z", self._body(), re.MULTILINE)
        self.variables(int(held[1] if held else settings.get("length", 0)), depth)
        return Unread("complex numbers" if "complex" in kind else kind)


def octave_variables(data: bytes) -> dict[str, Any]:
    return dict(_Reader(data.removeprefix(b"\xef\xbb\xbf")).variables())
