"""What the model's immutable classes share: refusing a change, making a changed copy, and keeping derived results."""

import dataclasses
import keyword
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from fistool.errors import ModelError, excerpt, listing, suggestion

# The numbers of a system: checking those that a user gives, and spelling them so that they read back exactly.


def finite_numbers(values: Any, what: str) -> tuple[float, ...]:
    """One number or several, as a tuple. `what` names them in the message if they are anything else."""
    try:
        if isinstance(values, (str, bytes)):
            raise TypeError
        numbers = tuple(map(float, values)) if isinstance(values, (tuple, Iterable)) else (float(values),)
        if all(map(math.isfinite, numbers)):
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise ModelError(f"{what}: expected finite numbers, found {excerpt(values)}")


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value)).removesuffix(".0")


def vector_text(values: Iterable[float]) -> str:
    """The numbers in brackets. They are spelt as by `number_text`, but in one pass, as a file may hold millions."""
    return f"[{' '.join(map(repr, map(float, values)))}]".replace(".0 ", " ").replace(".0]", "]")


# Which names a system may hold, and finding a variable, a term or a member by its name.


#: What would end a line of a file, or cannot be encoded.
UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def require_name(name: object, owner: str) -> None:
    if not isinstance(name, str) or (not name.isprintable() and UNPRINTABLE.search(name)):
        raise ModelError(f"{owner} name: expected one line of text, found {excerpt(name)}")


def find(key: str | int, names: Sequence[str], what: str) -> int:
    """The position, from 0, of a name (in any letter case) or of a number counted from 1."""
    if not isinstance(key, str):
        if key in range(1, len(names) + 1):
            return int(key) - 1
        raise ModelError(f"there is no {what} number {excerpt(key)}: they run from 1 to {len(names)}")
    found = [at for at, name in enumerate(names) if name == key] or [
        at for at, name in enumerate(names) if name.casefold() == key.casefold()
    ]
    if len(found) > 1:
        numbers = " or ".join(f"#{at + 1}" for at in found[:5])
        raise ModelError(f"more than one {what} is called {excerpt(key)}: give its number, {numbers}")
    if not found:
        raise ModelError(f"no {what} is called {excerpt(key)}{suggestion(key, names)}; known: {listing(names)}")
    return found[0]


_LONGEST_IDENTIFIER = 40


def identifier(name: str, fallback: str) -> str:
    """Lower-case ASCII letters, digits and single underscores, starting with a letter."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    word = "_".join(re.findall("[a-z0-9]+", letters))[:_LONGEST_IDENTIFIER].rstrip("_")
    return word if word[:1].isalpha() else f"{fallback}_{word}".rstrip("_")


def identifiers(names: Iterable[str], fallback: str, reserved: Collection[str] = ()) -> list[str]:
    """A different identifier for each name. One that is taken gets its position, from 1."""
    taken, words = set(reserved), []
    for position, name in enumerate(names, 1):
        word = identifier(name, f"{fallback}{position}")
        while word in taken:
            word += f"_{position}"
        taken.add(word)
        words.append(word)
    return words


def python_arguments(names: Iterable[str], reserved: Collection[str]) -> list[str]:
    """Each name as it stands if Python takes it for an argument, and otherwise an identifier made from it."""
    names = list(names)
    taken = {*reserved, *keyword.kwlist}
    plain = [re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name not in taken for name in names]
    made = identifiers(names, "x", taken | set(names))
    seen: set[str] = set()
    for at, name in enumerate(names):
        if plain[at] and name not in seen:
            made[at] = name
        seen.add(name)
    return made


T = TypeVar("T")


def require_fields(value: object, changes: Mapping[str, Any], fields: Collection[str]) -> None:
    for name in changes.keys() - fields:
        kind = type(value).__name__
        raise ModelError(f"{kind} has no field {name!r}{suggestion(name, fields)}; it has {listing(fields)}")


def replaced(value: Any, changes: Mapping[str, Any]) -> Any:
    """As `dataclasses.replace`, with a helpful message for a misspelt field."""
    require_fields(value, changes, [field.name for field in dataclasses.fields(value)])
    return dataclasses.replace(value, **changes)


class Unchanging:
    """A value that never changes, and so can keep what is worked out from it."""

    def derived(self, build: Callable[..., T], *arguments: Any) -> T:
        """`build(self, *arguments)`, worked out once."""
        try:
            return self._derived[build, arguments]
        except KeyError:
            pass
        return self._derived.setdefault((build, arguments), build(self, *arguments))

    @cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_derived"}
