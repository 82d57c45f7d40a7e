"""The row kernel as one Python file that imports only `math`."""

import ast
import copy

from fistool.codegen.request import ORIGIN, Request, table_rows
from fistool.engine.kernel.inference import STATUS_BITS
from fistool.engine.kernel.records import Table
from fistool.engine.kernel.specialise import remark
from fistool.model.identifiers import printable, python_arguments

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
    "cos": """
def cos(a):
    return math.cos(a) if abs(a) < inf else nan""",
    "log": """
def log(a):
    return math.log(a) if a else -inf""",
}


def files(request: Request) -> dict[str, str]:
    functions = list(map(_function, request.program.functions.values()))
    head = [
        '"""A fuzzy system. Call evaluate, at the end of this file, or infer to get a status as well."""',
        "",
        f"# {ORIGIN}",
        *(f"# {printable(line)}".rstrip() for line in request.overview()),
        "",
        "import math",
        "from math import inf, isnan, nan",
        "",
        "# infer(inputs, outputs) fills in the list of outputs, and returns 0 or a sum of these.",
        *(f"{bit} = {STATUS_BITS[bit]}  # {meaning}" for bit, meaning in request.status_meanings().items()),
        *(_table(name, table) for name, table in request.program.tables.items()),
    ]
    guarded = [source.strip() for name, source in _GUARDED.items() if f"{name}(" in "".join(functions)]
    parts = ["\n".join(head), *guarded, *functions, _evaluate(request)]
    return {".py": "\n\n\n".join(parts) + "\n"}


def _function(definition: ast.FunctionDef) -> str:
    plain = copy.deepcopy(definition)
    plain.returns, plain.args.args = None, [ast.arg(each.arg) for each in plain.args.args]
    for node in ast.walk(plain):
        if isinstance(node, ast.Expr) and node is not plain.body[0] and (text := remark(node)):
            node.value = ast.Name(f"# {text}")
    return ast.unparse(plain)


def _table(name: str, table: Table) -> str:
    layout = "    [{}]," if table.values.ndim == 2 else "    {},"
    rows = [layout.format(row) + (f"  # {printable(label)}" if label else "") for row, label in table_rows(table, repr)]
    return "\n".join(["", f"# {table.about}", f"{name} = [", *rows, "]"])


def _evaluate(request: Request) -> str:
    system, options = request.system, request.options
    arguments = python_arguments(
        system.input_names, ["infer", "outputs", "status", "float", "tuple", "ValueError", *STATUS_BITS]
    )
    call = f"infer([{', '.join(f'float({name})' for name in arguments)}], outputs)"
    refusals = [
        f"if status & {bit}:\n        raise ValueError({message!r})"
        for bit, policy, message in (
            ("OUT_OF_RANGE", options.out_of_range, "an input is outside its range"),
            ("NO_RULE", options.no_rule, "no rule gives an output a value"),
        )
        if policy == "error"
    ]
    single = len(system.outputs) == 1
    lines = [
        f"def evaluate({', '.join(arguments)}):",
        f'"""{"The output" if single else "A tuple of the outputs"} for one value of each input."""',
        f"outputs = [0.0] * {len(system.outputs)}",
        f"status = {call}" if refusals else call,
        *refusals,
        "return outputs[0]" if single else "return tuple(outputs)",
    ]
    return "\n    ".join(lines)
