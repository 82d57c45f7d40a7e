"""The method "lm" for type-1 Sugeno systems: Levenberg-Marquardt on the premises, with the consequents solved inside.

Errors e count in the targets' standard deviations, and u is the premises' distance from the start, in `Coordinates`.

    cost  = |e|² + the consequents' penalties + pull |u|²
    pull  = noise / expected move²
    noise = mean(e²) / (1 - freedom / rows)

So the start is trusted the more, the noisier the data are. For any premises, ridge regression gives the consequents.
With J the outputs' derivatives by u, and H the part of J J' that the consequents cannot absorb, an epoch takes

    step  = (H + pull + damping)⁻¹ (J e - pull u)

within the limits that keep the terms' meaning, and with the least damping that lowers the cost. The epoch that is
kept has the least score, which estimates the error on new rows without holding any out:

    score² = mean(e²) / (1 - freedom / rows)²
    freedom = the consequents' own + the trace of H (H + pull + 1 / travel)⁻¹
    travel  = the sum of 1 / damping so far

Damped steps have explored only what a ridge of 1 / travel would leave free, so stopping early counts as less freedom.
Where the rows fit one block, each row's own leverage replaces freedom / rows if that gives a higher score.
"""

import math
from collections.abc import Generator, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fistool.errors import FistoolError
from fistool.limits import MAX_EQUATIONS
from fistool.model import Array
from fistool.training.least_squares import FIRST_ROUNDS, ByRows, Prior, Regression, Solution
from fistool.training.lm import Curvature, Damping, stalled
from fistool.training.loop import Step, StopReason
from fistool.training.network import Network, Parameters
from fistool.training.premises import Coordinates
from fistool.training.sample import Sample, standardiser, summed, target_units

#: A premise is expected to move by about half its term's width.
_EXPECTED_MOVE = 0.5
#: A premise bends the model to the noise more than a linear parameter does, and counts for this many in the score.
_PREMISE_COST = 1.5
#: The share of the rows that the parameters leave over for estimating the noise is taken to be at least this.
_LEAST_SPARE = 0.02
#: A fit that leaves over less than this share has only learnt the rows by heart, and is never chosen.
_BY_HEART = 0.05
#: New Gaussians are widened until every row fires at exp(-this), so that a row four times as far still fires.
_FAINTEST = 45


class _Linearised(NamedTuple):
    """The problem near one set of parameters, with errors in the targets' standard deviations."""

    #: The mean for each output.
    squared_errors: Array
    downhill: Array
    #: The curvature that is left once the consequents have absorbed what they can.
    curvature: Curvature
    #: For each output, if the rows make one block: their errors, their leverage through the consequents, and the
    #: part of the Jacobian that the consequents cannot absorb.
    rows: list[tuple[Array, Array, Array]]


class Marquardt:
    """The state of a descent, whose epochs `descent` yields. With `keeps_meaning`, the terms stay in their order."""

    def __init__(self, network: Network, sample: Sample, free: Parameters, keeps_meaning: bool = False) -> None:
        self._network, self._rows, self._units = network, len(sample), target_units(sample)
        self._distinct, self._originals = sample.distinct_rows, sample.originals
        self.coordinates = Coordinates(network, free.premises, keeps_meaning)
        self._priors = [Prior(network, sample, at, mask) for at, mask in enumerate(free.consequents)]
        self._regression = Regression(network, sample, [prior.design for prior in self._priors])
        count = len(self.coordinates.slots)
        if (min(count, sample.targets.size) if self._regression.by_rows else count) > MAX_EQUATIONS:
            raise FistoolError(
                f"{count:,} input term parameters are past the limit of {MAX_EQUATIONS:,} for the method 'lm'",
                advice="use fewer rules, freeze some terms, or use {fistool.fit}, which chooses a small rule base",
            )
        self.premises = network.start.premises
        if all(prior.is_blank for prior in self._priors):
            self.premises = self._within_reach(self.premises)
        self._equations, self._faint = self._regression.equations(self.premises)
        #: How many parameters one output has.
        self.size = count + max(prior.design.size for prior in self._priors)
        self._damping, self._last_move, self._premise_freedom = Damping(), 0.0, 0.0
        self._anchor = self.coordinates.of(self.premises)

    def _within_reach(self, premises: Array) -> Array:
        """Widen Gaussians if some row barely fires, as with clusters of skewed data. A new row there might not."""
        if any(group.shape != "gaussmf" for group in self._network.bank.groups):
            return premises
        fired = (self._network.fire(premises, block) for block in self._regression.blocks)
        weakest = min(weighting.total.min() for each in fired for weighting in each.weightings)
        factor = np.sqrt(-np.log(np.clip(weakest, 1e-300, 1)) / _FAINTEST)
        return self.coordinates.moved(premises, self.coordinates.widening(factor)) if factor > 1 else premises

    def start(self) -> Step[Parameters]:
        """The starting system as a candidate, with its error at face value unless it was solved on these rows."""
        errors = self._network.squared_errors(self._network.start, self._regression.blocks)
        score = np.sqrt(np.mean(errors / self._units**2))
        if any(prior.is_solved and (score > 1e-12 or prior.design.size >= self._distinct) for prior in self._priors):
            score = np.inf
        return Step.of(self._network.start, errors, score)

    def restart(self, premises: Array) -> bool:
        """Go on from other premises and be pulled toward them, unless they leave more rows without a rule."""
        equations, faint = self._regression.equations(premises)
        if faint > self._faint:
            return False
        self.premises, self._equations, self._faint = premises, equations, faint
        self._anchor, self._damping.travel, self._last_move = self.coordinates.of(premises), np.inf, 0.0
        return True

    def descent(
        self, caution: float = 1.0, progress: float = 2e-3, patience: int = 8
    ) -> Generator[Step[Parameters], None, StopReason]:
        """Epochs, until `patience` of them have not cut the score by the fraction `progress`.

        `caution` is how much of the error is taken to be noise.
        """
        scores: list[float] = []
        errors: list[float] = []
        self._damping.latest = 0.0
        while True:
            pairs = list(zip(self._priors, self._equations, strict=True))
            # After the first epoch, the penalties need only follow the premises, by one round each.
            solved = [
                prior.solve(each, 1 if scores else FIRST_ROUNDS, self._premise_freedom, caution)
                for prior, each in pairs
            ]
            solutions, freedom = [each for each, _ in solved], np.array([count for _, count in solved])
            consequents = [
                prior.design.coefficients(own.unknowns) for (prior, _), own in zip(pairs, solutions, strict=True)
            ]
            parameters = Parameters(self.premises, consequents)
            local = self._linearise(parameters, solutions)

            spare = np.maximum(1 - (freedom + self._premise_freedom) / self._distinct, _LEAST_SPARE)
            noise = float(np.mean(local.squared_errors / spare)) * self._rows / self._distinct
            pull = max(caution * noise, 1e-16) / _EXPECTED_MOVE**2
            scores.append(self._score(local, freedom, pull))
            errors.append(float(np.sqrt(local.squared_errors.mean())))
            yield Step.of(parameters, local.squared_errors * self._units**2, scores[-1], self._last_move)

            if reason := stalled(scores, errors, progress, patience):
                return reason
            if not self._move(local, solutions, pull):
                return "converged"

    def _linearise(self, parameters: Parameters, solutions: list[Solution]) -> _Linearised:
        network, blocks, slots = self._network, self._regression.blocks, self.coordinates.slots
        scales, rows = self.coordinates.slopes(parameters.premises), []

        def work(block: Sample) -> list:
            fired, squares = network.fire(parameters.premises, block), np.empty(len(self._units))
            downhill, square, crosses = np.zeros(len(slots)), np.zeros(()), []
            for at, (errors, jacobian) in enumerate(network.jacobians(parameters, block)):
                equations, errors = self._equations[at], errors / self._units[at]
                jacobian = jacobian[slots]
                jacobian *= scales[:, None] / self._units[at]
                squares[at] = errors @ errors
                downhill += jacobian @ errors
                if isinstance(equations, ByRows):
                    crosses.append(jacobian)
                    factor = solutions[at].factor
                    rows.append((errors, 1 - factor.inverse_diagonal(), factor.solve(jacobian.T).T))
                    continue
                matrix = equations.design.matrix(fired.weightings[at], block)[:-1]
                square = square + jacobian @ jacobian.T
                crosses.append(jacobian @ matrix.T)
                if len(blocks) == 1:
                    white = solutions[at].factor.inverse_factor() @ matrix
                    left = jacobian - solutions[at].factor.whiten(crosses[-1]) @ white
                    rows.append((errors, np.einsum("ij,ij->j", white, white), left))
            return [squares, downhill, square, *crosses]

        squares, downhill, matrix, *crosses = summed(work, blocks)
        roots = [solution.factor.whiten(cross) for solution, cross in zip(solutions, crosses, strict=True)]
        if not matrix.ndim and len(slots) > self._rows * len(roots):
            root = np.hstack(roots)
            return _Linearised(squares / self._rows, downhill, Curvature(root.T @ root, root), rows)
        for equations, root in zip(self._equations, roots, strict=True):
            matrix = matrix + (root @ root.T if isinstance(equations, ByRows) else -(root @ root.T))
        return _Linearised(squares / self._rows, downhill, Curvature(matrix), rows)

    def _score(self, local: _Linearised, freedom: Array, pull: float) -> float:
        """The error to expect on new rows. On many rows, each is taken to have the mean leverage."""
        ridge = self._damping.ridge(pull)
        if ridge:
            self._premise_freedom = local.curvature.freedom(ridge) / len(freedom)
        spare = 1 - (freedom + _PREMISE_COST * self._premise_freedom) / self._distinct
        if ridge and spare.min() < _BY_HEART:
            return np.inf
        squares = local.squared_errors / np.maximum(spare, 1e-6) ** 2
        for at, (errors, leverage, jacobian) in enumerate(local.rows):
            if ridge:
                leverage = leverage + np.einsum("ij,ij->j", jacobian, local.curvature.solve(jacobian, ridge))
            left_out = np.bincount(self._originals, leverage)[self._originals]  # a row's copies leave with it
            squares[at] = max(squares[at], np.mean((errors / np.maximum(1 - left_out, 1e-6)) ** 2))
        return float(np.sqrt(squares.mean()))

    def _cost(self, solutions: list[Solution], premises: Array, pull: float) -> float:
        distance = self.coordinates.of(premises) - self._anchor
        return float(np.sum([solution.cost for solution in solutions] / self._units**2) + pull * distance @ distance)

    def _move(self, local: _Linearised, solutions: list[Solution], pull: float) -> bool:
        """Take the least damped step that lowers the cost and leaves no more rows without a rule, if there is one."""
        downhill = local.downhill - pull * (self.coordinates.of(self.premises) - self._anchor)
        cost, limits = self._cost(solutions, self.premises, pull), self.coordinates.limits(self.premises)

        def lowers_cost(step: Array) -> bool:
            trial = self.coordinates.moved(self.premises, step)
            equations, faint = self._regression.equations(trial)
            tried = [each.solve(prior.penalties) for prior, each in zip(self._priors, equations, strict=True)]
            if faint > self._faint or not self._cost(tried, trial, pull) < cost:
                return False
            self.premises, self._equations, self._faint = trial, equations, faint
            self._last_move = float(np.linalg.norm(step))
            return True

        return self._damping.descend(local.curvature, downhill, pull, limits, lowers_cost)


# Getting "lm" out of a poor local minimum.
#
# Rules that start far from fitting, above all with corners, min and max, can end in one. So when the errors that remain
# are large and follow a pattern, scouts make short, bold descents from other starting points, on a part of the rows.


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
    marquardt: Marquardt, network: Network, sample: Sample, free: Parameters, seed: int, best: Step[Parameters]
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
    marquardt: Marquardt, network: Network, sample: Sample, free: Parameters, seed: int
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
