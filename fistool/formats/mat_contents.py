"""Decoding a MAT-file, and choosing a system or data from it. This runs in a child process; see `isolation`.

The libraries only decode: objects and function handles arrive as their saved properties, and nothing is run.
"""

import base64
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from scipy.sparse import issparse

from fistool import limits
from fistool.errors import FormatError, counted, excerpt, listing, suggestion
from fistool.formats.mat import HEAD_BYTES, MatKind, byte_order, kind_of

_NAME = re.compile(rb"^[#%] name: (.*?)\r?\n[#%] type: (?:global )?(.*?)\r?\n", re.MULTILINE)
_SETTING = re.compile(rb"\s*[#%] (?!name:)([a-z, ]+)(?:: *(.*?))?\r?\n")
_NEXT_NAME = re.compile(rb"\n[#%] name: ")
_REAL = re.compile(r"(u?int\d+ |float |bool )?(scalar|matrix)|bool|null_matrix")


@dataclass
class UnsupportedValue:
    """A value that can be neither data nor a system."""

    classname: str


class _OctaveTextReader:
    """Reads the text format that Octave's `save` writes by default, into arrays as SciPy's `loadmat` gives them."""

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
            values = base + step * np.arange(count)[None]
            return values.clip(min(base, limit), max(base, limit))
        if kind in ("sparse matrix", "sparse bool matrix"):
            rows, columns, values = self._numbers().reshape(int(settings["nnz"]), 3).T
            return scipy.sparse.coo_array((values, (rows.astype(int) - 1, columns.astype(int) - 1)), shape)
        if kind in ("diagonal matrix", "float diagonal matrix"):
            return scipy.sparse.diags_array(self._numbers().ravel(), shape=shape)
        # What an object or a function handle holds follows it, and is not among the file's variables.
        held = re.search(rb"^[#%] length: (\d+)\s*\Z", self._body(), re.MULTILINE)
        self.variables(int(held[1] if held else settings.get("length", 0)), depth)
        return UnsupportedValue("complex numbers" if "complex" in kind else kind)


def octave_variables(data: bytes) -> dict[str, Any]:
    return dict(_OctaveTextReader(data.removeprefix(b"\xef\xbb\xbf")).variables())


_MAX_DEPTH = 8
_OPAQUE = (scipy.io.matlab.MatlabOpaque, scipy.io.matlab.MatlabFunction)
_GET_MAT_IO = (
    "the package mat-io: run `pip install mat-io`. Where it has no wheel, that takes a C compiler; Python 3.11 to 3.13"
    " on Windows, Apple silicon or x86 Linux needs none"
)
_SYNONYMS = {
    "inputs": "input",
    "outputs": "output",
    "rules": "rule",
    "membershipfunctions": "mf",
    "typestr": "type",
    "parameters": "params",
    "implicationmethod": "impmethod",
    "aggregationmethod": "aggmethod",
    "defuzzificationmethod": "defuzzmethod",
}


def items(value: Any) -> list[Any]:
    """The elements of an array, in MATLAB's order."""
    if isinstance(getattr(value, "properties", None), tuple):  # mat-io gives an empty array of objects as its size
        return []
    return list(value.ravel(order="F")) if isinstance(value, np.ndarray) else [value]


@cache
def _usual_key(name: str) -> str:
    key = name.rpartition(".")[2].lower().removeprefix("local")
    return _SYNONYMS.get(key, key)


def _fields_of(item: Any) -> dict[str, Any]:
    """A struct's fields or an object's properties, under one spelling for old structs and new objects."""
    if isinstance(item, np.void):
        saved = {name: item[name] for name in item.dtype.names or ()}
    else:
        saved = item.properties if isinstance(getattr(item, "properties", None), dict) else {}
    fields = {_usual_key(name): value for name, value in saved.items()}
    # A type-2 term keeps its shape in a term of its own. An object also holds an old struct of itself, without names.
    for inner in "upper", "evalfisdata":
        if inner in fields and (parts := items(fields[inner])):
            fields = _fields_of(parts[0]) | fields
    return fields


def _is_tree(item: Any) -> bool:
    return getattr(item, "classname", None) == "fistree"


def is_system(item: Any) -> bool:
    return _is_tree(item) or {"andmethod", "type"} <= _fields_of(item).keys()


def _is_unread_object(value: Any) -> bool:
    return isinstance(value, scipy.io.matlab.MatlabOpaque)


def _walk(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The values within structs and cells, named as MATLAB would reach them."""
    holds_others = isinstance(value, np.ndarray) and value.dtype.kind in "OV"
    if not holds_others or depth > _MAX_DEPTH or isinstance(value, _OPAQUE):
        yield name, value
        return
    for number, item in enumerate(items(value), 1):
        if isinstance(item, np.void):
            path = name if value.size == 1 else f"{name}({number})"
            if is_system(item):
                yield path, item
                continue
            for field in item.dtype.names or ():
                yield from _walk(f"{path}.{field}", item[field], depth + 1)
        else:
            yield from _walk(f"{name}{{{number}}}", item, depth + 1)


def _variables(path: str) -> dict[str, Any]:
    """SciPy reads all but objects and version 7.3. Those take mat-io, which cannot be installed everywhere."""
    with Path(path).open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    kind = kind_of(head)
    if kind is MatKind.OCTAVE_TEXT:
        return octave_variables(Path(path).read_bytes())
    if kind is MatKind.V4:
        return scipy.io.loadmat(path, appendmat=False)
    has_objects = head[116:124].strip(b" \0")  # the header says where their properties are
    if (has_objects or kind is MatKind.V7_3) and find_spec("matio"):
        import matio

        return matio.load_from_mat(path)
    if kind is MatKind.V7_3:
        raise FormatError(f"save this version 7.3 file again with `save -v7`, or read it with {_GET_MAT_IO}")
    return scipy.io.loadmat(path, appendmat=False, uint16_codec="utf-16-le" if byte_order(head) == "<" else "utf-16-be")


def contents_of(path: str) -> dict[str, Any]:
    """Every value in the file, also within structs and cells, by the name with which MATLAB would reach it."""
    variables = {name: value for name, value in _variables(path).items() if not name.startswith("__")}
    return {place: item for name, value in variables.items() for place, item in _walk(name, value)}


def _describe(values: dict[str, Any]) -> str:
    """The names of the values, each with its kind or size, for a message."""

    def kind(value: Any) -> str:
        if is_system(value):
            return "a tree" if _is_tree(value) else "a system"
        if isinstance(value, np.ndarray) and value.dtype.kind in "UT":
            return "text"
        if isinstance(value, np.ndarray) and value.dtype.kind == "c":
            return "complex numbers"
        return getattr(value, "classname", None) or "x".join(map(str, getattr(value, "shape", ()))) or "empty"

    parts = [f"{excerpt(name)} ({kind(value)})" for name, value in list(values.items())[:30]]
    rest = f" and {len(values) - 30:,} more" if len(values) > 30 else ""
    return ", ".join(parts) + rest if parts else "nothing"


def _choose(contents: dict[str, Any], candidates: dict[str, Any], name: str | None, what: str, advice: str) -> str:
    """The name of the candidate that the user asked for, or of the only one. `advice` says how to choose."""
    found = _describe(candidates) if what == "matrix" else listing(candidates, 30)
    if name not in candidates and any(map(_is_unread_object, contents.values())):
        cause = f"this MAT-file holds MATLAB objects, such as systems or tables, which need {_GET_MAT_IO}"
        raise FormatError(
            f"{cause}. It also holds {found}" if candidates else cause, advice=advice if candidates else ""
        )
    if not candidates:
        raise FormatError(f"expected a {what}, but this MAT-file holds {_describe(contents)}")
    if name is None and len(candidates) > 1:
        raise FormatError(f"found more than one {what}, {found}", advice=advice)
    if name is not None and name not in candidates:
        raise FormatError(f"no {what} is called {excerpt(name)}{suggestion(name, candidates)}; found {found}")
    return name or next(iter(candidates))


_METHODS = "andmethod", "ormethod", "impmethod", "aggmethod", "defuzzmethod", "typereductionmethod"
#: The fields that are wanted: None for a value, else the fields of each of the parts.
_TERM = dict.fromkeys(["name", "type", "params", "lowerscale", "lowerlag"])
_VARIABLE = {"name": None, "range": None, "mf": _TERM}
_RULE = dict.fromkeys(["antecedent", "consequent", "weight", "connection"])
_SYSTEM = dict.fromkeys(["name", "type", "typeredmethod", *_METHODS]) | {
    "input": _VARIABLE,
    "output": _VARIABLE,
    "rule": _RULE,
}


def _value(value: Any) -> str | list[float] | None:
    array = np.asarray(value)
    if array.dtype.kind in "UT":
        return "".join(map(str, array.ravel()))
    return array.astype(float).ravel().tolist() if array.dtype.kind in "fiub" else None


def _plain(item: Any, wanted: dict[str, Any]) -> dict[str, Any]:
    """The wanted fields of a struct or an object, in a form that JSON can hold."""
    fields = _fields_of(item)
    plain = {
        key: _value(fields[key]) if parts is None else [_plain(part, parts) for part in items(fields[key])]
        for key, parts in wanted.items()
        if key in fields
    }
    return plain | {"class": getattr(item, "classname", "")}


def _members(tree: Any) -> list[Any]:
    return list(filter(is_system, items(_fields_of(tree).get("fis"))))


def _plain_tree(tree: Any) -> dict[str, Any]:
    """The wiring goes by number, as a member may use one name for an input and an output."""
    wanted = ["name", "oiconnectionid", "iiconnectionid", "outputsequenceid"]
    return _plain(tree, dict.fromkeys(wanted)) | {"members": [_plain(member, _SYSTEM) for member in _members(tree)]}


def system_fields(path: str, variable: str | None) -> tuple[str, dict[str, Any]]:
    """The chosen system's or tree's variable name, and its fields."""
    contents = contents_of(path)
    systems = {name: value for name, value in contents.items() if is_system(value)}
    if variable is not None and variable not in systems:
        members = {
            (name, _value(_fields_of(member).get("name"))): member
            for name, value in systems.items()
            if _is_tree(value)
            for member in _members(value)
        }
        systems |= {f"{tree}/{name}": member for (tree, name), member in members.items()}
        if named := [f"{tree}/{name}" for tree, name in members if name == variable]:
            systems, variable = {name: systems[name] for name in named}, None
    name = _choose(contents, systems, variable, "fuzzy system", "choose with {variable}")
    return name, _plain_tree(systems[name]) if _is_tree(systems[name]) else _plain(systems[name], _SYSTEM)


def _is_table(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 2


def is_matrix(value: Any) -> bool:
    is_numeric = (isinstance(value, np.ndarray) or issparse(value)) and value.dtype.kind in "fiub"
    return _is_table(value) or (is_numeric and value.ndim == 2 and math.prod(value.shape) > 1)


def _has_samples_in_columns(matrices: list[Any]) -> bool:
    """Whether wide matrices, as a neural network's inputs and targets are, can be joined only by transposing them."""
    heights = {max(each.shape) if 1 in each.shape else each.shape[0] for each in matrices}
    widths = {max(each.shape) if 1 in each.shape else each.shape[1] for each in matrices}
    return len(heights) > 1 and len(widths) == 1 and max(widths) >= max(heights) and not any(map(_is_table, matrices))


def _column(values: Any) -> str | list[str]:
    """Numbers as the base64 of their doubles; anything else as a list of texts."""
    if values.dtype.kind in "fiub":
        return base64.b64encode(np.asarray(values, dtype=float).tobytes()).decode()
    return ["" if each is None or each != each else " ".join(map(str, items(each))) for each in values]


def matrix_columns(
    path: str, variable: str | None, transpose: bool
) -> tuple[str, list[str] | None, list[str | list[str]], int]:
    """The values of `mat.read_columns`, in a form that JSON can hold."""
    contents = contents_of(path)
    candidates = {name: value for name, value in contents.items() if is_matrix(value)}
    wanted = [name.strip() for name in (variable or "").split(",")]
    option = "choose with {matrix}, where X,y joins several"
    chosen = [
        _choose(contents, candidates, name.removesuffix("'") if variable else None, "matrix", option) for name in wanted
    ]
    matrices = [candidates[name] for name in chosen]
    if sum(math.prod(matrix.shape) for matrix in matrices) > limits.MAX_MATRIX_CELLS:
        raise FormatError(f"found more than {limits.MAX_MATRIX_CELLS:,} values, which is the limit")
    transposes = [transpose or name.endswith("'") for name in wanted]
    if not any(transposes):
        transposes = [_has_samples_in_columns(matrices)] * len(chosen)
    names: list[str] = []
    columns: list[Any] = []
    for name, matrix, is_transposed in zip(chosen, matrices, transposes, strict=True):
        last_start = len(columns)
        if _is_table(matrix):
            if is_transposed:
                raise FormatError(f"{name!r} is a table, whose rows are its samples: only a matrix can be transposed")
            names += map(str, matrix.columns)
            columns += [column for _, column in matrix.items()]
            continue
        matrix = matrix.toarray() if issparse(matrix) else matrix
        matrix = matrix.T if is_transposed else matrix
        if 1 in matrix.shape and len(chosen) > 1:
            names.append(name)
            columns.append(matrix.ravel())
        else:
            names += [""] * min(matrix.shape[1], limits.MAX_COLUMNS + 1)
            columns += list(matrix.T[: limits.MAX_COLUMNS + 1])
    advice = "if each column is a sample, give {transpose:True}"
    if not 0 < len(columns) <= limits.MAX_COLUMNS:
        raise FormatError(f"expected 1 to {limits.MAX_COLUMNS:,} columns, with a row for each sample", advice=advice)
    if len(set(map(len, columns))) > 1:
        sizes = _describe({name: candidates[name] for name in chosen})
        raise FormatError(f"expected {counted(len(columns[0]), 'row')} in each of {sizes}", advice=advice)
    return ",".join(chosen), names if all(names) else None, list(map(_column, columns)), last_start


def system_names(path: str) -> list[str]:
    """The names of the file's systems and trees, for a user to choose from."""
    return [name for name, value in contents_of(path).items() if is_system(value)]


def matrix_names(path: str) -> list[str]:
    """The names of the file's matrices and tables, for a user to choose from."""
    return [name for name, value in contents_of(path).items() if is_matrix(value)]
