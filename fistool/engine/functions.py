"""From the names in a system to functions on arrays, built in or the user's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.model import FIS, Array, System
from fistool.model.definition import BUILT_IN_NAMES
from fistool.model.operators import OPERATORS, Combine, storing
from fistool.model.system import METHOD_FIELDS


def user_defined(fis: FIS) -> list[str]:
    """The names of the user-defined functions that the system uses."""
    used = {getattr(fis, field) for field in (*METHOD_FIELDS, "type_reduction")}
    used.update(term.shape for variable in fis.inputs + fis.outputs for term in variable.terms)
    return [name for name in fis.functions if name in used]


def _missing(names: list[str]) -> ModelError:
    return ModelError(
        f"the system needs the user-defined function {listing(names)}{suggestion(names[0], BUILT_IN_NAMES)},"
        f" which only its author has: put a built-in one in its place, or supply it in Python with"
        f" fis.with_functions({names[0]}=...)"
    )


def require_functions(fis: FIS) -> None:
    if missing := [name for name in user_defined(fis) if fis.functions[name] is None]:
        raise _missing(missing)


def require_built_in(system: System) -> None:
    if names := [name for fis in system.systems for name in user_defined(fis)]:
        raise ModelError(
            f"the user-defined function {listing(names)} cannot be turned into code: put a built-in shape or method"
            " in its place, or evaluate the system in Python"
        )


def call_user(fis: FIS, name: str, shape: tuple[int, ...], *arguments: Any) -> Array:
    """A user's function, with its answer checked. Arguments are copied, so that it may change them."""
    function: Callable[..., Any] | None = fis.functions[name]
    if function is None:
        raise _missing([name])
    answer = function(*(np.array(argument) for argument in arguments))
    try:
        if answer is not None:
            return np.asarray(answer, dtype=float).reshape(shape)
    except (TypeError, ValueError):
        pass
    raise ModelError(f"the function {name!r}: expected a result of shape {shape}, found {excerpt(answer)}")


def combiner(fis: FIS, name: str) -> Combine:
    if name in OPERATORS:
        return OPERATORS[name].combine

    def combine(a: Array, b: Array) -> Array:
        a, b = np.broadcast_arrays(a, b)
        return call_user(fis, name, a.shape, a, b)

    return storing(combine)
