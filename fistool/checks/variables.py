"""Ranges and names that are allowed, but seldom meant."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fistool.checks.finding import Finding
from fistool.errors import excerpt
from fistool.model import FIS
from fistool.model.values import vector_text


def flat_ranges(fis: FIS) -> Iterator[Finding]:
    sampled = "the output can take no other value" if fis.type == "mamdani" else "it says nothing of the output"
    for variables, effect in ((fis.inputs, "any other value is out of range"), (fis.outputs, sampled)):
        for variable in variables:
            if variable.range[0] == variable.range[1]:
                message = f"the range {vector_text(variable.range)} of {excerpt(variable.name)} has zero width"
                yield Finding("warning", "zero-width-range", f"{message}, so {effect}")


def _unclear(names: Sequence[str], what: str, owner: str = "") -> Iterator[Finding]:
    for number, name in enumerate(names, 1):
        if not name.strip():
            yield Finding("warning", "empty-name", f"{what} {number}{owner} has an empty name")
    for name, count in Counter(names).items():
        if count > 1 and name.strip():
            message = f"{count} {what}s{owner} are called {excerpt(name)}, so only their numbers tell them apart"
            yield Finding("warning", "duplicate-name", message)


def unclear_names(fis: FIS) -> Iterator[Finding]:
    yield from _unclear(fis.input_names, "input")
    yield from _unclear(fis.output_names, "output")
    for name in dict.fromkeys(fis.input_names):
        if name.strip() and name in fis.output_names:
            yield Finding("warning", "duplicate-name", f"an input and an output are both called {excerpt(name)}")
    for variable in fis.inputs + fis.outputs:
        yield from _unclear([term.name for term in variable.terms], "term", f" of {excerpt(variable.name)}")
