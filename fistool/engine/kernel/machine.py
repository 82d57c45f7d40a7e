"""A Program as machine code, through Numba. The code holds no numbers: it reads its tables from one block of memory."""

import ast
import math
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any

import numba
import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fistool import __version__
from fistool.engine.kernel.inference import NO_RULE, OUT_OF_RANGE, STATUS_BITS
from fistool.engine.kernel.intrinsics import floats_at, ints_at, stack, stack_copy
from fistool.engine.kernel.specialise import Program, array_length, copied, remark
from fistool.engine.kernel.trouble import HEADER_BYTES, WANTED, Trouble

#: Longer arrays go on the heap, since a thread's stack may be small.
_MOST_STACK_CELLS = 4096

#: How many structures keep their machine code for the next system that has the same.
_KEPT = 64

_njit: Any = numba.njit  # whose type hints lack the options used here

_LIBRARY: dict[str, Any] = {
    name: getattr(math, name) for name in ("cos", "exp", "log", "pow", "isnan", "nan", "inf")
} | STATUS_BITS
_LIBRARY |= {"heap": np.zeros, "stack": stack, "floats_at": floats_at, "ints_at": ints_at}


def inner(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only machine code calls."""
    return _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function)


@lru_cache(maxsize=16 * _KEPT)
def _compiled(source: str, callees: tuple[Any, ...], may_reorder: bool) -> Any:
    """Functions that read alike are compiled once, whatever system they are for."""
    scope = _LIBRARY | {f"callee{at}": callee for at, callee in enumerate(callees)}
    exec(source, scope)
    return inner(scope["function"], forceinline=True, fastmath={"reassoc", "contract"} if may_reorder else False)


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


@inner
def _stop(address: int, status: int, inputs: Any) -> None:
    # One bit at a time, since Numba leaks memory for an exception whose argument is not a constant.
    if status & ints_at(address)[WANTED] & OUT_OF_RANGE:
        raise Trouble(OUT_OF_RANGE)
    raise Trouble(NO_RULE)


class Machine:
    """The code for all plans of one structure, and the layout of their blocks."""

    def __init__(self, program: Program, inputs: int, outputs: int) -> None:
        self.inputs, self.outputs = inputs, outputs
        #: The same for the same code, in any process.
        self.digest = sha256(f"{__version__} {inputs} {outputs} {program.signature}".encode()).hexdigest()[:32]
        #: Where each table starts in a block, in bytes.
        self.offsets: dict[str, int] = {}
        self.size = HEADER_BYTES
        for table in program.tables.values():
            self.offsets[table.name] = self.size
            self.size += -(-table.values.size * (4 if table.holds_ints else 8) // 8) * 8
        #: Each function, with the offset of the first table that it or its callees read, or None.
        self.functions: dict[str, tuple[Any, Any]] = {}
        for name, definition in program.functions.items():
            self._add(program, name, copied(definition))

    def _add(self, program: Program, name: str, definition: Any) -> None:
        names = {node.id for statement in definition.body for node in ast.walk(statement) if isinstance(node, ast.Name)}
        offsets = [self.offsets[program.tables[each].name] for each in names & program.tables.keys()]
        offsets += [base for each in names & self.functions.keys() if (base := self.functions[each][1]) is not None]
        rewriter = _OnPointers(self, program, min(offsets, default=0))
        definition.name, definition.returns = "function", None
        definition.args.args = [ast.arg("block"), *(ast.arg(each.arg) for each in definition.args.args)]
        source = ast.unparse(rewriter.visit(definition))
        # Summing a centroid in any order lets the processor take several samples at once.
        function = _compiled(source, tuple(rewriter.callees), name.startswith("centroid"))
        self.functions[name] = function, min(offsets, default=None)

    def fill(self, block: np.ndarray, tables: Iterable[tuple[str, np.ndarray]]) -> None:
        """Write these tables into a block of bytes."""
        for name, values in tables:
            if name in self.offsets:
                kind = np.float64 if values.dtype.kind == "f" else np.int32
                np.ndarray(values.shape, kind, block, self.offsets[name])[...] = values

    def one_row(self, on_trouble: Any) -> Callable[..., Any]:
        """A function of (a block's address, a tuple of inputs), to be compiled. It gives a float or a tuple."""
        (infer, base), outputs = self.functions["infer"], self.outputs

        def one_row(address: int, row: tuple[float, ...]) -> Any:
            found = stack(outputs)
            status = infer(address + base, stack_copy(row), found)
            if status & ints_at(address)[WANTED]:
                on_trouble(address, status, row)
            if outputs == 1:
                return found[0]
            return to_fixed_tuple(numba.carray(found, outputs), outputs)  # type: ignore[call-arg]

        return one_row

    @cached_property
    def from_python(self) -> Callable[..., Any]:
        """`one_row` with an argument for each input, which Numba takes in more quickly than a tuple. Raises Trouble."""
        row = "".join(f"x{at}, " for at in range(self.inputs))
        function = eval(
            f"lambda address, {row}: one_row(address, ({row}))",
            {"one_row": inner(self.one_row(_stop), inline="always")},
        )
        signature = (numba.intp, *[numba.float64] * self.inputs)
        self._dispatcher = _njit(signature, no_cfunc_wrapper=True)(function)
        # The dispatcher's search for a fitting signature would cost as much as the call.
        return self._dispatcher.get_overload(signature)

    @cached_property
    def many_rows(self) -> Callable[..., None]:
        """Fills (rows, outputs) and each row's status from (inputs, rows), without the interpreter's lock."""
        (infer, base), inputs, outputs = self.functions["infer"], self.inputs, self.outputs

        @_njit(nogil=True, no_cfunc_wrapper=True)
        def many_rows(address: int, columns: np.ndarray, results: np.ndarray, statuses: np.ndarray) -> None:
            given, found = stack(inputs), stack(outputs)
            for row in range(len(statuses)):
                for at in range(inputs):
                    given[at] = columns[at, row]
                statuses[row] = infer(address + base, given, found)
                for at in range(outputs):
                    results[row, at] = found[at]

        return many_rows


@lru_cache(maxsize=_KEPT)
def _slot(signature: str) -> list[Machine]:
    return []


def machine_for(program: Program, inputs: int, outputs: int) -> Machine:
    if not (slot := _slot(program.signature)):
        slot.append(Machine(program, inputs, outputs))
    return slot[0]
