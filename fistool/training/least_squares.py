"""Ridge regression for the consequents, in the smaller of its two forms: by unknowns (primal) or by rows (dual).

The *unknowns* are the numbers that are solved for. Each multiplies a term's share of the firing by a *feature*, which
is a linear function of the inputs.

scikit-learn's `Ridge` does not serve here. It has one penalty for all the unknowns, needs the whole design matrix in
memory, and does not give the factor from which "lm" takes its steps and its estimate of the error.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from fistool.engine.arrays import Indices, Mask, pick, selection
from fistool.engine.outputs import Shares
from fistool.errors import FistoolError, counted
from fistool.limits import MAX_EQUATIONS
from fistool.model import Array
from fistool.training.network import Network, Parameters
from fistool.training.sample import Sample, split, standardiser, summed
from fistool.training.space.constraints import Inequalities, Orders, shared_constants

#: A consequent whose shares of all the rows add up to less than this never fires.
_UNFIRED = 1e-6
#: Where the penalties start: a tenth of one row's weight, so that at first the data decide.
_FIRST_PENALTY = 0.1
#: Each input's penalty is shrunk toward that of all the inputs, with the weight of this many unknowns.
_POOLING = 0.3
#: Penalties, per row, below which rounding would decide the solution and above which nothing changes.
_PENALTY_RANGE = (1e-13, 1e4)
#: The most updates of the penalties: on the starting system, and from there for each candidate of a search.
FIRST_ROUNDS, _CANDIDATE_ROUNDS = 20, 2


class Part(NamedTuple):
    """Terms whose unknowns multiply the same features, which are `basis @ [x; 1]`."""

    terms: slice | Indices
    basis: Array
    #: How many sets of unknowns there are: one for each term, or a single one that the terms share.
    sets: int
    #: How much of a shared set each term takes.
    blend: Array | None = None

    def weights(self, weighting: Shares) -> Array:
        shares = pick(weighting.shares, self.terms)
        return shares if self.blend is None else self.blend[None] @ shares


def parts_by_mask(free: Mask, basis_for: Callable[[Mask], Array]) -> list[Part]:
    """A part for each pattern of free coefficients: most systems have one."""
    masks, pattern = np.unique(free, axis=0, return_inverse=True)
    members = [np.flatnonzero(pattern.ravel() == at) for at in range(len(masks))]
    return [
        Part(selection(terms), basis_for(mask), len(terms))
        for mask, terms in zip(masks, members, strict=True)
        if mask.any()
    ]


class LinearOutput:
    """One output's coefficients, as `base` plus a linear function of unknowns that are ordered by part and term."""

    def __init__(self, output: int, base: Array, parts: list[Part]) -> None:
        self.output, self.base, self.parts = output, base, parts
        #: The constraints on the unknowns, if some consequents are to keep their order.
        self.limits: Inequalities | None = None
        self._has_base = base.any()
        self._bounds = np.cumsum([0] + [part.sets * len(part.basis) for part in parts]).tolist()
        self.size: int = self._bounds[-1]
        firsts = np.cumsum([0] + [len(part.basis) for part in parts])
        #: Features are numbered across the parts; each has a penalty of its own.
        self.features = [slice(first, first + len(part.basis)) for first, part in zip(firsts, parts, strict=False)]
        self.feature_count = int(firsts[-1])
        self.feature_of: Indices = np.empty(self.size, dtype=np.intp)
        for (_, unknowns), features in zip(self._by_part(self.feature_of), self.features, strict=True):
            unknowns[:] = np.arange(features.start, features.stop)

    def _by_part(self, array: np.ndarray) -> Iterator[tuple[Part, np.ndarray]]:
        """Views (sets, features, ...) of an array with an entry per unknown."""
        for part, start, stop in zip(self.parts, self._bounds, self._bounds[1:], strict=False):
            yield part, array[start:stop].reshape(part.sets, len(part.basis), *array.shape[1:])

    def remainder(self, weighting: Shares, block: Sample) -> Array:
        """What the unknowns have to explain."""
        return block.targets[self.output] - (
            weighting.values(self.base, block.columns) if self._has_base else weighting.fallback
        )

    def matrix(self, weighting: Shares, block: Sample) -> Array:
        """(unknowns + 1, rows): the design matrix, then the remainder."""
        matrix = np.empty((self.size + 1, len(block)))
        for part, rows in self._by_part(matrix):
            np.multiply(part.weights(weighting)[:, None], part.basis @ block.columns, out=rows)
        matrix[-1] = self.remainder(weighting, block)
        return block.weighted(matrix)

    def coefficients(self, unknowns: Array) -> Array:
        """(terms, inputs + 1): the consequents that these unknowns stand for."""
        coefficients = self.base.copy()
        for part, values in self._by_part(unknowns):
            change = values @ part.basis
            coefficients[part.terms] += change if part.blend is None else part.blend[:, None] * change
        return coefficients

    def keep_order(self, orders: Orders) -> None:
        """Keep the terms' constants in these orders."""
        slopes = np.array([(self.coefficients(unit) - self.base)[:, -1] for unit in np.eye(self.size)]).T
        factors, slack = slopes[orders.after] - slopes[orders.before], orders.slack(self.base[:, -1])
        sizes = np.abs(factors).max(axis=1)
        factors, slack = factors[sizes > 0], slack[sizes > 0]
        self.limits = Inequalities(np.broadcast_to(np.arange(self.size), factors.shape), factors, slack)


def plain_design(output: int, base: Array, free: Mask, columns: Array | None = None) -> LinearOutput:
    """Unknowns whose sum of squares is that of the coefficients, in the data's own units.

    Given the data, they are turned to its principal axes, which keeps the normal equations accurate far from 0.
    """

    def basis_for(mask: Mask) -> Array:
        basis = np.eye(len(mask))[mask]
        if columns is None:
            return basis
        some = columns[mask, :: max(1, columns.shape[1] // 2000)]
        return np.linalg.svd(some, full_matrices=some.shape[1] < len(some))[0].T @ basis

    return LinearOutput(output, base, parts_by_mask(free, basis_for))


class Cholesky:
    """The factor of `matrix + diag(diagonal)`, with a little more on the diagonal if rounding calls for it.

    It calls LAPACK directly. On matrices this small, `cho_factor` and `cho_solve` take 1.5 to 3 times as long.
    """

    def __init__(self, matrix: Array, diagonal: Array | float) -> None:
        for jitter in (0, 1e-15, 1e-13, 1e-11, 1e-8, 1e-4, 1):
            shifted = matrix.copy()
            on_diagonal = shifted.reshape(-1)[:: len(matrix) + 1]
            on_diagonal += diagonal + jitter * np.abs(on_diagonal) if jitter else diagonal
            self._lower, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
            if not failed:
                break

    def solve(self, vector: Array) -> Array:
        return lapack.dpotrs(self._lower, vector, lower=True)[0] if len(vector) else vector

    def whiten(self, rows: Array) -> Array:
        """W such that W W' = rows M^-1 rows', for the matrix M."""
        return blas.dtrsm(1.0, self._lower, rows.T, lower=True).T if rows.size else rows

    def inverse_factor(self) -> Array:
        """F such that F' F is the inverse."""
        return lapack.dtrtri(self._lower, lower=True)[0] if self._lower.size else self._lower

    def inverse_diagonal(self) -> Array:
        factor = self.inverse_factor()
        return np.einsum("ij,ij->j", factor, factor)


class Solution(NamedTuple):
    unknowns: Array
    #: The sum of squared errors, penalty included.
    cost: float
    factor: Cholesky


class ByUnknowns:
    """The normal equations. `penalties` has an entry per feature of the design."""

    def __init__(self, design: LinearOutput, products: Array) -> None:
        self.design = design
        self._gram, self._moments, self._energy = products[:-1, :-1], products[-1, :-1], products[-1, -1]

    def solve(self, penalties: Array) -> Solution:
        factor = Cholesky(self._gram, penalties[self.design.feature_of])
        unknowns = factor.solve(self._moments)
        cost = self._energy - unknowns @ self._moments
        if self.design.limits and (held := self.design.limits.nearest(unknowns, factor.solve)) is not unknowns:
            shift, unknowns = held - unknowns, held
            cost += shift @ (self._gram @ shift + penalties[self.design.feature_of] * shift)
        return Solution(unknowns, cost, factor)

    def determined(self, solution: Solution, penalties: Array) -> Array:
        """For each feature, how many of its unknowns the data determine, rather than the penalty."""
        features = self.design.feature_of
        shares = 1 - penalties[features] * solution.factor.inverse_diagonal()
        return np.bincount(features, shares, len(penalties)).astype(float)


class ByRows:
    """The same solution through a kernel matrix, which is smaller where there are fewer rows than unknowns."""

    def __init__(self, design: LinearOutput, weighting: Shares, block: Sample) -> None:
        self.design, self._remainder = design, block.weighted(design.remainder(weighting, block))
        self._parts = []
        for part, features in zip(design.parts, design.features, strict=True):
            weights = part.weights(weighting)
            self._parts.append((weights, weights.T @ weights, block.weighted(part.basis @ block.columns), features))

    def solve(self, penalties: Array) -> Solution:
        kernel = np.zeros((len(self._remainder),) * 2)
        for _, overlaps, values, at in self._parts:
            kernel += overlaps * (values.T / penalties[at] @ values)
        factor = Cholesky(kernel, 1.0)
        errors = factor.solve(self._remainder)
        unknowns = [weights @ (values * errors).T / penalties[at] for weights, _, values, at in self._parts]
        return Solution(np.concatenate(unknowns, axis=None), float(errors @ self._remainder), factor)

    def determined(self, solution: Solution, penalties: Array) -> Array:
        factor = solution.factor.inverse_factor()
        inverse = factor.T @ factor
        sums = [(values @ (inverse * overlaps) * values).sum(axis=1) for _, overlaps, values, _ in self._parts]
        return np.concatenate(sums) / penalties


Equations = ByUnknowns | ByRows


class Regression:
    """The least-squares problems of all the outputs, for any premises."""

    def __init__(self, network: Network, sample: Sample, designs: Sequence[LinearOutput]) -> None:
        self._network, self.designs = network, designs
        unknowns, rules = max(design.size for design in designs), len(network.fis.rules)
        is_wide = unknowns > 2 * len(sample) and not any(design.limits for design in designs)
        self.by_rows = is_wide or unknowns > MAX_EQUATIONS
        if self.by_rows and max(len(sample), network.width) * len(sample) > MAX_EQUATIONS**2:
            raise FistoolError(
                f"{counted(rules, 'rule')} with {unknowns:,} consequent parameters are too many to solve for on"
                f" {counted(len(sample), 'row')} (the limit is {MAX_EQUATIONS:,} parameters)",
                advice="use fewer terms, constant consequents, or {fistool.fit}, which chooses a small rule base",
            )
        self.blocks = [sample] if self.by_rows else split(sample, max(network.width, unknowns))

    def equations(self, premises: Array) -> tuple[list[Equations], int]:
        """Each output's equations, and how many rows fire so weakly that a row nearby might fire no rule."""

        def work(block: Sample) -> list:
            weightings = self._network.fire(premises, block).weightings
            found: list = []
            for design, weighting in zip(self.designs, weightings, strict=True):
                if self.by_rows and design.size:
                    found.append(ByRows(design, weighting, block))
                else:
                    matrix = design.matrix(weighting, block)
                    found.append(matrix @ matrix.T)
            return [*found, sum(np.count_nonzero(weighting.total < 1e-200) for weighting in weightings)]

        *found, weak_rows = summed(work, self.blocks)
        pairs = zip(self.designs, found, strict=True)
        return [each if isinstance(each, ByRows) else ByUnknowns(design, each) for design, each in pairs], weak_rows


class Prior:
    """One output's unknowns, as a `design`, and the ridge `penalties` on them.

    Each consequent is the system's own, plus a change that all share, plus a change of its own. The changes are
    penalised, in standardised units, with a strength per input that maximises the marginal likelihood (MacKay 1992).
    """

    def __init__(self, network: Network, sample: Sample, output: int, free: Mask) -> None:
        own, target, self._rows = network.start.consequents[output], sample.targets[output], sample.total_weight
        self._distinct, level = sample.distinct_rows, sample.mean(target)
        mass, error_variance, is_solved = _start_statistics(network, sample, output, free)
        #: Whether the system's consequents are the least-squares fit to these very rows, and so no prior knowledge.
        self.is_solved = is_solved and bool(own.any())
        #: Whether the consequents hold nothing worth keeping.
        self.is_blank = is_blank = self.is_solved or not own.any()
        free = free & (is_blank | (mass > _UNFIRED))[:, None]
        # A rule that the data hardly reach takes little part in what is learnt from the others.
        reach = np.ones(len(own)) if is_blank else np.minimum(mass, 1)
        # The changes count from the system's own consequents, unless the targets' mean is a better guess.
        base = own
        if is_blank or error_variance > sample.mean(np.square(target - level)):
            mean = np.append(np.zeros(len(sample.inputs)), level)
            base = np.where(free, (1 - reach[:, None]) * own + reach[:, None] * mean, own)
        standard = standardiser(sample.inputs)
        # Without a free constant, a slope cannot be centred.
        parts = parts_by_mask(free, lambda mask: standard[mask] * mask)
        shared = [part._replace(sets=1, blend=reach[part.terms]) for part in parts if part.sets > 1]
        self.design = LinearOutput(output, base, parts + shared)
        if self.design.size and (orders := shared_constants(network.fis, output)):
            self.design.keep_order(orders)
        self._least_noise = 1e-16 * (target.var() or 1.0)
        self.reset_penalties()

    def reset_penalties(self) -> None:
        self.penalties: Array = np.full(self.design.feature_count, _FIRST_PENALTY)

    def solve(self, equations: Equations, rounds: int, other_dof: float, noise_share: float) -> tuple[Solution, float]:
        """Improve the penalties up to `rounds` times, then give the solution and its degrees of freedom.

        `other_dof` is that of the premises, and `noise_share` is how much of the error is taken to be noise.
        """
        for remaining in range(rounds, -1, -1):
            solution = equations.solve(self.penalties)
            determined = np.maximum(equations.determined(solution, self.penalties), 1e-12)
            if not remaining or not self._improve(solution, determined, other_dof, noise_share):
                break
        return solution, float(determined.sum())

    def _improve(self, solution: Solution, determined: Array, other_dof: float, noise_share: float) -> bool:
        """Set each penalty to the noise over its unknowns' variance, unless they all are near that already."""
        squares = np.bincount(self.design.feature_of, solution.unknowns**2, len(determined))
        spare = max(self._distinct - other_dof, self._distinct / 4)
        noise = max(noise_share * solution.cost / spare, self._least_noise)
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


def consequent_solver(
    network: Network, sample: Sample, free: Parameters
) -> Callable[[Array], tuple[Parameters, Array]]:
    """A function from premises to the parameters with solved consequents, and each output's mean squared error."""
    priors = [Prior(network, sample, at, mask) for at, mask in enumerate(free.consequents)]
    regression = Regression(network, sample, [prior.design for prior in priors])
    for prior, equations in zip(priors, regression.equations(network.start.premises)[0], strict=True):
        prior.solve(equations, FIRST_ROUNDS, 0, 1)
    first_penalties = [prior.penalties for prior in priors]

    def solve(premises: Array) -> tuple[Parameters, Array]:
        parameters = Parameters(premises, [])
        for prior, penalties, equations in zip(priors, first_penalties, regression.equations(premises)[0], strict=True):
            prior.penalties = penalties  # so that a candidate's cost does not depend on the earlier ones
            solution, _ = prior.solve(equations, _CANDIDATE_ROUNDS, 0, 1)
            parameters.consequents.append(prior.design.coefficients(solution.unknowns))
        return parameters, network.squared_errors(parameters, regression.blocks)

    return solve


def _start_statistics(network: Network, sample: Sample, output: int, free: Mask) -> tuple[Array, float, bool]:
    """Each term's total share of the rows, the variance of the errors, and whether least squares could not cut them."""
    own = network.start.consequents[output]

    def work(block: Sample) -> list:
        weighting, sizes = network.fire(network.start.premises, block).weightings[output], np.abs(block.columns)
        errors = block.targets[output] - weighting.values(own, block.columns)
        rounding = np.abs(block.targets[output]) + weighting.values(np.abs(own), sizes)
        shares, errors = block.weighted(weighting.shares), block.weighted(errors)
        gradient, scale = shares @ (block.columns * errors).T, shares @ block.weighted(sizes * rounding).T
        return [block.weighted(shares).sum(axis=1), block.weighted(errors).sum(), errors @ errors, gradient, scale]

    mass, total, squares, gradient, scale = summed(work, split(sample, network.width))
    if (own == own[0]).all():  # one fit that all the rules share, as fuzzy c-means leaves it
        gradient[:], scale[:] = gradient.sum(axis=0), scale.sum(axis=0)
    is_solved = free.any() and np.abs(gradient[free]).max() <= 1e-12 * scale[free].max()
    return mass, squares / sample.total_weight - (total / sample.total_weight) ** 2, bool(is_solved)
