"""Warnings reach the page through the listener of the thread that raised them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from fistool.errors import FistoolWarning

_listener: ContextVar[Callable[[Any], object] | None] = ContextVar("listener", default=None)


@contextmanager
def hearing(listener: Callable[[Any], object]) -> Iterator[None]:
    """Pass this thread's warnings to the listener, within `routing_warnings`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def unheard() -> AbstractContextManager[None]:
    """Drop this thread's warnings."""
    return hearing(lambda _: None)


@contextmanager
def routing_warnings() -> Iterator[None]:
    """Set once for the whole process, since Python's own filters cannot tell one thread from another."""

    def route(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (listener := _listener.get()) and issubclass(category, FistoolWarning):
            listener(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", FistoolWarning)
        warnings.showwarning = route
        yield
