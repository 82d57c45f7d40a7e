"""A Program as machine code, through Numba. The code holds no numbers: it reads its tables from one block of memory."""

import ast
import math
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any

import numba
import numpy as np

from fistool.engine.kernel.inference import STATUS_BITS
from fistool.engine.kernel.intrinsics import INFER, floats_at, ints_at, stack
from fistool.engine.kernel.specialise import Program, array_length, copied, remark
from fistool.engine.kernel.trouble import HEADER_BYTES

#: Longer arrays go on the heap, since a thread's stack may be small.
_MOST_STACK_CELLS = 4096

#: How many structures keep their machine code for the next system that has the same.
_KEPT = 64

njit: Any = numba.njit  # whose type hints lack the options used here

_LIBRARY: dict[str, Any] = {
    name: getattr(math, name) for name in ("cos", "exp", "log", "pow", "isnan", "nan", "inf")
} | STATUS_BITS
_LIBRARY |= {"heap": np.zeros, "stack": stack, "floats_at": floats_at, "ints_at": ints_at}


def inner(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only machine code calls."""
    return njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


def _defined(source: str, callees: tuple[Any, ...]) -> Callable[..., Any]:
    scope = _LIBRARY | {f"callee{at}": callee for at, callee in enumerate(callees)}
    exec(source, scope)
    return scope["function"]


@lru_cache(maxsize=16 * _KEPT)
def _compiled(source: str, callees: tuple[Any, ...], may_reorder: bool) -> Any:
    """Functions that read alike are compiled once, whatever system they are for."""
    fastmath = {"reassoc", "contract"} if may_reorder else False
    return inner(_defined(source, callees), forceinline=True, fastmath=fastmath)


class _OnPointers(ast.NodeTransformer):
    """Rewrites one function so that it finds its tables from `block`, the address of the first that it needs."""

    def __init__(self, machine: "Machine", program: Program, base: int) -> None:
        self._machine, self._tables, self._base = machine, program.tables, base
        self.callees: list[Any] = []

    def _address(self, offset: int) -> ast.expr:
        return ast.BinOp(ast.Name("block"), ast.Add(), ast.Constant(offset - self._base))

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if remark(node) else self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Subscript(ast.Name(name), row), column):
                start = ast.BinOp(row, ast.Mult(), ast.Constant(self._tables[name].values.shape[1]))
                node = ast.Subscript(ast.Name(name), ast.BinOp(start, ast.Add(), column))
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if table := self._tables.get(node.id):
            pointer = ast.Name("ints_at" if table.holds_ints else "floats_at")
            return ast.Call(pointer, [self._address(self._machine.offsets[table.name])], [])
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if length := array_length(node):
            return ast.Call(ast.Name("stack" if length <= _MOST_STACK_CELLS else "heap"), [ast.Constant(length)], [])
        return self.generic_visit(node)

    def visit_Call(self, node: Any) -> ast.AST:
        self.generic_visit(node)
        if node.func.id in self._machine.functions:
            callee, base = self._machine.functions[node.func.id]
            self.callees.append(callee)
            address = ast.Constant(0) if base is None else self._address(base)
            return ast.Call(ast.Name(f"callee{len(self.callees) - 1}"), [address, *node.args], [])
        return node


class Machine:
    """The code for all plans of one structure, and the layout of their blocks."""

    def __init__(self, program: Program) -> None:
        #: Where each table starts in a block, in bytes.
        self.offsets: dict[str, int] = {}
        self.size = HEADER_BYTES
        for table in program.tables.values():
            self.offsets[table.name] = self.size
            self.size += -(-table.values.size * (4 if table.holds_ints else 8) // 8) * 8
        #: Each function, with the offset of the first table that it or its callees read, or None.
        self.functions: dict[str, tuple[Any, Any]] = {}
        *steps, infer = program.functions.values()
        for definition in steps:
            base = min(self._offsets_read(program, definition), default=None)
            # Summing a centroid in any order lets the processor take several samples at once.
            may_reorder = definition.name.startswith("centroid")
            function = _compiled(*self._rewritten(program, definition, base or 0), may_reorder)
            self.functions[definition.name] = function, base
        self._infer = _defined(*self._rewritten(program, infer, 0))

    def _offsets_read(self, program: Program, definition: ast.FunctionDef) -> list[int]:
        names = {node.id for statement in definition.body for node in ast.walk(statement) if isinstance(node, ast.Name)}
        own = [self.offsets[program.tables[each].name] for each in names & program.tables.keys()]
        return own + [base for each in names & self.functions.keys() if (base := self.functions[each][1]) is not None]

    def _rewritten(self, program: Program, definition: ast.FunctionDef, base: int) -> tuple[str, tuple[Any, ...]]:
        """The function's source for Numba, and the functions that it calls."""
        rewriter, function = _OnPointers(self, program, base), copied(definition)
        function.name, function.returns = "function", None
        function.args.args = [ast.arg("block"), *(ast.arg(each.arg) for each in function.args.args)]
        return ast.unparse(rewriter.visit(function)), tuple(rewriter.callees)

    @cached_property
    def entry(self) -> Any:
        """`infer` as a C function. Numba never frees code, so its `address` stays good for a block that outlives it."""
        return numba.cfunc(INFER, error_model="numpy")(self._infer)

    def fill(self, block: np.ndarray, tables: Iterable[tuple[str, np.ndarray]]) -> None:
        """Write these tables into a block of bytes."""
        for name, values in tables:
            if name in self.offsets:
                kind = np.float64 if values.dtype.kind == "f" else np.int32
                np.ndarray(values.shape, kind, block, self.offsets[name])[...] = values


@lru_cache(maxsize=_KEPT)
def _slot(signature: str) -> list[Machine]:
    return []


def machine_for(program: Program) -> Machine:
    if not (slot := _slot(program.signature)):
        slot.append(Machine(program))
    return slot[0]
