"""MATLAB's two methods, which move a set distance down the gradient: "hybrid" and "backprop"."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fistool.errors import require_number
from fistool.model import Array
from fistool.training.least_squares import Regression, plain_design
from fistool.training.loop import Step
from fistool.training.network import Free, Network, Parameters
from fistool.training.premises import Premises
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


def downhill(
    network: Network, parameters: Parameters, blocks: list[Sample], consequents: bool
) -> tuple[float, list[Array]]:
    """The RMSE, and minus half the gradient of the summed squared error: by the premises, then by the consequents."""

    def work(block: Sample) -> list:
        fired, errors = network.fire(parameters.premises, block), network.errors(parameters, block)
        slopes = network.degree_slopes(parameters.premises, block)
        by_premise = sum(
            network.jacobian(fired, slopes, block, at, coefficients, errors[at]) @ errors[at]
            for at, coefficients in enumerate(parameters.consequents)
        )
        pairs = zip(fired.weightings, errors, strict=True) if consequents else ()
        return [
            np.vdot(errors, errors),
            by_premise,
            *(weighting.shares @ (block.columns * own).T for weighting, own in pairs),
        ]

    squares, *direction = summed(work, blocks)
    return float(np.sqrt(squares / sum(block.targets.size for block in blocks))), direction


def descend(network: Network, sample: Sample, free: Free, step: StepSize, hybrid: bool) -> Iterator[Step[Parameters]]:
    """An epoch of "hybrid" solves for the consequents and moves the premises; one of "backprop" moves both."""
    limits, (premises, consequents) = Premises(network, free.premises), network.start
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
            premises = limits.legal(premises + step.size / length * direction[0], premises)
            if not hybrid:
                pairs_moved = zip(consequents, direction[1:], strict=True)
                consequents = [own + step.size / length * move for own, move in pairs_moved]
        step.adapt(rmse)
