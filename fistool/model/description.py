"""A system as people read it: in a terminal, or in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from fistool.errors import counted
from fistool.model.parts import Term, number_text, vector_text

if TYPE_CHECKING:
    from fistool.model.system import FIS

_NOTEBOOK_LINES = 50


def headline(fis: "FIS") -> str:
    kind = f"{'interval type-2 ' if fis.is_type2 else ''}{fis.type.capitalize()}"
    sizes = counted(len(fis.inputs), "input"), counted(len(fis.outputs), "output")
    return f"{fis.name}: {kind} system with {', '.join(sizes)} and {counted(len(fis.rules), 'rule')}"


def _methods(fis: "FIS") -> str:
    methods = {"and": fis.and_method, "or": fis.or_method}
    if fis.type == "mamdani":
        methods |= {"implication": fis.imp_method, "aggregation": fis.agg_method}
    methods["defuzzification"] = fis.defuzz_method
    if fis.type_reduction:
        methods["type reduction"] = fis.type_reduction
    return ", ".join(f"{role} = {method}" for role, method in methods.items())


def term_text(term: Term, input_names: Sequence[str]) -> str:
    """A term's shape and exact parameters; a linear consequent as its equation."""
    if term.shape == "linear":
        names = [f"*{name}" for name in input_names] + [""]
        parts = [
            f"{'-' if value < 0 else '+'} {number_text(abs(value))}{name}"
            for value, name in zip(term.params, names, strict=True)
        ]
        return "linear " + " ".join(parts).removeprefix("+ ")
    text = f"{term.shape} {vector_text(term.params)}"
    if term.lower_lag and term.lower_scale:
        text += f", lower scale {number_text(term.lower_scale)}, lower lag {vector_text(term.lower_lag)}"
    return text


def _sections(fis: "FIS") -> list[tuple[str, list[tuple[str, str]]]]:
    """Headings, each with its (label, text) lines."""
    names = fis.input_names
    sections = [
        (
            f"{side} {variable.name} {vector_text(variable.range)}",
            [(term.name, term_text(term, names)) for term in variable.terms],
        )
        for side, variables in (("Input", fis.inputs), ("Output", fis.outputs))
        for variable in variables
    ]
    return [*sections, ("Rules", [(f"{at}.", text) for at, text in enumerate(fis.rule_texts(), 1)])]


def as_text(fis: "FIS") -> str:
    lines = [headline(fis), _methods(fis)]
    for heading, rows in _sections(fis):
        width = min(30, max((len(label) for label, _ in rows), default=0))
        lines += ["", heading, *(f"  {label:<{width}} {text}" for label, text in rows)]
    return "\n".join(lines)


def as_html(fis: "FIS") -> str:
    cell = 'style="text-align:left"'
    lines = [f"<p><b>{escape(headline(fis))}</b><br>{escape(_methods(fis))}</p><table>"]
    for heading, rows in _sections(fis):
        if len(rows) > _NOTEBOOK_LINES:
            rows = [*rows[:_NOTEBOOK_LINES], ("...", f"{len(rows) - _NOTEBOOK_LINES:,} more; print() shows all")]
        lines.append(f'<tr><th colspan="2" {cell}>{escape(heading)}</th></tr>')
        lines += [f"<tr><td>{escape(label)}</td><td {cell}>{escape(text)}</td></tr>" for label, text in rows]
    return "\n".join([*lines, "</table>"])
