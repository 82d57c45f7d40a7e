"""A Program as one Python file that imports only `math`."""

from fistool.codegen.names import printable, python_arguments
from fistool.codegen.program import Program, Status, Table, nest
from fistool.codegen.summary import ORIGIN, overview, status_meanings

#: Where C's functions give infinity, Python's raise.
_GUARDED = {
    "exp": """
def exp(a):
    try:
        return math.exp(a)
    except OverflowError:
        return inf""",
    "pow": """
def pow(a, b):
    try:
        return a**b
    except (OverflowError, ZeroDivisionError):
        return inf""",
}


def files(program: Program, stem: str) -> dict[str, str]:
    code = "".join(program.functions.values())
    head = [
        '"""A fuzzy system. Call evaluate, at the end of this file, or infer to get a status as well."""',
        "",
        f"# {ORIGIN}",
        *(f"# {printable(line)}".rstrip() for line in overview(program)),
        "",
        "import math",
        "from math import inf, isnan, nan",
        "",
        "# infer(inputs, outputs) fills in the list of outputs, and returns 0 or a sum of these.",
        *(f"{flag.name} = {flag.value}  # {meaning}" for flag, meaning in status_meanings(program).items()),
        *(_table(name, table) for name, table in program.tables.items()),
    ]
    guarded = [source.strip() for name, source in _GUARDED.items() if f"{name}(" in code]
    parts = ["\n".join(head), *guarded, *program.functions.values(), _evaluate(program)]
    return {".py": "\n\n\n".join(parts) + "\n"}


def _table(name: str, table: Table) -> str:
    layout = "    [{}]," if table.values.ndim == 2 else "    {},"
    rows = [layout.format(row) + (f"  # {printable(label)}" if label else "") for row, label in table.rows(repr)]
    return "\n".join(["", f"# {table.about}", f"{name} = [", *rows, "]"])


def _evaluate(program: Program) -> str:
    fis, options = program.fis, program.options
    used = ["infer", "outputs", "status", "float", "tuple", "ValueError", *Status.__members__]
    arguments = python_arguments(fis.input_names, used)
    call = f"infer([{', '.join(f'float({name})' for name in arguments)}], outputs)"
    refusals = [
        nest(f"if status & {flag.name}:", f"raise ValueError({message!r})")
        for flag, policy, message in (
            (Status.OUT_OF_RANGE, options.out_of_range, "an input is outside its range"),
            (Status.NO_RULE, options.no_rule, "no rule gives an output a value"),
        )
        if policy == "error"
    ]
    single = len(fis.outputs) == 1
    return nest(
        f"def evaluate({', '.join(arguments)}):",
        f'"""{"The output" if single else "A tuple of the outputs"} for one value of each input."""',
        f"outputs = [0.0] * {len(fis.outputs)}",
        f"status = {call}" if refusals else call,
        *refusals,
        "return outputs[0]" if single else "return tuple(outputs)",
    )
