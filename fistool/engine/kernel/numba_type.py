"""Lets a user's Numba function call a compiled system, given as an argument or named as a global."""

import inspect
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.core.typing import signature
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from fistool import __version__
from fistool.engine.kernel.callers import one_row
from fistool.engine.kernel.intrinsics import ints_at
from fistool.engine.kernel.machine import inner
from fistool.engine.kernel.trouble import ERRORS, REPORTER, WANTED, report


@numba.njit
def _report(address: int, status: int, row: tuple[float, ...]) -> None:
    header = ints_at(address)
    wanted, errors, reporter = header[WANTED], header[ERRORS], header[REPORTER]
    with numba.objmode(left="int32"):
        left = report(wanted, errors, reporter, status, row)
    header[WANTED] = left


class CompiledType(types.Callable):
    """Systems with the same inputs and as many outputs share a type, so a function that takes one is compiled once."""

    #: Set by `compiled_type`. Numba's cache on disk stores a type without it.
    function: Any

    def __init__(self, arguments: Sequence[str], outputs: int) -> None:
        self.version, self.arguments, self.outputs = __version__, arguments, outputs
        super().__init__(f"fistool.compile({', '.join(arguments)}) -> {outputs}, {__version__}")

    @property
    def key(self) -> Any:
        return self.version, self.arguments, self.outputs  # code in Numba's cache on disk knows one layout of a block

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "function"}

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        named = inspect.Signature(
            [inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in self.arguments]
        )
        named.bind(*args, **kws)
        if not all(isinstance(each, types.Number | types.Boolean) for each in (*args, *kws.values())):
            raise numba.TypingError(f"inside Numba, a compiled system takes one number for each of {self.arguments}")
        result = types.float64 if self.outputs == 1 else types.UniTuple(types.float64, self.outputs)
        return signature(result, *[types.float64] * len(self.arguments), recvr=self).replace(pysig=named)

    def get_call_signatures(self) -> tuple[list, bool]:
        return [], False

    def get_impl_key(self, sig: Any) -> type:
        return CompiledType


@lru_cache(maxsize=64)
def compiled_type(arguments: Sequence[str], outputs: int) -> CompiledType:
    kind = CompiledType(arguments, outputs)  # Numba gives back an equal type if it has one
    kind.function = inner(one_row(outputs, _report), forceinline=True)
    return kind


@register_model(CompiledType)
class _Value(models.StructModel):
    """A block's address, and what keeps the block alive for as long as a generator or a list holds it."""

    def __init__(self, manager: Any, kind: CompiledType) -> None:
        super().__init__(manager, kind, [("address", types.intp), ("owner", types.MemInfoPointer(types.voidptr))])


@unbox(CompiledType)
def _as_argument(kind: CompiledType, compiled: Any, c: Any) -> NativeValue:
    value = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    address = c.pyapi.object_getattr_string(compiled, "address")
    value.address = c.unbox(types.intp, address).value
    c.pyapi.decref(address)
    value.owner = c.pyapi.nrt_meminfo_new_from_pyobject(cgutils.get_null_value(cgutils.voidptr_t), compiled)
    return NativeValue(value._getvalue())


@lower_constant(CompiledType)
def _as_global(context: Any, builder: Any, kind: CompiledType, compiled: Any) -> Any:
    """As with a global array, the user's machine code gets a copy, so that it depends on no Python object."""
    block = compiled.block.tobytes()
    name = f"fistool.block.{sha256(block).hexdigest()}"  # Numba keeps one constant for each name
    copy = context.insert_unique_const(builder.module, name, cgutils.make_bytearray(block))
    copy.global_constant, copy.align = False, 8  # the header changes with each warning
    # A run-time address stops cache=True from storing the copy, which would outlast a change to the system's file.
    zero = builder.ptrtoint(context.add_dynamic_addr(builder, 0, info=name), cgutils.intp_t)
    value = cgutils.create_struct_proxy(kind)(context, builder)
    value.address = builder.add(builder.ptrtoint(copy, cgutils.intp_t), zero)
    return value._getvalue()


@lower_builtin(CompiledType, CompiledType, types.VarArg(types.float64))
def _call(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    kind, row = sig.args[0], types.UniTuple(types.float64, len(values) - 1)
    function = types.Dispatcher(kind.function)
    resolved = function.get_call_type(context.typing_context, (types.intp, row), {})
    call = context.get_function(function, resolved)
    address = cgutils.create_struct_proxy(kind)(context, builder, values[0]).address
    return call(builder, [address, context.make_tuple(builder, row, values[1:])])
