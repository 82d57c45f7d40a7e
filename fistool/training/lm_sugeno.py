"""The method "lm" for type-1 Sugeno systems: Levenberg-Marquardt on the premises, with the consequents solved inside.

The premises are the input terms' parameters, and the consequents are the output terms' coefficients.
Errors e count in the targets' standard deviations, and u is the premises' offset from the start, in `Coordinates`.

    cost  = |e|² + the consequents' penalties + ridge |u|²
    ridge = noise / expected move²
    noise = mean(e²) / (1 - dof / rows)

So the noisier the data are, the more the start is trusted. For any premises, ridge regression gives the consequents,
which is variable projection. With J the outputs' derivatives by u, and H the part of J J' that the consequents cannot
absorb, an epoch takes

    step  = (H + ridge + damping)⁻¹ (J e - ridge u)

within the constraints that keep the terms' meaning, and with the least damping that lowers the cost. The epoch that is
kept has the least generalised cross-validation score, which estimates the error on new rows without holding any out:

    score² = mean(e²) / (1 - dof / rows)²
    dof    = the consequents' degrees of freedom + the trace of H (H + ridge + 1 / time)⁻¹
    time   = the sum of 1 / damping over the steps so far

The last term is there because stopping early acts as a ridge. Without it, the first short step would be charged for all
the premises, and a descent that starts slowly would be given up.

A descent can end in a poor local minimum, above all with corners, min and max. So if the remaining errors are large
and follow a pattern, `with_restarts` makes short descents from other starting points, on a part of the rows.
"""

import math
from collections.abc import Generator, Iterator
from itertools import islice

import numpy as np

from fistool.engine.arrays import Mask
from fistool.errors import FistoolError
from fistool.limits import MAX_EQUATIONS
from fistool.model import Array
from fistool.model.shapes import SHAPES, Role
from fistool.training.least_squares import FIRST_ROUNDS, ByRows, Prior, Regression, Solution
from fistool.training.lm import Curvature, Damping, stalled
from fistool.training.loop import Step, StopReason
from fistool.training.network import Network, Parameters
from fistool.training.sample import Sample, standardiser, summed, target_units
from fistool.training.space.constraints import Inequalities, TermConstraints
from fistool.training.space.terms import axes_of

#: A premise is expected to move by about half its term's width.
_EXPECTED_MOVE = 0.5
#: A premise bends the model to the noise more than a linear parameter does, and counts for this many in the score.
_PREMISE_COST = 1.5
#: The least fraction of the rows that is taken to be left over by the parameters, for estimating the noise.
_LEAST_SPARE = 0.02
#: A width keeps this fraction of its start, as under the constraints. Narrower bells can cut a trench between the rows.
_LEAST_WIDTH = 0.05
#: New Gaussians are widened until every row fires at exp(-this), so that a row four times as far still fires.
_WEAKEST_FIRING = 45

#: The most epochs before the restarts, and of each restart, which has only to show whether its start is promising.
_FIRST_EPOCHS, _RESTART_EPOCHS = 60, 30
#: An error below this many of the target's standard deviations calls for no restart.
_CLOSE_FIT = 0.01
#: A restart takes only this fraction of the error for noise. Otherwise it would be held too firmly to a poor start.
_RESTART_NOISE = 0.03
#: A restart must lower the score to this fraction, to be worth leaving the terms that the user drew.
_WORTHWHILE = 0.9
#: A thousand rows tell a good minimum from a poor one, and keep the restarts' time from growing with the data.
_MOST_RESTARTS, _RESTART_ROWS = 12, 1000
#: The multiplications that an epoch of all the restarts together may take, and those that firing one rule takes.
_RESTART_BUDGET, _FIRING_COST = 2e8, 50


class Coordinates:
    """The free premises as unitless offsets: a position in its term's widths, and the others as log ratios.

    `SearchSpace` does not serve here, because its units and constraints raise the errors of `fit` by up to 8 %.
    The constraints apply with `keeps_meaning`, and always to terms with corners, which could otherwise open a gap.
    Without them, only the widths have a bound.
    """

    def __init__(self, network: Network, free: Mask, keeps_meaning: bool) -> None:
        self._start = start = network.start.premises
        #: Each premise's unit, its term's centre if it is a position, and the power with which it follows a stretch.
        self._units, self._centres, self._powers = np.ones(len(free)), np.zeros(len(free)), np.zeros(len(free))
        self._is_ratio = np.zeros(len(free), dtype=bool)
        spans = np.array([np.ptp(variable.range) or 1.0 for variable in network.fis.inputs])
        for group in (each for each in network.bank.groups if each.shape in SHAPES):
            roles, span = list(SHAPES[group.shape].params.values()), spans[group.inputs]
            positions, widths, slopes = (
                group.slots[[each is role for each in roles]] for role in (Role.POSITION, Role.WIDTH, Role.SLOPE)
            )
            if len(widths):
                width = np.abs(start[widths]).mean(axis=0)
            elif len(slopes):
                width = 2 / np.maximum(np.abs(start[slopes]).mean(axis=0), 2 / span)
            else:
                width, keeps_meaning = np.ptp(start[positions], axis=0) / 4, True
            width = np.where(width > 0, np.minimum(width, span), span)
            self._units[positions], self._units[widths], self._units[slopes] = width, width, 1 / width
            self._powers[positions], self._powers[widths], self._powers[slopes] = 1, 1, -1
            self._centres[positions] = start[positions].mean(axis=0)
            self._is_ratio[group.slots] = start[group.slots] != 0
            self._is_ratio[positions] = False
        self._floors = np.where((self._powers == 1) & self._is_ratio & (start > 0), _LEAST_WIDTH * start, -np.inf)
        self._others, self._constraints = network.plan.numbers[len(free) :], None
        if keeps_meaning:
            is_free = np.pad(free, (0, len(self._others)))
            self._constraints = TermConstraints(network.plan, axes_of(network.plan), is_free).constraints()
            free = free & (self._constraints.lower < self._constraints.upper)[: len(free)]
        self.slots = np.flatnonzero(free)

    def offset(self, premises: Array, origin: Array) -> Array:
        ratios = np.divide(premises, origin, out=np.ones(len(premises)), where=self._is_ratio)
        return np.where(self._is_ratio, np.log(ratios), (premises - origin) / self._units)[self.slots]

    def slopes(self, premises: Array) -> Array:
        """Each free premise's derivative by its coordinate."""
        return np.where(self._is_ratio, premises, self._units)[self.slots]

    def moved(self, premises: Array, step: Array) -> Array:
        """The premises after a step, projected onto the constraints."""
        moved = premises.copy()
        moved[self.slots] += self.slopes(premises) * np.where(self._is_ratio[self.slots], np.expm1(step), step)
        if self._constraints is None:
            return np.maximum(moved, self._floors)
        return self._constraints.projected(np.append(moved, self._others))[: len(moved)]

    def limits(self, premises: Array) -> Inequalities:
        """The constraints on a small step from these premises."""
        if self._constraints is None:
            widths = np.flatnonzero(self._floors[self.slots] > 0)
            slack = np.log((premises / self._floors)[self.slots[widths]])
            return Inequalities(widths[:, None], np.ones((len(widths), 1)), slack)
        numbers = np.append(premises, self._others)
        entries, slopes = np.zeros(len(numbers), dtype=np.intp), np.zeros(len(numbers))
        entries[self.slots], slopes[self.slots] = np.arange(len(self.slots)), self.slopes(premises)
        return self._constraints.linearised(numbers, entries, slopes)

    def widening(self, factor: float) -> Array:
        """The step from the start that stretches every term about its centre."""
        return self.offset(self._centres + (self._start - self._centres) * factor**self._powers, self._start)


class Marquardt:
    """The state of a descent, whose epochs `descent` yields. With `keeps_meaning`, the terms are constrained."""

    def __init__(self, network: Network, sample: Sample, free: Parameters, keeps_meaning: bool = False) -> None:
        self._network, self._rows, self._units = network, sample.total_weight, target_units(sample)
        self._distinct_rows = sample.distinct_rows
        self.coordinates = Coordinates(network, free.premises, keeps_meaning)
        self._priors = [Prior(network, sample, at, mask) for at, mask in enumerate(free.consequents)]
        self._regression = Regression(network, sample, [prior.design for prior in self._priors])
        count = len(self.coordinates.slots)
        if (min(count, sample.targets.size) if self._regression.by_rows else count) > MAX_EQUATIONS:
            raise FistoolError(
                f"{count:,} input term parameters are past the limit of {MAX_EQUATIONS:,} for the method 'lm'",
                advice="use fewer rules, freeze some terms, or use {fistool.fit}, which chooses a small rule base",
            )
        #: How many parameters one output has.
        self.size = count + max(prior.design.size for prior in self._priors)
        self._premises = network.start.premises
        if all(prior.is_blank for prior in self._priors):
            self._premises = self._reaching_every_row()
        self._equations, self._weak_rows = self._regression.equations(self._premises)
        #: The premises toward which the ridge draws.
        self._anchor = self._premises
        self._damping, self._last_move, self._premise_dof, self._time = Damping(), 0.0, 0.0, 0.0

    def _reaching_every_row(self) -> Array:
        """Widen Gaussians if some row barely fires, as with clusters of skewed data. A new row there might not."""
        network = self._network
        if any(group.shape != "gaussmf" for group in network.bank.groups):
            return self._premises
        passes = (network.fire(self._premises, block) for block in self._regression.blocks)
        weakest = min(weighting.total.min() for each in passes for weighting in each.weightings)
        factor = np.sqrt(-np.log(np.clip(weakest, 1e-300, 1)) / _WEAKEST_FIRING)
        if factor > 1:
            return self.coordinates.moved(self._premises, self.coordinates.widening(factor))
        return self._premises

    def start(self) -> Step[Parameters]:
        """The starting system as a step. Its error is no fair score if its consequents were fitted to these rows."""
        errors = self._network.squared_errors(self._network.start, self._regression.blocks)
        score = np.sqrt(np.mean(errors / self._units**2))
        for prior in self._priors:
            if prior.is_solved and (score > 1e-12 or prior.design.size >= self._distinct_rows):
                score = np.inf
        return Step.of(self._network.start, errors, score)

    def restart(self, premises: Array) -> bool:
        """Go on from other premises, unless they leave more rows without a rule. Tell whether it does."""
        equations, weak_rows = self._regression.equations(premises)
        if weak_rows > self._weak_rows:
            return False
        self._premises, self._equations, self._weak_rows = premises, equations, weak_rows
        # These premises may have been fitted already, so they count in full.
        self._anchor, self._last_move, self._time = premises, 0.0, math.inf
        for prior in self._priors:  # penalties that took all of the target for noise would never recover
            prior.reset_penalties()
        return True

    def descent(
        self, noise_share: float = 1.0, progress: float = 2e-3, patience: int = 8
    ) -> Generator[Step[Parameters], None, StopReason]:
        """Yield epochs until `patience` of them have not cut the score by the fraction `progress`.

        `noise_share` is how much of the error is taken to be noise.
        """
        scores: list[float] = []
        errors: list[float] = []
        self._damping = Damping()
        while True:
            # After the first epoch, the penalties need only follow the premises, by one round each.
            rounds = 1 if scores else FIRST_ROUNDS
            parameters, solutions, dof = Parameters(self._premises, []), [], np.empty(len(self._priors))
            for at, prior in enumerate(self._priors):
                solution, dof[at] = prior.solve(self._equations[at], rounds, self._premise_dof, noise_share)
                solutions.append(solution)
                parameters.consequents.append(prior.design.coefficients(solution.unknowns))
            squares, downhill, curvature = self._linearised(parameters, solutions)

            spare = np.maximum(1 - (dof + self._premise_dof) / self._distinct_rows, _LEAST_SPARE)
            noise = float(np.mean(squares / spare)) * self._rows / self._distinct_rows
            ridge = max(noise_share * noise, 1e-16) / _EXPECTED_MOVE**2
            if self._time:
                self._premise_dof = curvature.degrees_of_freedom(ridge + 1 / self._time) / len(dof)
            spare = np.maximum(1 - (dof + _PREMISE_COST * self._premise_dof) / self._distinct_rows, 1e-6)
            scores.append(float(np.sqrt(np.mean(squares / spare**2))))
            errors.append(float(np.sqrt(squares.mean())))
            yield Step.of(parameters, squares * self._units**2, scores[-1], self._last_move)

            if reason := stalled(scores, errors, progress, patience):
                return reason
            if not self._move(downhill, curvature, solutions, ridge):
                return "converged"
            self._time += 1 / max(self._damping.latest, 1e-300)

    def _linearised(self, parameters: Parameters, solutions: list[Solution]) -> tuple[Array, Array, Curvature]:
        """Each output's mean of e², and then J e and H."""
        network, slots, scales = self._network, self.coordinates.slots, self.coordinates.slopes(parameters.premises)

        def work(block: Sample) -> list:
            weightings = network.fire(parameters.premises, block).weightings
            squares, downhill, gram, crosses = [], np.zeros(len(slots)), np.zeros(()), []
            for at, (errors, jacobian) in enumerate(network.jacobians(parameters, block)):
                errors, jacobian = errors / self._units[at], jacobian[slots]
                jacobian *= scales[:, None] / self._units[at]
                squares.append(errors @ errors)
                downhill += jacobian @ errors
                if isinstance(equations := self._equations[at], ByRows):
                    crosses.append(jacobian)
                else:
                    gram = gram + jacobian @ jacobian.T
                    crosses.append(jacobian @ equations.design.matrix(weightings[at], block)[:-1].T)
            return [np.array(squares), downhill, gram, *crosses]

        squares, downhill, matrix, *crosses = summed(work, self._regression.blocks)
        roots = [solution.factor.whiten(cross) for solution, cross in zip(solutions, crosses, strict=True)]
        is_all_by_rows = all(isinstance(equations, ByRows) for equations in self._equations)
        if is_all_by_rows and len(slots) > sum(root.shape[1] for root in roots):
            root = np.hstack(roots)
            return squares / self._rows, downhill, Curvature(root.T @ root, root)
        # With an equation for each row, root root' is what the consequents leave of J J'. Else it is what they absorb.
        for equations, root in zip(self._equations, roots, strict=True):
            matrix = matrix + root @ root.T if isinstance(equations, ByRows) else matrix - root @ root.T
        return squares / self._rows, downhill, Curvature(matrix)

    def _move(self, downhill: Array, curvature: Curvature, solutions: list[Solution], ridge: float) -> bool:
        """Take the least damped step that lowers the cost and leaves no more rows without a rule, if there is one."""

        def cost(solutions: list[Solution], premises: Array) -> float:
            offset = self.coordinates.offset(premises, self._anchor)
            return float(np.sum([solution.cost for solution in solutions] / self._units**2) + ridge * offset @ offset)

        def take_if_better(step: Array) -> bool:
            trial = self.coordinates.moved(self._premises, step)
            equations, weak_rows = self._regression.equations(trial)
            tried = [each.solve(prior.penalties) for prior, each in zip(self._priors, equations, strict=True)]
            if weak_rows > self._weak_rows or not cost(tried, trial) < cost(solutions, self._premises):
                return False
            self._premises, self._equations, self._weak_rows = trial, equations, weak_rows
            self._last_move = float(np.linalg.norm(step))
            return True

        limits = self.coordinates.limits(self._premises)
        downhill = downhill - ridge * self.coordinates.offset(self._premises, self._anchor)
        return self._damping.descend(curvature, downhill, ridge, limits, take_if_better)


def _has_pattern(network: Network, parameters: Parameters, sample: Sample) -> bool:
    """Whether neighbouring rows have similar errors, as they would not if only noise were left."""
    from scipy.spatial import KDTree  # slow to import

    sample = sample[np.unique(sample.originals)]
    errors = network.errors(parameters, sample) / target_units(sample)[:, None]
    points = (standardiser(sample.inputs)[:-1] @ sample.columns).T
    found = KDTree(points).query(points, k=2)[1]
    nearest = np.where(found[:, 0] == np.arange(len(found)), found[:, 1], found[:, 0])
    products = (errors * errors[:, nearest]).sum(axis=0)
    return bool(products.sum() > math.sqrt(products @ products))


def _restart_offsets(coordinates: Coordinates, rng: np.random.Generator) -> Iterator[Array]:
    """The terms as they were, then wider, which makes the error smoother, and then wider and moved at random.

    The first three keep an even grid even, which finds the best fit of a symmetric target more surely than chance.
    """
    yield from map(coordinates.widening, (1, 1.7, 3))
    while True:
        jitter = rng.normal(size=len(coordinates.slots)) * rng.uniform(0.3, 1)
        yield coordinates.widening(rng.uniform(1, 2.5)) + jitter


def _best_restart(
    marquardt: Marquardt, network: Network, sample: Sample, free: Parameters, seed: int, best: Step[Parameters]
) -> Step[Parameters]:
    """The best step of short descents from other starts, or `best` itself."""
    rng, coordinates, size = np.random.default_rng(seed), marquardt.coordinates, marquardt.size
    if not len(coordinates.slots) or size >= sample.distinct_rows:
        return best
    some = sample[np.sort(rng.choice(len(sample), min(len(sample), max(_RESTART_ROWS, 5 * size)), replace=False))]
    epoch_cost = some.targets.size * (size**2 + _FIRING_COST * network.width)
    count = min(_MOST_RESTARTS, int(_RESTART_BUDGET / epoch_cost))
    for offset in islice(_restart_offsets(coordinates, rng), count):
        if best.score <= _CLOSE_FIT or not _has_pattern(network, best.model, some):
            break
        trial = Marquardt(network, some, free, keeps_meaning=True)
        if trial.restart(coordinates.moved(network.start.premises, offset)):
            steps = islice(trial.descent(_RESTART_NOISE, progress=0.02, patience=4), _RESTART_EPOCHS)
            best = min(best, *steps, key=lambda step: step.score)
    return best


def with_restarts(
    marquardt: Marquardt, network: Network, sample: Sample, free: Parameters, seed: int
) -> Generator[Step[Parameters], None, StopReason]:
    """The epochs of a descent, and then of another if a restart finds a clearly better place to begin it."""
    descent, reason = marquardt.descent(), None
    best = next(descent)
    yield best
    try:
        for _ in range(_FIRST_EPOCHS - 1):
            step = next(descent)
            yield step
            best = min(best, step, key=lambda each: each.score)
    except StopIteration as stop:
        reason = stop.value
    found = _best_restart(marquardt, network, sample, free, seed, best)
    if found.score < _WORTHWHILE * best.score and marquardt.restart(found.model.premises):
        descent = marquardt.descent()
    elif reason:
        return reason
    return (yield from descent)
