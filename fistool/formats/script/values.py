"""MATLAB's values on NumPy, with their operators, brackets and indexing. No value is ever changed in place."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fistool import limits


@dataclass(eq=False)
class Record:
    """One element of a struct array, or one of the toolbox's objects."""

    #: "struct", or "system", "tree", "variable", "term" or "rule".
    kind: str
    fields: dict[str, Any]
    #: Where it was last changed.
    line: int = 0
    #: Whether the script has saved this very system or put it to use, and the last such system that it was made from.
    is_finished: bool = False
    earlier: "Record | None" = None

    def changed(self, line: int, **fields: Any) -> "Record":
        return Record(self.kind, self.fields | fields, line, earlier=self if self.is_finished else self.earlier)


@dataclass(eq=False)
class Unknown(Exception):
    """What cannot be worked out. An expression raises it, and a variable holds it in place of a value."""

    cause: str
    line: int = 0
    #: The variable that the user could supply.
    name: str = ""
    #: Whether that name was called, and so may be a function. A variable that holds the result is the better name.
    is_call: bool = False
    #: Whether it stems from a loop that was cut short.
    is_long_loop: bool = False
    #: If it would have been a system, the line where that became unknown.
    stop: int = 0
    #: The system that it was made from.
    system: Record | None = None

    def but(self, **changes: Any) -> "Unknown":
        return dataclasses.replace(self, **changes)

    def as_plain(self) -> "Unknown":
        """The same, standing for no system."""
        return self.but(stop=0, system=None)


class Value(NamedTuple):
    """An array of two or more dimensions."""

    #: "number", "logical" and "char" hold floats. "string", "cell", "struct" and "function" hold objects.
    kind: str
    data: np.ndarray

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def items(self) -> list[Any]:
        """The elements in MATLAB's order, down the columns."""
        return self.data.ravel("F").tolist()


#: When parts are joined, the first of their kinds wins.
_KINDS = ("cell", "string", "struct", "function", "byte", "char", "number", "logical")
EMPTY = Value("number", np.zeros((0, 0)))
#: The subscript `:`, which MATLAB also takes as text.
ALL = Value("char", np.array([[float(ord(":"))]]))


def require_size(*lengths: float) -> None:
    if math.prod(max(each, 1) for each in lengths) > limits.MAX_SCRIPT_CELLS:
        raise Unknown(f"an array is past the limit of {limits.MAX_SCRIPT_CELLS:,} elements")


def known(value: Value | Unknown) -> Value:
    if isinstance(value, Unknown):
        raise value.with_traceback(None)
    return value


def shaped(kind: str, data: np.ndarray) -> Value:
    """As in MATLAB, there are at least two dimensions, and no further ones of length 1 at the end."""
    while data.ndim > 2 and data.shape[-1] == 1:
        data = data[..., 0]
    return Value(kind, data if data.ndim > 1 else data.reshape(1, data.size))


def numeric(data: Any) -> Value:
    array = np.asarray(data)
    return shaped("logical" if array.dtype == bool else "number", array.astype(float, copy=False))


def char(text: str) -> Value:
    require_size(len(text))
    return Value("char", np.array([list(map(ord, text))], float) if text else EMPTY.data)


def objects(kind: str, items: Iterable[Any]) -> Value:
    """A row of strings, cells, records or functions."""
    return shaped(kind, np.fromiter(items, object))


def numbers(value: Value) -> np.ndarray:
    if value.kind not in ("number", "logical", "char"):
        raise Unknown(f"expected numbers, found a {value.kind}")
    return value.data


def scalar(value: Value) -> float:
    if value.size != 1:
        raise Unknown(f"expected one number, found {value.size}")
    return numbers(value).item()


def whole(value: Value) -> int:
    if not scalar(value).is_integer():
        raise Unknown(f"expected a whole number, found {scalar(value):g}")
    return int(scalar(value))


def is_true(value: Value) -> bool:
    if np.isnan(numbers(value)).any():
        raise Unknown("NaN is neither true nor false")
    return bool(value.size and value.data.all())


def texts(value: Value) -> list[str]:
    """The rows of a character matrix, or the elements of a string array or a cell."""
    if value.kind == "char":
        return ["".join(map(chr, row)) for row in value.data.astype(int).tolist()] or [""]
    if value.kind not in ("string", "cell"):
        raise Unknown(f"expected text, found a {value.kind}")
    return value.items if value.kind == "string" else [text(known(each)) for each in value.items]


def text(value: Value) -> str:
    if len(found := texts(value)) != 1:
        raise Unknown(f"expected one piece of text, found {len(found)}")
    return found[0]


def number_as_text(number: float) -> str:
    """As num2str and string write it."""
    if not abs(number) < 1e15:
        raise Unknown(f"fistool does not write {number:g} as text")
    if number.is_integer():
        return str(int(number))
    return f"{number:.{max(math.floor(math.log10(abs(number))), 0) + 5}g}"


def as_strings(value: Value) -> Value:
    if value.kind == "char":
        return Value("string", objects("string", texts(value)).data.T)
    items = map(number_as_text, value.items) if value.kind == "number" else texts(value)
    return Value("string", np.fromiter(items, object).reshape(value.data.shape, order="F"))


def colon(start: float, step: float, stop: float) -> Value:
    """MATLAB forgives rounding at the far end, and counts from both ends toward the middle."""
    tolerance = 2 * np.finfo(float).eps * max(abs(start), abs(stop))
    span = (stop - start + math.copysign(tolerance, step)) / step if step else -1
    require_size(span)
    count = math.floor(span) if span >= 0 else -1
    last = stop if abs(start + count * step - stop) <= tolerance else start + count * step
    at = np.arange(count + 1)
    halves = [start + at * step, last - (count - at) * step]
    return numeric(np.select([2 * at < count, 2 * at > count], halves, (start + last) / 2))


_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    ".*": np.multiply,
    "./": np.divide,
    ".^": np.power,
    "==": np.equal,
    "~=": np.not_equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}


def _padded(data: np.ndarray, dimensions: int) -> np.ndarray:
    return data.reshape(data.shape + (1,) * (dimensions - data.ndim))


def elementwise(function: Callable[..., Any], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if left.shape != right.shape:
        left, right = _padded(left, right.ndim), _padded(right, left.ndim)
        require_size(*np.broadcast_shapes(left.shape, right.shape))
    return function(left, right)


def operate(operator: str, left: Value, right: Value) -> Value:
    if "string" in (left.kind, right.kind) and operator in ("+", "==", "~="):
        result = elementwise(_OPERATORS[operator], as_strings(left).data, as_strings(right).data)
        if operator != "+":
            return numeric(result)
        require_size(sum(map(len, result.flat)) / 10)
        return Value("string", result)
    first, second = numbers(left), numbers(right)
    if operator == "*" and 1 not in (left.size, right.size) and first.ndim == second.ndim == 2:
        require_size(first.size * second.shape[1] / 100)
        require_size(len(first), second.shape[1])
        return numeric(first @ second)
    is_elementwise = {"*": 1 in (left.size, right.size), "/": right.size == 1, "^": left.size == right.size == 1}
    if is_elementwise.get(operator):
        operator = f".{operator}"
    if operator not in _OPERATORS:
        raise Unknown(f"fistool does not work out '{operator}' on matrices")
    return numeric(elementwise(_OPERATORS[operator], first, second))


def transposed(value: Value) -> Value:
    return Value(value.kind, value.data.transpose(1, 0))


def joined(parts: Sequence[Value], axis: int) -> Value:
    """The parts below each other (axis 0) or side by side (axis 1)."""
    require_size(sum(part.size for part in parts))
    kinds = {part.kind for part in parts}
    if "cell" in kinds:
        parts = [part if part.kind == "cell" else objects("cell", [part]) for part in parts if part.size]
    elif "string" in kinds:
        parts = list(map(as_strings, parts))
    filled = [part for part in parts if part.size]
    kind = min({part.kind for part in filled} or kinds or {"number"}, key=_KINDS.index)
    if len({part.kind for part in filled}) > 1 and kind not in ("char", "number"):
        raise Unknown("these kinds of value cannot be joined")
    if not filled:
        return Value(kind, max((part.data for part in parts), key=lambda data: sum(data.shape), default=EMPTY.data))
    if len({part.data.shape[1 - axis] for part in filled}) > 1:
        raise Unknown("the rows of a matrix differ in length" if axis == 0 else "the parts of a row differ in height")
    return Value(kind, np.concatenate([part.data for part in filled], axis))


def extents(value: Value, count: int) -> tuple[int, ...]:
    """The lengths that this many subscripts see. The last one runs through all the dimensions that remain."""
    shape = value.data.shape + (1,) * count
    return (*shape[: count - 1], math.prod(shape[count - 1 :]))


def _is_all(subscript: Value) -> bool:
    return subscript.kind == "char" and subscript.items == ALL.items


def _positions(subscript: Value, length: int) -> np.ndarray:
    """Counted from 0."""
    if _is_all(subscript):
        return np.arange(length)
    flat = numbers(subscript).ravel("F")
    if subscript.kind == "logical":
        return np.flatnonzero(flat)
    if not all(each >= 1 and each.is_integer() for each in flat.tolist()):
        raise Unknown("an index is not a whole number from 1")
    require_size(flat.max(initial=0))
    return flat.astype(int) - 1


def is_within(value: Value, subscripts: Sequence[Value]) -> bool:
    pairs = zip(subscripts, extents(value, len(subscripts)), strict=True)
    return all(_positions(each, length).max(initial=-1) < length for each, length in pairs)


def indexed(value: Value, subscripts: Sequence[Value]) -> Value:
    lengths = extents(value, len(subscripts))
    positions = list(map(_positions, subscripts, lengths))
    require_size(*map(len, positions))
    try:
        found = value.data.reshape(lengths, order="F")[np.ix_(*positions)]
    except IndexError:
        raise Unknown("an index is past the end of its array") from None
    if len(subscripts) > 1:
        return shaped(value.kind, found)
    (subscript,) = subscripts
    shape = subscript.data.shape
    if subscript.kind == "logical":
        shape = (found.size,) * 2 if subscript.size == 1 else (1, -1) if shape == (1, subscript.size) else (-1, 1)
    if _is_all(subscript):
        shape = (-1, 1)
    elif value.size != 1 and value.data.ndim == len(shape) == 2 and 1 in value.data.shape and 1 in shape:
        shape = (1, -1) if len(value.data) == 1 else (-1, 1)  # a vector keeps its direction
    return Value(value.kind, found.reshape(shape, order="F"))


def filled(kind: str, shape: Sequence[int]) -> Value:
    """An array of what MATLAB puts in the gaps when one grows."""
    require_size(*shape)
    blank = {"cell": EMPTY, "struct": Record("struct", {}), "string": ""}.get(kind)
    data = np.zeros(shape, float if blank is None else object)
    if blank is not None:
        data.fill(blank)
    return shaped(kind, data)


def assigned(value: Value, subscripts: Sequence[Value], new: Value) -> Value:
    """The array after value(subscripts) = new, grown if need be."""
    if value.kind == "string":
        new = as_strings(new)
    if {value.kind, new.kind} == {"number", "logical"} and value.size:
        kind = "number"
    elif value.kind == new.kind or (value.kind != "cell" and not value.size):
        kind = new.kind
    else:
        raise Unknown(f"fistool does not put a {new.kind} into an array of another kind")
    count = len(subscripts)
    old = lengths = extents(value, count)
    if not any(value.data.shape) and count > 1:  # in [], each `:` takes a length from the new part
        sides = new.data.shape if all(map(_is_all, subscripts[:2])) else [each for each in new.data.shape if each != 1]
        remaining = iter(sides)
        lengths = tuple(next(remaining, 1) if _is_all(each) or each.size != 1 else 0 for each in subscripts)
    positions = list(map(_positions, subscripts, lengths))
    block = tuple(map(len, positions))
    fits = block == (new.size,) or [each for each in block if each != 1] == list(new.data.squeeze().shape)
    if new.size != 1 and not fits:
        raise Unknown("the two sides of an assignment differ in size")
    grown = tuple(max(length, each.max(initial=-1) + 1) for length, each in zip(old, positions, strict=True))
    shape = value.data.shape if grown == old else grown
    if grown != old and (count < value.data.ndim or 0 in block):
        if count > 1 or value.data.ndim > 2 or min(value.data.shape) > 1 or len(value.data) > 1 > value.size:
            raise Unknown("an array cannot grow by this index")
        shape = (grown[0], 1) if len(value.data) > 1 else (1, grown[0])
    result = filled(kind, grown).data.reshape(grown)
    result[tuple(map(slice, old))] = value.data.reshape(old, order="F")
    result[np.ix_(*positions)] = new.data.reshape(block if new.size != 1 else (1,) * count, order="F")
    return shaped(kind, result.reshape(shape, order="F"))


def deleted(value: Value, subscripts: Sequence[Value]) -> Value:
    """The array after value(subscripts) = []."""
    axes = [at for at, each in enumerate(subscripts) if not _is_all(each)] or [0]
    if len(axes) > 1 or not is_within(value, subscripts) or len(subscripts) not in (1, value.data.ndim):
        raise Unknown("only whole rows or columns that exist can be deleted")
    lengths, axis = extents(value, len(subscripts)), axes[0]
    rest = np.delete(value.data.reshape(lengths, order="F"), _positions(subscripts[axis], lengths[axis]), axis)
    if rest.size == value.size:
        return value
    is_column = rest.ndim == 1 and value.data.shape[1:] == (1,) and value.size > 1
    return shaped(value.kind, rest[:, None] if is_column else rest)
