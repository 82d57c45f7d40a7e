"""`compile`: a Program as machine code, through Numba."""

import ast
import ctypes
import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from fistool.codegen import intrinsics
from fistool.codegen.description import describe
from fistool.codegen.names import python_arguments
from fistool.codegen.program import Program, Status, array_length, nest
from fistool.data.rows import as_rows
from fistool.engine.batch import NoRule, Options, OutOfRange, RowError, evaluate_rows
from fistool.engine.pipeline import DEFAULT_SAMPLES
from fistool.errors import DataError, listing, warn
from fistool.model import FIS
from fistool.model.parts import vector_text

#: Longer arrays go on the heap, since a thread's stack may be small.
_MOST_STACK_CELLS = 4096

_LIBRARY = {
    "exp": math.exp,
    "isnan": math.isnan,
    "pow": math.pow,
    "nan": math.nan,
    "heap": np.zeros,
    "stack": intrinsics.stack,
    "pointer": intrinsics.pointer,
    **{name: int(flag) for name, flag in Status.__members__.items()},
}

#: Machine code is never unloaded, and a user's function may still call it, so what it points at must stay too.
_IN_USE: list[object] = []


def compile(
    fis: FIS, *, out_of_range: OutOfRange = "warn", no_rule: NoRule = "midpoint", samples: int = DEFAULT_SAMPLES
) -> Callable[..., Any]:
    """A fast function of one number per input, which gives a float, or a tuple for several outputs.

    It can be called from Python and from other Numba functions. The options are those of `evaluate`, except that
    each kind of warning is given only the first time.
    """
    program = describe(fis, Options(out_of_range, no_rule, samples))
    reporter = _Reporter(fis, program.options)
    scope = _LIBRARY | {"report": intrinsics.caller(reporter, reporter.wanted)}
    for name, table in program.tables.items():
        scope[f"{name}_"] = table.values.astype(np.int32 if table.holds_ints else float, copy=False).ravel()
    *formulas, infer = program.functions.items()
    for name, source in formulas:
        called = tuple((other, scope[other]) for other in program.functions if other in scope and other in source)
        scope[name] = _formula(source, called)
    scope["infer"] = _jit(_with_pointers(infer[1], program), scope)
    _IN_USE.append(scope)
    signature = (numba.float64,) * len(fis.inputs)
    # With its signature fixed, Numba converts other numbers instead of compiling again.
    entry = _define(_entry(program, bool(reporter.wanted[0])), scope)
    function: Any = numba.njit(signature, error_model="numpy")(entry)
    # Numba's hook for arguments that fit no signature. A wrapper that checked them would slow every call.
    function._explain_matching_error = partial(_refuse, fis)
    return function


def _refuse(fis: FIS, *arguments: object) -> None:
    raise DataError(
        f"expected one number for each of {listing(fis.input_names)}, found {listing(arguments)}:"
        " unpack a row as f(*row), and give many rows to evaluate"
    )


def _define(source: str, scope: dict[str, Any]) -> Callable[..., Any]:
    defined: dict[str, Any] = {}
    exec(source, scope, defined)
    return defined.popitem()[1]


def _jit(source: str, scope: dict[str, Any]) -> Any:
    internal: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, **internal)(_define(source, scope))


@cache
def _formula(source: str, called: tuple[tuple[str, Any], ...]) -> Any:
    """Shapes and operators are compiled once for all systems."""
    return _jit(source, _LIBRARY | dict(called))


class _Flatten(ast.NodeTransformer):
    def __init__(self, program: Program) -> None:
        self._tables = program.tables

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        match node:
            case ast.Subscript(value=ast.Subscript(value=ast.Name(id=name), slice=row), slice=column):
                start = ast.BinOp(row, ast.Mult(), ast.Constant(self._tables[name].values.shape[1]))
                node = ast.Subscript(ast.Name(name), ast.BinOp(start, ast.Add(), column))
        self.generic_visit(node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if length := array_length(node):
            return ast.Call(ast.Name("stack" if length <= _MOST_STACK_CELLS else "heap"), [ast.Constant(length)], [])
        return self.generic_visit(node)


def _with_pointers(source: str, program: Program) -> str:
    """`infer` on bare pointers, which need no allocation, no reference counts and no test for a negative index."""
    header, body = ast.unparse(_Flatten(program).visit(ast.parse(source))).split("\n", 1)
    return nest(header, *(f"{name} = pointer({name}_)" for name in program.tables), body)


def _entry(program: Program, reports: bool) -> str:
    fis = program.fis
    arguments = python_arguments(fis.input_names, ["inputs", "outputs", "status", "infer", "report", "stack"])
    return nest(
        f"def evaluate({', '.join(arguments)}):",
        f"inputs = stack({len(fis.inputs)})",
        f"outputs = stack({len(fis.outputs)})",
        *(f"inputs[{at}] = {name}" for at, name in enumerate(arguments)),
        "status = infer(inputs, outputs)",
        "report(status, inputs)" if reports else "",
        f"return {', '.join(f'outputs[{at}]' for at in range(len(fis.outputs)))}",
    )


class _Reporter:
    """Turns a status into the warning or the error that the options ask for."""

    def __init__(self, fis: FIS, options: Options) -> None:
        self._fis, self._options = fis, options
        policies = {Status.OUT_OF_RANGE: options.out_of_range, Status.NO_RULE: options.no_rule}
        self._errors = sum(flag for flag, policy in policies.items() if policy == "error")
        #: The bits for which the machine code is to call; it reads them on every call.
        self.wanted = np.array([self._errors], dtype=np.int64)
        self.wanted += sum(flag for flag, policy in policies.items() if policy in ("warn", "midpoint"))

    def __call__(self, status: int, address: int) -> None:
        row = list((ctypes.c_double * len(self._fis.inputs)).from_address(address))
        if status & self._errors:
            try:
                evaluate_rows(self._fis, as_rows(self._fis, row), self._options)
            except RowError as error:
                raise DataError(error.cause) from None
        for flag, trouble in (
            (Status.OUT_OF_RANGE, "an input is outside its range"),
            (Status.NO_RULE, "no rule fires for an output, which gets the midpoint of its range"),
        ):
            if status & flag & int(self.wanted[0]) & ~self._errors:
                warn(f"at the inputs {vector_text(row[:20])}, {trouble}; this function will not say so again")
                self.wanted -= flag.value
