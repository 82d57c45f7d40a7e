"""What the outputs can reach."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fistool.checks.finding import Finding, numbered
from fistool.checks.probing import Probe, climb
from fistool.errors import excerpt
from fistool.model import FIS, Array, Clause
from fistool.model.operators import CHOOSING_DEFUZZIFIERS
from fistool.model.values import vector_text


def missed_samples(probe: Probe) -> Iterator[Finding]:
    """The terms of a Mamdani output that fall between its sample points, or outside its range."""
    fis, samples = probe.fis, probe.samples
    for at, variable in enumerate(fis.outputs if fis.type == "mamdani" else ()):
        users_of = defaultdict(list)
        for position, rule in enumerate(fis.rules):
            if (meaning := rule.conclusions[at]) and not meaning.negated:
                users_of[meaning.term].append(position)
        for position, term in enumerate(variable.terms):
            if probe.misses_samples(at, Clause(position)):
                users = users_of[position]
                words, numbers = numbered(users)
                message = (
                    f"term {excerpt(term.name)} of {excerpt(variable.name)} is 0 at all {samples} sample points of"
                    f" {vector_text(variable.range)}: widen or move it"
                ) + (f", or {words} can have no effect on this output" if users else "")
                yield Finding("warning", "missed-samples", message, numbers)


def _extremes(probe: Probe, rows: Array, values: Array, output: int, rng: np.random.Generator) -> list[float]:
    """The least and the greatest value of an output. The two searches share each pass through the system."""
    signs = np.array([[-1], [1]])

    def measure(near: Array) -> Array:
        return signs * probe.output(near.reshape(-1, near.shape[2]), output).reshape(2, -1)

    _, tops = climb(measure, rows, signs * values, (probe.low, probe.high), probe.affordable // 32, rng)
    return (signs[:, 0] * tops).tolist()


def _reason(fis: FIS) -> str:
    """Why an output does not span just its range."""
    if fis.defuzz_method == "wtsum":
        return "the weighted sum of the consequents takes no account of the range"
    if fis.type == "sugeno":
        return "the output is a mean of the consequents, whatever the range says"
    if fis.defuzz_method in ("mom", "mom_first", *CHOOSING_DEFUZZIFIERS):
        return "the output lies on the peak of the strongest term"
    return (
        f"the {fis.defuzz_method} lies inside the area of the terms that fire, and only their part within the range"
        " counts; widen the range and the outer terms to reach further"
    )


def reach(probe: Probe, rows: Array, outputs: Array, rng: np.random.Generator) -> Iterator[Finding]:
    for at, variable in enumerate(probe.fis.outputs):
        if np.isnan(outputs[:, at]).all():
            continue
        least, greatest = _extremes(probe, rows, outputs[:, at], at, rng)
        low, high = variable.range
        name = excerpt(variable.name)
        message = f"{name} reaches about {least:.4g} to {greatest:.4g}, and its range is {low:g} to {high:g}"
        if max(abs(least - low), abs(greatest - high)) > (high - low) / 100:
            message += f": {_reason(probe.fis)}"
        yield Finding("note", "output-reach", message, interval=(least, greatest))
