"""Derivatives of the formulas in the tables of shapes and operators, made from their syntax trees."""

import ast
from collections.abc import Callable
from functools import cache

import numpy as np

from fistool.model import Array
from fistool.model.shapes import ARRAY_FUNCTIONS, parse

_ZERO, _ONE = "0", "1"


class _Program:
    """Straight-line NumPy code in which no expression is computed twice. Values are the names of its variables."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def let(self, expression: str) -> str:
        return self.names.setdefault(expression, f"_{len(self.names)}")

    def times(self, a: str, b: str) -> str:
        if _ZERO in (a, b):
            return _ZERO
        return b if a == _ONE else a if b == _ONE else self.let(" * ".join(sorted((a, b))))

    def plus(self, a: str, b: str) -> str:
        return b if a == _ZERO else a if b == _ZERO else self.let(f"{a} + {b}")

    def where(self, test: str, a: str, b: str) -> str:
        return a if a == b else self.let(f"where({test}, {a}, {b})")

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.BinOp(left, operator, right):
                shallow: ast.expr = ast.BinOp(self._named(left), operator, self._named(right))
            case ast.UnaryOp(sign, operand):
                shallow = ast.UnaryOp(sign, self._named(operand))
            case ast.Compare(left, comparisons, [right]):
                shallow = ast.Compare(self._named(left), comparisons, [self._named(right)])
            case ast.Call(function, arguments):
                shallow = ast.Call(function, list(map(self._named, arguments)), [])
            case ast.IfExp(test, body, orelse):
                return self.where(self.value(test), self.value(body), self.value(orelse))
            case _:
                return ast.unparse(node)
        return self.let(ast.unparse(shallow))

    def _named(self, node: ast.expr) -> ast.expr:
        return ast.Name(self.value(node))

    def partials(self, node: ast.expr, outer: str = _ONE) -> dict[str, str]:
        """`outer` times the node's derivative by each name in it."""
        match node:
            case ast.Name(name):
                return {name: outer}
            case ast.IfExp(test, body, orelse):
                return self._choose(self.value(test), body, orelse, outer)
            case ast.Call(ast.Name("min" | "max" as function), [a, b]):
                # On a tie the first argument takes the derivative, as in MATLAB.
                first = self.let(f"{self.value(a)} {'<=' if function == 'min' else '>='} {self.value(b)}")
                return self._choose(first, a, b, outer)
        total: dict[str, str] = {}
        for child, factor in self._factors(node):
            for name, partial in self.partials(child, self.times(outer, factor)).items():
                total[name] = self.plus(total.get(name, _ZERO), partial)
        return total

    def _choose(self, test: str, body: ast.expr, orelse: ast.expr, outer: str) -> dict[str, str]:
        # Choosing last keeps out the NaN of a branch that is not taken.
        yes, no = self.partials(body, outer), self.partials(orelse, outer)
        return {name: self.where(test, yes.get(name, _ZERO), no.get(name, _ZERO)) for name in yes | no}

    def _factors(self, node: ast.expr) -> list[tuple[ast.expr, str]]:
        """Each operand, with the node's derivative by it."""
        own = self.value(node)
        match node:
            case ast.Constant():
                return []
            case ast.UnaryOp(ast.USub(), operand):
                return [(operand, "-1")]
            case ast.Call(ast.Name("exp"), [operand]):
                return [(operand, own)]
            case ast.Call(ast.Name("abs"), [operand]):
                return [(operand, self.let(f"sign({self.value(operand)})"))]
            case ast.BinOp(left, operator, right):
                a, b = self.value(left), self.value(right)
                by_base = f"{b} * {a}" if b == "2" else f"{b} * {own} / {a}"
                by_left, by_right = {
                    ast.Add: (_ONE, _ONE),
                    ast.Sub: (_ONE, "-1"),
                    ast.Mult: (b, a),
                    ast.Div: (self.let(f"1 / {b}"), self.let(f"{own} / -{b}")),
                    ast.Pow: (self.let(by_base), self.let(f"{own} * log({a})")),
                }[type(operator)]
                return [(left, by_left), (right, by_right)]
        raise NotImplementedError(f"no derivative is known for {ast.unparse(node)}")

    def lines(self, results: list[str]) -> list[str]:
        """The assignments that these results need, in order."""
        needed, lines = set(results), []
        for expression, name in reversed(self.names.items()):
            if name in needed:
                needed.update(node.id for node in ast.walk(parse(expression)) if isinstance(node, ast.Name))
                lines.append(f"{name} = {expression}")
        return lines[::-1]


def zero_unless_finite(slopes: Array) -> Array:
    """Set to 0, in place, the derivatives that do not exist. `np.nan_to_num` takes several times as long."""
    if not np.isfinite(slopes.sum()):
        slopes[~np.isfinite(slopes)] = 0
    return slopes


@cache
def gradient(formula: str, arguments: tuple[str, ...], by: tuple[str, ...]) -> Callable[..., tuple[Array, ...]]:
    """A function of the arguments that gives the formula's derivative by each name in `by`.

    A derivative is NaN where it is 0 / 0 or overflows, as at a bell's centre: silence np.errstate, and take it as 0.
    """
    program = _Program()
    partials = program.partials(parse(formula))
    results = [partials.get(name, _ZERO) for name in by]
    lines = [f"def partials({', '.join(arguments)}):", *program.lines(results), f"return {', '.join(results)},"]
    namespace = ARRAY_FUNCTIONS | {"log": np.log, "sign": np.sign}
    exec("\n    ".join(lines), namespace)
    return namespace["partials"]
