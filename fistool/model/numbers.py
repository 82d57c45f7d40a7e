"""The numbers of a system: checking those that a user gives, and spelling them so that they read back exactly."""

import math
from collections.abc import Iterable
from typing import Any

from fistool.errors import ModelError, excerpt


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
