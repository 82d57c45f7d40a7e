"""A misspelt keyword is refused with the name that was probably meant."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeVar

from fistool.errors import FistoolError, listing, suggestion

T = TypeVar("T")


def _known(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    named = (each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
    return [name for name in named if name not in ("self", "cls")]


def refuse_keywords(function: Callable[..., Any], unknown: Iterable[str]) -> NoReturn:
    """For a function that cannot afford a wrapper: it takes `**unknown`, and calls this if there are any."""
    name, known = min(unknown), _known(function)
    label = function.__qualname__.removesuffix(".__init__")
    raise FistoolError(f"{label}() has no option {name!r}{suggestion(name, known)}; it takes {listing(known, 30)}")


def checks_keywords(public: T) -> T:
    """The function, or the class with its constructor and public methods, refusing unknown keywords by name.

    A function that takes `**keywords` is left as it is, and checks its own.
    """
    if inspect.isclass(public):
        for name, member in list(vars(public).items()):
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(public, name, checks_keywords(member))
    if not inspect.isfunction(public) or public.__code__.co_flags & inspect.CO_VARKEYWORDS:
        return public

    @functools.wraps(public)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        try:
            return public(*arguments, **keywords)
        except TypeError:
            if not (unknown := keywords.keys() - _known(public)):
                raise
        refuse_keywords(public, unknown)

    return checked  # type: ignore[return-value]


def published(value: Any, package: dict[str, Any], name: str) -> Any:
    """Keep a lazily imported name in its package's globals, with its keywords checked."""
    checked = checks_keywords(value)
    if checked is not value:
        checked.__module__ = package["__name__"]  # where pickle finds this very function
    package[name] = checked
    return checked
