"""MATLAB's two methods, "hybrid" and "backprop", which move a set distance down the gradient.

They do not use the search space, since MATLAB's numbers come from unscaled and unconstrained steps.
"""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fistool.engine.arrays import Indices, Mask
from fistool.errors import require_number
from fistool.model import Array
from fistool.model.shapes import SHAPES, Role, Shape
from fistool.training.least_squares import Regression, plain_design
from fistool.training.loop import Step
from fistool.training.network import Network, Parameters
from fistool.training.sample import Sample, split, summed

#: MATLAB's recursive least squares starts from a covariance of 1e6, which is this ridge.
MATLAB_RIDGE = 1e-6


class StepSize:
    """Jang's rule: grow after four falls of the error, shrink after it has gone up and down twice."""

    def __init__(self, size: float, increase: float, decrease: float) -> None:
        require_number("step_size", size, 0)
        require_number("step_increase", increase, 1)
        require_number("step_decrease", decrease, 0, 1, above=True)
        self.size = float(size)
        self._rates = {(-1, -1, -1, -1): increase, (1, -1, 1, -1): decrease}
        self._changed = dict.fromkeys(self._rates, 0)
        self._errors: deque[float] = deque(maxlen=5)
        self._epoch = 0

    def adapt(self, error: float) -> None:
        """Take an epoch's error. The size changes at most once in four epochs for each of the two reasons."""
        self._epoch += 1
        self._errors.append(error)
        trend = tuple(int(after > before) - int(after < before) for before, after in pairwise(self._errors))
        if trend in self._rates and self._epoch - self._changed[trend] >= 4:
            self.size *= self._rates[trend]
            self._changed[trend] = self._epoch


def _ordered_slots(shape: Shape, slots: Indices, start: Array) -> list[Indices]:
    """Arrays (corners, terms) of the parameters that must stay in order."""
    names = list(shape.params)
    runs = [slots[[names.index(name) for name in run.split()]] for run in shape.ordered]
    if set(shape.params.values()) != {Role.POSITION}:
        return runs
    # A shape made of corners may be valid with them crossed, but training does not cross them.
    in_order = (np.diff(start[slots], axis=0) >= 0).all(axis=0)
    return [slots[:, in_order], *(run[:, ~in_order] for run in runs)]


class _ValidShapes:
    """Keeps widths and exponents from changing sign, and corners from crossing."""

    def __init__(self, network: Network, free: Mask) -> None:
        self._free = free
        self._is_width, self._keeps_sign = np.zeros((2, len(free)), dtype=bool)
        self._runs: list[Indices] = []
        for group in network.bank.groups:
            if shape := SHAPES.get(group.shape):
                for slots, role in zip(group.slots, shape.params.values(), strict=True):
                    self._is_width[slots] = role is Role.WIDTH
                    self._keeps_sign[slots] = role in (Role.WIDTH, Role.EXPONENT)
                self._runs += [run for run in _ordered_slots(shape, group.slots, network.start.premises) if run.size]

    def projected(self, moved: Array, before: Array) -> Array:
        """The premises after a move, changed in place as little as keeps every shape valid."""
        if (crossed := np.flatnonzero(self._keeps_sign & (moved * before <= 0))).size:
            # A width acts by its size alone, so mirroring it changes no degree.
            mirrored = self._is_width[crossed] & (moved[crossed] != 0)
            halved = np.where(np.abs(before[crossed]) > 1e-100, before[crossed] / 2, before[crossed])
            moved[crossed] = np.where(mirrored, -moved[crossed], halved)
        for run in self._runs:
            for slots in run.T[(np.diff(moved[run], axis=0) < 0).any(axis=0)]:
                values, free = moved[slots], self._free[slots]
                # The free corners are sorted, and then kept between the frozen ones.
                values[free] = np.sort(values[free])
                floor = np.maximum.accumulate(np.where(free, -np.inf, values))
                ceiling = np.minimum.accumulate(np.where(free, np.inf, values)[::-1])[::-1]
                moved[slots] = np.clip(values, floor, ceiling)
        return moved


def downhill(
    network: Network, parameters: Parameters, blocks: list[Sample], consequents: bool
) -> tuple[float, list[Array]]:
    """The RMSE, and minus half the gradient of the summed squared error: by the premises, then by the consequents."""

    def work(block: Sample) -> list:
        outputs = list(network.jacobians(parameters, block))
        sums = [sum(errors @ errors for errors, _ in outputs), sum(jacobian @ errors for errors, jacobian in outputs)]
        if consequents:
            weightings = network.fire(parameters.premises, block).weightings
            for weighting, (errors, _) in zip(weightings, outputs, strict=True):
                sums.append(weighting.shares @ block.weighted(block.columns * errors).T)
        return sums

    squares, *direction = summed(work, blocks)
    return float(np.sqrt(squares / sum(len(block.targets) * block.total_weight for block in blocks))), direction


def descend(
    network: Network, sample: Sample, free: Parameters, step: StepSize, hybrid: bool
) -> Iterator[Step[Parameters]]:
    """An epoch of "hybrid" solves for the consequents and moves the premises; one of "backprop" moves both."""
    shapes, (premises, consequents) = _ValidShapes(network, free.premises), network.start
    if hybrid:
        pairs = enumerate(zip(consequents, free.consequents, strict=True))
        designs = [plain_design(at, np.where(mask, 0, own), mask, sample.columns) for at, (own, mask) in pairs]
        regression = Regression(network, sample, designs)
    blocks = regression.blocks if hybrid else split(sample, network.width)
    while True:
        if hybrid:
            consequents = [
                each.design.coefficients(each.solve(np.full(each.design.feature_count, MATLAB_RIDGE)).unknowns)
                for each in regression.equations(premises)[0]
            ]
        parameters = Parameters(premises, consequents)
        rmse, direction = downhill(network, parameters, blocks, consequents=not hybrid)
        yield Step(parameters, rmse, score=rmse, step_size=step.size)
        direction = [each * mask for each, mask in zip(direction, [free.premises, *free.consequents], strict=False)]
        length = np.sqrt(sum(np.vdot(each, each) for each in direction))
        if 0 < length < np.inf:
            moves = [step.size / length * each for each in direction]
            premises = shapes.projected(premises + moves[0], premises)
            if not hybrid:
                consequents = [own + move for own, move in zip(consequents, moves[1:], strict=True)]
        step.adapt(rmse)
