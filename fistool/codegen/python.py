"""The row kernel as one Python file that imports only `math`."""

import ast
from typing import Any

from fistool.codegen import ORIGIN, Request, table_rows
from fistool.display import printable
from fistool.engine.kernel.inference import STATUS_BITS
from fistool.engine.kernel.specialise import comment_text
from fistool.engine.kernel.tables import KernelTable
from fistool.model.values import python_arguments

#: Python's own functions raise where C's and NumPy's give infinity or NaN. These replace them in the exported file.
_MATH_FUNCTIONS = {
    "exp": """\
def exp(a):
    try:
        return math.exp(a)
    except OverflowError:
        return inf""",
    "pow": """\
def pow(a, b):
    try:
        return a ** b
    except (OverflowError, ZeroDivisionError):
        return inf""",
    "cos": "def cos(a):\n    return math.cos(a) if abs(a) < inf else nan",
    "log": "def log(a):\n    return math.log(a) if a else -inf",
}


def _function_text(definition: Any) -> str:
    """A function's source, with its comments and without its annotations."""
    plain: Any = ast.parse(ast.unparse(definition)).body[0]  # a copy, in a fraction of the time of `deepcopy`
    plain.returns, plain.args.args = None, [ast.arg(each.arg) for each in plain.args.args]
    for node in ast.walk(plain):
        if isinstance(node, ast.Expr) and node is not plain.body[0] and (text := comment_text(node)):
            node.value = ast.Name(f"# {text}")
    return ast.unparse(plain)


def files(request: Request) -> dict[str, str]:
    functions = list(map(_function_text, request.program.functions.values()))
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
    guarded = [source for name, source in _MATH_FUNCTIONS.items() if f"{name}(" in request.program.source]
    parts = ["\n".join(head), *guarded, *functions, _evaluate(request)]
    return {".py": "\n\n\n".join(parts) + "\n"}


def _table(name: str, table: KernelTable) -> str:
    layout = "    [{}]," if table.values.ndim == 2 else "    {},"
    rows = [layout.format(row) + (f"  # {printable(label)}" if label else "") for row, label in table_rows(table, repr)]
    return "\n".join(["", f"# {table.about}", f"{name} = [", *rows, "]"])


def _evaluate(request: Request) -> str:
    """The source of the exported `evaluate`, which takes each input as an argument."""
    system, options = request.system, request.options
    arguments = python_arguments(
        system.input_names, ["infer", "outputs", "status", "float", "tuple", "ValueError", *STATUS_BITS]
    )
    call = f"infer([{', '.join(f'float({name})' for name in arguments)}], outputs)"
    refusals = []
    if options.out_of_range == "error":
        refusals += ["if status & OUT_OF_RANGE:", "    raise ValueError('an input is outside its range')"]
    if options.no_rule == "error":
        refusals += ["if status & NO_RULE:", "    raise ValueError('no rule gives an output a value')"]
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
