"""The default cost of a controller: its errors and its effort, on the plant and on worse versions of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from fistool.control.loop import Loop, Signals
from fistool.control.simulation import checked_plant, comes_to_rest, from_halfway, sample_count
from fistool.errors import FistoolError, require_number
from fistool.model.controller import FuzzyPID, fuzzy_pid
from fistool.model.values import finite_numbers

#: What moving the actuator by the amount that the step needs costs, beside an error of the whole step that lasts
#: for the plant's time scale.
_EFFORT_WEIGHT = 0.01
#: The default load, as a part of the control signal that the step needs, and at most as a part of the limit.
_LOAD, _LOAD_OF_LIMIT = 0.3, 0.1
#: The default noise, as a part of the step.
_NOISE = 0.002
#: An error counts up to this many times the step, so that a loop costs less the later it diverges.
_WORST_ERROR = 1000.0
#: A result must stand this factor on the gain together with this many more samples of delay. Its output must then
#: move by less than this part of the step in the second half of a run.
_MORE_GAIN, _MORE_SAMPLES, _REST = 1.5, 2, 0.02


class Scenario(NamedTuple):
    """One of the simulations. Each has a step at the start, and a load or a step halfway back in the middle."""

    #: The step's size, as a part of the user's.
    step: float
    steps_back: bool = False
    is_noisy: bool = False
    gain: float = 1.0
    #: Whether the dead time is half as long again, and three samples more.
    is_late: bool = False


#: Steps of only one size would give a controller that is worse than a PID at every other size.
SCENARIOS = (
    Scenario(1.0, is_noisy=True),
    Scenario(0.15, steps_back=True),
    Scenario(0.5, gain=2.0),
    Scenario(1.0, gain=1.5, is_late=True),
)
#: The factors on those steps by which a result is judged afterwards.
_OTHER_STEPS = (0.85, 0.7, 0.55, 0.4)


class RobustCost:
    """The mean over SCENARIOS of the integrated error and the actuator's travel. It has no unit."""

    def __init__(
        self,
        controller: FuzzyPID,
        plant: Any,
        duration: float | None = None,
        reference: float | None = None,
        load: float | None = None,
        noise: float | None = None,
    ) -> None:
        """It serves any controller with this one's sample time and limits."""
        plant, dt = checked_plant(controller, plant), controller.dt
        self.plant, self.dt, self.count = plant, dt, sample_count(plant, dt, duration)
        self._start, self._held = plant.initial_output, plant.operating_point[0]
        (self.reference,) = finite_numbers([self._start + 1 if reference is None else reference], "reference")
        self.step = plant.step_to(self.reference)
        self.time_scale = plant.time_scale if plant.has_time_scale else max(plant.time_scale, self.count * dt / 30)
        room = max(abs(limit - self._held) for limit in controller.limits)
        #: The change in the control signal that the step needs, with its sign.
        self.control_scale = self._needed_control(room)
        if load is None:
            size = min(_LOAD * abs(self.control_scale), _LOAD_OF_LIMIT * room)
            load = -math.copysign(size, self.control_scale)
        (self.load,) = finite_numbers([load], "load")
        self.noise = _NOISE * abs(self.step) if noise is None else require_number("noise", noise, 0)
        # An error that remains would go on, so in the last tenth of each half it counts for as long again.
        self._weights = np.where(np.arange(self.count) % (self.count / 2) >= 0.9 * self.count / 2, 11.0, 1.0)
        self._runs = [self._run(scenario) for scenario in SCENARIOS]

    def _needed_control(self, most: float) -> float:
        """The constant input that moves the output by the step in twice the time scale, to within a few per cent."""
        idle, loop = fuzzy_pid(1, dt=self.dt, terms=3).with_gains(output=0), Loop(self.plant, self.dt)
        zeros = np.zeros(max(round(2 * self.time_scale / self.dt), 2))

        def output(u: float) -> np.ndarray:
            return loop.run(idle.settings, idle.system, Signals(zeros, zeros + u, zeros))[0]

        free, needed = output(0.0), []
        for sign in (1.0, -1.0):
            low, high, direction = -100.0, 100.0, 0.0  # powers of 2
            while high - low > 0.05:
                middle = (low + high) / 2
                moved = (output(sign * 2**middle) - free) / self.step
                if abs(moved).max() < 1:
                    low = middle
                else:
                    high, direction = middle, moved[np.isfinite(moved)][-1]
            if direction:
                needed.append((direction < 0, 2**high, sign))
        if not needed:
            raise FistoolError(f"no constant input moves the plant's output to the reference of {self.reference:g}")
        _, size, sign = min(needed)
        return sign * min(size, most)

    def _run(self, scenario: Scenario) -> tuple[Loop, Signals, float]:
        plant, count, step = self.plant, self.count, scenario.step * self.step
        delay = 1.5 * plant.delay + 3 * self.dt if scenario.is_late else plant.delay
        loop = Loop(plant.replace(gain=scenario.gain * plant.gain, delay=delay), self.dt)
        reference = self._start + from_halfway(step, step / 2 if scenario.steps_back else step, count)
        load = from_halfway(0, 0 if scenario.steps_back else scenario.step * self.load, count)
        noise = np.random.default_rng(0).normal(0, self.noise if scenario.is_noisy else 0, count)
        return loop, Signals(reference, load, noise), scenario.step

    def is_robust(self, controller: FuzzyPID) -> bool:
        """Whether steps of every size settle with more gain and more delay, which the few scenarios cannot show."""
        plant = self.plant
        loop = Loop(plant.replace(gain=_MORE_GAIN * plant.gain, delay=plant.delay + _MORE_SAMPLES * self.dt), self.dt)
        zeros = np.zeros(self.count)
        for step in self.step * np.geomspace(0.05, 1, 24):
            output, control = loop.run(
                controller.settings, controller.system, Signals(zeros + self._start + step, zeros, zeros)
            )
            # A PD leaves an offset, so the test is that the output rests. A chattering actuator can hold it still too.
            if not (np.ptp(output[self.count // 2 :]) <= _REST * abs(step) and comes_to_rest(control)):
                return False
        return True

    def __call__(self, controller: FuzzyPID) -> float:
        return self._mean(controller, self._runs)

    def at_other_steps(self, controller: FuzzyPID) -> float:
        """The cost for sizes of step that the search never saw, since tuned terms can fit the few that it saw."""
        runs = [self._run(each._replace(step=factor * each.step)) for each in SCENARIOS for factor in _OTHER_STEPS]
        return self._mean(controller, runs)

    def _mean(self, controller: FuzzyPID, runs: list[tuple[Loop, Signals, float]]) -> float:
        total = 0.0
        for loop, signals, share in runs:
            output, control = loop.run(controller.settings, controller.system, signals)
            errors = np.fmin(abs(signals.reference - output), _WORST_ERROR * abs(self.step))  # which replaces NaN too
            moves = np.fmin(abs(control[1:] - control[:-1]), _WORST_ERROR * abs(self.control_scale))
            travel = abs(control[0] - self._held) + moves.sum()
            error = errors @ self._weights * self.dt / abs(self.step * self.time_scale)
            total += (error + _EFFORT_WEIGHT * travel / abs(self.control_scale)) / share
        return float(total) / len(runs)
