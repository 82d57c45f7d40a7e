"""One sample of a controller. Python runs `step` as it stands, Numba compiles it, and `export` prints it as C.

So `step` keeps to the Python of the row kernel, and its docstring and comments appear in exported code.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple


class ControllerSettings(NamedTuple):
    """A controller without its system, as plain numbers. A gain that its structure lacks is 0."""

    dt: float
    low: float
    high: float
    is_limited: bool
    is_incremental: bool
    is_scheduled: bool
    #: Which of the system's outputs adjusts each gain, in a scheduled controller.
    kp_at: int
    ki_at: int
    kd_at: int
    error: float = 0.0
    rate: float = 0.0
    output: float = 0.0
    integral: float = 0.0
    filter: float = 0.0
    kp: float = 0.0
    ki: float = 0.0
    kd: float = 0.0
    kp_change: float = 0.0
    ki_change: float = 0.0
    kd_change: float = 0.0


#: What a controller remembers from one sample to the next. All of it starts at 0.
MEMORY = {
    "integral": "The integral part of the control signal. Set it after a reset to take over without a bump.",
    "control": "The last control signal.",
    "rate": "The error's filtered rate of change.",
    "previous": "The last value of what the rate is taken of.",
    "elapsed": "The time since the last usable measurement, or 0 before the first.",
}
#: The lengths of the arrays that hold the system's last inputs and outputs.
ARRAYS = {"inputs": 2, "outputs": 3}


class ControllerState:
    """The state in Python. Numba has a record, and C a struct, with the same fields."""

    def __init__(self) -> None:
        self.integral = self.control = self.rate = self.previous = self.elapsed = 0.0
        self.inputs, self.outputs = [0.0] * ARRAYS["inputs"], [0.0] * ARRAYS["outputs"]


def evaluate(system: Callable, inputs: list[float], outputs: list[float]) -> None:
    """Fill in the outputs of a compiled system. Numba and C each have their own version of this."""
    found = system(*inputs[: len(system.fis.inputs)])  # type: ignore[attr-defined]
    outputs[:] = found if isinstance(found, tuple) else [found]


def step(
    c: ControllerSettings, system: Callable, state: ControllerState, reference: float, measurement: float
) -> float:
    """Take one sample, and return the control signal."""
    error = reference - measurement
    if c.is_incremental:  # noqa: SIM108 (each branch has its comment in exported code)
        # Once it is integrated, the error's rate is the proportional action, so it includes the reference's steps.
        signal = error
    else:
        # The rate leaves out the reference, whose steps would kick the actuator.
        signal = -measurement
    rate = 0.0
    if state.elapsed > 0.0:
        rate = (c.filter * state.rate + (signal - state.previous)) / (c.filter + state.elapsed)
    elif c.is_incremental:
        rate = signal / (c.filter + c.dt)

    if abs(error) + abs(rate) < inf:
        state.inputs[0] = c.error * error
        state.inputs[1] = c.rate * rate
        evaluate(system, state.inputs, state.outputs)
        if c.is_scheduled:
            direct = (c.kp + c.kp_change * state.outputs[c.kp_at]) * error
            direct += (c.kd + c.kd_change * state.outputs[c.kd_at]) * rate
            increment = (c.ki + c.ki_change * state.outputs[c.ki_at]) * error * c.dt
        elif c.is_incremental:
            direct = 0.0
            increment = c.output * state.outputs[0] * c.dt
        else:
            direct = c.output * state.outputs[0]
            increment = c.integral * error * c.dt
        integral = state.integral
        if c.is_limited:
            if state.elapsed == 0.0:
                integral = c.low if integral < c.low else c.high if integral > c.high else integral
            # Anti-windup: the integral grows only until the control signal meets its limit.
            if increment > 0.0 and direct + integral + increment > c.high:
                increment = c.high - direct - integral if direct + integral < c.high else 0.0
            if increment < 0.0 and direct + integral + increment < c.low:
                increment = c.low - direct - integral if direct + integral > c.low else 0.0
        state.integral = integral + increment
        state.control = direct + state.integral
        state.rate = rate
        state.previous = signal
        state.elapsed = c.dt
    elif state.elapsed > 0.0:
        # The measurement is NaN or infinite, so the control signal stays as it was.
        state.elapsed += c.dt
    else:
        state.control = state.integral

    if c.is_limited:
        state.control = c.low if state.control < c.low else c.high if state.control > c.high else state.control
    return state.control
