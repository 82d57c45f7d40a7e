"""What "lm" expects of one output's consequents before it sees the data, and how firmly.

Each consequent is what the system already knew, plus a change that all share, plus a change of its own. The changes
are penalised, in standardised units, with a strength per input that is chosen by marginal likelihood (MacKay 1992).
"""

import numpy as np

from fistool.engine.arrays import Mask
from fistool.model import Array
from fistool.training.consequents import LinearOutput, parts_by_mask
from fistool.training.network import Network
from fistool.training.ridge import Equations, Solution
from fistool.training.row_sums import split, summed
from fistool.training.space.term_constraints import shared_constants
from fistool.training.training_data import Sample, standardiser

#: A consequent whose shares of all the rows add up to less than this never fires.
_UNFIRED = 1e-6
#: Where the penalties start: a tenth of one row's weight, so that at first the data decide.
_FIRST_PENALTY = 0.1
#: Each input's penalty is drawn toward that of all the inputs, as if this many unknowns spoke for it.
_POOLING = 0.3
#: Penalties, per row, below which rounding would decide the solution and above which nothing changes.
_PENALTY_RANGE = (1e-13, 1e4)

#: How many rounds of `Prior.solve` it takes at most for the first penalties to settle.
SETTLING_ROUNDS = 20


class Prior:
    """One output's unknowns, as a `design`, and the ridge `penalties` on them."""

    def __init__(self, network: Network, sample: Sample, output: int, free: Mask) -> None:
        own, target, self._rows = network.start.consequents[output], sample.targets[output], len(sample)
        self._distinct = sample.distinct_rows
        mass, error_variance, is_solved = _survey(network, sample, output, free)
        #: Whether the system's consequents are the plain least-squares fit to these very rows, and so know no more.
        self.is_solved = is_solved and bool(own.any())
        #: Whether the consequents hold nothing worth keeping.
        self.is_blank = is_blank = self.is_solved or not own.any()
        free = free & (is_blank | (mass > _UNFIRED))[:, None]
        # A rule that the data hardly reach takes little part in what is learnt from the others.
        reach = np.ones(len(own)) if is_blank else np.minimum(mass, 1)
        # The changes count from the system's own consequents, unless the targets' mean is a better guess.
        base = own
        if is_blank or error_variance > target.var():
            mean = np.append(np.zeros(len(sample.inputs)), target.mean())
            base = np.where(free, (1 - reach[:, None]) * own + reach[:, None] * mean, own)
        standard = standardiser(sample.inputs)
        # Without a free constant, a slope cannot be centred.
        parts = parts_by_mask(free, lambda mask: standard[mask] * mask)
        shared = [part._replace(sets=1, blend=reach[part.terms]) for part in parts if part.sets > 1]
        self.design = LinearOutput(output, base, parts + shared)
        if self.design.size and (orders := shared_constants(network.fis, output)):
            self.design.keep_order(orders)
        self.penalties: Array = np.full(self.design.feature_count, _FIRST_PENALTY)
        self._least_noise = 1e-16 * (target.var() or 1.0)

    def solve(self, equations: Equations, rounds: int, other_freedom: float, caution: float) -> tuple[Solution, float]:
        """Improve the penalties up to `rounds` times, then give the solution and its degrees of freedom.

        `other_freedom` is that of the premises, and `caution` is how much of the error is taken to be noise.
        """
        if rounds > 1:
            self.penalties = np.minimum(self.penalties, caution * _FIRST_PENALTY)
        for remaining in range(rounds, -1, -1):
            solution = equations.solve(self.penalties)
            determined = np.maximum(equations.determined(solution, self.penalties), 1e-12)
            if not remaining or not self._improve(solution, determined, other_freedom, caution):
                break
        return solution, float(determined.sum())

    def _improve(self, solution: Solution, determined: Array, other_freedom: float, caution: float) -> bool:
        """Set each penalty to the noise over its unknowns' variance, unless they all are near that already."""
        squares = np.bincount(self.design.feature_of, solution.unknowns**2, len(determined))
        spare = max(self._distinct - other_freedom, self._distinct / 4)
        noise = max(caution * solution.cost / spare, self._least_noise)
        variances = np.empty(len(squares))
        for at in self.design.features:
            pooled = squares[at].sum() / determined[at].sum()
            variances[at] = (squares[at] + _POOLING * pooled) / (determined[at] + _POOLING)
        low, high = self._rows * np.array(_PENALTY_RANGE)
        penalties = np.maximum(noise / np.maximum(variances, noise / high), low)
        if np.abs(np.log(penalties / self.penalties)).max(initial=0) < 0.2:
            return False
        self.penalties = penalties
        return True


def _survey(network: Network, sample: Sample, output: int, free: Mask) -> tuple[Array, float, bool]:
    """Each term's total share of the rows, the variance of the errors, and whether least squares could not cut them."""
    own = network.start.consequents[output]

    def work(block: Sample) -> list:
        weighting, sizes = network.fire(network.start.premises, block).weightings[output], np.abs(block.columns)
        errors = block.targets[output] - weighting.values(own, block.columns)
        rounding = np.abs(block.targets[output]) + weighting.values(np.abs(own), sizes)
        gradient, scale = weighting.shares @ (block.columns * errors).T, weighting.shares @ (sizes * rounding).T
        return [weighting.shares.sum(axis=1), errors.sum(), errors @ errors, gradient, scale]

    mass, total, squares, gradient, scale = summed(work, split(sample, network.width))
    if (own == own[0]).all():  # one fit that all the rules share, as fuzzy c-means leaves it
        gradient[:], scale[:] = gradient.sum(axis=0), scale.sum(axis=0)
    is_solved = free.any() and np.abs(gradient[free]).max() <= 1e-12 * scale[free].max()
    return mass, squares / len(sample) - (total / len(sample)) ** 2, bool(is_solved)
