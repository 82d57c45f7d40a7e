"""Getting "lm" out of a poor local minimum.

Rules that start far from fitting, above all with corners, min and max, can end in one. So when the errors that remain
are large and follow a pattern, scouts make short, bold descents from other starting points, on a part of the rows.
"""

import math
from collections.abc import Generator, Iterator
from itertools import islice

import numpy as np

from fistool.model import Array
from fistool.training.lm.sugeno import Marquardt
from fistool.training.loop import Step, StopReason
from fistool.training.network import Free, Network, Parameters
from fistool.training.premises import Coordinates
from fistool.training.training_data import Sample, standardiser, target_units

#: The most epochs before the scouts start, and of each scout, which has only to show whether its start is promising.
_FIRST_EPOCHS, _SCOUT_EPOCHS = 60, 30
#: An error below this many of the target's standard deviations is left alone.
_CLOSE_FIT = 0.01
#: A scout takes only this fraction of the error for noise. Otherwise it would be held too firmly to a poor start.
_BOLD = 0.03
#: A minimum further from the terms that the user drew must have a score below this fraction of a nearer one's.
_WORTHWHILE = 0.9
#: A thousand rows tell a good minimum from a poor one, and keep the scouts' time from growing with the data.
_MOST_SCOUTS, _SCOUT_ROWS = 12, 1000
#: How many multiplications an epoch of all the scouts together may take, which bounds their number.
_EFFORT = 2e8
#: About how many multiplications it takes to fire one rule for one row.
_FIRING_COST = 50


def _has_pattern(network: Network, parameters: Parameters, sample: Sample) -> bool:
    """Whether neighbouring rows have like errors, as they would not if only noise were left."""
    from scipy.spatial import KDTree  # slow to import

    sample = sample[np.unique(sample.originals)]
    errors = network.errors(parameters, sample) / target_units(sample)[:, None]
    points = (standardiser(sample.inputs)[:-1] @ sample.columns).T
    found = KDTree(points).query(points, k=2)[1]
    nearest = np.where(found[:, 0] == np.arange(len(found)), found[:, 1], found[:, 0])
    products = (errors * errors[:, nearest]).sum(axis=0)
    return bool(products.sum() > math.sqrt(products @ products))


def _starts(coordinates: Coordinates, start: Array, rng: np.random.Generator) -> Iterator[Array]:
    """The terms as they were, then wider, which smooths the error, then wider and shaken."""
    for factor in (1, 1.7, 3):
        yield coordinates.moved(start, coordinates.widening(factor))
    while True:
        shake = rng.normal(size=len(coordinates.slots)) * rng.uniform(0.3, 1)
        yield coordinates.moved(start, coordinates.widening(rng.uniform(1, 2.5)) + shake)


def _better_premises(
    marquardt: Marquardt, network: Network, sample: Sample, free: Free, seed: int, best: Step[Parameters]
) -> list[Array]:
    """What the scouts find that is worth going on from, the nearest to the start first."""
    rng, coordinates, size = np.random.default_rng(seed), marquardt.coordinates, marquardt.size
    if not len(coordinates.slots) or size >= sample.distinct_rows or best.score <= _CLOSE_FIT:
        return []
    some = sample[np.sort(rng.choice(len(sample), min(len(sample), max(_SCOUT_ROWS, 5 * size)), replace=False))]
    cost = some.targets.size * (size**2 + _FIRING_COST * network.width)
    count, found = min(_MOST_SCOUTS, int(_EFFORT / cost)), [best]
    for start in islice(_starts(coordinates, network.start.premises, rng), count):
        if best.score <= _CLOSE_FIT or not _has_pattern(network, best.model, some):
            break
        if (scout := Marquardt(network, some, free, keeps_meaning=True)).restart(start):
            steps = islice(scout.descent(_BOLD, progress=0.02, patience=4), _SCOUT_EPOCHS)
            found.append(min(steps, key=lambda step: step.score))
            best = min(best, found[-1], key=lambda step: step.score)
    limit = min(best.score / _WORTHWHILE, found[0].score * _WORTHWHILE)
    good = [step.model.premises for step in found if step.score < limit]
    return sorted(good, key=lambda premises: np.linalg.norm(coordinates.of(premises)))


def with_restarts(
    marquardt: Marquardt, network: Network, sample: Sample, free: Free, seed: int
) -> Generator[Step[Parameters], None, StopReason]:
    """The epochs of a careful descent, and then of another if the scouts find a better place to start it."""
    descent, reason = marquardt.descent(), None
    yield (best := next(descent))
    try:
        for _ in range(_FIRST_EPOCHS - 1):
            yield (step := next(descent))
            best = min(best, step, key=lambda each: each.score)
    except StopIteration as stop:
        reason = stop.value
    if any(map(marquardt.restart, _better_premises(marquardt, network, sample, free, seed, best))):
        return (yield from marquardt.descent())
    return reason or (yield from descent)
