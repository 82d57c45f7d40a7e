"""The method "lm" for Mamdani and type-2 systems and for trees, and the damped steps that it shares with `lm_sugeno`.

The equations are those in `lm_sugeno.py`, with every free number in the place of the premises, and no consequents.

The derivatives are finite differences, taken at each stage of the array engine. Changing each number in turn and
evaluating the whole system would repeat nearly all the work. Here an input term is changed only in the rows where it
is above 0, all such terms at once, and an output term only reruns the last stage. A row where no rule fires gets the
derivative 0. Silence np.errstate around these calls.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import diags_array

from fistool.engine.arrays import Indices, spans
from fistool.engine.batch import Engine, Pipeline, evaluate_block, member_blocks
from fistool.engine.firing import literal_degrees, term_banks
from fistool.engine.options import Options
from fistool.engine.plan import Plan
from fistool.errors import FistoolError
from fistool.limits import MAX_EQUATIONS
from fistool.model import Array
from fistool.model.sampling import DEFAULT_SAMPLES
from fistool.training.least_squares import Cholesky
from fistool.training.loop import Step, StopReason
from fistool.training.network import zero_unless_finite
from fistool.training.sample import Sample, split, summed, target_units
from fistool.training.space.constraints import Inequalities
from fistool.training.space.search_space import SearchSpace

#: The relative size of a change. It leaves half the digits of a difference, and crosses no edge that may move.
_CHANGE = 1e-7
_TILE_CELLS = 2**18
_QUIET = Options(out_of_range="ignore")

#: Damping falls after a step that worked and rises after one that did not, by unequal factors so that it cannot cycle.
_FALL, _RISE = 4, 5
#: By then the damping has grown 50 million times, and a step that still fails is at a minimum or a corner.
_TRIALS = 12
#: Corners, min and max let the error creep down for long after the last gain that shows on other rows.
_PROGRESS, _PATIENCE = 3e-3, 5
#: The moves that a steep edge tries once the steps gain nothing, in scaled coordinates.
_JUMPS = np.outer([1, -1], 4.0 ** -np.arange(5)).ravel()


class _MemberDifferences:
    """The finite differences of one system, whose numbers at `slots` change by `steps`."""

    def __init__(self, engine: Engine, numbers: Array, slots: Indices, steps: Array) -> None:
        self._engine, self._steps, structure = engine, steps, engine.structure
        side, fis = structure.inputs, structure.fis
        sizes = [len(term.params) for variable in side.variables for term in variable.terms]
        terms = np.arange(len(sizes))
        term_of = np.append(np.repeat(terms, sizes), np.repeat(terms, 3))  # the parameters, then any lower settings

        def changed(entries: list[int]) -> Array:
            moved = numbers.copy()
            moved[slots[entries]] += steps[entries]
            return moved

        # Terms do not depend on each other, so one bank serves for a parameter of every term.
        rounds: defaultdict[int, list[int]] = defaultdict(list)
        seen: defaultdict[int, int] = defaultdict(int)
        for entry in np.flatnonzero(slots < side.lower.stop).tolist():
            term = term_of[slots[entry]]
            rounds[seen[term]].append(entry)
            seen[term] += 1
        self._banks = [(own, term_of[slots[own]], term_banks(fis, side, changed(own))) for own in rounds.values()]
        # For each parameter of an output term, the last stage with that parameter changed.
        sampled = [DEFAULT_SAMPLES] if fis.type == "mamdani" else []
        self._stages = [
            (entry, at, type(stage)(structure, changed([entry]), at, engine.firing, *sampled))
            for at, (own, stage) in enumerate(zip(structure.outputs, engine.outputs, strict=True))
            for entry in np.flatnonzero((slots >= own.params.start) & (slots < own.lower.stop)).tolist()
        ]

    def _nodes(self, degrees: list[Array]) -> list[Array]:
        structure = self._engine.structure
        return list(map(self._engine.firing.nodes, literal_degrees(structure.inputs, degrees, structure.fis)))

    def _values(self, at: int, stage: Any, columns: Array, nodes: list[Array]) -> Array:
        values, mass = stage.crisp(columns, *nodes)
        if (output := self._engine.structure.fis.outputs[at]).clip:
            values = np.clip(values, *output.range)
        return np.where(mass > 0, np.mean(values, axis=0) if len(nodes) > 1 else values, np.nan)

    def _outputs(self, columns: Array, nodes: list[Array]) -> Array:
        return np.array([self._values(*each, columns, nodes) for each in enumerate(self._engine.outputs)])

    def by_numbers(self, columns: Array) -> Array:
        """(slots, outputs, rows): how the outputs change with each number."""
        columns = self._engine.clipped(columns)
        degrees = [bank.degrees(columns) for bank in self._engine.banks]
        nodes = self._nodes(degrees)
        outputs = self._outputs(columns, nodes)
        changes = np.zeros((len(self._steps), *outputs.shape))
        for entry, at, stage in self._stages:
            changes[entry, at] = self._values(at, stage, columns, nodes) - outputs[at]
        # An input term's parameter changes its degree by some ratio, and the degree changes the outputs.
        for bound, own in enumerate(degrees):
            growths = [
                zero_unless_finite(banks[bound].degrees(columns)[terms] / own[terms] - 1)
                for _, terms, banks in self._banks
            ]
            matters = np.zeros(own.shape, dtype=bool)
            for (_, terms, _), growth in zip(self._banks, growths, strict=True):
                matters[terms] |= growth != 0
            by_growth = self._by_growth(columns, degrees, outputs, bound, *np.nonzero(matters))
            for (entries, terms, _), growth in zip(self._banks, growths, strict=True):
                changes[entries] += by_growth[terms] * growth[:, None]
        return zero_unless_finite(changes) / self._steps[:, None, None]

    def _by_growth(
        self, columns: Array, degrees: list[Array], outputs: Array, bound: int, terms: Indices, rows: Indices
    ) -> Array:
        """(terms, outputs, rows): the derivative by the logarithm of a degree, for these pairs of term and row."""
        found = np.zeros((len(degrees[0]), *outputs.shape))
        if not len(rows):
            return found
        tiles = math.ceil(len(rows) * max(self._engine.width, len(found)) / _TILE_CELLS)
        for tile in spans(len(rows), min(tiles, len(rows))):
            some = [each.take(rows[tile], axis=1) for each in degrees]
            some[bound][terms[tile], np.arange(tile.stop - tile.start)] *= 1 - _CHANGE
            lessened = self._outputs(columns.take(rows[tile], axis=1), self._nodes(some))
            found[terms[tile], :, rows[tile]] = zero_unless_finite(outputs[:, rows[tile]] - lessened).T / _CHANGE
        return found

    def by_input(self, columns: Array, at: int) -> Array:
        """(outputs, rows): the derivative by one input."""
        engine, moved = self._engine, columns.copy()
        step = _CHANGE * (float(engine.high[at, 0] - engine.low[at, 0]) or 1.0)
        moved[at] += step
        before, after = (
            self._outputs(each, self._nodes([b.degrees(each) for b in engine.banks]))
            for each in map(engine.clipped, (columns, moved))
        )
        return zero_unless_finite(after - before) / step


class Jacobian:
    """The outputs' derivatives by a plan's numbers at `slots`. `scales` has the size of a typical move for each."""

    def __init__(self, plan: Plan, pipeline: Pipeline, slots: Indices, scales: Array) -> None:
        self._pipeline, self._count = pipeline, len(slots)
        # Far from 0, a number has fewer digits to spare.
        steps = np.maximum(_CHANGE * scales, 1e-12 * np.abs(plan.numbers[slots]))
        self._entries = [np.flatnonzero((slots >= span.start) & (slots < span.stop)) for span in plan.spans]
        self._members = [
            _MemberDifferences(engine, plan.numbers[span], slots[own] - span.start, steps[own])
            for engine, span, own in zip(pipeline.engines, plan.spans, self._entries, strict=True)
        ]

    def at(self, columns: Array) -> Array:
        """(slots, outputs, rows) from (inputs, rows). The chain rule carries each member's along the wiring."""
        wiring = self._pipeline.wiring
        by_signal: dict[int, Array] = {}
        for number, (inputs, _) in member_blocks(self._pipeline, columns, 0, _QUIET).items():
            member, results = self._members[number], wiring.results(number)
            slopes = np.zeros((self._count, len(results), columns.shape[1]))
            slopes[self._entries[number]] = member.by_numbers(inputs)
            for at, source in enumerate(wiring.sources[number]):
                if source in by_signal:
                    slopes += by_signal[source][:, None] * member.by_input(inputs, at)
            by_signal.update(zip(results, slopes.transpose(1, 0, 2), strict=True))
        return np.stack([by_signal[signal] for signal in wiring.outputs], axis=1)


class Curvature(NamedTuple):
    """The Gauss-Newton matrix H, of the squared error's second derivatives.

    With more parameters than rows, H = root root' is never formed, and `matrix` is the smaller root' root.
    """

    matrix: Array
    root: Array | None = None

    def degrees_of_freedom(self, ridge: float) -> float:
        """How many parameters the data determine, rather than a ridge of this size."""
        return max(0.0, len(self.matrix) - ridge * Cholesky(self.matrix, ridge).inverse_diagonal().sum())

    def step(self, downhill: Array, damping: float, limits: Inequalities | None) -> Array:
        """The s within the limits for which s' (H + damping) s / 2 - downhill' s is least."""
        factor = Cholesky(self.matrix, damping)

        def solve(vectors: Array) -> Array:
            if self.root is None:
                return factor.solve(vectors)
            return (vectors - self.root @ factor.solve(self.root.T @ vectors)) / damping  # Woodbury's identity

        return solve(downhill) if limits is None else limits.nearest(solve(downhill), solve)


class Damping:
    """The damping of Levenberg-Marquardt, which adapts from step to step."""

    def __init__(self) -> None:
        #: The damping of the last step that was taken.
        self.latest = 0.0

    def descend(
        self,
        curvature: Curvature,
        downhill: Array,
        ridge: float,
        limits: Inequalities | None,
        take: Callable[[Array], bool],
    ) -> bool:
        """Offer ever shorter steps until `take` accepts one, and tell whether it did."""
        if not downhill.any():
            return False
        # The first damping is enough to keep a step within about one scale.
        damping = self.latest / _FALL if self.latest else max(ridge, float(np.abs(downhill).max()))
        for _ in range(_TRIALS):
            if take(curvature.step(downhill, ridge + damping, limits)):
                self.latest = damping
                return True
            damping = max(damping * _RISE, ridge / 10)  # far below the ridge, damping changes nothing
        return False


def stalled(scores: list[float], errors: list[float], progress: float, patience: int) -> StopReason | None:
    """Why to stop, if the last `patience` epochs have not cut the score by the fraction `progress`.

    It is overfitting only if the score has risen while the training `errors` fell.
    """
    if len(scores) > patience and min(scores[-patience:]) >= min(scores[:-patience]) * (1 - progress):
        best = int(np.argmin(scores))
        overfits = scores[-1] > scores[best] * (1 + progress) and errors[-1] < errors[best] * (1 - progress)
        return "overfitting" if overfits else "converged"
    return None


def _errors(pipeline: Pipeline, block: Sample) -> Array:
    """(outputs, rows): the `weighted` targets less outputs, or 0 in a gap of an output whose default is NaN."""
    outputs = evaluate_block(pipeline, block.inputs, 0, _QUIET).middles
    return np.where(np.isnan(outputs), 0, block.weighted(block.targets - outputs))


def squared_errors(plan: Plan, sample: Sample) -> Array:
    """Each output's mean squared error."""
    pipeline = Pipeline(plan)
    blocks = split(sample, max(engine.bank.count for engine in pipeline.engines))
    (total,) = summed(lambda block: [np.square(_errors(pipeline, block)).sum(axis=1)], blocks)
    return total / sample.total_weight


class _Point(NamedTuple):
    """One set of numbers that was tried."""

    #: The vector in scaled coordinates.
    u: Array
    vector: Array
    plan: Plan
    #: Each output's mean squared error.
    squares: Array
    #: The sum of the squared errors, in the targets' standard deviations.
    total: float

    def cost(self, ridge: float) -> float:
        return float(self.total + ridge * self.u @ self.u)


class GeneralMarquardt:
    """The state of a descent on all the entries of a space. `descent` yields its epochs."""

    def __init__(self, space: SearchSpace, sample: Sample) -> None:
        if len(space) > MAX_EQUATIONS:
            raise FistoolError(
                f"{len(space):,} parameters are past the limit of {MAX_EQUATIONS:,} for the method 'lm': freeze some"
            )
        self._space, self._sample, self._units = space, sample, target_units(sample)
        self._observations = sample.distinct_rows * len(sample.targets)
        #: (numbers, entries): how the plan's numbers follow u.
        self._slopes = space.slopes @ diags_array(space.scales)
        self._slots = np.flatnonzero(np.diff(self._slopes.indptr))
        self._by_slot = self._slopes[self._slots].T.tocsr()
        self._blocks = split(sample, 2 * len(self._slots) * len(sample.targets) + 1)
        self._point: _Point = self._at(np.zeros(len(space)), space.values)

    def _linearised(self, plan: Plan) -> tuple[Array, Curvature]:
        pipeline = Pipeline(plan)
        jacobian = Jacobian(plan, pipeline, self._slots, self._space.number_scales[self._slots])

        def work(block: Sample) -> list:
            slopes = block.weighted(jacobian.at(block.inputs)) / self._units[:, None]
            slopes = self._by_slot @ slopes.reshape(len(slopes), -1)
            return [slopes @ (_errors(pipeline, block) / self._units[:, None]).ravel(), slopes @ slopes.T]

        downhill, matrix = summed(work, self._blocks)
        return downhill, Curvature(matrix)

    def _at(self, u: Array, safe: Array) -> _Point:
        (candidate,) = self._space.from_scaled(u[None], safe)
        plan = self._space.plan_of(candidate)
        squares = squared_errors(plan, self._sample)
        total = float(np.sum(squares / self._units**2)) * len(self._sample)
        return _Point(self._space.scaled(candidate.vector), candidate.vector, plan, squares, total)

    def _take_if_better(self, ridge: float, step: Array) -> bool:
        trial = self._at(self._point.u + step, self._point.vector)
        if is_better := trial.cost(ridge) < self._point.cost(ridge):
            self._point = trial
        return is_better

    def _jump(self, ridge: float) -> bool:
        """Try long and short moves of each steep edge, and keep those that gain more than noise would. Tell if any did.

        A derivative sees only the rows that lie on an edge, and none that the edge would have to pass.
        """
        start, entries = self._point, np.flatnonzero(self._space.is_steep)
        for entry in entries:
            moves = np.outer(_JUMPS, np.arange(len(start.u)) == entry)
            trials = [self._at(self._point.u + move, self._point.vector) for move in moves]
            best = min(trials, key=lambda trial: trial.cost(ridge))
            # The luckiest of n moves that fit only noise gains about 2 ln n times its variance.
            chance_gain = 2 * np.log(len(entries) * len(_JUMPS)) * ridge
            if best.cost(ridge) < self._point.cost(ridge) - chance_gain:
                self._point = best
        return self._point is not start

    def descent(self) -> Generator[Step[Plan], None, StopReason]:
        """Yield epochs until neither a step nor a jump of a steep edge gains enough."""
        damping, dof = Damping(), 0.0
        scores: list[float] = []
        errors: list[float] = []
        while len(self._space):
            before = self._point
            # Each entry is expected to move by one scale, so the ridge is the variance of the noise.
            ridge = max(before.total / max(self._observations - dof, self._observations / 4), 1e-16)
            reason = stalled(scores, errors, _PROGRESS, _PATIENCE)
            if not reason:
                downhill, curvature = self._linearised(before.plan)
                limits, take = self._space.limits(before.plan.numbers), partial(self._take_if_better, ridge)
                if damping.descend(curvature, downhill - ridge * before.u, ridge, limits, take):
                    dof = curvature.degrees_of_freedom(ridge)
                else:
                    reason = "converged"
            if reason:
                if not self._jump(ridge):
                    return reason
                damping, scores, errors = Damping(), [], []
            u, _, plan, squares, total = self._point
            errors.append(np.sqrt(total / self._sample.targets.size))
            scores.append(errors[-1] / max(1 - dof / self._observations, 1e-6))
            yield Step.of(plan, squares, scores[-1], float(np.linalg.norm(u - before.u)))
        return "converged"
