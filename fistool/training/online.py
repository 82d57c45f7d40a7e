"""`OnlineLearner`: recursive least squares on a system's consequents, with directional forgetting."""

import math
from typing import Any

import numpy as np
from scipy.linalg import blas, block_diag, lapack, svd

from fistool.data.frames import as_table
from fistool.display import Block, Displayable
from fistool.engine.evaluation import predict
from fistool.errors import FistoolError, counted, require_number
from fistool.limits import MAX_EQUATIONS
from fistool.model import FIS, Array
from fistool.model.display import headline
from fistool.training.least_squares import LinearOutput, plain_design
from fistool.training.matlab_methods import MATLAB_RIDGE
from fistool.training.network import Network, Parameters, free_parameters
from fistool.training.sample import Sample, split
from fistool.training.space.terms import Freeze

#: In each direction, this fraction of the most information that it has held is not forgotten until new rows replace it.
_KEPT = 0.1
#: The floor of information is restored each time that forgetting has scaled old rows' weight down by this factor.
_RENEWAL_DECAY = 0.25


def _joined(factor: Array, rows: Array) -> Array:
    """The triangular factor of both sets of rows. `factor` is overwritten."""
    return lapack.dtpqrt(0, min(16, len(factor)), factor, rows, overwrite_a=True)[0] if len(rows) else factor


def _compared(rows: Array, factor: Array) -> tuple[Array, Array]:
    """The generalised singular directions of `factor`, and the ratio of the information in `rows` to its own."""
    _, ratios, turn = svd(blas.dtrsm(1.0, factor, rows, side=1), full_matrices=False)
    return turn @ factor, np.square(ratios)


def _scaled(directions: Array, amounts: Array) -> Array:
    """Rows that hold these amounts of information in these directions, where an amount is above 0."""
    return np.sqrt(amounts[amounts > 0, None]) * directions[amounts > 0]


class _RecursiveSolver:
    """One output's estimate, as the triangular factor of [design, remainder] for all the rows so far.

    Unlike the covariance, this form loses nothing to rounding on inputs far from 0.

    Plain forgetting also loses the directions that no new row excites, until noise alone decides them (covariance
    wind-up). So a floor of information is kept, which `renew` restores around the current estimate. While the rows
    stay as varied as they were, the floor is never reached.
    """

    def __init__(self, size: int, ridge: float, ceiling: Array | None = None) -> None:
        """The floor never exceeds the information in the rows of `ceiling`, so that one wild row is forgotten."""
        self._size = size
        self._factor = np.asfortranarray(np.diag(np.append(np.full(size, math.sqrt(ridge)), 0)))
        if ceiling is not None and size:
            self._floor = self._factor[:-1, :-1].copy(order="F")
            self._ceiling = _joined(self._floor.copy(order="F"), ceiling)

    def add(self, rows: Array, fade: float = 1.0) -> None:
        """Multiply the weight of the earlier rows by `fade`, and join these to them."""
        self._factor *= fade
        self._factor = _joined(self._factor, rows)

    def unknowns(self) -> Array:
        return blas.dtrsv(self._factor[:-1, :-1], self._factor[:-1, -1]) if self._size else np.empty(0)

    def renew(self) -> None:
        """Put back what has faded below the floor, and raise the floor where more has been learnt."""
        if not self._size or not np.isfinite(self._factor).all():
            return
        directions, held = _compared(self._factor[:-1, :-1], self._floor)
        lacking = _scaled(directions, 1 - held)
        self.add(np.column_stack([lacking, lacking @ self.unknowns()]))
        if len(gained := _scaled(directions, _KEPT * held - 1)):
            directions, room = _compared(self._ceiling, _joined(self._floor, gained))
            self._floor = np.asfortranarray(np.linalg.qr(_scaled(directions, room.clip(1e-28, 1)), "r"))


def _spread_rows(fis: FIS, design: LinearOutput, count: float) -> Array:
    """As much information as `count` rows spread evenly over the input ranges would give, shared among the terms."""
    spreads = [(variable.range[1] - variable.range[0]) / math.sqrt(12) for variable in fis.inputs]
    moments = np.diag([*spreads, 1.0])
    moments[-1, :-1] = [variable.midpoint for variable in fis.inputs]
    blocks = [moments @ part.basis.T for part in design.parts for _ in range(part.sets)]
    return math.sqrt(max(count / max(len(blocks), 1), 4)) * block_diag(*blocks)


class OnlineLearner(Displayable):
    """Updates a Sugeno system's consequents as rows arrive. Its input terms stay as they are.

    forgetting: each row counts this much less with every row that follows, as far as newer rows replace what it
        taught. At 1 the result is the batch solution.
    ridge: how firmly the system's own consequents are held at first; MATLAB's anfis uses 1e-6.
    freeze: consequents to keep, named as for `train`.
    """

    def __init__(
        self, fis: FIS, *, forgetting: float = 1.0, ridge: float = MATLAB_RIDGE, freeze: Freeze = None
    ) -> None:
        self._network = Network(fis)
        require_number("forgetting", forgetting, 0, 1, above=True)
        require_number("ridge", ridge, 0, above=True)
        pairs = zip(self._network.start.consequents, free_parameters(fis, freeze).consequents, strict=True)
        self._designs = [plain_design(at, own, free) for at, (own, free) in enumerate(pairs)]
        self._size = max(design.size for design in self._designs)
        if self._size > MAX_EQUATIONS:
            raise FistoolError(
                f"{self._size:,} consequent parameters are past the limit of {MAX_EQUATIONS:,}: use fewer rules"
            )
        self._solvers = [
            _RecursiveSolver(
                design.size, ridge, _spread_rows(fis, design, _KEPT / (1 - forgetting)) if forgetting < 1 else None
            )
            for design in self._designs
        ]
        self._fade = math.sqrt(forgetting)
        self._period = math.ceil(math.log(_RENEWAL_DECAY) / math.log(forgetting)) if forgetting < 1 else 2**62
        self._fis: FIS | None = fis
        #: How many rows it has learnt from.
        self.rows = 0

    def update(self, X: Any, y: Any) -> "OnlineLearner":
        """Learn from one row, or from a chunk in order. Data that are refused change nothing."""
        fis = self._network.fis
        X, y = as_table(X, len(fis.inputs)), as_table(y, len(fis.outputs))
        sample = Sample.matching(fis, X, y, "data", least=0)
        while len(sample):
            self._fis, due = None, self._period - self.rows % self._period
            for block in split(sample[:due], max(self._size, self._network.width)):
                self._learn(block)
            sample = sample[due:]
        return self

    def _page(self) -> list[Block]:
        return [f"An online learner that has seen {counted(self.rows, 'row')}, for {headline(self._network.fis)}"]

    def _learn(self, block: Sample) -> None:
        with np.errstate(all="ignore"):
            weightings = self._network.fire(self._network.start.premises, block).weightings
        weights = self._fade ** np.arange(len(block) - 1, -1, -1)
        self.rows += len(block)
        for design, weighting, solver in zip(self._designs, weightings, self._solvers, strict=True):
            solver.add((design.matrix(weighting, block) * weights).T, self._fade ** len(block))
            if self.rows % self._period == 0:
                solver.renew()

    @property
    def fis(self) -> FIS:
        """The system as it stands."""
        if self._fis is None:
            pairs = zip(self._designs, self._solvers, strict=True)
            consequents = [design.coefficients(solver.unknowns()) for design, solver in pairs]
            self._fis = self._network.system(Parameters(self._network.start.premises, consequents))
        return self._fis

    def predict(self, X: Any, **options: Any) -> Array:
        """`fistool.predict` with the system as it stands."""
        return predict(self.fis, X, **options)
