"""A controller as C: its system's files, as a function or as a lookup table, with the controller's step added."""

from fistool.codegen import Request
from fistool.codegen.c import Printer, comment, header_comment, prefix_for
from fistool.engine.kernel.specialise import Program
from fistool.model import step
from fistool.model.controller import STRUCTURES, FuzzyPID
from fistool.model.values import vector_text

_DECLARATIONS = """\
#ifndef {upper}_CONTROLLER_H
#define {upper}_CONTROLLER_H

/* The time from one call of {prefix}_step to the next. */
#define {upper}_DT {dt}

typedef struct {{
{fields}
}} {prefix}_state;

#ifdef __cplusplus
extern "C" {{
#endif
void {prefix}_reset({prefix}_state *state);
{signature};
#ifdef __cplusplus
}}
#endif

#endif
"""

_RESET = """\
/* Forget the past. Call this before the first step. */
void {prefix}_reset({prefix}_state *state)
{{
    memset(state, 0, sizeof *state);
}}
"""


def with_controller(controller: FuzzyPID, request: Request, system: dict[str, str]) -> dict[str, str]:
    """The source and the header, from those of the system. `step` calls the function that they define."""
    prefix, real, program = prefix_for(request.stem), request.precision, Program()
    definition = program.add_entry("step", step.step, c=controller.settings, system=None)
    printer = Printer(program, prefix, real)
    signature = f"{real} {prefix}_step({prefix}_state *state, {real} reference, {real} measurement)"
    fields = [f"    {real} {name}; {comment(meaning)}" for name, meaning in step.MEMORY.items()]
    fields += [f"    {real} {name}[{n}]; /* The system's last {name}. */" for name, n in step.ARRAYS.items()]
    words = {"prefix": prefix, "upper": prefix.upper(), "signature": signature, "fields": "\n".join(fields)}
    declarations = _DECLARATIONS.format(dt=printer.number(controller.dt), **words)
    gains = ", ".join(f"{name} {getattr(controller.gains, name):.6g}" for name in controller.gain_names)
    about = [
        f"A controller: {STRUCTURES[controller.structure]}, limited to {vector_text(controller.limits)}.",
        f"Gains: {gains}.",
        "",
        "Use:",
        f"  {prefix}_state state;",
        f"  {prefix}_reset(&state);",
        f"  u = {prefix}_step(&state, reference, measurement); once every {prefix.upper()}_DT",
    ]
    code = ["#include <string.h>\n", declarations, _RESET.format(**words), printer.function(definition, signature)]
    return {
        ".c": "\n".join([system[".c"], *code, ""]),
        ".h": "\n".join([header_comment(about), "", declarations, system[".h"]]),
    }
