"""`train`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fistool.errors import require_choice, require_count, require_number
from fistool.model import FIS
from fistool.training.blocks import serial_blas, split
from fistool.training.descent import StepSize, descend
from fistool.training.freezing import free_parameters
from fistool.training.loop import Callback, Step, run
from fistool.training.marquardt import Marquardt
from fistool.training.network import Network, Parameters
from fistool.training.restarts import search
from fistool.training.result import TrainingResult
from fistool.training.sample import sample_for, validation_for
from fistool.training.space.freezing import Freeze

#: Each method, with its default for the most epochs.
METHODS = {"lm": 200, "hybrid": 10, "backprop": 10}


def train(
    fis: FIS,
    X: Any,
    y: Any,
    *,
    method: str = "lm",
    epochs: int | None = None,
    validation: tuple[Any, Any] | None = None,
    error_goal: float = 0,
    step_size: float = 0.01,
    step_increase: float = 1.1,
    step_decrease: float = 0.9,
    freeze: Freeze = None,
    seed: int = 0,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> TrainingResult:
    """Tune a type-1 Sugeno system's terms and consequents on rows X with targets y. Ctrl-C keeps the best so far.

    method: "lm" regularises itself and stops in time; "hybrid" and "backprop" are MATLAB's.
    epochs: the most epochs; by default 200 for "lm" and 10 for the others.
    validation: (X, y) that choose which epoch's system is returned, and take no other part.
    error_goal: stop once the training RMSE is no more than this.
    step_size, step_increase, step_decrease: the first move's length and how it adapts, for MATLAB's methods.
    freeze: what must not change: "premises", "consequents", "variable", "variable.term", "variable.term.parameter",
        or a list of these.
    seed: for the other starting points that "lm" tries when the fit is poor.
    progress: whether to show a bar; by default, only on a terminal.
    callback: called with each Epoch; training stops if it returns True.
    """
    network = Network(fis)
    require_choice("method", method, METHODS)
    epochs = METHODS[method] if epochs is None else epochs
    require_count("epochs", epochs, 0)
    require_count("seed", seed, 0)
    require_number("error_goal", error_goal, 0)
    step, free = StepSize(step_size, step_increase, step_decrease), free_parameters(fis, freeze)
    sample, checking = sample_for(fis, X, y, least=2), validation_for(fis, validation)
    blocks = [] if checking is None else split(checking, network.width)

    def validate(parameters: Parameters) -> float:
        return math.sqrt(network.squared_errors(parameters, blocks).mean())

    with serial_blas(), np.errstate(all="ignore"):
        steps: Iterator[Step[Parameters]]
        if method == "lm":
            marquardt = Marquardt(network, sample, free)
            start, steps = marquardt.start(), search(marquardt, network, sample, free, seed)
        else:
            start = Step(network.start, math.inf, math.inf)
            steps = descend(network, sample, free, step, hybrid=method == "hybrid")
        state = run(
            steps,
            start,
            epochs,
            error_goal=error_goal,
            progress=progress,
            callback=callback,
            validate=validate if blocks else None,
        )
    return state.result(network.system(state.best.model), sample, checking)
