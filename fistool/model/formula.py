"""Formulas: the Python expressions in which shapes and operators state their mathematics.

A formula uses numbers, its arguments, + - * / **, single comparisons, `a if test else b`, and the functions
below. Array code, derivatives and exported code are all made from its syntax tree. Formulas come from
fistool's own tables, never from a user's file. A formula for a logarithm may also use `log` and `inf`.
"""

import ast
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "cos": np.cos,
    "exp": np.exp,
    "max": np.maximum,
    "min": np.minimum,
    "where": np.where,
}


def parse(formula: str) -> ast.expr:
    """A fresh syntax tree, which the caller may rewrite."""
    return ast.parse(formula, mode="eval").body


class _SelectByElement(ast.NodeTransformer):
    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return ast.Call(ast.Name("where"), [node.test, node.body, node.orelse], [])


@cache
def on_arrays(formula: str, arguments: Sequence[str]) -> Callable[..., Array]:
    """The formula as a NumPy function. Both branches of a choice are computed: silence np.errstate."""
    body = ast.unparse(_SelectByElement().visit(parse(formula)))
    return eval(f"lambda {', '.join(arguments)}: {body}", dict(ARRAY_FUNCTIONS))
