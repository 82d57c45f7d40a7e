"""Numbers and names in a system: checking them, finding them and writing them. Also the base of immutable values."""

import dataclasses
import keyword
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from fistool.errors import ModelError, excerpt, listing, suggestion


def finite_numbers(values: Any, what: str) -> tuple[float, ...]:
    """One number or several, as a tuple of finite floats. `what` names them in the error for anything else."""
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


#: The characters that would end a line of a file, or that cannot be encoded.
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
    found = [at for at, name in enumerate(names) if name == key]
    if not found:
        found = [at for at, name in enumerate(names) if name.casefold() == key.casefold()]
    if len(found) > 1:
        numbers = " or ".join(f"#{at + 1}" for at in found[:5])
        raise ModelError(f"more than one {what} is called {excerpt(key)}: give its number, {numbers}")
    if not found:
        raise ModelError(f"no {what} is called {excerpt(key)}{suggestion(key, names)}; known: {listing(names)}")
    return found[0]


_LONGEST_IDENTIFIER = 40


def identifier(name: str, fallback: str) -> str:
    """The name in lower-case ASCII letters, digits and single underscores, starting with a letter."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    word = "_".join(re.findall("[a-z0-9]+", letters))[:_LONGEST_IDENTIFIER].rstrip("_")
    return word if word[:1].isalpha() else f"{fallback}_{word}".rstrip("_")


def identifiers(names: Iterable[str], fallback: str, reserved: Collection[str] = ()) -> list[str]:
    """A different identifier for each name."""
    return distinct_words((identifier(name, f"{fallback}{at}") for at, name in enumerate(names, 1)), reserved)


def distinct_words(words: Iterable[str], reserved: Collection[str]) -> list[str]:
    """The words, with its position (from 1) after each one that is reserved or repeated, in any letter case."""
    taken, distinct = set(reserved), []
    for position, word in enumerate(words, 1):
        while word.lower() in taken:
            word += f"_{position}"
        taken.add(word.lower())
        distinct.append(word)
    return distinct


def python_arguments(names: Iterable[str], reserved: Collection[str]) -> list[str]:
    """Each name itself if Python accepts it as an argument, and otherwise an identifier made from it."""
    names = list(names)
    taken = {*reserved, *keyword.kwlist}
    arguments = identifiers(names, "x", taken | set(names))
    for at, name in enumerate(names):
        if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name not in taken:
            arguments[at] = name
            taken.add(name)
    return arguments


T = TypeVar("T")


def require_fields(value: object, changes: Mapping[str, Any], fields: Collection[str]) -> None:
    """Refuse a change to a field that the value does not have."""
    if unknown := changes.keys() - fields:
        name, kind = min(unknown), type(value).__name__
        raise ModelError(f"{kind} has no field {name!r}{suggestion(name, fields)}; it has {listing(fields)}")


def replaced(value: Any, changes: Mapping[str, Any]) -> Any:
    """As `dataclasses.replace`, with a helpful message for a misspelt field."""
    require_fields(value, changes, [field.name for field in dataclasses.fields(value)])
    return dataclasses.replace(value, **changes)


_CACHE_SIZE = 32


class Immutable:
    """A value that never changes, and so can cache what is computed from it."""

    def derived(self, build: Callable[..., T], *arguments: Any) -> T:
        """The cached result of `build(self, *arguments)`. A full cache is emptied, so its memory stays bounded."""
        try:
            return self._cache[build, arguments]
        except KeyError:
            pass
        result = build(self, *arguments)
        if len(self._cache) >= _CACHE_SIZE:
            self._cache.clear()
        return self._cache.setdefault((build, arguments), result)

    @cached_property
    def _cache(self) -> dict[Any, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}
