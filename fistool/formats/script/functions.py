"""The few of MATLAB's own functions that terms and rule tables are made with."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fistool.formats.script import values
from fistool.formats.script.values import (
    Record,
    Unknown,
    Value,
    as_strings,
    char,
    elementwise,
    numbers,
    numeric,
    objects,
    require_size,
    scalar,
    shaped,
    text,
    texts,
    whole,
)

_CONVERSION = re.compile(r"(%[-+ 0]*\d{0,2}(?:\.\d{1,2})?[difgs])")


def _shape(sizes: Sequence[Value]) -> list[int]:
    """From the arguments of zeros(n), zeros(m, n) or zeros([m n])."""
    lengths = [max(whole(numeric(each)), 0) for size in sizes for each in numbers(size).flat] or [1]
    lengths *= 2 if len(lengths) == 1 else 1
    require_size(*lengths)
    return lengths


def _full(fill: float, *sizes: Value) -> Value:
    return numeric(np.full(_shape(sizes), fill))


def _repmat(value: Value, *sizes: Value) -> Value:
    times = _shape(sizes)
    require_size(value.size, *times)
    return Value(value.kind, np.tile(value.data, times).reshape(np.multiply(value.data.shape, times)))


def _kron(left: Value, right: Value) -> Value:
    require_size(left.size, right.size)
    if max(left.data.ndim, right.data.ndim) > 2:
        raise Unknown("kron takes matrices")
    return numeric(np.kron(numbers(left), numbers(right)))


def _repelem(vector: Value, times: Value) -> Value:
    if 1 not in vector.data.shape:
        raise Unknown("fistool works out repelem on a vector only")
    require_size(vector.size, whole(times))
    return Value(vector.kind, np.repeat(vector.data, whole(times), axis=int(len(vector.data) == 1)))


def _reshape(value: Value, *sizes: Value) -> Value:
    lengths = [length for size in sizes for length in (size.items or [-1])]
    return shaped(value.kind, value.data.reshape([whole(numeric(each)) for each in lengths], order="F"))


def _linspace(low: Value, high: Value, count: Value | None = None) -> Value:
    points = 100 if count is None else whole(count)
    require_size(points)
    inner = scalar(low) + np.arange(points - 1) * (scalar(high) - scalar(low)) / max(points - 1, 1)
    return numeric(np.append(inner, scalar(high))[: max(points, 0)])


def _axis(value: Value, dimension: Value | None) -> int:
    """The one that is given, or else the first whose length is not 1."""
    if dimension is not None:
        return range(1, value.data.ndim + 1).index(whole(dimension))
    return next((at for at, length in enumerate(value.data.shape) if length != 1), 0)


def _reduce(function: Callable[..., Any], value: Value, dimension: Value | None = None) -> Value:
    axis = None if dimension is None and value.data.shape == (0, 0) else _axis(value, dimension)
    return numeric(function(numbers(value), axis=axis, keepdims=True))


def _extreme(function: np.ufunc, value: Value, other: Value | None = None, dimension: Value | None = None) -> Value:
    if other is not None and dimension is None:
        return numeric(elementwise(function, numbers(value), numbers(other)))
    return _reduce(function.reduce, value, dimension)


def _remainder(function: np.ufunc, value: Value, divisor: Value) -> Value:
    if (numbers(divisor) % 1).any():  # MATLAB then corrects for rounding, in a way that it does not state
        raise Unknown("fistool works out remainders by whole numbers only")
    return numeric(elementwise(function, numbers(value), divisor.data))


def _round(data: np.ndarray) -> np.ndarray:
    """Halves go away from zero."""
    return np.trunc(data) + np.trunc(2 * (data - np.trunc(data)))


def _find(value: Value, most: Value | None = None) -> Value:
    found = np.flatnonzero(numbers(value).ravel("F"))[: None if most is None else whole(most)] + 1
    return numeric(found if value.data.shape == (1, value.size) else found[:, None])


def _size(count: int, value: Value, dimension: Value | None = None) -> list[Value]:
    if dimension is not None:
        return [numeric(value.data.shape[_axis(value, dimension)] if whole(dimension) <= value.data.ndim else 1)]
    return [numeric(value.data.shape)] if count == 1 else list(map(numeric, values.extents(value, count)))


def _grid(indexing: Any, count: int, *axes: Value) -> list[Value]:
    axes *= max(count, 2) if len(axes) == 1 else 1
    require_size(*(each.size for each in axes))
    return list(map(numeric, np.meshgrid(*(numbers(each).ravel("F") for each in axes), indexing=indexing)))


def _text_like(given: Value, result: str) -> Value:
    """A string if the function was given one, and otherwise characters."""
    return as_strings(char(result)) if given.kind == "string" else char(result)


def _sprintf(template: Value, *arguments: Value) -> Value:
    pieces = _CONVERSION.split(text(template).replace("\\n", "\n").replace("\\t", "\t"))
    items = [item for each in arguments for item in (each.items if each.kind != "char" else [text(each)])]
    fields = pieces[1::2]
    if re.search(r"[%\\]", "".join(pieces[::2]).replace("%%", "")) or not all(each.size for each in arguments):
        raise Unknown("fistool does not work out this format")
    rounds = len(items) // len(fields) if fields else 1  # the format is used again until the values run out
    require_size(rounds, template.size)
    for field, item in zip(fields * max(rounds, 1), items, strict=True):
        is_whole = isinstance(item, float) and item.is_integer()
        if (field[-1] == "s") != isinstance(item, str) or (field[-1] in "di" and not is_whole):
            raise Unknown(f"the format {field} does not suit its value")
    return _text_like(template, ("".join(pieces) * rounds) % tuple(items))


def _strcat(*parts: Value) -> Value:
    """It drops the blanks that end a character vector, unless a part is a string or a cell."""
    kinds = {part.kind for part in parts}
    if kinds == {"char"}:
        return char("".join(text(part).rstrip() for part in parts))
    if kinds - {"char"} != {"string"}:
        raise Unknown("fistool works out strcat on characters and strings only")
    return as_strings(char("".join(map(text, parts))))


def _strjoin(parts: Value, separator: Value | None = None) -> Value:
    between = " " if separator is None else text(_sprintf(separator))  # which reads escapes such as \n
    require_size(parts.size, len(between))
    return _text_like(parts, between.join(texts(parts)))


def _char(*parts: Value) -> Value:
    """A row for each piece of text, padded with blanks."""
    rows = [row for part in parts for row in texts(part)]
    width = max(map(len, rows))
    require_size(len(rows), width)
    return values.joined([char(row.ljust(width)) for row in rows], 0)


def _cellstr(value: Value) -> Value:
    strings = as_strings(value)
    rows = [each.rstrip() if value.kind == "char" else each for each in strings.items]
    return Value("cell", objects("cell", map(char, rows)).data.reshape(strings.data.shape, order="F"))


def _edit_text(function: Callable[[str], str], value: Value) -> Value:
    if value.kind == "cell":
        raise Unknown("fistool does not edit the text in a cell")
    return _text_like(value, function(text(value)))


def _compare_text(fold: Callable[[str], str], *pair: Value) -> Value:
    if any(each.kind == "number" or (each.kind == "char" and len(each.data) > 1) for each in pair):
        raise Unknown("fistool compares only text with text")
    left, right = (np.vectorize(fold, otypes=[object])(as_strings(each).data) for each in pair)
    return numeric(elementwise(np.equal, left, right))


def _struct(*pairs: Value) -> Value:
    if any(each.kind == "cell" for each in pairs):
        raise Unknown("fistool does not spread a cell over a struct array")
    return objects("struct", [Record("struct", dict(zip(map(text, pairs[::2]), pairs[1::2], strict=True)))])


def _isfield(value: Value, name: Value) -> Value:
    if value.kind == "struct" and (value.size != 1 or value.items[0].kind != "struct"):
        raise Unknown("fistool lists the fields of a single plain struct only")
    return numeric(value.kind == "struct" and text(name) in value.items[0].fields)


def _apply(function: Callable[..., Any], value: Value) -> Value:
    return numeric(function(numbers(value)))


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for name in "abs sign floor ceil fix sqrt exp log log10 sin cos tan deg2rad rad2deg".split()  # noqa: SIM905
} | {"round": _round, "double": np.positive, "not": np.logical_not}
_CONSTANTS = {"zeros": 0, "ones": 1, "true": True, "false": False, "inf": np.inf, "Inf": np.inf, "NaN": np.nan}
_REDUCTIONS: dict[str, Any] = {"sum": np.sum, "prod": np.prod, "any": np.any, "all": np.all}

#: Each takes values and gives one. A call that it was not written for raises a TypeError or a ValueError.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: partial(_apply, function) for name, function in _ELEMENTWISE.items()},
    **{name: partial(_full, fill) for name, fill in _CONSTANTS.items()},
    **{name: partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    "pi": lambda: numeric(np.pi),
    "eps": lambda: numeric(np.finfo(float).eps),
    "min": partial(_extreme, np.fmin),
    "max": partial(_extreme, np.fmax),
    "mean": partial(_reduce, lambda data, **how: np.sum(data, **how) / np.sum(np.ones_like(data), **how)),
    "mod": partial(_remainder, np.mod),
    "rem": partial(_remainder, np.fmod),
    "diff": lambda value: numeric(np.diff(numbers(value), axis=_axis(value, None))),
    "cumsum": lambda value: numeric(np.cumsum(numbers(value), axis=_axis(value, None))),
    "find": _find,
    "length": lambda value: numeric(max(value.data.shape) if value.size else 0),
    "numel": lambda value: numeric(value.size),
    "isempty": lambda value: numeric(not value.size),
    "linspace": _linspace,
    "repmat": _repmat,
    "repelem": _repelem,
    "kron": _kron,
    "eye": lambda *sizes: numeric(np.eye(*_shape(sizes)[:2], dtype=float)),
    "reshape": _reshape,
    "flip": lambda value: Value(value.kind, np.flip(value.data, _axis(value, None))),
    "transpose": values.transposed,
    "fliplr": lambda value: Value(value.kind, value.data[:, ::-1]),
    "flipud": lambda value: Value(value.kind, value.data[::-1]),
    "horzcat": lambda *parts: values.joined(parts, 1),
    "vertcat": lambda *parts: values.joined(parts, 0),
    "cell": lambda *sizes: values.filled("cell", _shape(sizes)),
    "strings": lambda *sizes: values.filled("string", _shape(sizes)),
    "struct": _struct,
    "isfield": _isfield,
    "string": as_strings,
    "char": _char,
    "cellstr": _cellstr,
    "num2str": lambda value: value if value.kind == "char" else char(values.number_as_text(scalar(value))),
    "int2str": lambda value: char(values.number_as_text(_round(numbers(value)).item())),
    "sprintf": _sprintf,
    "strcat": _strcat,
    "strjoin": _strjoin,
    "lower": partial(_edit_text, str.lower),
    "upper": partial(_edit_text, str.upper),
    "strtrim": partial(_edit_text, str.strip),
    "strcmp": partial(_compare_text, str),
    "strcmpi": partial(_compare_text, str.lower),
    # An export spells unprintable names with these two. Bytes are a kind of their own, as their arithmetic differs.
    "uint8": lambda value: Value("byte", numbers(value)),
    "native2unicode": lambda data, encoding: char(bytes(map(int, data.items)).decode(text(encoding))),
}

#: These take the number of outputs first, and give a list.
SEVERAL_OUTPUTS: dict[str, Callable[..., list[Value]]] = {
    "size": _size,
    "ndgrid": partial(_grid, "ij"),
    "meshgrid": partial(_grid, "xy"),
    "deal": lambda count, *given: list(given) * (count if len(given) == 1 else 1),
}
