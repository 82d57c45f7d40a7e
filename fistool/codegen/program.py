"""The one description of a computation that every target prints: constant tables and a few functions.

The functions are written in a subset of Python that is also C, but for its spelling:

- assignments, `if`, `while`, `for` over a `range`, `break`, `return`, and comments on lines of their own;
- floats and ints, never mixed in one variable; `[0.0] * n` is the only way to make an array;
- the tables, the members of `Status`, `nan`, and the functions abs, exp, isnan and pow.
"""

import ast
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Any, NamedTuple

import numpy as np

from fistool.engine.batch import Options
from fistool.errors import ModelError
from fistool.limits import MAX_TABLE_NUMBERS
from fistool.model import FIS, formula

#: Longer tables go without a comment on each row.
_MOST_LABELS = 500

_HELPERS = {"square": ("a", "a * a"), "minimum": ("ab", "a if a < b else b"), "maximum": ("ab", "a if a > b else b")}
_HELPER_FOR = {"min": "minimum", "max": "maximum"}


class Status(IntFlag):
    """What `infer` returns; 0 when there is nothing to tell."""

    NO_RULE = 1
    OUT_OF_RANGE = 2
    NAN_INPUT = 4


class Table(NamedTuple):
    values: np.ndarray  # one or two dimensions, of floats or of ints from 0
    about: str
    labels: Sequence[str]  # one for each row, or none

    @property
    def holds_ints(self) -> bool:
        return self.values.dtype.kind != "f"

    def rows(self, number: Callable[[Any], str]) -> Iterable[tuple[str, str]]:
        """Each row as numbers between commas, with its label. A long row takes several lines."""
        rows = self.values.tolist() if self.values.ndim == 2 else [self.values.tolist()]
        for at, row in enumerate(rows):
            texts = list(map(number, row))
            step = 24 if self.holds_ints else 5
            lines = (", ".join(texts[start : start + step]) for start in range(0, len(texts), step))
            yield (",\n    " + " " * (self.values.ndim - 1)).join(lines), self.labels[at] if self.labels else ""


@dataclass
class Program:
    """Its last function is `infer(inputs, outputs)`, which fills in the outputs and returns a status."""

    fis: FIS
    options: Options
    #: C's type for its floats.
    precision: str = "double"
    tables: dict[str, Table] = field(default_factory=dict)
    #: Source by name, each after those that it calls.
    functions: dict[str, str] = field(default_factory=dict)

    @property
    def bounds(self) -> tuple[str, ...]:
        """The suffixes of names that exist once for type-1, and for the upper and the lower bound for type-2."""
        return ("", "_lower") if self.fis.is_type2 else ("",)

    def reserve(self, count: int) -> None:
        """Refuse before tables grow too large with this many more numbers."""
        count += sum(table.values.size for table in self.tables.values())
        if count > MAX_TABLE_NUMBERS:
            raise ModelError(
                f"generated code would need tables of {count:,} numbers, past the limit of"
                f" {MAX_TABLE_NUMBERS:,}: use fewer samples, rules or output terms"
            )

    def table(self, name: str, values: Any, about: str, labels: Callable[[], Sequence[str]] = list) -> str:
        """Add a table, and give its name."""
        array = np.ascontiguousarray(values)
        self.reserve(array.size)
        self.tables[name.upper()] = Table(array, about, labels() if len(array) <= _MOST_LABELS else [])
        return name.upper()

    def function(self, name: str, arguments: Iterable[str], expression: str) -> str:
        """Add a formula from the tables of shapes and operators as a function, and give its name."""
        if name not in self.functions:
            body = ast.unparse(_ToScalars(self).visit(formula.parse(expression)))
            self.functions[name] = nest(f"def {name}({', '.join(arguments)}):", f"return {body}")
        return name

    def helper(self, name: str) -> str:
        return self.function(name, *_HELPERS[name])


class _ToScalars(ast.NodeTransformer):
    """Rewrites a formula in the subset: every number a float, and no ** operator."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def visit_Constant(self, node: Any) -> ast.expr:
        return ast.Constant(float(node.value))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Pow):
            return node
        if isinstance(node.right, ast.Constant) and node.right.value == 2:
            return ast.Call(ast.Name(self._program.helper("square")), [node.left], [])
        return ast.Call(ast.Name("pow"), [node.left, node.right], [])

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(self._program.helper(_HELPER_FOR[node.id])) if node.id in _HELPER_FOR else node


def lines(*parts: str) -> str:
    """Pieces of code one below the other, whatever their own indentation. Empty ones are left out."""
    return "\n".join(textwrap.dedent(part).strip("\n") for part in parts if part)


def nest(header: str, *body: str) -> str:
    return f"{header}\n{textwrap.indent(lines(*body), '    ')}"


def array_length(node: ast.AST) -> int | None:
    """n for `[0.0] * n`, else None."""
    match node:
        case ast.BinOp(left=ast.List(), right=ast.Constant(value=int(length))):
            return length
    return None
