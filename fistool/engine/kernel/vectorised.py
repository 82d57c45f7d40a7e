"""The shapes' formulas as loops across rows, which take several rows in each of the processor's instructions.

A call of the C library's exp, log or pow would prevent that, so they are written here, as polynomials.
"""

import ast
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fistool.engine.kernel.cache import cached_njit
from fistool.engine.kernel.machine import function_from_source, internal_njit
from fistool.model.shapes import EVERY_SHAPE, parse

#: log 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
#: A sum with this is rounded to a whole number, which then stands in its lowest bits.
_ROUNDER = 1.5 * 2.0**52
_EXPONENT_BIAS, _FRACTION_BITS = 1023, 52
_LEAST_NORMAL = 2.0**-1022
_ROUNDER_BITS, _ROOT_HALF_BITS = np.array([_ROUNDER, math.sqrt(0.5)]).view(np.int64).tolist()


def _inlined(function: Callable[..., float]) -> Any:
    return internal_njit(function, forceinline=True, fastmath={"contract"})


def _polynomial(coefficients: list[float]) -> Any:
    """A polynomial, lowest power first. It is written out, since a loop within the loop would not be vectorised."""

    def text(own: list[float], x: str) -> str:
        """Estrin's scheme: the even and the odd powers do not wait for each other."""
        square = f"({x} * {x})"
        return f"({text(own[::2], square)} + {x} * {text(own[1::2], square)})" if len(own) > 1 else repr(own[0])

    return _inlined(function_from_source(f"def polynomial(x): return {text(coefficients, 'x')}", {}))


#: Taylor's series of (exp(r) - 1) / r, and of (2 atanh(s) - 2 s) / s**3 in powers of s * s.
_exp_series = _polynomial([1 / math.factorial(n) for n in range(1, 14)])
_log_series = _polynomial([2 / n for n in range(3, 21, 2)])


@_inlined
def _power_of_two(whole: float) -> float:
    """2**whole, made by writing the exponent's bits."""
    exponent = np.float64(whole + _ROUNDER).view(np.int64) + _EXPONENT_BIAS
    return np.int64(exponent << _FRACTION_BITS).view(np.float64)


@_inlined
def exp(x: float) -> float:
    """exp(r) * 2**k, where r = x - k log 2 is near 0."""
    x = -750.0 if x < -750.0 else x  # past these, the result is 0 or infinite
    x = 750.0 if x > 750.0 else x
    k = x * (1 / _LOG_2_HIGH) + _ROUNDER - _ROUNDER  # the nearest whole number
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    half = k / 2 + _ROUNDER - _ROUNDER  # 2**k itself may be too large or too small for a double
    return (1 + r * _exp_series(r)) * _power_of_two(half) * _power_of_two(k - half)


@_inlined
def log(x: float) -> float:
    """k log 2 + log(m), where m = x / 2**k is near 1, and log(m) = 2 atanh((m - 1) / (m + 1))."""
    is_subnormal = x < _LEAST_NORMAL  # then it is scaled up first, and k is lowered to match
    bits = np.float64(x * 2.0**_FRACTION_BITS if is_subnormal else x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _FRACTION_BITS  # which leaves m between sqrt(1/2) and sqrt(2)
    m = np.int64(bits - (exponent << _FRACTION_BITS)).view(np.float64)
    # This is float(exponent), for which most processors have no vector instruction.
    k = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - _ROUNDER - (_FRACTION_BITS if is_subnormal else 0.0)
    s = (m - 1) / (m + 1)
    result = k * _LOG_2_HIGH + (s * (2 + s * s * _log_series(s * s)) + k * _LOG_2_LOW)
    result = result if x < math.inf else x
    return result if x > 0 else -math.inf if x == 0 else math.nan


@_inlined
def _where(test: bool, chosen: float, otherwise: float) -> float:
    return chosen if test else otherwise


class _Passes(ast.NodeTransformer):
    """Rewrites a formula without branches, and takes each exp and log out into a pass of its own over the rows.

    The processor overlaps the work on many rows in short loops, but not in one long one.
    """

    def __init__(self) -> None:
        #: The calls that were taken out, innermost first. Pass n stores its results in `earlier[n]`.
        self.calls: list[str] = []

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        return self.visit(ast.Call(ast.Name("where"), [node.test, node.body, node.orelse], []))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        base, power = ast.unparse(node.left), ast.unparse(node.right)
        if isinstance(node.op, ast.Pow) and power != "2":  # no other power in the table has a negative base
            return self.visit(parse(f"exp(({power}) * log({base}) if ({power}) != 0 else 0)"))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if ast.unparse(node.func) not in ("exp", "log"):
            return node
        self.calls.append(ast.unparse(node))
        return parse(f"earlier[{len(self.calls) - 1}, at]")


_OVER_TERMS = """
def fill(degrees, rows, columns, inputs, params):
    earlier = empty(({count}, columns.shape[1]))
    for term in range(len(rows)):
        row, column = rows[term], inputs[term]
        {names} = {values}"""
_OVER_ROWS = """
        for at in range(columns.shape[1]):
            x = columns[column, at]
            {statement}"""


@cache
def shape_loop(name: str, adds_logs: bool = False) -> Callable[..., None]:
    """The function that fills in the degrees of a group of terms with this shape, as `TermBank` calls it.

    Term t reads `columns[inputs[t]]` and `params[:, t]`, and writes `degrees[rows[t]]`. With `adds_logs`, it adds the
    degrees' logarithms to what is there.
    """
    shape, passes = EVERY_SHAPE[name], _Passes()
    degree = ast.unparse(passes.visit(parse(str(shape.log_formula) if adds_logs else shape.formula)))
    values = ", ".join(f"params[{at}, term]" for at in range(len(shape.params)))
    source = _OVER_TERMS.format(count=len(passes.calls), names=", ".join(shape.params), values=values)
    for number, call in enumerate(passes.calls):
        source += _OVER_ROWS.format(statement=f"earlier[{number}, at] = {call}")
    source += _OVER_ROWS.format(statement=f"degrees[row, at] {'+=' if adds_logs else '='} {degree}")
    function = function_from_source(source, {"exp": exp, "log": log, "where": _where, "empty": np.empty})
    return cached_njit(function, error_model="numpy", nogil=True, no_cfunc_wrapper=True)
