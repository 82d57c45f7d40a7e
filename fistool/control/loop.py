"""The closed loop as machine code: a controller's step, a dead time, and a plant.

It is compiled once for all linear plants, and once for each function that describes a plant.
"""

import inspect
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload

from fistool.control.plant import MOST_SUBSTEPS, Plant, discretised
from fistool.engine.kernel.cache import cached_njit
from fistool.errors import warn
from fistool.model import Array, step

njit: Any = numba.njit(error_model="numpy")
#: For functions that only machine code calls, which compile sooner without a way in from Python.
_INNER_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
inner: Any = numba.njit(error_model="numpy", **_INNER_OPTIONS)

_STATE = np.dtype([*((name, float) for name in step.MEMORY), *((name, float, (n,)) for name, n in step.ARRAYS.items())])
#: The error that one step of integration may make, as a part of the largest value that a state has had.
_TOLERANCE = 1e-6
#: An output past this has diverged.
_HUGE = 1e100


@overload(step.evaluate, jit_options={"forceinline": True})
def _evaluate(system: Any, inputs: Any, outputs: Any) -> Callable[..., None]:
    has_rate, count = len(system.parameters.parameters) == 2, system.output_count

    def evaluate(system: Any, inputs: Any, outputs: Any) -> None:
        found = system(inputs[0], inputs[1]) if has_rate else system(inputs[0])
        if count == 1:
            outputs[0] = found
        else:
            for at in range(count):
                outputs[at] = found[at]

    return evaluate


_step = inner(step.step)


@inner
def _linear_output(model: Array, work: Array, held: float) -> float:
    order = work.shape[1]
    output = float(model[order, order] * held)
    for j in range(order):
        output += model[order, j] * work[0, j]
    return output


@inner
def _linear_advance(model: Array, work: Array, old: float, new: float) -> None:
    order = work.shape[1]
    for i in range(order):
        total = model[i, order] * old + model[i, order + 1] * new
        for j in range(order):
            total += model[i, j] * work[0, j]
        work[1, i] = total
    for i in range(order):
        work[0, i] = work[1, i]


def _closed_loop(output_of: Any, advance: Any) -> Any:
    """The loop for one kind of plant, whose state is the first row of `work`. Its input counts from `point[0]`."""

    def run(
        settings: step.ControllerSettings,
        system: Any,
        states: Any,
        model: Array,
        work: Array,
        gain: float,
        point: tuple[float, float],
        lag: int,
        signals: Any,
    ) -> None:
        reference, load, noise, applied, outputs, controls = signals
        states[0].integral = point[0]
        for k in range(len(reference)):
            output = point[1] + output_of(model, work, applied[k])
            if not abs(output) < _HUGE:
                break
            outputs[k] = output
            controls[k] = _step(settings, system, states[0], reference[k], output + noise[k])
            applied[k + lag + 1] = gain * (controls[k] + load[k] - point[0])
            advance(model, work, applied[k], applied[k + 1])

    return run


_linear_loop = cached_njit(_closed_loop(_linear_output, _linear_advance), inspect.getsource(step), error_model="numpy")


def _as_machine_code(function: Callable[..., Any], example: tuple) -> Any:
    """A user's function of a state, and of u if the example has one, as a function that fills an array."""
    takes_input, is_scalar = len(example) == 2, np.ndim(function(*example)) == 0
    signature = numba.void(numba.float64[::1], numba.float64, numba.float64[::1])
    try:
        compiled = function if numba.extending.is_jitted(function) else njit(function)

        def fill(state: Array, u: float, result: Array) -> None:
            found = compiled(state, u) if takes_input else compiled(state)
            if is_scalar:
                result[0] = found
            else:
                for at in range(len(found)):
                    result[at] = found[at]

        with warnings.catch_warnings(action="ignore"):
            return numba.njit(signature)(fill)
    except Exception:  # Numba fails in many ways on code that it does not support
        warn("Numba cannot compile the plant's function, so it runs in Python, which is about 100 times slower")

    def in_python(state: Array, u: float, result: Array) -> None:
        result[:] = function(state, u) if takes_input else function(state)

    def call_python(state: Array, u: float, result: Array) -> None:
        with numba.objmode():
            in_python(state, u, result)

    return numba.njit(signature)(call_python)


def _nonlinear_loop(plant: Plant) -> Any:
    """Numba freezes a function's global variables, so each Plant compiles its own, which its copies share."""
    assert plant.derivative
    held_input = plant.operating_point[0]
    rates = _as_machine_code(plant.derivative, (np.array(plant.initial), held_input))

    @inner
    def integrate(work: Array, u: float, span: float) -> None:
        """Bogacki and Shampine's Runge-Kutta method, which halves its step until the error is small."""
        x, peak, trial, k1, k2, k3, k4 = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
        left, part = 1.0, 1.0
        rates(x, u, k1)
        while left > 0:
            h = part * span
            for i in range(len(x)):
                trial[i] = x[i] + h * k1[i] / 2
            rates(trial, u, k2)
            for i in range(len(x)):
                trial[i] = x[i] + h * 3 * k2[i] / 4
            rates(trial, u, k3)
            for i in range(len(x)):
                trial[i] = x[i] + h * (2 * k1[i] + 3 * k2[i] + 4 * k3[i]) / 9
            rates(trial, u, k4)
            is_accurate = True
            for i in range(len(x)):
                error = h * (-5 * k1[i] / 72 + k2[i] / 12 + k3[i] / 9 - k4[i] / 8)
                is_accurate &= abs(error) <= _TOLERANCE * max(peak[i], abs(trial[i]))
            if is_accurate or part <= 1 / MOST_SUBSTEPS:
                for i in range(len(x)):
                    x[i], k1[i], peak[i] = trial[i], k4[i], max(peak[i], abs(trial[i]))
                left -= part
            else:
                part /= 2

    @inner
    def advance(spans: Array, work: Array, old: float, new: float) -> None:
        if spans[0] > 0:
            integrate(work, held_input + old, spans[0])
        integrate(work, held_input + new, spans[1])

    @inner
    def first_state(spans: Array, work: Array, held: float) -> float:
        return work[0, 0]

    if plant.output is None:
        return njit(_closed_loop(first_state, advance))
    measure = _as_machine_code(plant.output, (np.array(plant.initial),))

    @inner
    def measured(spans: Array, work: Array, held: float) -> float:
        measure(work[0], held, work[2])
        return work[2, 0]

    return njit(_closed_loop(measured, advance))


class Signals(NamedTuple):
    """What drives a loop, with one value for each sample."""

    reference: Array
    load: Array
    noise: Array


class Loop:
    """A plant as a controller with this sample time sees it."""

    def __init__(self, plant: Plant, dt: float) -> None:
        self.plant, self.dt = plant, dt
        samples = round(plant.delay / dt, 9)
        self._lag = math.floor(samples)
        late = (samples - self._lag) * dt
        self._model = discretised(plant.matrix, dt, late) if plant.matrix else np.array([late, dt - late])
        self._work = np.zeros((7, len(plant.initial)))
        self._work[0] = plant.initial

    def run(self, settings: step.ControllerSettings, system: Any, signals: Signals) -> tuple[Array, Array]:
        """The plant's output and the control signal. Both are NaN from where the loop has diverged."""
        plant, count = self.plant, len(signals.reference)
        loop = _linear_loop if plant.matrix else plant.compiled(_nonlinear_loop)
        lag, (outputs, controls) = min(self._lag, count), np.full((2, count), np.nan)
        arrays = *signals, np.zeros(count + lag + 1), outputs, controls
        states, work = np.zeros(1, _STATE), self._work.copy()
        loop(settings, system, states, self._model, work, plant.gain, plant.operating_point, lag, arrays)
        return outputs, controls
