"""The terms of a learnt output of numbers: where its words lie, what each stands for, and which targets it fits."""

from itertools import pairwise

import numpy as np

from fistool.engine.arrays import Indices
from fistool.errors import ModelError, excerpt
from fistool.learning.readable.problem import partition, rounded, term_degrees
from fistool.model import FIS, Array, Term, Variable
from fistool.model.sampling import DEFAULT_SAMPLES
from fistool.model.values import number_text

#: On either side of the median, the words peak where these shares of that side's targets lie further out.
_TAILS = 0.5, 0.16, 0.04


def _upper_peaks(targets: Array, median: float, count: int) -> list[float]:
    """Up to `count` peaks above the median."""
    peaks, above = [median], targets[targets > median]
    step = np.ptp(targets) / (DEFAULT_SAMPLES - 1)  # a narrower term could fall between the output's samples
    tails = _TAILS[:count] if count <= len(_TAILS) else 1 - np.arange(1, count + 1) / (count + 0.5)
    for tail in tails:
        if peaks[-1] < targets.max():
            peaks.append(min(max(np.quantile(above, 1 - tail), peaks[-1] + step), targets.max()))
    return peaks[1:]


def worded_output(name: str, words: list[str], targets: Array) -> Variable:
    """The middle word peaks at the median. Outer words for which the targets leave no room are left out."""
    half, median = len(words) // 2, float(np.median(targets))
    below = [-peak for peak in reversed(_upper_peaks(-targets, -median, half))]
    above = _upper_peaks(targets, median, half)
    if len(words) % 2:
        peaks, first = [*below, median, *above], half - len(below)
    else:
        peaks, first = [*(below or [median]), *(above or [median])], half - max(len(below), 1)
    peaks, words = rounded(np.array(peaks)), words[first : first + len(peaks)]
    return _parted_at_gaps(partition(name, (targets.min(), targets.max()), words, peaks), peaks, targets)


def _parted_at_gaps(output: Variable, peaks: list[float], targets: Array) -> Variable:
    """The output with no word reaching across a gap in the targets that is wider than half a standard deviation.

    A word stands for its centroid, which would otherwise lie in the gap, where no row is.
    """
    params, step = [list(term.params) for term in output.terms], np.ptp(targets) / (DEFAULT_SAMPLES - 1)
    for (lower, upper), (low, high) in zip(pairwise(params), pairwise(peaks), strict=True):
        values = np.unique(targets.clip(low, high))
        gaps = np.diff(values, prepend=values[0])
        if gaps[end := gaps.argmax()] > max(targets.std() / 2, 4 * step):
            # Each word reaches one sample into the gap, so that it cannot fall between the samples.
            digits = int(np.ceil(-np.log10(step / 10)))
            lower[-1], upper[0] = np.round([values[end - 1] + step, values[end] - step], digits).tolist()
    terms = [Term(term.name, term.shape, own) for term, own in zip(output.terms, params, strict=True)]
    return Variable(output.name, output.range, terms)


def constant_output(name: str, values: Array, bounds: Array, targets: Array) -> tuple[Variable, Indices]:
    """An output of constants, each rounded within its bounds and named by its value, and which each value became."""
    digits = int(np.ceil(-np.log10(targets.std() / 100)))
    values = np.clip([round(each, digits) for each in values.tolist()], bounds[0], bounds[1])
    constants, positions = np.unique(values + 0.0, return_inverse=True)
    terms = [Term(number_text(each), "constant", each) for each in constants]
    return Variable(name, (targets.min(), targets.max()), terms), positions


def centroids(output: Variable, start: FIS | None) -> tuple[Array, Array]:
    """The value that each term stands for, and how much a vote for it weighs, both as the engine finds them."""
    if any(term.shape == "linear" for term in output.terms):
        raise ModelError(f"{excerpt(output.name)} has linear terms, which no rule can say in words: give it constants")
    if output.terms[0].shape == "constant":
        return np.array([term.params[0] for term in output.terms]), np.ones(len(output.terms))
    points = np.linspace(*output.range, DEFAULT_SAMPLES)
    degrees = term_degrees(output, points, start.functions if start else {})
    areas = degrees.sum(axis=1)
    if not areas.all():
        name = output.terms[int(areas.argmin())].name
        raise ModelError(f"the term {excerpt(name)} of {excerpt(output.name)} is 0 at every sample of the range")
    return degrees @ points / areas, areas


def target_degrees(output: Variable, targets: Array, start: FIS | None) -> Array:
    """Each target's degree in each term, as (terms, rows). A constant is taken as a triangle up to its neighbours."""
    if output.terms[0].shape != "constant":
        return term_degrees(output, targets, start.functions if start else {})
    levels, places = np.unique(centroids(output, start)[0], return_inverse=True)
    return np.array([np.interp(targets, levels, levels == levels[at]) for at in places])
