"""A Program as machine code, and the ways to call it from Python.

The code holds none of a system's numbers. It reads its tables from a *block* of memory, so all systems of one
structure share it. The block's header holds the code's address, so one compiled caller serves every structure.

Beyond `numba.extending`, this folder relies on `cgutils`, `lower_constant`, the lowering context, and a dispatcher's
entry point, cache and results. That is why pyproject.toml bounds Numba's version.
"""

import ast
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from fistool.engine.kernel.inference import STATUS_BITS
from fistool.engine.kernel.specialise import Program, array_length, comment_text
from fistool.errors import FistoolError

try:
    import numba
    from numba import types
    from numba.core import cgutils
    from numba.extending import NativeValue, intrinsic, models, register_model, unbox

    from fistool.engine.kernel.cache import cached_njit, digest
except ImportError as error:
    raise FistoolError(
        f"compiling and tuning need Numba, which could not be imported ({error})",
        advice="install it with `pip install numba`; on a Mac with an Intel processor, use Python 3.13 or older",
    ) from error

JIT_IS_DISABLED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]

#: The words of a block's header: the address of the machine code, the `id` of the Python object whose `report`
#: method warns or raises, and the status bits that it wants to know of.
CODE, REPORTER, REPORTED_BITS = range(3)
_HEADER_BYTES = 24

#: Longer arrays go on the heap, since a thread's stack may be small.
_LONGEST_STACK_ARRAY = 4096

#: How many structures keep their `Machine` for the next system that has the same.
_CACHED_STRUCTURES = 64
#: The address of each `infer` so far, by its unique name. Numba never frees code, so none must be loaded twice.
_loaded_addresses: dict[str, int] = {}

_njit: Any = numba.njit  # whose type hints lack the options used here


def internal_njit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only machine code calls."""
    return _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


# Pointers. Unlike Numba's arrays, they cost nothing to make or to pass.

_FLOATS = types.CPointer(types.float64)
#: The signature of `infer`: the status, from a block's address, the inputs and the outputs.
_INFER = types.intp(types.intp, _FLOATS, _FLOATS)


def _pointer_to(element: Any) -> Any:
    """A function that makes a pointer to such elements from an address."""
    pointer_type = types.CPointer(element)

    @intrinsic
    def pointer(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer_type))

        return pointer_type(types.intp), generate

    return pointer


_floats_at, _ints_at, header_at = map(_pointer_to, (types.float64, types.int32, types.intp))


@intrinsic(prefer_literal=True)
def _stack_zeros(typing: Any, length: Any) -> Any:
    """A pointer to this many zeros on the stack. An array from the heap would cost as much as a small system."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = cgutils.alloca_once(builder, context.get_data_type(types.float64), size=length.literal_value)
        cgutils.memset(builder, cells, context.get_constant(types.intp, 8 * length.literal_value), 0)
        return cells

    return (_FLOATS(length), generate) if isinstance(length, types.IntegerLiteral) else None


@intrinsic
def _run_on_pointers(typing: Any, block: Any, inputs: Any, outputs: Any) -> Any:
    """Call the `infer` whose address is the first word of the block. Gives the status."""
    return _INFER, _emit_infer_call


def _emit_infer_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    function = context.get_function_pointer_type(types.ExternalFunctionPointer(_INFER, get_pointer=id))
    return builder.call(builder.load(builder.inttoptr(arguments[0], function.as_pointer())), arguments)


@cache
def run_on_tuple(output_count: int) -> Any:
    """A function of a block's address and a tuple of inputs, which gives the status and a float or a tuple."""
    output_type = result_type(output_count)

    @intrinsic
    def run(typing: Any, block: Any, row: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            inputs = cgutils.alloca_once_value(builder, arguments[1])
            outputs = cgutils.alloca_once(builder, context.get_value_type(output_type))
            pointers = [builder.bitcast(each, context.get_value_type(_FLOATS)) for each in (inputs, outputs)]
            status = _emit_infer_call(context, builder, _INFER, [arguments[0], *pointers])
            return context.make_tuple(builder, signature.return_type, [status, builder.load(outputs)])

        return types.Tuple([types.intp, output_type])(types.intp, row), generate

    return run


def result_type(output_count: int) -> Any:
    return types.float64 if output_count == 1 else types.UniTuple(types.float64, output_count)


# From a Program to machine code.

_GLOBALS: dict[str, Any] = {
    **{name: getattr(math, name) for name in ("cos", "exp", "log", "pow", "isnan", "nan", "inf")},
    **STATUS_BITS,
    "__name__": __name__,
    "heap_zeros": np.zeros,
    "stack_zeros": _stack_zeros,
    "floats_at": _floats_at,
    "ints_at": _ints_at,
}


class _TableType(NamedTuple):
    name: str
    shape: tuple[int, ...]
    holds_ints: bool

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.int32 if self.holds_ints else np.float64)


class _Callee(NamedTuple):
    dispatcher: Any
    #: Where the first table that it or its callees read starts in the block. None if it reads no table.
    base: int | None


class Machine:
    """The code for all plans of one structure, and the layout of their blocks."""

    def __init__(self, source: str, tables: Sequence[_TableType], reorderable: frozenset[str]) -> None:
        self.tables = {table.name: table for table in tables}
        #: Where each table starts in a block, in bytes.
        self.offsets: dict[str, int] = {}
        self._size = _HEADER_BYTES
        for table in tables:
            self.offsets[table.name] = self._size
            self._size += 8 * math.ceil(math.prod(table.shape) * table.dtype.itemsize / 8)  # keeps doubles aligned
        self.callees: dict[str, _Callee] = {}
        definitions: list[Any] = ast.parse(source).body
        *helpers, infer = definitions
        for definition in helpers:
            name, base = definition.name, self._first_offset_read(definition)
            text, callees = _PointerRewriter(self, base or 0).rewrite(definition)
            dispatcher = _compiled(text, name in reorderable, **callees)
            self.callees[name] = _Callee(dispatcher, base)
        self._infer = function_from_source(*_PointerRewriter(self, 0).rewrite(infer))
        self._name = self._infer.__qualname__

    def _first_offset_read(self, definition: ast.FunctionDef) -> int | None:
        names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
        offsets = [self.offsets[name] for name in names & self.offsets.keys()]
        bases = [self.callees[name].base for name in names & self.callees.keys()]
        return min(offsets + [base for base in bases if base is not None], default=None)

    def _code_address(self) -> int:
        """The address of `infer` as a C function. It stays good for a block that outlives this object."""
        if self._name not in _loaded_addresses:
            compiled = cached_njit(self._infer, error_model="numpy", no_cpython_wrapper=True).get_compile_result(_INFER)
            _loaded_addresses[self._name] = types.CompileResultWAP(compiled).__wrapper_address__()
        return _loaded_addresses[self._name]

    def new_block(self) -> np.ndarray:
        block = np.zeros(self._size, dtype=np.uint8)
        if not JIT_IS_DISABLED:
            header(block)[CODE] = self._code_address()
        return block

    def fill(self, block: np.ndarray, tables: Iterable[tuple[str, np.ndarray]]) -> None:
        """Write those of these tables that the code reads into a block."""
        for name, values in tables:
            if table := self.tables.get(name.upper()):
                np.ndarray(table.shape, table.dtype, block, self.offsets[table.name])[...] = values


def header(block: np.ndarray) -> np.ndarray:
    return block[:_HEADER_BYTES].view(np.uintp)


_cached_machine = lru_cache(maxsize=_CACHED_STRUCTURES)(Machine)


def machine_for(program: Program) -> Machine:
    tables = tuple(_TableType(name, table.values.shape, table.holds_ints) for name, table in program.tables.items())
    return _cached_machine(program.source, tables, frozenset(program.reorderable))


class _PointerRewriter(ast.NodeTransformer):
    """Rewrites a function to find its tables from a new first argument, `block`: the address of the offset `base`.

    Nothing of its own name or place is left in it, so that equal functions of a tree's members are compiled once.
    """

    def __init__(self, machine: Machine, base: int) -> None:
        self._machine, self._base = machine, base
        self._callees: dict[str, Any] = {}

    def rewrite(self, definition: ast.FunctionDef) -> tuple[str, dict[str, Any]]:
        """The function's source for Numba, and the functions that it calls. The definition is used up."""
        definition.name, definition.returns = "function", None
        definition.args.args = [ast.arg("block"), *(ast.arg(each.arg) for each in definition.args.args)]
        return ast.unparse(self.visit(definition)), self._callees

    def _address(self, offset: int) -> ast.expr:
        return ast.BinOp(ast.Name("block"), ast.Add(), ast.Constant(offset - self._base))

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if comment_text(node) else self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Subscript(ast.Name(name), row), column):  # a pointer has only one dimension
                start = ast.BinOp(row, ast.Mult(), ast.Constant(self._machine.tables[name].shape[1]))
                node = ast.Subscript(ast.Name(name), ast.BinOp(start, ast.Add(), column))
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if table := self._machine.tables.get(node.id):
            pointer = ast.Name("ints_at" if table.holds_ints else "floats_at")
            return ast.Call(pointer, [self._address(self._machine.offsets[table.name])], [])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if length := array_length(node):
            zeros = "stack_zeros" if length <= _LONGEST_STACK_ARRAY else "heap_zeros"
            return ast.Call(ast.Name(zeros), [ast.Constant(length)], [])
        return self.generic_visit(node)

    def visit_Call(self, node: Any) -> ast.AST:
        self.generic_visit(node)
        if callee := self._machine.callees.get(node.func.id):
            self._callees[callee.dispatcher.__qualname__] = callee.dispatcher
            address = ast.Constant(0) if callee.base is None else self._address(callee.base)
            return ast.Call(ast.Name(callee.dispatcher.__qualname__), [address, *node.args], [])
        return node


def function_from_source(source: str, names: dict[str, Any]) -> Any:
    """The function that a source defines, with these globals. Its qualified name is unique to the source."""
    (code,) = (each for each in compile(source, "<fistool kernel>", "exec").co_consts if isinstance(each, CodeType))
    function = FunctionType(code, _GLOBALS | names)
    function.__qualname__ += "_" + digest(source)
    return function


@lru_cache(maxsize=16 * _CACHED_STRUCTURES)
def _compiled(source: str, is_reorderable: bool, **callees: Any) -> Any:
    """Functions with the same source are compiled once, whatever system they are for."""
    fastmath = {"reassoc", "contract"} if is_reorderable else False
    return internal_njit(function_from_source(source, callees), forceinline=True, fastmath=fastmath)


# Calls from Python.


class StatusToReport(Exception):
    """The argument is one status bit. Returning the status with each result would make every call a tenth slower."""


class _Scalar(types.Type):
    """An argument that is one number, held as a double. Numba's float64 would also take an array of one element."""

    def __init__(self) -> None:
        super().__init__("fistool scalar")


@register_model(_Scalar)
class _ScalarModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Scalar) -> None:
        super().__init__(manager, kind, manager.lookup(types.float64).get_value_type())


@unbox(_Scalar)
def _scalar_from_python(kind: _Scalar, argument: Any, c: Any) -> NativeValue:
    """Like float(), but it raises TypeError for a sequence that has a length."""
    api, builder = c.pyapi, c.builder

    def call(name: str, result: Any) -> Any:
        signature = cgutils.ir.FunctionType(result, [api.pyobj])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [argument])

    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, call("PySequence_Check", cgutils.int32_t))):
        has_length = builder.icmp_signed(">=", call("PyObject_Size", api.py_ssize_t), api.py_ssize_t(0))
        api.err_clear()  # an array of no dimensions has none, and is a number
        with builder.if_then(has_length):
            api.err_set_none("PyExc_TypeError")
            builder.ret(api.get_null_object())
    return NativeValue(api.float_as_double(argument), is_error=api.c_api_error())


# One bit is raised at a time, since Numba leaks memory for an exception whose argument is not a constant.
_RUN_ROW = """
def run_row(block, {row}):
    status, result = run(block, ({row}))
    status &= header_at(block)[REPORTED_BITS]
    if status & OUT_OF_RANGE:
        raise StatusToReport(OUT_OF_RANGE)
    if status & NO_RULE:
        raise StatusToReport(NO_RULE)
    return result
"""


def row_parameters(input_count: int) -> str:
    """A parameter for each input, as in "x0, x1, ". Python and Numba both take these more quickly than a tuple."""
    return "".join(f"x{at}, " for at in range(input_count))


@cache
def row_function(input_count: int, output_count: int) -> Callable[..., Any]:
    """A function of a block's address and a number for each input, which gives the result or raises StatusToReport.

    It raises TypeError or ValueError for other arguments.
    """
    names = globals() | {"run": run_on_tuple(output_count)}
    function = function_from_source(_RUN_ROW.format(row=row_parameters(input_count)), names)
    # `compile` gives the entry point. The dispatcher's search for a fitting signature would cost as much as the call.
    return cached_njit(function, output_count, no_cfunc_wrapper=True).compile((types.intp, *[_Scalar()] * input_count))


@partial(cached_njit, nogil=True, no_cfunc_wrapper=True)
def run_rows(block: int, columns: np.ndarray, results: np.ndarray, statuses: np.ndarray) -> None:
    """Fill (rows, outputs) and each row's status from (inputs, rows), without the interpreter's lock."""
    given = np.empty(len(columns))
    inputs, outputs, step = _floats_at(given.ctypes.data), results.ctypes.data, results.strides[0]
    for row in range(len(statuses)):
        for at in range(len(columns)):
            given[at] = columns[at, row]
        statuses[row] = _run_on_pointers(block, inputs, _floats_at(outputs + row * step))  # type: ignore[call-arg]
