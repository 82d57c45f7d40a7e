"""Partial evaluation of inference.py for one plan.

Whatever the plan decides, such as a count or a method, is put into the kernel's syntax tree as a constant, and the
branches that are not taken are left out. The result is a `Program`, which is then compiled or printed.
"""

import ast
import inspect
import math
import operator
import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

from fistool.engine.kernel import inference
from fistool.engine.kernel.tables import Formula, KernelTable, Members
from fistool.model import shapes

_HELPERS = {
    "min": Formula("minimum", ("a", "b"), "a if a < b else b"),
    "max": Formula("maximum", ("a", "b"), "a if a > b else b"),
}
_SQUARE = Formula("square", ("a",), "a * a")
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Eq: operator.eq,
    ast.Gt: operator.gt,
}


class _Known:
    """A value that is known from the plan, before any input is."""

    def __init__(self, value: Any) -> None:
        self.value = value


#: An expression after constant folding: code that is left to run, or its value.
Folded = ast.expr | _Known
#: The variables whose values are known.
Scope = dict[str, Any]


@cache
def _functions_of(module: Any = inference) -> dict[str, ast.FunctionDef]:
    """A module's functions. Comments become statements that are strings, since a syntax tree drops them."""
    source = re.sub(r"(?m)^( +)# (.*)$", lambda found: f"{found[1]}{found[2]!r}", inspect.getsource(module))
    return {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}


def array_length(node: ast.AST) -> int | None:
    """n for `[0.0] * n`, else None."""
    match node:
        case ast.BinOp(left=ast.List(), right=ast.Constant(value=int(length))):
            return length
    return None


def comment_text(node: ast.AST) -> str | None:
    """The text of a docstring or a comment, else None."""
    match node:
        case ast.Expr(value=ast.Constant(value=str(text))):
            return text
    return None


class Program:
    """A plan's tables and functions. Each function comes after those that it calls, and the last is
    `infer(inputs, outputs)`.

    A parameter's annotation is `float`, `int`, `Given` for an array that is read, or `Filled` for one that is written.
    """

    def __init__(self, members: Members | None = None) -> None:
        self.tables: dict[str, KernelTable] = {}
        self.functions: dict[str, ast.FunctionDef] = {}
        #: The names of the functions that the kernel marks as `reorderable`.
        self.reorderable: set[str] = set()
        #: The name of each function so far, by its Formula or its source, so that none is added twice.
        self._names: dict[Any, str] = {}
        if members and members.is_tree:
            self.add_entry("infer", inference.infer_tree, tree=members)
        elif members:
            self.add_entry("infer", inference.infer_system, s=members.members[0])

    def add_entry(self, name: str, function: Callable[..., Any], **known: Any) -> ast.FunctionDef:
        """Add a function that is written as the kernel's are, for these values of some of its parameters."""
        root = _functions_of(inspect.getmodule(function))[function.__name__]
        parameters = [each for each in root.args.args if each.arg not in known]
        body = _without_unused(self._block(root.body, known))
        self.functions[name] = _definition(name, parameters, body, root.returns)
        return self.functions[name]

    @cached_property
    def source(self) -> str:
        return "\n".join(map(ast.unparse, self.functions.values()))

    def _block(self, statements: list[ast.stmt], scope: Scope) -> list[ast.stmt]:
        block = []
        for statement in statements:
            block += self._statement(statement, scope)
            if block and isinstance(block[-1], ast.Return):
                break
        return block

    def _statement(self, node: ast.stmt, scope: Scope) -> list[ast.stmt]:
        """What is left of a statement: nothing, the statement, a branch's body or an unrolled loop."""

        def code(expression: ast.expr) -> Any:
            return self._code(self._fold(expression, scope))

        match node:
            case ast.Assign([target], value):
                if array_length(value := code(value)) == 0 and isinstance(target, ast.Name):
                    scope[target.id] = ()
                    return []
                return [ast.Assign([code(target)], value, lineno=0)]
            case ast.AugAssign(target, operation, value):
                return [ast.AugAssign(code(target), operation, code(value))]
            case ast.If(test, body, otherwise):
                if isinstance(folded := self._fold(test, scope), _Known):
                    return self._block(body if folded.value else otherwise, scope)
                return [ast.If(folded, self._block(body, scope), self._block(otherwise, scope))]
            case ast.For(target, over, body):
                folded = self._fold(over, scope)
                if isinstance(folded, _Known) and isinstance(folded.value, range) and len(folded.value) > 1:
                    start, stop = folded.value.start, folded.value.stop
                    ends = [start, stop] if start else [stop]
                    folded = ast.Call(ast.Name("range"), list(map(ast.Constant, ends)), [])
                if not isinstance(folded, _Known):
                    return [ast.For(target, folded, self._block(body, scope), [], lineno=0)]
                names = [each.id for each in ast.walk(target) if isinstance(each, ast.Name)]
                unrolled = []
                for item in folded.value:
                    values = item if len(names) > 1 else [item]
                    unrolled += self._block(body, scope | dict(zip(names, values, strict=True)))
                return unrolled
            case ast.While(test, body):
                return [ast.While(code(test), self._block(body, scope), [])]
            case ast.Return(ast.expr() as value):
                return [ast.Return(code(value))]
            case ast.Expr(ast.Call(ast.Name("note"), [text])):
                return [ast.Expr(code(text))]
            case ast.Expr(ast.Call() as call):
                return [ast.Expr(code(call))]
        return [node]

    def _code(self, folded: Folded) -> ast.expr:
        """A folded expression as code. A table joins the program when code first names it."""
        if not isinstance(folded, _Known):
            return folded
        if isinstance(value := folded.value, KernelTable):
            self.tables[value.name.upper()] = value
            return ast.Name(value.name.upper())
        if isinstance(value, float) and (value < 0 or not math.isfinite(value)):
            return shapes.parse(repr(float(value)))
        return ast.Constant(value)

    def _fold(self, node: ast.expr, scope: Scope) -> Folded:
        """Work out as much of an expression as is known. The kernel's private globals count as known."""

        def fold(child: ast.expr) -> Folded:
            return self._fold(child, scope)

        match node:
            case ast.Constant(value):
                return _Known(value)
            case ast.Tuple([]):
                return _Known(())
            case ast.Name(name) if name in scope or name.startswith("_"):
                return _Known(scope[name] if name in scope else getattr(inference, name))
            case ast.Attribute(owner, name) if isinstance(record := fold(owner), _Known):
                return _Known(getattr(record.value, name))
            case ast.Subscript(array, index):
                held, place = fold(array), fold(index)
                if isinstance(held, _Known) and isinstance(held.value, tuple) and isinstance(place, _Known):
                    return _Known(held.value[place.value])
                return ast.Subscript(self._code(held), self._code(place))
            case ast.IfExp(test, body, otherwise):
                if isinstance(folded := fold(test), _Known):
                    return fold(body if folded.value else otherwise)
                return ast.IfExp(folded, self._code(fold(body)), self._code(fold(otherwise)))
            case ast.BoolOp(connective, operands):
                # One true operand decides an `or`, and one false operand an `and`.
                decisive, unknown = isinstance(connective, ast.Or), []
                for folded in map(fold, operands):
                    if not isinstance(folded, _Known):
                        unknown.append(folded)
                    elif bool(folded.value) == decisive:
                        return folded
                if len(unknown) > 1:
                    return ast.BoolOp(connective, unknown)
                return unknown[0] if unknown else _Known(not decisive)
            case ast.UnaryOp(sign, operand):
                if isinstance(folded := fold(operand), _Known) and isinstance(sign, ast.Not):
                    return _Known(not folded.value)
                return ast.UnaryOp(sign, self._code(folded))
            case ast.BinOp(left, operation, right) | ast.Compare(left, [operation], [right]):
                a, b = fold(left), fold(right)
                if isinstance(a, _Known) and isinstance(b, _Known) and type(operation) in _OPERATORS:
                    return _Known(_OPERATORS[type(operation)](a.value, b.value))
                if isinstance(operation, ast.cmpop):
                    return ast.Compare(self._code(a), [operation], [self._code(b)])
                return ast.BinOp(self._code(a), operation, self._code(b))
            case ast.Call(function, arguments):
                return self._call(function, list(self._arguments(arguments, scope)), scope)
        return node

    def _arguments(self, arguments: list[ast.expr], scope: Scope) -> Iterator[Folded]:
        for argument in arguments:
            if isinstance(argument, ast.Starred):  # a tuple, or a row of a table
                row: Any = self._fold(argument.value, scope)
                if isinstance(row, _Known):
                    yield from map(_Known, row.value)
                    continue
                yield from (ast.Subscript(row, ast.Constant(at)) for at in range(len(self.tables[row.value.id][0])))
            else:
                yield self._fold(argument, scope)

    def _call(self, function: ast.expr, arguments: list[Folded], scope: Scope) -> Folded:
        """A call of a formula or of a kernel function, which joins the program, or else of a built-in."""
        callee: Any = self._fold(function, scope)
        known = [each.value for each in arguments if isinstance(each, _Known)]
        if isinstance(callee, _Known) or callee.id in _HELPERS:
            callee = self._formula(callee.value if isinstance(callee, _Known) else _HELPERS[callee.id])
        elif callee.id in _functions_of():
            return self._specialised(_functions_of()[callee.id], arguments)
        elif len(known) == len(arguments) and callee.id == "float":
            return _Known(float(*known))
        elif len(known) == len(arguments) and callee.id == "range":
            return _Known(range(*known))
        # An argument that is known to be None has no counterpart in generated code.
        needed = [each for each in arguments if not (isinstance(each, _Known) and each.value is None)]
        return ast.Call(callee, list(map(self._code, needed)), [])

    def _specialised(self, function: ast.FunctionDef, arguments: list[Folded]) -> ast.Call:
        """A call of the function as it is for the arguments that are known, with those that it still needs."""
        pairs = list(zip(function.args.args, arguments, strict=True))
        scope = {parameter.arg: each.value for parameter, each in pairs if isinstance(each, _Known)}
        # The name gets the suffixes of the bound and of the tree's member that it is for, as in fuzzify_lower_2.
        suffix = "".join(getattr(each, "suffix", "") for each in reversed(scope.values()))
        body = _without_unused(self._block(function.body, scope))
        used = {node.id for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name)}
        needed = [
            (parameter, each) for parameter, each in pairs if parameter.arg in used and isinstance(each, ast.expr)
        ]
        definition = _definition(function.name, [parameter for parameter, _ in needed], body, function.returns)
        name = self._add(ast.unparse(definition), function.name + suffix, definition)
        if "reorderable" in map(ast.unparse, function.decorator_list):
            self.reorderable.add(name.id)
        return ast.Call(name, [each for _, each in needed], [])

    def _formula(self, function: Formula) -> ast.Name:
        if function in self._names:
            return ast.Name(self._names[function])
        body = _ToFloats(self._formula).visit(shapes.parse(function.expression))
        parameters = [ast.arg(name, ast.Name("float")) for name in function.arguments]
        return self._add(function, function.name, _definition("", parameters, [ast.Return(body)], ast.Name("float")))

    def _add(self, key: Any, name: str, definition: ast.FunctionDef) -> ast.Name:
        """Add a function under a name that is free, unless one was added for this key already."""
        if key not in self._names:
            while name in self.functions or name.upper() in self.tables:
                name += "_b"
            self._names[key] = definition.name = name
            self.functions[name] = definition
        return ast.Name(self._names[key])


def _definition(name: str, parameters: list[ast.arg], body: list[ast.stmt], returns: Any) -> ast.FunctionDef:
    definition: Any = ast.parse("def f(): pass").body[0]  # its fields differ between versions of Python
    definition.name, definition.args.args, definition.body, definition.returns = name, parameters, body, returns
    return definition


def _without_unused(body: list[ast.stmt]) -> list[ast.stmt]:
    """Drop the assignments to variables that nothing reads, which C compilers warn of."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    targets = {id(node.targets[0]) for node in nodes if isinstance(node, ast.Assign)}
    read = {node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in targets}

    def is_unused(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Name(name)]):
                return name not in read
        return False

    def used(block: list[ast.stmt]) -> list[ast.stmt]:
        return [statement for statement in block if not is_unused(statement)]

    for node in nodes:
        if isinstance(node, ast.If | ast.For | ast.While):
            node.body = used(node.body)
    return used(body)


class _ToFloats(ast.NodeTransformer):
    """Rewrites a formula so that it is also C: every number a float, and no ** operator."""

    def __init__(self, add: Callable[[Formula], ast.Name]) -> None:
        self._add = add

    def visit_Constant(self, node: Any) -> ast.expr:
        return ast.Constant(float(node.value))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Pow):
            return node
        if isinstance(node.right, ast.Constant) and node.right.value == 2:
            return ast.Call(self._add(_SQUARE), [node.left], [])
        return ast.Call(ast.Name("pow"), [node.left, node.right], [])

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._add(_HELPERS[node.id]) if node.id in _HELPERS else node
