"""A lookup table as CSV, and as C99 that finds the cell along each input and then blends its corners."""

import math
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fistool.codegen import Request, c
from fistool.codegen.c import comment, literal
from fistool.codegen.lookup_table import LARGEST_COUNT, Lookup, Scaling, grid_rows
from fistool.data.columns import distinct
from fistool.display import printable
from fistool.model import Array, System
from fistool.model.values import number_text, vector_text


def csv_files(request: Request) -> dict[str, str]:
    """A line of names, and then a row for each point of the grid."""
    lookup = request.lookup
    request.notes.extend(lookup.report())
    rows = np.hstack([grid_rows(lookup.points), lookup.values.reshape(-1, len(lookup.system.outputs))])
    return {".csv": _csv_text(lookup.system, rows)}


def _heading(system: System) -> str:
    import pyarrow as pa

    from fistool.data.tables.writing import csv_cells

    names = distinct([printable(name).strip() for name in system.input_names + system.output_names])
    # A spreadsheet may be set to split at semicolons, and takes a file for UTF-8 only if it is marked so.
    heading = ",".join(csv_cells(pa.array(names), ",;").to_pylist())
    return heading if heading.isascii() else f"\ufeff{heading}"


def _csv_text(system: System, rows: Array) -> str:
    lines = (vector_text(row)[1:-1].replace(" ", ",") for row in (rows + 0.0).tolist())
    return "\n".join([_heading(system), *lines, ""])


def is_ours(old: bytes, system: System) -> bool:
    """Whether these bytes are an exported grid for these variables. CSV has no comment that could mark it as ours."""
    if not old.startswith(_heading(system).encode()):
        return False
    try:
        rows = np.array([line.split(b",") for line in old.splitlines()[1:]], dtype=float)
    except ValueError:
        return False
    if rows.ndim != 2 or rows.shape[1] != len(system.inputs) + len(system.outputs):
        return False
    inputs = rows[:, : len(system.inputs)]
    points = list(map(np.unique, inputs.T))
    is_full = np.prod(list(map(len, points)), dtype=float) == len(rows) and (grid_rows(points) == inputs).all()
    spans_ranges = [(each[0], each[-1]) for each in points] == [each.range for each in system.inputs]
    return bool(is_full and spans_ranges) and _csv_text(system, rows).encode() == old


class _Arithmetic(NamedTuple):
    """C's types, and the two formulas that differ between whole numbers and floating point."""

    number: str
    #: How far along a cell an input is.
    part: str
    locate: str
    blend: str


# No step depends on the width of int: differences are unsigned, and products have 32 bits.
_INTEGER = _Arithmetic(
    "int16_t",
    "uint16_t",
    """\
/* In 65536ths. The product fits, as x is within the cell and its inverse is (2^32 - 1) / its width. */
    *part = (uint16_t)((uint16_t)((uint16_t)x - (uint16_t)FIS_READ(points[low])) * FIS_READ(inverses[low]) >> 16);""",
    """\
/* If b < a, the difference wraps to 65536 more, which makes the step larger by exactly `part`. */
    uint16_t difference = (uint16_t)((uint16_t)b - (uint16_t)a);
    int32_t step = (int32_t)(((uint32_t)difference * part + 32768u) >> 16);
    return (int16_t)(a + step - (b < a ? part : 0));""",
)

_FUNCTIONS = """\
#ifdef __GNUC__
#define FIS_INLINE inline __attribute__((__always_inline__)) /* also when it optimises for size */
#else
#define FIS_INLINE
#endif

/* The cell that holds x, from 0, and how far along it x is. */
static FIS_INLINE {index} {prefix}_locate({number} x, const {number} *points, {inverses}{index} last, {part} *part)
{{
    {index} low = 0, high = last, middle;
    while ((middle = ({index})(({index})(low + high) >> 1)) != low) {{
        if (x < FIS_READ(points[middle])) {{
            high = middle;
        }} else {{
            low = middle;
        }}
    }}
    {locate}
    return low;
}}

/* A value from a to b. */
static FIS_INLINE {number} {prefix}_blend({number} a, {number} b, {part} part)
{{
    {blend}
}}"""


def _floating(real: str) -> _Arithmetic:
    locate = "*part = (x - FIS_READ(points[low])) / (FIS_READ(points[high]) - FIS_READ(points[low]));"
    return _Arithmetic(real, real, locate, "return a + (b - a) * part;")


def c_files(request: Request) -> dict[str, str]:
    code = _LookupCode(request)
    tables = list(code.tables())
    too_large = c.too_large_for_an_avr(code.avr_bytes)
    request.notes.extend([*request.lookup.report(), code.memory(), *too_large])
    declarations = c.declarations(request, code.upper, code.signature, code.status_meanings(), code.scaling_macros())
    body = [*tables, *code.functions()]
    about = [*request.overview(), "", *request.lookup.report(), "", *code.usage(), "", code.memory()]
    about += ["It uses no heap and no global state, so threads and interrupts may call it at the same time."]
    include = "#include <stdint.h>" if code.is_integer else "#include <math.h>\n#include <stdint.h>"
    return c.source_and_header(code.prefix, include, declarations, body, about, too_large)


class _LookupCode:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._lookup: Lookup = request.lookup
        self.prefix = c.prefix_for(request.stem)
        self.upper, self.is_integer = self.prefix.upper(), request.precision == "int16"
        self._arithmetic = _INTEGER if self.is_integer else _floating(request.precision)
        self._number, self._refuses_out_of_range = self._arithmetic.number, request.options.out_of_range == "error"
        *self._counts, self._outputs = self._lookup.values.shape
        self.signature = (
            f"int {self.prefix}_evaluate(const {self._number} inputs[{len(self._counts)}],"
            f" {self._number} outputs[{self._outputs}])"
        )
        #: The size of each table printed so far, and the same where a double has four bytes.
        self._bytes: list[int] = []
        self.avr_bytes: list[int] = []

    def _literals(self, values: Array, scaling: Scaling) -> list[str]:
        if self.is_integer:
            return list(map(str, scaling.counts(values).astype(int).tolist()))
        return [literal(value, self._number) for value in values.tolist()]

    def _table(self, about: str, kind: str, name: str, texts: Iterable[str], per_line: int = 12) -> str:
        texts = list(texts)
        width = {"uint8_t": 1, "int16_t": 2, "double": 8}.get(kind, 4)
        self._bytes.append(len(texts) * width)
        self.avr_bytes.append(len(texts) * min(width, 4))
        lines = (f"    {', '.join(texts[start : start + per_line])}," for start in range(0, len(texts), per_line))
        head = f"static const {kind} {self.prefix}_{name}[{len(texts)}] FIS_TABLE = {{"
        return "\n".join([comment(about), head, *lines, "};"])

    def tables(self) -> Iterator[str]:
        lookup, per_line = self._lookup, 12 if self.is_integer else 6
        for at, (points, scaling) in enumerate(zip(lookup.points, lookup.input_scalings, strict=True)):
            about = f"The points of input {at}, {lookup.system.input_names[at]}."
            yield self._table(about, self._number, f"points{at}", self._literals(points, scaling), per_line)
            if self.is_integer:
                inverses = (f"{(2**32 - 1) // int(width)}u" for width in np.diff(scaling.counts(points)))
                yield self._table("The inverses of its cells' widths.", "uint32_t", f"inverses{at}", inverses, 8)
        columns = map(self._literals, lookup.values.reshape(-1, self._outputs).T, lookup.output_scalings)
        texts = (text for row in zip(*columns, strict=True) for text in row)
        about = "The outputs at each point in turn. The last input changes fastest."
        yield self._table(about, self._number, "values", texts, self._outputs * max(1, per_line // self._outputs))
        if lookup.gaps.any():
            bits = map(str, np.packbits(lookup.gaps, bitorder="little").tolist())
            about = "A bit for each cell: whether no rule fires somewhere in it."
            yield self._table(about, "uint8_t", "gaps", bits, 24)

    def functions(self) -> Iterator[str]:
        prefix, number, part = self.prefix, self._number, self._arithmetic.part
        inverses = "const uint32_t *inverses, " if self.is_integer else ""
        index = "uint8_t" if max(self._counts) <= 128 else "uint16_t"
        yield _FUNCTIONS.format(prefix=prefix, index=index, inverses=inverses, **self._arithmetic._asdict())
        for at in reversed(range(len(self._counts))):
            stride = self._outputs * math.prod(self._counts[at + 1 :])
            ends = [f"{prefix}_along{at + 1}({corner}, parts)" for corner in ("corner", f"corner + {stride}")]
            if at == len(self._counts) - 1:
                ends = [f"({number})FIS_READ(corner[{offset}])" for offset in (0, stride)]
            inline = "FIS_INLINE " if at >= len(self._counts) - 2 else ""  # each further input would double the code
            yield (
                f"/* One output, blended along input {at} and those after it. */\n"
                f"static {inline}{number} {prefix}_along{at}(const {number} *corner, const {part} *parts)\n"
                f"{{\n    return {prefix}_blend({ends[0]}, {ends[1]}, parts[{at}]);\n}}"
            )
        yield "\n".join([self.signature, "{", textwrap.indent("\n".join(self._evaluate()), "    "), "}"])
        yield "#undef FIS_INLINE"

    def _evaluate(self) -> Iterator[str]:
        lookup, prefix, upper, number = self._lookup, self.prefix, self.upper, self._number
        wide = "uint16_t" if lookup.values.size < 2**16 else "uint32_t"
        yield from (f"{number} x;", f"{self._arithmetic.part} parts[{len(self._counts)}];")
        yield from (f"{wide} cell = 0, o;", "int status = 0;")
        for at, (points, scaling) in enumerate(zip(lookup.points, lookup.input_scalings, strict=True)):
            low, high = self._literals(points[[0, -1]], scaling)
            yield from ("", f"x = inputs[{at}];")
            if not self.is_integer:
                yield f"if (isnan(x)) {{\n    status |= {upper}_NAN_INPUT;\n}}"
            # Compilers warn of a test that cannot be true.
            yield f"if (x < {low}) {{" if high == str(LARGEST_COUNT) else f"if (x < {low} || x > {high}) {{"
            yield f"    x = x < {low} ? {low} : {high};\n    status |= {upper}_OUT_OF_RANGE;\n}}"
            tables = f"{prefix}_points{at}, {prefix}_inverses{at}" if self.is_integer else f"{prefix}_points{at}"
            found = f"{prefix}_locate(x, {tables}, {len(points) - 1}, &parts[{at}])"
            yield f"cell = ({wide})(cell * {len(points)}u + {found});" if at else f"cell = {found};"
        yield ""
        if self._refuses_out_of_range and self.is_integer:
            yield "if (status) {\n    return status;\n}"
        value = f"{prefix}_along0(&{prefix}_values[cell * {self._outputs}u + o], parts)"
        if not self.is_integer:
            is_undefined = "status" if self._refuses_out_of_range else f"status & {upper}_NAN_INPUT"
            value = f"{is_undefined} ? ({number})NAN : {value}"
        yield f"for (o = 0; o < {self._outputs}u; o++) {{\n    outputs[o] = {value};\n}}"
        if lookup.gaps.any():
            yield f"if (FIS_READ({prefix}_gaps[cell / 8]) >> cell % 8 & 1) {{\n    status |= {upper}_NO_RULE;\n}}"
        yield "return status;"

    def status_meanings(self) -> dict[str, str]:
        outside = "was moved into it"
        if self._refuses_out_of_range:
            outside = f"the outputs {'were left as they were' if self.is_integer else 'are NaN'}"
        meanings = self._request.status_meanings() | {"OUT_OF_RANGE": f"An input was outside its range, and {outside}."}
        meanings["NO_RULE"] = "Never set, as a rule fires at all the inputs that were tried."
        if self._lookup.gaps.any():
            fallback = self._request.options.fallback_text(self._request.system)
            meanings["NO_RULE"] = f"No rule fires in part of this cell, so an output leans to {fallback}."
        if self.is_integer:
            meanings["NAN_INPUT"] = "Never set, as the inputs are whole numbers."
        return meanings

    def _scaled(self) -> Iterator[tuple[str, str, Scaling]]:
        """Each variable's name, its word in constants, and its scaling. Only integers are scaled."""
        if self.is_integer:
            system, lookup = self._lookup.system, self._lookup
            words = c.constant_names("INPUT", system.input_names) + c.constant_names("OUTPUT", system.output_names)
            scalings = lookup.input_scalings + lookup.output_scalings
            yield from zip(system.input_names + system.output_names, words, scalings, strict=True)

    def scaling_macros(self) -> str:
        macros = [
            f"#define {self.upper}_{kind}_{word} ({value + 0.0!r})"
            for _, word, scaling in self._scaled()
            for kind, value in (("SCALE", scaling.scale), ("OFFSET", scaling.offset))
        ]
        about = "/* count = (value - OFFSET) * SCALE, rounded, and value = count / SCALE + OFFSET. */"
        return "\n".join(["#include <stdint.h>", "", about, *macros, "", ""]) if macros else ""

    def usage(self) -> Iterator[str]:
        yield from c.usage(self.prefix, self._number)
        if self.is_integer:
            yield from ("", "Inputs and outputs are counts. Keep a count within an int16_t before you store it in one.")
        for name, word, scaling in self._scaled():
            shifted = f"(value {'+' if scaling.offset < 0 else '-'} {number_text(abs(scaling.offset))})"
            formula = f"count = {shifted if scaling.offset else 'value'} * {number_text(scaling.scale)}"
            yield f"  {word.partition('_')[0].lower()} {name}: {formula}"

    def memory(self) -> str:
        return f"The tables take {sum(self._bytes)} bytes (in flash on an AVR)."
