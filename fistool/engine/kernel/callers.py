"""The machine code that calls a system's `infer`, whose address it reads from the block.

Calling by address lets all systems with as many inputs and outputs share this code, and spares LLVM from optimising
each system again inside each caller.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fistool.engine.kernel.inference import NO_RULE, OUT_OF_RANGE
from fistool.engine.kernel.intrinsics import call_infer, floats_at, ints_at, stack, stack_copy
from fistool.engine.kernel.machine import inner, njit
from fistool.engine.kernel.trouble import WANTED, Trouble


def one_row(outputs: int, on_trouble: Any) -> Callable[..., Any]:
    """A function of (a block's address, a tuple of inputs), to be compiled. It gives a float or a tuple."""

    def one_row(address: int, row: tuple[float, ...]) -> Any:
        found = stack(outputs)
        status = call_infer(address, stack_copy(row), found)
        if status & ints_at(address)[WANTED]:
            on_trouble(address, status, row)
        if outputs == 1:
            return found[0]
        return to_fixed_tuple(numba.carray(found, outputs), outputs)  # type: ignore[call-arg]

    return one_row


@inner
def _stop(address: int, status: int, inputs: Any) -> None:
    # One bit at a time, since Numba leaks memory for an exception whose argument is not a constant.
    if status & ints_at(address)[WANTED] & OUT_OF_RANGE:
        raise Trouble(OUT_OF_RANGE)
    raise Trouble(NO_RULE)


@cache
def _dispatcher(inputs: int, outputs: int) -> Any:
    row = "".join(f"x{at}, " for at in range(inputs))
    scope = {"one_row": inner(one_row(outputs, _stop), inline="always")}
    function = eval(f"lambda address, {row}: one_row(address, ({row}))", scope)
    return njit((numba.intp, *[numba.float64] * inputs), no_cfunc_wrapper=True)(function)


def from_python(inputs: int, outputs: int) -> Callable[..., Any]:
    """`one_row` with an argument for each input, which Numba takes in more quickly than a tuple. Raises Trouble."""
    dispatcher = _dispatcher(inputs, outputs)
    # The dispatcher's search for a fitting signature would cost as much as the call.
    return dispatcher.get_overload(dispatcher.signatures[0])


@njit(nogil=True, no_cfunc_wrapper=True)
def many_rows(address: int, columns: np.ndarray, results: np.ndarray, statuses: np.ndarray) -> None:
    """Fill (rows, outputs) and each row's status from (inputs, rows), without the interpreter's lock."""
    given = np.empty(len(columns))
    inputs, outputs, step = floats_at(given.ctypes.data), results.ctypes.data, results.strides[0]
    for row in range(len(statuses)):
        for at in range(len(columns)):
            given[at] = columns[at, row]
        statuses[row] = call_infer(address, inputs, floats_at(outputs + row * step))
