"""Lets a user's Numba function call a compiled system, given as an argument or named as a global."""

import inspect
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.core.typing import signature
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from fistool.engine.kernel.intrinsics import ints_at
from fistool.engine.kernel.machine import Machine, inner
from fistool.engine.kernel.trouble import ERRORS, REPORTER, WANTED, report


@numba.njit
def _report(address: int, status: int, row: tuple[float, ...]) -> None:
    header = ints_at(address)
    wanted, errors, reporter = header[WANTED], header[ERRORS], header[REPORTER]
    with numba.objmode(left="int32"):
        left = report(wanted, errors, reporter, status, row)
    header[WANTED] = left


class CompiledType(types.Callable):
    """Systems of one structure share a type, so a function that takes one is compiled once. A value is an address."""

    def __init__(self, machine: Machine, arguments: Sequence[str]) -> None:
        self.machine, self.arguments = machine, arguments
        self.function = inner(machine.one_row(_report), forceinline=True)
        super().__init__(f"fistool.compile({', '.join(arguments)})")

    @property
    def key(self) -> Any:
        return self.machine, self.arguments

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        named = inspect.Signature(
            [inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in self.arguments]
        )
        named.bind(*args, **kws)
        if not all(isinstance(each, types.Number | types.Boolean) for each in (*args, *kws.values())):
            raise numba.TypingError(f"inside Numba, a compiled system takes one number for each of {self.arguments}")
        result = types.float64 if self.machine.outputs == 1 else types.UniTuple(types.float64, self.machine.outputs)
        return signature(result, *[types.float64] * len(self.arguments), recvr=self).replace(pysig=named)

    def get_call_signatures(self) -> tuple[list, bool]:
        return [], False

    def get_impl_key(self, sig: Any) -> type:
        return CompiledType


compiled_type = lru_cache(maxsize=64)(CompiledType)


@register_model(CompiledType)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: CompiledType) -> None:
        super().__init__(manager, kind, cgutils.intp_t)


@unbox(CompiledType)
def _as_argument(kind: CompiledType, compiled: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(compiled, "address")
    native = c.unbox(types.intp, address)
    c.pyapi.decref(address)
    return native


@lower_constant(CompiledType)
def _as_global(context: Any, builder: Any, kind: CompiledType, compiled: Any) -> Any:
    """As with a global array, the user's machine code gets a copy, so that it depends on no Python object."""
    copy = context.insert_unique_const(
        builder.module, "fistool.block", cgutils.make_bytearray(compiled.block.tobytes())
    )
    copy.global_constant, copy.align = False, 8  # the header changes with each warning
    return builder.ptrtoint(copy, cgutils.intp_t)


@lower_builtin(CompiledType, CompiledType, types.VarArg(types.float64))
def _call(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    kind, row = sig.args[0], types.UniTuple(types.float64, len(values) - 1)
    function = types.Dispatcher(kind.function)
    resolved = function.get_call_type(context.typing_context, (types.intp, row), {})
    call = context.get_function(function, resolved)
    return call(builder, [values[0], context.make_tuple(builder, row, values[1:])])
