"""The one family of errors and warnings that users see."""

import difflib
import inspect
import math
import string
import sys
import warnings
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

_PACKAGE = str(Path(__file__).parent)


class Option(NamedTuple):
    """A setting that would resolve an error, with the value to give it if that is known, or a call that would."""

    name: str
    value: str = ""

    @property
    def is_call(self) -> bool:
        """Whether the name is Python, such as `fistool.fit`, for which an interface may have a command or a control."""
        return not self.name.isidentifier()

    def as_keyword(self) -> str:
        """The option as it is written in Python, such as `header=2`."""
        if self.is_call:
            return self.name
        name = "variable" if self.name == "matrix" else self.name  # `read_table` and `read` share the keyword
        is_literal = not self.value or self.value.isdecimal() or self.value == "True"
        return f"{name}={self.value}" if is_literal else f'{name}="{self.value}"'


class Message(Exception):
    """What happened, and advice in which each interface spells the options in its own way.

    The advice is a template whose fields are options: "choose one with {sheet}", or "give {header:0}" with a value.
    A field may also be a call: "use {fistool.fit}". Users' text belongs in the message, never in the advice.
    """

    def __init__(self, message: str = "", *, advice: str = "") -> None:
        super().__init__(message)
        self.message, self.advice = message, advice

    def _parts(self) -> list[tuple[str, Option | None]]:
        fields = string.Formatter().parse(self.advice)
        return [(text, Option(name, value or "") if name else None) for text, name, value, _ in fields]

    @property
    def options(self) -> tuple[Option, ...]:
        return tuple(option for _, option in self._parts() if option)

    def worded(self, spell: Callable[[Option], str]) -> str:
        """The message and its advice, with each option written by `spell`."""
        advice = "".join(text + (spell(option) if option else "") for text, option in self._parts())
        return f"{self.message}; {advice}" if advice else str(self.message)

    def __str__(self) -> str:
        return self.worded(Option.as_keyword)


class FistoolError(Message, ValueError):
    """Something that the user can put right; the message says where and how."""


class ModelError(FistoolError):
    """A system is not valid, or cannot do what was asked.

    `place` locates the fault with indices from 0: ("rules", 3), ("inputs", 0, 2) for a term, ("and_method",).
    """

    def __init__(self, message: str, place: tuple[str | int, ...] = (), *, advice: str = "") -> None:
        super().__init__(message, advice=advice)
        self.place = place


class FormatError(FistoolError):
    """A file or a text cannot be read."""

    def __init__(self, cause: str, source: str | None = None, line: int | None = None, *, advice: str = "") -> None:
        where = source
        if line:
            where = f"{source}, line {line}" if source else f"line {line}"
        super().__init__(f"{where}: {cause}" if where else cause, advice=advice)
        self.cause, self.source, self.line = cause, source, line


class DataError(FistoolError):
    """Rows of data do not fit the system or the task."""


class GapError(DataError):
    """A row lacks a number or a class, or its number is infinite."""


class FistoolWarning(Message, UserWarning):
    """The result stands, but deserves a look."""


def warn(message: str, *, advice: str = "") -> None:
    """Warn, pointing at the first caller outside fistool."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(FistoolWarning(message, advice=advice), stacklevel=level)


def counted(number: int, noun: str) -> str:
    """The number with its noun, as in '1 rule' and '2 rules'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def excerpt(value: object, width: int = 60) -> str:
    """A value quoted for a message, cut short if it is long."""
    try:
        text = repr(value)
    except ValueError:  # Python refuses to print an integer of over 4,300 digits
        return "a number with thousands of digits"
    return text if len(text) <= width else text[: width - 3] + "..."


def listing(names: Iterable[object], most: int = 15) -> str:
    """Names quoted for a message, the first few if there are many."""
    names = list(names)
    if not names:
        return "none"
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(excerpt, names[:most])) + rest


def suggestion(found: object, known: Iterable[str]) -> str:
    """The text ' (did you mean ...?)' if a known name is close to `found`, and otherwise an empty text."""
    close = difflib.get_close_matches(found, list(known), n=1) if isinstance(found, str) else []
    return f" (did you mean {close[0]!r}?)" if close else ""


def require_choice(option: str, found: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of its choices."""
    if not isinstance(found, str) or found not in choices:
        hint = suggestion(found, choices)
        raise FistoolError(f"{option}: expected one of {listing(choices)}, found {excerpt(found)}{hint}")


def require_count(option: str, found: Any, least: int = 1) -> int:
    """Refuse what is not a whole number from `least` upward."""
    if isinstance(found, bool) or not isinstance(found, Integral) or int(found) < least:
        raise FistoolError(f"{option}: expected a whole number from {least}, found {excerpt(found)}")
    if int(found) > sys.float_info.max:
        raise FistoolError(f"{option}: the number is too large, found {excerpt(found)}")
    return int(found)


def require_number(option: str, found: Any, low: float, high: float = math.inf, *, above: bool = False) -> float:
    """Refuse what is not a finite number from `low`, or above it, up to `high`."""
    try:
        number = float(found) if isinstance(found, Real) else math.nan
    except OverflowError:
        number = math.inf
    if not (math.isfinite(number) and (low < number <= high or (number == low and not above))):
        span = f"{'above' if above else 'from'} {low:g}" + (f" up to {high:g}" if high < math.inf else "")
        raise FistoolError(f"{option}: expected a number {span}, found {excerpt(found)}")
    return number
