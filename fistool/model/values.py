"""What the model's immutable classes share: refusing a change, making a changed copy, and keeping derived results."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, TypeVar

from fistool.errors import ModelError, listing, suggestion

T = TypeVar("T")


def _refuse_assignment(value: object, name: str, _: object) -> None:
    raise dataclasses.FrozenInstanceError(
        f"cannot set {name!r}, as a {type(value).__name__} never changes: fis.replace(...), fis.with_variable(...),"
        " fis.with_term(...) and fis.with_rules(...) give a new system"
    )


def explains_assignment(kind: type[T]) -> type[T]:
    """Make a frozen dataclass tell whoever assigns to it what to do instead. Its own body may not define that."""
    kind.__setattr__ = _refuse_assignment  # type: ignore[method-assign]
    return kind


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
