"""Rules that hold in a box with soft walls: on each input that they name, a sigmoid that rises, falls or does both."""

import numpy as np

from fistool.data.columns import distinct
from fistool.learning.assembly import assemble, bounds
from fistool.model import FIS, Array, Term
from fistool.training.training_data import Sample

#: A rule's terms by input, each as the parameters of a sigmf, or of a psigmf that rises and then falls.
Region = dict[int, tuple[float, ...]]

_WORDS = ("low", "mid", "high")


def halves(region: Region, at: int, slope: float, centre: float) -> list[Region]:
    """The parts of a region below and above a value of one input."""
    old = region.get(at, ())
    rise, fall = (old[:2], old[2:]) if old and old[0] > 0 else ((), old)
    return [region | {at: (*rise, -slope, centre)}, region | {at: (slope, centre, *fall)}]


def _word(params: tuple[float, ...]) -> int:
    """The position in `_WORDS` of the name for a term that falls, does both or rises."""
    return 1 if len(params) == 4 else 2 if params[0] > 0 else 0


def system_of(sample: Sample, regions: list[Region], coefficients: Array | float = 0.0) -> FIS:
    """A Sugeno system with a rule for each region. `coefficients` are those of `assemble`."""
    terms, antecedents = [], np.zeros((len(regions), len(sample.inputs)), dtype=int)
    for at, (low, high) in enumerate(bounds(sample.inputs)):
        users = [rule for rule, region in enumerate(regions) if at in region]
        own = sorted({regions[rule][at] for rule in users}, key=lambda params: (_word(params), params[1]))
        antecedents[users, at] = [own.index(regions[rule][at]) + 1 for rule in users]
        names = distinct([_WORDS[_word(params)] for params in own])
        shaped = [Term(name, "psigmf" if len(p) == 4 else "sigmf", p) for name, p in zip(names, own, strict=True)]
        # MATLAB wants a term on every input, and a clause in every rule.
        terms.append(shaped or [Term("any", "gbellmf", (2 * (high - low), 2, (low + high) / 2))])
    if len(regions) == 1:
        antecedents[0, 0] = 1
    return assemble(sample, terms, antecedents.tolist(), coefficients=coefficients)


def regions_of(fis: FIS) -> list[Region]:
    """The regions from which `system_of` made this system."""
    if len(fis.rules) == 1:
        return [{}]
    return [
        {at: fis.inputs[at].terms[int(number) - 1].params for at, number in enumerate(rule.antecedent) if number}
        for rule in fis.rules
    ]
