"""Lets a user's Numba function call a compiled system, given as an argument or named as a global.

Numba's cache on disk names `CompiledType` by its module, and fails on a name that it cannot import. So it stays here.
"""

import ctypes
import inspect
from functools import cache
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from fistool import __version__
from fistool.engine.kernel.machine import REPORTED_BITS, REPORTER, header_at, internal_njit, result_type, run_on_tuple


class CompiledType(types.Callable):
    """Systems with the same inputs and as many outputs share a type, so a function that takes one is compiled once."""

    def __init__(self, parameters: inspect.Signature, output_count: int) -> None:
        self.parameters, self.output_count = parameters, output_count
        # The name tells types apart. Code in Numba's cache on disk knows only one version's layout of a block.
        super().__init__(f"fistool {__version__} compiled{parameters} -> {output_count}")

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        self.parameters.bind(*args, **kws)
        if not all(isinstance(each, types.Number | types.Boolean) for each in (*args, *kws.values())):
            raise numba.TypingError(f"inside Numba, a compiled system takes one number for each of {self.parameters}")
        floats = [types.float64 for _ in self.parameters.parameters]
        return result_type(self.output_count)(*floats).replace(recvr=self, pysig=self.parameters)

    def get_call_signatures(self) -> tuple[list, bool]:
        return [], False

    def get_impl_key(self, sig: Any) -> type:
        return CompiledType


@register_model(CompiledType)
class _CompiledModel(models.StructModel):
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
    # Numba never frees the user's machine code, so the block whose address it holds must not be freed either.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(compiled))
    # A dynamic address also stops cache=True from storing code that is good only in this process.
    address = context.add_dynamic_addr(builder, compiled.address, info=kind.name)
    value = cgutils.create_struct_proxy(kind)(context, builder)
    value.address = builder.ptrtoint(address, cgutils.intp_t)
    return value._getvalue()


@lower_builtin(CompiledType, CompiledType, types.VarArg(types.float64))
def _call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, row_type = signature.args[0], types.UniTuple(types.float64, len(values) - 1)
    function = types.Dispatcher(_reporting_row_function(kind.output_count))
    call = context.get_function(function, function.get_call_type(context.typing_context, (types.intp, row_type), {}))
    address = cgutils.create_struct_proxy(kind)(context, builder, values[0]).address
    return call(builder, [address, context.make_tuple(builder, row_type, values[1:])])


@cache
def _reporting_row_function(output_count: int) -> Any:
    run = run_on_tuple(output_count)

    def run_row(block: int, row: tuple) -> Any:
        status, result = run(block, row)
        if status & header_at(block)[REPORTED_BITS]:
            _report(header_at(block)[REPORTER], status, row)
        return result

    return internal_njit(run_row, forceinline=True)


@numba.njit
def _report(reporter_id: int, status: int, row: tuple) -> None:
    with numba.objmode():
        _report_in_python(reporter_id, status, row)


def _report_in_python(reporter_id: int, status: int, row: tuple) -> None:
    ctypes.cast(reporter_id, ctypes.py_object).value.report(status, row)
