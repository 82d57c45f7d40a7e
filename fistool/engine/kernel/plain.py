"""A Program as plain Python, which `export` prints and a loop of `evaluate` calls runs."""

import ast
import math
from collections.abc import Callable
from math import inf, nan
from typing import Any

from fistool.engine.kernel.specialise import copied, remark


def exp(a: float) -> float:
    try:
        return math.exp(a)
    except OverflowError:
        return inf


def pow(a: float, b: float) -> float:
    try:
        return a**b
    except (OverflowError, ZeroDivisionError):
        return inf


def cos(a: float) -> float:
    return math.cos(a) if abs(a) < inf else nan


def log(a: float) -> float:
    return math.log(a) if a else -inf


#: These give infinity or NaN where Python's own functions raise, as C's and NumPy's do.
MATH: dict[str, Callable[..., float]] = {"exp": exp, "pow": pow, "cos": cos, "log": log}


def function_text(definition: Any) -> str:
    """A function's source, with its comments and without its annotations."""
    plain = copied(definition)
    plain.returns, plain.args.args = None, [ast.arg(each.arg) for each in plain.args.args]
    for node in ast.walk(plain):
        if isinstance(node, ast.Expr) and node is not plain.body[0] and (text := remark(node)):
            node.value = ast.Name(f"# {text}")
    return ast.unparse(plain)
