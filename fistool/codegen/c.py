"""A Program as a C99 source file and its header."""

import zlib
from unicodedata import normalize

from fistool.codegen.c_syntax import Printer, comment, harmless
from fistool.codegen.names import identifier, identifiers
from fistool.codegen.program import Program, Table
from fistool.codegen.summary import ORIGIN, overview, status_meanings

_BYTES = {"unsigned char": 1, "short": 2, "int": 4, "float": 4, "double": 8}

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
#define FIS_TABLE __attribute__((__progmem__))
#define FIS_READ(entry) __extension__({{ __typeof__((entry) + 0) e = 0; {fetch}(&e, &(entry), sizeof(entry)); e; }})
/* Its double has 32 bits, so the far tail of a term may round to 0. */
#pragma GCC diagnostic ignored "-Woverflow"
#else
#define FIS_TABLE
#define FIS_READ(entry) entry
#endif"""


def _prefix(stem: str) -> str:
    """Letters that ASCII lacks become a checksum, so that two such files can share a program."""
    prefix = identifier(stem, "fis")
    is_latin = all(each.isascii() for each in normalize("NFKD", stem) if each.isalpha())
    return prefix if is_latin else f"{prefix}_{zlib.crc32(stem.encode(errors='replace')):08x}"


def files(program: Program, stem: str) -> dict[str, str]:
    prefix, real = _prefix(stem), program.precision
    printer = Printer(program, prefix)
    sizes = len(program.fis.inputs), len(program.fis.outputs)
    signature = f"int {prefix}_evaluate(const {real} inputs[{sizes[0]}], {real} outputs[{sizes[1]}])"
    functions = [
        printer.function(source, signature if name == "infer" else None) for name, source in program.functions.items()
    ]
    declarations = _declarations(program, prefix.upper(), signature)
    source = [
        comment(ORIGIN),
        "#include <math.h>",
        # In place of an #include, which not every file name can stand in.
        f"/* As in the header. */\n{declarations}",
        _TABLE_ACCESS.format(fetch=printer.name("fetch")),
        *(_table(printer, name, table, real) for name, table in program.tables.items()),
        *functions,
        "#undef FIS_TABLE\n#undef FIS_READ",
    ]
    about = [*overview(program), "", *_usage(prefix, real), "", *_memory(program, printer.array_cells * _BYTES[real])]
    documentation = "\n".join([f"/* {ORIGIN}", *(f" * {harmless(line)}".rstrip() for line in ["", *about]), " */"])
    return {".c": "\n\n".join(source) + "\n", ".h": f"{documentation}\n\n{declarations}\n"}


def _usage(prefix: str, real: str) -> list[str]:
    upper = prefix.upper()
    return [
        "Use:",
        f"  {real} inputs[{upper}_NUM_INPUTS] = {{...}}, outputs[{upper}_NUM_OUTPUTS];",
        f"  int status = {prefix}_evaluate(inputs, outputs);",
    ]


def _element_type(table: Table, real: str) -> str:
    if not table.holds_ints:
        return real
    largest = table.values.max()
    return "unsigned char" if largest < 2**8 else "short" if largest < 2**15 else "int"


def _table(printer: Printer, name: str, table: Table, real: str) -> str:
    layout = "    {{{}}}," if table.values.ndim == 2 else "    {},"
    rows = [layout.format(row) + (f" {comment(label)}" if label else "") for row, label in table.rows(printer.number)]
    shape = "".join(f"[{length}]" for length in table.values.shape)
    head = f"static const {_element_type(table, real)} {printer.name(name)}{shape} FIS_TABLE = {{"
    return "\n".join([comment(table.about), head, *rows, "};"])


def _memory(program: Program, stack: int) -> list[str]:
    real = program.precision
    tables = sum(table.values.size * _BYTES[_element_type(table, real)] for table in program.tables.values())
    return [
        f"Memory, with a {real} of {_BYTES[real]} bytes{' (less on an AVR, where it has 4)' * (real == 'double')}:",
        f"  constant tables: {tables} bytes (in flash on an AVR)",
        f"  stack: {stack} bytes of arrays during a call, and a few scalars",
        "  no heap and no global state, so threads and interrupts may call it at the same time",
    ]


def _declarations(program: Program, prefix: str, signature: str) -> str:
    positions = []
    for side, names in (("INPUT", program.fis.input_names), ("OUTPUT", program.fis.output_names)):
        positions += [f"{side}_{word.upper()} = {at}," for at, word in enumerate(identifiers(names, "number"))]
        positions += [f"NUM_{side}S = {len(names)},"]
    flags = [f"{flag.name} = {flag.value}, {comment(meaning)}" for flag, meaning in status_meanings(program).items()]

    def constants(members: list[str]) -> str:
        members = [*members[:-1], members[-1].replace(",", "", 1)]  # old C++ takes no comma after the last
        return "enum {\n" + "".join(f"    {prefix}_{member}\n" for member in members) + "};"

    return f"""\
#ifndef {prefix}_FIS_H
#define {prefix}_FIS_H

/* Positions in the arrays, and their lengths. */
{constants(positions)}

/* The bits of the status. */
{constants(flags)}

/* Fills in the outputs, and returns a status: 0, or a sum of the bits above. */
#ifdef __cplusplus
extern "C"
#endif
{signature};

#endif"""
