"""Three things that compiled systems need and Numba does not offer, through its extension interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic(prefer_literal=True)
def stack(typing: Any, length: Any) -> Any:
    """A pointer to this many zeros on the stack. An array from the heap would cost as much as a small system."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        cells = cgutils.alloca_once(builder, context.get_data_type(types.float64), size=length.literal_value)
        cgutils.memset(builder, cells, context.get_constant(types.intp, 8 * length.literal_value), 0)
        return cells

    return (types.CPointer(types.float64)(length), generate) if isinstance(length, types.IntegerLiteral) else None


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """A pointer to the data of a constant array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


def caller(function: Callable[[int, int], None], wanted: np.ndarray) -> Any:
    """For compiled code: call a Python function with (status, a pointer's address) if status & wanted[0].

    Unlike `numba.objmode`, this calls the very object and not a copy, and sees later changes to `wanted`.
    """

    @intrinsic
    def call(typing: Any, status_type: Any, row_type: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            status, row = arguments
            address = context.add_dynamic_addr(builder, wanted.ctypes.data, info="status bits")
            bits = builder.load(builder.bitcast(address, status.type.as_pointer()))
            with cgutils.if_unlikely(builder, cgutils.is_true(builder, builder.and_(bits, status))):
                python = context.get_python_api(builder)
                lock = python.gil_ensure()
                target = builder.bitcast(context.add_dynamic_addr(builder, id(function), info="callee"), python.pyobj)
                numbers = status, builder.ptrtoint(row, status.type)
                boxed = [python.long_from_longlong(number) for number in numbers]
                result = python.call_function_objargs(target, boxed)
                for each in (*boxed, result):
                    python.decref(each)
                python.gil_release(lock)
                with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
                    context.call_conv.return_exc(builder)
            return context.get_dummy_value()

        return types.none(types.int64, row_type), generate

    return call
