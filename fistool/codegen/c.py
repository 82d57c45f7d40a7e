"""The row kernel as a C99 source file and its header."""

import ast
import math
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import normalize

import numpy as np

from fistool.codegen import ORIGIN, Request, table_rows
from fistool.display import printable
from fistool.engine.batch import Pipeline, evaluate_block
from fistool.engine.kernel.inference import STATUS_BITS
from fistool.engine.kernel.specialise import Program, array_length, comment_text
from fistool.engine.kernel.tables import KernelTable
from fistool.engine.options import Options
from fistool.engine.plan import plan_for
from fistool.errors import ModelError, excerpt, warn
from fistool.exchange.writing import NOTABLE, random_rows
from fistool.model import Array, System
from fistool.model.values import identifier, identifiers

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


def _safe_in_a_comment(text: str) -> str:
    """The text, changed so that it cannot end a comment, open one, or splice lines by a backslash or a trigraph."""
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable(text))
    return f"{text}." if text.endswith("\\") else text


def comment(text: str) -> str:
    return f"/* {_safe_in_a_comment(text)} */"


def header_comment(about: Iterable[str]) -> str:
    """The comment that opens a header file, with these lines."""
    lines = (f" * {_safe_in_a_comment(line)}".rstrip() for line in ["", *about])
    return "\n".join([f"/* {ORIGIN}", *lines, " */"])


def literal(value: float, real: str) -> str:
    if isinstance(value, int):
        return str(value)
    if not math.isfinite(value):
        return str(value).upper().replace("INF", "INFINITY")
    if real == "double":
        return repr(value)
    if abs(value) > float(np.finfo(np.float32).max):
        raise ModelError(f"the system holds the number {value:g}, too large for a float: use double precision")
    return f"{np.float32(value)!s}f"


class Printer:
    """Prints a Program's functions as C99 that is also C++.

    Names outside functions get the prefix, so that several systems can share a program.
    """

    def __init__(self, program: Program, prefix: str, real: str) -> None:
        self._program, self._prefix, self._real = program, prefix, real
        #: For the function being printed: each variable's C type, and how many numbers each array holds.
        self._types: dict[str, str] = {}
        self._arrays: list[int] = []
        #: For each function printed so far, the most numbers that are in arrays at once during a call.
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
            "ControllerState": f"{self.name('state')} *",
            "None": "void ",
        }
        parameters = {each.arg: spelled[ast.unparse(each.annotation)] for each in node.args.args}
        self._types, self._arrays = {name: kind.strip() for name, kind in parameters.items()}, []
        docstring = comment_text(node.body[0])
        body = list(self._block(node.body[1:] if docstring else node.body))
        declarations = []
        for kind in "int", real:
            if names := [name for name, each in self._types.items() if each == kind and name not in parameters]:
                declarations.append(f"    {kind} {', '.join(f'{name} = 0' for name in names)};")
        deepest = max(self.stack_cells.get(each.id, 0) for each in ast.walk(node) if isinstance(each, ast.Name))
        self.stack_cells[node.name] = sum(self._arrays) + deepest
        self.longest_array = max([self.longest_array, *self._arrays])
        arguments = ", ".join(kind + name for name, kind in parameters.items()) or "void"
        # Without `inline`, compilers keep a call in the loop over the rules.
        head = signature or f"static inline {spelled[ast.unparse(node.returns)]}{self.name(node.name)}({arguments})"
        code = "\n".join([head, "{", *declarations, *body, "}"])
        return f"{comment(docstring)}\n{code}" if docstring else code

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
            case ast.Attribute(value=ast.Name(id=pointer), attr=field):
                return f"{pointer}->{field}"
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
            return self._expression(node), ""
        array, indices = self._element(node.value)
        return array, f"{indices}[{self._expression(node.slice)}]"

    def _callee(self, name: str) -> str:
        if name in _LIBRARY:
            return f"{_LIBRARY[name]}f" if self._real == "float" else _LIBRARY[name]
        return self.name(name) if name in self._program.functions or name == "evaluate" else name


_BYTES = {"unsigned char": 1, "short": 2, "int": 4, "float": 4, "double": 8}

#: An AVR's largest array, and how much of its flash the instruction that reads tables can reach.
_AVR_ARRAY_BYTES, _AVR_REACH_BYTES = 32_767, 65_536


_TABLE_ACCESS = """\
#ifdef __AVR_HAVE_LPMX__
/* An AVR would copy constants into its small RAM. Leave them in flash, and read them from there. */
static void {fetch}(void *to, const void *from, unsigned char size)
{{
    unsigned char *next = (unsigned char *)to;
    while (size--) {{
        __asm__("lpm %0, Z+" : "=r"(*next++), "+z"(from));
    }}
}}
/* Two bytes go straight into registers, which is several times as fast. */
static inline __attribute__((__always_inline__)) unsigned {fetch}_word(const void *from)
{{
    unsigned word;
    __asm__("lpm %A0, Z+\\n\\tlpm %B0, Z" : "=&r"(word), "+z"(from));
    return word;
}}
#define FIS_TABLE __attribute__((__progmem__))
#define FIS_READ(entry) (sizeof(entry) == 2 ? (__typeof__((entry) + 0)){fetch}_word(&(entry)) : \\
    __extension__({{ __typeof__((entry) + 0) e = 0; {fetch}(&e, &(entry), sizeof(entry)); e; }}))
/* Its double has 32 bits, so the far tail of a term may round to 0. */
#pragma GCC diagnostic ignored "-Woverflow"
#else
#define FIS_TABLE
#define FIS_READ(entry) entry
#endif"""


def prefix_for(stem: str) -> str:
    """The prefix for a file's C names. A stem in another alphabet gets a checksum, to keep prefixes distinct."""
    prefix = identifier(stem, "fis")
    is_latin = all(each.isascii() for each in normalize("NFKD", stem) if each.isalpha())
    return prefix if is_latin else f"{prefix}_{zlib.crc32(stem.encode(errors='replace')):08x}"


def files(request: Request) -> dict[str, str]:
    program, prefix, real = request.program, prefix_for(request.stem), request.precision
    printer = Printer(program, prefix, real)
    sizes = len(request.system.inputs), len(request.system.outputs)
    signature = f"int {prefix}_evaluate(const {real} inputs[{sizes[0]}], {real} outputs[{sizes[1]}])"
    functions = [
        printer.function(node, signature if name == "infer" else None) for name, node in program.functions.items()
    ]
    if real == "float":
        _warn_of_cancelling(request.system)
    too_large = too_large_for_an_avr(_table_bytes(request, "float"), printer.longest_array * _BYTES["float"])
    request.notes.extend(too_large)
    declared = declarations(request, prefix.upper(), signature, request.status_meanings())
    tables = [_table(printer, name, table, real) for name, table in program.tables.items()]
    about = [*request.overview(), "", *usage(prefix, real), "", *_memory(request, printer)]
    return source_and_header(prefix, "#include <math.h>", declared, [*tables, *functions], about, too_large)


def source_and_header(
    prefix: str, includes: str, declared: str, body: list[str], about: list[str], too_large: list[str]
) -> dict[str, str]:
    """The texts of the .c and .h files. `about` goes in the header's comment, and `too_large` stops an AVR build."""
    source = [
        comment(ORIGIN),
        includes,
        *(f"#ifdef __AVR__\n#error {reason}\n#endif" for reason in too_large),
        # In place of an #include, which not every file name can stand in.
        f"/* As in the header. */\n{declared}",
        _TABLE_ACCESS.format(fetch=f"{prefix}_fetch"),
        *body,
        "#undef FIS_TABLE\n#undef FIS_READ",
    ]
    return {".c": "\n\n".join(source) + "\n", ".h": f"{header_comment([*about, *too_large])}\n\n{declared}\n"}


def _warn_of_cancelling(system: System) -> None:
    """Warn if linear terms have huge coefficients that nearly cancel, which a float's seven digits cannot hold."""
    if not any(term.shape == "linear" for fis in system.systems for each in fis.outputs for term in each.terms):
        return
    plan, columns = plan_for(system), random_rows(system)[:500].T

    def outputs(dtype: type) -> Array:
        """With the system's numbers and the inputs rounded to this type."""
        numbers, inputs = (each.astype(dtype).astype(float) for each in (plan.numbers, columns))
        return evaluate_block(Pipeline(plan._replace(numbers=numbers)), inputs, 0, Options("ignore", "nan")).middles

    for variable, errors in zip(system.outputs, np.nan_to_num(abs(outputs(float) - outputs(np.float32))), strict=True):
        if errors.max() > NOTABLE * np.ptp(variable.range) > 0:
            warn(
                f"with floats, {excerpt(variable.name)} is off by up to {errors.max():.2g}, as its linear terms need"
                " more than seven digits: use double precision, or train with the default method"
            )


def usage(prefix: str, real: str) -> list[str]:
    upper = prefix.upper()
    return [
        "Use:",
        f"  {real} inputs[{upper}_NUM_INPUTS] = {{...}}, outputs[{upper}_NUM_OUTPUTS];",
        f"  int status = {prefix}_evaluate(inputs, outputs);",
    ]


def _element_type(table: KernelTable, real: str) -> str:
    if not table.holds_ints:
        return real
    if table.values.max() < 2**8:
        return "unsigned char"
    return "short" if table.values.max() < 2**15 else "int"


def _table(printer: Printer, name: str, table: KernelTable, real: str) -> str:
    layout = "    {{{}}}," if table.values.ndim == 2 else "    {},"
    rows = [
        layout.format(row) + (f" {comment(label)}" if label else "") for row, label in table_rows(table, printer.number)
    ]
    shape = "".join(f"[{length}]" for length in table.values.shape)
    head = f"static const {_element_type(table, real)} {printer.name(name)}{shape} FIS_TABLE = {{"
    return "\n".join([comment(table.about), head, *rows, "};"])


def _table_bytes(request: Request, real: str) -> list[int]:
    return [table.values.size * _BYTES[_element_type(table, real)] for table in request.program.tables.values()]


def too_large_for_an_avr(sizes: list[int], on_stack: int = 0) -> list[str]:
    """A sentence if tables of these sizes in bytes do not fit an AVR, which would silently read the wrong bytes."""
    largest = max(*sizes, on_stack)
    for size, most, what in ((largest, _AVR_ARRAY_BYTES, "one array"), (sum(sizes), _AVR_REACH_BYTES, "its tables")):
        if size > most:
            return [f"This system is too large for an AVR: {what} would take {size} bytes, of at most {most}."]
    return []


def _memory(request: Request, printer: Printer) -> list[str]:
    real = request.precision
    tables, stack = sum(_table_bytes(request, real)), printer.stack_cells["infer"] * _BYTES[real]
    on_avr = " (less on an AVR, where it has 4)" if real == "double" else ""
    return [
        f"Memory, with a {real} of {_BYTES[real]} bytes{on_avr}:",
        f"  constant tables: {tables} bytes (in flash on an AVR)",
        f"  stack: {stack} bytes of arrays during a call, and a few scalars",
        "  no heap and no global state, so threads and interrupts may call it at the same time",
    ]


def constant_names(side: str, names: Iterable[str]) -> list[str]:
    return [f"{side}_{word.upper()}" for word in identifiers(names, "number")]


def declarations(request: Request, prefix: str, signature: str, meanings: dict[str, str], first: str = "") -> str:
    """The constants and the function's prototype, which stand in both files. `first` is put before them."""
    positions = []
    for side, names in (("INPUT", request.system.input_names), ("OUTPUT", request.system.output_names)):
        positions += [f"{word} = {at}," for at, word in enumerate(constant_names(side, names))]
        positions += [f"NUM_{side}S = {len(names)},"]
    flags = [f"{bit} = {STATUS_BITS[bit]}, {comment(meaning)}" for bit, meaning in meanings.items()]

    def constants(members: list[str]) -> str:
        members = [*members[:-1], members[-1].replace(",", "", 1)]  # old C++ takes no comma after the last
        return "enum {\n" + "".join(f"    {prefix}_{member}\n" for member in members) + "};"

    return f"""\
#ifndef {prefix}_FIS_H
#define {prefix}_FIS_H

{first}/* Positions in the arrays, and their lengths. */
{constants(positions)}

/* The bits of the status. */
{constants(flags)}

/* Fills in the outputs, and returns a status: 0, or a sum of the bits above. */
#ifdef __cplusplus
extern "C"
#endif
{signature};

#endif"""
