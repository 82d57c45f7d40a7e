"""Pointers for Numba, through its extension interface. Unlike arrays, they cost nothing to make or to pass."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fistool.engine.kernel.trouble import ENTRY_OFFSET

FLOATS, INTS = types.CPointer(types.float64), types.CPointer(types.int32)

#: The signature of `infer`: the status, from a block's address, the inputs and the outputs.
INFER = types.intp(types.intp, FLOATS, FLOATS)


def _zeros(typing: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        cells = cgutils.alloca_once(builder, context.get_data_type(types.float64), size=length.literal_value)
        cgutils.memset(builder, cells, context.get_constant(types.intp, 8 * length.literal_value), 0)
        return cells

    return (FLOATS(length), generate) if isinstance(length, types.IntegerLiteral) else None


def _copy(typing: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), context.get_value_type(FLOATS))

    return FLOATS(row), generate


def _pointer_to(kind: Any) -> Any:
    @intrinsic
    def pointer(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(kind))

        return kind(types.intp), generate

    return pointer


def _call_infer(typing: Any, address: Any, inputs: Any, outputs: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        entry = context.get_function_pointer_type(types.ExternalFunctionPointer(INFER, get_pointer=id))
        place = builder.add(arguments[0], context.get_constant(types.intp, ENTRY_OFFSET))
        return builder.call(builder.load(builder.inttoptr(place, entry.as_pointer())), arguments)

    return INFER, generate


#: Calls the `infer` whose address the block holds.
call_infer: Any = intrinsic(_call_infer)

#: A pointer to this many zeros on the stack. An array from the heap would cost as much as a small system.
stack: Any = intrinsic(prefer_literal=True)(_zeros)

#: A pointer to a copy of a tuple of floats, which is slow to index by a variable.
stack_copy: Any = intrinsic(_copy)

#: From an address.
floats_at, ints_at = _pointer_to(FLOATS), _pointer_to(INTS)
