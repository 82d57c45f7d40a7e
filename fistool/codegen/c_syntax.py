"""A Program's functions, respelled as C99 that is also C++."""

import ast
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from fistool.engine.kernel.inference import STATUS_BITS
from fistool.engine.kernel.specialise import Program, array_length, comment_text
from fistool.errors import ModelError
from fistool.model.portability import printable

#: Each operator's sign, and how tightly it binds in C.
_OPERATORS: dict[type, tuple[str, int]] = {
    ast.Or: ("||", 1),
    ast.And: ("&&", 1),  # level with ||, since compilers ask for parentheses between the two
    ast.BitOr: ("|", 2),
    ast.BitAnd: ("&", 2),
    ast.Eq: ("==", 3),
    ast.NotEq: ("!=", 3),
    ast.Lt: ("<", 3),
    ast.LtE: ("<=", 3),
    ast.Gt: (">", 3),
    ast.GtE: (">=", 3),
    ast.Add: ("+", 4),
    ast.Sub: ("-", 4),
    ast.Mult: ("*", 5),
    ast.Div: ("/", 5),
    ast.FloorDiv: ("/", 5),
    ast.USub: ("-", 6),
    ast.Not: ("!", 6),
}
_LIBRARY = {"abs": "fabs", "cos": "cos", "exp": "exp", "log": "log", "pow": "pow"}


def harmless(text: str) -> str:
    """Text that cannot end a comment, open another, or splice the next line on by a backslash or a trigraph."""
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable(text))
    return f"{text}." if text.endswith("\\") else text


def comment(text: str) -> str:
    return f"/* {harmless(text)} */"


def literal(value: float, real: str) -> str:
    if isinstance(value, int):
        return str(value)
    if not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    if real == "double":
        return repr(value)
    if abs(value) > float(np.finfo(np.float32).max):
        raise ModelError(f"the system holds the number {value:g}, too large for a float: use double precision")
    return f"{np.float32(value)!s}f"


class Printer:
    """Names outside functions get the prefix, so that several systems can share a program."""

    def __init__(self, program: Program, prefix: str, real: str) -> None:
        self._program, self._prefix, self._real = program, prefix, real
        self._types: dict[str, str] = {}
        #: How many numbers each array of the function being printed holds.
        self._arrays: list[int] = []
        #: For each function printed so far: the most numbers in arrays at once during a call, and in one array.
        self.stack_cells: dict[str, int] = {}
        self.longest_array = 0

    def name(self, name: str) -> str:
        return f"{self._prefix}_{name.lower()}"

    def number(self, value: float) -> str:
        return literal(value, self._real)

    def function(self, node: Any, signature: str | None = None) -> str:
        real = self._real
        spelled = {
            "int": "int ",
            "float": f"{real} ",
            "Given": f"const {real} *",
            "Filled": f"{real} *",
            "None": "void ",
        }
        parameters = {each.arg: spelled[ast.unparse(each.annotation)] for each in node.args.args}
        self._types, self._arrays = {name: kind.strip() for name, kind in parameters.items()}, []
        docstring = comment_text(node.body[0])
        body = list(self._block(node.body[bool(docstring) :]))
        declarations = [
            f"    {kind} {', '.join(f'{name} = 0' for name in names)};"
            for kind in ("int", real)
            if (names := [name for name, each in self._types.items() if each == kind and name not in parameters])
        ]
        deepest = max(self.stack_cells.get(each.id, 0) for each in ast.walk(node) if isinstance(each, ast.Name))
        self.stack_cells[node.name] = sum(self._arrays) + deepest
        self.longest_array = max([self.longest_array, *self._arrays])
        arguments = ", ".join(kind + name for name, kind in parameters.items()) or "void"
        # Without the hint, compilers keep a call in the loop over the rules.
        signature = (
            signature or f"static inline {spelled[ast.unparse(node.returns)]}{self.name(node.name)}({arguments})"
        )
        return "\n".join([*map(comment, filter(None, [docstring])), signature, "{", *declarations, *body, "}"])

    def _block(self, statements: list[ast.stmt]) -> Iterator[str]:
        return (f"    {line}" for statement in statements for line in self._statement(statement))

    def _statement(self, node: ast.stmt) -> list[str]:
        show = self._expression
        match node:
            case ast.Expr(value=value):
                return [comment(text) if (text := comment_text(node)) else f"{show(value)};"]
            case ast.Assign(targets=[target], value=value):
                if length := array_length(value):
                    self._arrays.append(length)
                    return [f"{self._real} {show(target)}[{length}] = {{0}};"]
                if isinstance(target, ast.Name):
                    self._types.setdefault(target.id, "int" if self._is_int(value) else self._real)
                return [f"{show(target)} = {show(value)};"]
            case ast.AugAssign(target=target, op=op, value=value):
                return [f"{show(target)} {_OPERATORS[type(op)][0]}= {show(value)};"]
            case ast.For(target=ast.Name(id=name), iter=ast.Call(args=ends), body=body):
                self._types[name] = "int"
                start, stop = ["0", *map(show, ends)][-2:]
                return [f"for ({name} = {start}; {name} < {stop}; {name}++) {{", *self._block(body), "}"]
            case ast.While(test=test, body=body):
                return [f"while ({show(test)}) {{", *self._block(body), "}"]
            case ast.If(test=test, body=body, orelse=otherwise):
                code = [f"if ({show(test)}) {{", *self._block(body)]
                if len(otherwise) == 1 and isinstance(otherwise[0], ast.If):
                    first, *rest = self._statement(otherwise[0])
                    return [*code, f"}} else {first}", *rest]
                return [*code, "} else {", *self._block(otherwise), "}"] if otherwise else [*code, "}"]
            case ast.Break():
                return ["break;"]
            case ast.Return(value=ast.expr() as value):
                return [f"return {show(value)};"]
        raise NotImplementedError(ast.unparse(node))

    def _is_int(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant(value=value):
                return isinstance(value, int)
            case ast.Name(id=name):
                table = self._program.tables.get(name)
                return table.holds_ints if table else self._types.get(name) == "int"
            case ast.Call(func=ast.Name(id=name)) if name in self._program.functions:
                return ast.unparse(self._program.functions[name].returns) == "int"  # type: ignore[arg-type]
            case ast.Subscript(value=inner) | ast.BinOp(left=inner) | ast.IfExp(body=inner):
                return self._is_int(inner)
        return isinstance(node, ast.Compare | ast.BoolOp)

    def _expression(self, node: ast.expr, within: int = 0) -> str:
        """In parentheses if it binds less tightly than `within`."""
        show = self._expression
        match node:
            case ast.Constant(value=int(value) | float(value)):
                return self.number(value)
            case ast.Name(id=name) if name in STATUS_BITS:
                return f"{self._prefix.upper()}_{name}"
            case ast.Name(id=name):
                return {"nan": f"({self._real})NAN", "inf": f"({self._real})INFINITY"}.get(name, name)
            case ast.Subscript():
                array, indices = self._element(node)
                return f"FIS_READ({self.name(array)}{indices})" if array in self._program.tables else array + indices
            case ast.Call(func=ast.Name(id="float"), args=[whole]):
                return f"({self._real}){show(whole, 7)}"
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return f"{self._callee(name)}({', '.join(map(show, arguments))})"
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                text, binding = f"{show(test, 1)} ? {show(body, 1)} : {show(otherwise)}", 0
            case ast.UnaryOp(op=op, operand=operand):
                sign, binding = _OPERATORS[type(op)]
                text = sign + show(operand, binding + 1)
            case ast.BoolOp(op=op, values=values):
                sign, binding = _OPERATORS[type(op)]
                text = f" {sign} ".join(show(value, binding + 1) for value in values)
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
                sign, binding = _OPERATORS[type(op)]
                text = f"{show(left, binding)} {sign} {show(right, binding + 1)}"
            case _:
                raise NotImplementedError(ast.unparse(node))
        return f"({text})" if binding < within else text

    def _element(self, node: ast.expr) -> tuple[str, str]:
        if not isinstance(node, ast.Subscript):
            return ast.unparse(node), ""
        array, indices = self._element(node.value)
        return array, f"{indices}[{self._expression(node.slice)}]"

    def _callee(self, name: str) -> str:
        if name in _LIBRARY:
            return _LIBRARY[name] + "f" * (self._real == "float")
        return self.name(name) if name in self._program.functions else name
