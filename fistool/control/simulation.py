"""`simulate` and `margins`: how a controller does around a plant."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fistool.control.loop import Loop, Signals
from fistool.control.plant import Plant, as_plant
from fistool.display import Block, Displayable, Facts
from fistool.errors import FistoolError, excerpt, require_count, require_number
from fistool.limits import MAX_SIMULATED_SAMPLES
from fistool.model import Array
from fistool.model.controller import FuzzyPID, require_controller

#: The output has settled once it stays this close to the reference, as a part of the step.
_SETTLING_BAND = 0.02
#: A signal is coming to rest if its swing in the last quarter of a run is under the first part of its swing in the
#: quarter before, or under the second part of its swing in the whole run.
_DECAY, _RIPPLE = 0.95, 0.002
#: A loop that stands this many times the gain is said to stand any.
_MOST_GAIN = 1000.0


def usual_duration(plant: Plant, dt: float) -> float:
    """Ten times the plant's time scale, and at least 1,000 samples."""
    # No controller can hurry a dead time, as it can a lag, so that counts twice.
    return max((10 if plant.has_time_scale else 30) * plant.time_scale + 10 * plant.delay, 1000 * dt)


def sample_count(plant: Plant, dt: float, duration: float | None) -> int:
    duration = usual_duration(plant, dt) if duration is None else duration
    samples = require_number("duration", duration, 2 * dt) / dt
    if samples > MAX_SIMULATED_SAMPLES:
        cause = f"a duration of {duration:g} is {samples:.3g} samples, past the limit of {MAX_SIMULATED_SAMPLES:,}"
        raise FistoolError(cause, advice="give a shorter {duration}, or a longer {dt}")
    return round(samples)


def checked_plant(controller: FuzzyPID, plant: Any) -> Plant:
    require_controller(controller)
    plant = as_plant(plant)
    plant.require_sampled_by(controller.dt)
    if (held := plant.operating_point[0]) and not controller.limits[0] <= held <= controller.limits[1]:
        raise FistoolError(f"the operating point's input of {held:g} is outside the controller's limits")
    return plant


def from_halfway(before: float, after: float, count: int) -> Array:
    return np.where(np.arange(count) < count // 2, float(before), float(after))


def _numbers(name: str, given: Any) -> Array:
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    # NaN in an array of noise stands for a measurement that was lost.
    if values.ndim > 1 or not (np.isfinite(values).all() or (name == "noise" and values.ndim)):
        raise FistoolError(f"{name}: expected a finite number, or one for each sample, found {excerpt(given)}")
    return values


def simulate(
    controller: FuzzyPID,
    plant: Any,
    *,
    duration: float | None = None,
    reference: Any = None,
    load: Any = 0.0,
    noise: Any = 0.0,
    seed: int = 0,
) -> "Response":
    """Close the loop around a Plant, or around anything that `Plant` takes as one argument.

    Each of the three signals is a number, or an array with a value for each sample.

    duration: by default, that of the arrays, or else ten times the plant's time scale and at least 1,000 samples.
    reference: the wanted output. A number is a step at time 0, by default to 1 above the initial output.
    load: a disturbance that is added to the plant's input. A number acts from halfway on.
    noise: what is added to the measurement. A number is the standard deviation of white noise, drawn from `seed`.
    """
    plant = checked_plant(controller, plant)
    given = {"reference": plant.initial_output + 1 if reference is None else reference, "load": load, "noise": noise}
    given = {name: _numbers(name, values) for name, values in given.items()}
    lengths = {name: len(values) for name, values in given.items() if values.ndim}
    count = sample_count(plant, controller.dt, duration) if duration is not None or not lengths else 0
    longest = max(lengths.values(), default=count)
    if not count or longest == count + 1:  # an array may include the final moment
        count = max(longest, 2)
    for name, length in lengths.items():
        if length != count:
            raise FistoolError(f"{name}: expected a value for each of {count:,} samples, found {length:,}")
    reference, load, noise = given.values()
    if not noise.ndim:
        deviation, rng = require_number("noise", float(noise), 0), np.random.default_rng(require_count("seed", seed, 0))
        noise = rng.normal(0, deviation, count) if deviation else np.zeros(count)
    signals = Signals(np.full(count, reference), load if load.ndim else from_halfway(0, load, count), noise)
    output, control = Loop(plant, controller.dt).run(controller.settings, controller.system, signals)
    time = controller.dt * np.arange(count, dtype=float)
    return Response(controller, plant, time, *signals, output, control)


@dataclass(frozen=True, eq=False, repr=False)
class Response(Displayable):
    """The signals of a simulation, and the figures of its first step, which lasts until the reference or load changes.

    The figures are NaN if there is no such step. `fistool.plot.response` draws it.
    """

    controller: FuzzyPID
    plant: Plant
    time: Array
    reference: Array
    load: Array
    noise: Array
    #: The plant's output, without the noise. It and the control signal are NaN from where they overflow.
    output: Array
    control: Array

    @cached_property
    def _progress(self) -> Array | None:
        """The output during the first step, scaled to go from 0 to 1."""
        start = int(np.argmax(self.reference != self.output[0]))
        changes = (self.reference[start:] != self.reference[start]) | (self.load[start:] != self.load[start])
        output = self.output[start : start + int(np.argmax(changes))] if changes.any() else self.output[start:]
        size = self.reference[start] - output[0]
        return (output - output[0]) / size if size and len(output) > 1 else None

    @property
    def overshoot(self) -> float:
        """How far the output passes the reference, in per cent of the step."""
        if self._progress is None:
            return math.nan
        return 100 * max(float(self._progress.max()) - 1, 0.0) if np.isfinite(self._progress[-1]) else math.inf

    @property
    def rise_time(self) -> float:
        """The time from 10 % of the step to 90 %, which is infinite if the output does not get there."""
        if self._progress is None:
            return math.nan
        begun, risen = self._progress >= 0.1, self._progress >= 0.9
        return float(risen.argmax() - begun.argmax()) * self.controller.dt if risen.any() else math.inf

    @property
    def settling_time(self) -> float:
        """The time after which the output stays within 2 % of the step from the reference. Infinite if it does not."""
        if self._progress is None:
            return math.nan
        is_inside = abs(self._progress - 1) <= _SETTLING_BAND
        if not (is_inside[-1] and self.stable):  # an oscillation may end inside the band by chance
            return math.inf
        return float(np.flatnonzero(~is_inside)[-1] + 1) * self.controller.dt

    @property
    def final_error(self) -> float:
        """The reference minus the output, at the end."""
        return float(self.reference[-1] - self.output[-1])

    @property
    def iae(self) -> float:
        """The integral of the absolute error, over the whole run."""
        return _total(abs(self.reference - self.output)) * self.controller.dt

    @property
    def itae(self) -> float:
        """The integral of time by absolute error, over the whole run."""
        return _total(self.time * abs(self.reference - self.output)) * self.controller.dt

    @property
    def effort(self) -> float:
        """How far the actuator travels in all: the total variation of the control signal."""
        return _total(abs(np.diff(self.control, prepend=self.plant.operating_point[0])))

    @cached_property
    def stable(self) -> bool:
        """Whether the loop comes to rest. That is tried in a run of its own, without noise."""
        start = self.output[0]
        reference = self.reference[np.argmax(abs(self.reference - start))]
        load = self.load[np.argmax(abs(self.load))]
        if reference == start and not load:  # nothing would move an unstable loop
            reference += self.controller.error_range / 100
        is_finite = bool(np.isfinite(self.output[-1]))
        return is_finite and _eventual_rest(self.controller, self.plant, reference, len(self.time), load) is not None

    def facts(self) -> dict[str, str]:
        """The lines of the summary, by label."""
        step, widest = abs(self.reference[0] - self.output[0]), self.controller.error_range
        clipped = {"clipped": f"the step of {step:.3g} is past the controller's range of errors, which is {widest:.3g}"}
        remarks = clipped if step > 1.001 * widest else {}
        if not self.stable:
            return {"unstable": "the loop does not come to rest"} | remarks
        return {
            "overshoot": figure_text(self.overshoot, unit=" %"),
            "rise time": figure_text(self.rise_time, "not reached"),
            "settling time": figure_text(self.settling_time, "not settled"),
            "final error": f"{self.final_error:.3g}",
            "IAE": f"{self.iae:.4g}",
            "control signal": f"from {self.control.min():.4g} to {self.control.max():.4g}",
            "actuator travel": f"{self.effort:.4g}",
        } | remarks

    def _page(self) -> list[Block]:
        return [Facts(self.facts().items())]


def _total(values: Array) -> float:
    total = float(values.sum())
    return math.inf if math.isnan(total) else total


def figure_text(value: float, if_infinite: str = "infinite", unit: str = "") -> str:
    rounded = float(f"{value:.3g}")  # which then prints as 1480, not as 1.48e+03
    return "none" if math.isnan(value) else if_infinite if math.isinf(value) else f"{rounded:g}{unit}"


class _Rest(NamedTuple):
    """How a loop comes to rest after a step."""

    #: The length of the run that shows it.
    length: int
    #: Whether it rests only because the actuator stays at a limit, with the output away from the reference.
    is_saturated: bool
    #: Whether it has got there, and is not merely slowing down.
    is_still: bool


def _is_still(values: Array) -> bool:
    """Whether a signal has stopped moving by the last quarter of a run."""
    return bool(np.ptp(values[-(len(values) // 4) :]) <= _RIPPLE * max(np.ptp(values), abs(values[-1]) * 1e-9))


def comes_to_rest(values: Array) -> bool:
    """Whether a signal has stopped moving by the last quarter of a run, or swings less then than just before."""
    quarter = len(values) // 4
    before, last = values[-2 * quarter : len(values) - quarter], values[-quarter:]
    return bool(np.ptp(last) < _DECAY * np.ptp(before)) or _is_still(values)


def _rest(controller: FuzzyPID, plant: Plant, reference: float, count: int, load: float = 0.0) -> _Rest | None:
    """None if the loop is not coming to rest by the end of a run."""
    signals = Signals(np.full(count, float(reference)), np.full(count, float(load)), np.zeros(count))
    output, control = Loop(plant, controller.dt).run(controller.settings, controller.system, signals)
    if not (comes_to_rest(output) and comes_to_rest(control)):
        return None
    is_away = abs(reference - output[-1]) > _SETTLING_BAND * abs(reference - output[0])
    return _Rest(count, is_away and control[-1] in controller.limits, _is_still(output) and _is_still(control))


def _eventual_rest(controller: FuzzyPID, plant: Plant, reference: float, count: int, load: float = 0.0) -> _Rest | None:
    """As `_rest`, but a slow loop gets longer runs, since its movement can hide an oscillation that grows."""
    count = max(2 * count, 1000, round(20 * plant.time_scale / controller.dt))
    for factor in (1, 4, 16):
        rest = _rest(controller, plant, reference, min(factor * count, MAX_SIMULATED_SAMPLES), load)
        if rest and rest.is_still:
            break
    return rest


@dataclass(frozen=True, repr=False)
class Margins(Displayable):
    """How far the plant may change before the loop no longer comes to rest, or the actuator sticks at a limit.

    An unstable loop has margins of 0. They are NaN if the actuator is stuck already, so that the loop is open.
    """

    #: The factor by which the plant's gain may grow.
    gain: float
    #: The dead time that may be added.
    delay: float
    #: For an unstable linear plant, the factor to which its gain may fall. Otherwise it is 0.
    least_gain: float = 0.0

    @property
    def stable(self) -> bool:
        return self.gain != 0

    def facts(self) -> dict[str, str]:
        """The lines of the summary, by label."""
        if not self.stable:
            return {"gain margin": "unstable", "delay margin": "unstable"}
        if math.isnan(self.gain):
            return {"gain margin": "saturated", "delay margin": "saturated"}
        gain = figure_text(self.gain, f"over {_MOST_GAIN:g}")
        gain = f"{self.least_gain:.2g} to {gain}" if self.least_gain else gain
        return {"gain margin": f"{gain} times", "delay margin": figure_text(self.delay, "over the duration")}

    def _page(self) -> list[Block]:
        return [Facts(self.facts().items())]


def margins(
    controller: FuzzyPID, plant: Any, *, reference: float | None = None, duration: float | None = None
) -> Margins:
    """How much more gain, or else how much more delay, the loop stands.

    A fuzzy controller's gain depends on the error, so the margins are found by simulation, with the limits in force.
    They hold both for a step to `reference` and for a tenth of that step.

    reference: by default a step of 1, or of half the controller's error range if that is less.
    duration: about how long the loop takes to answer a step, as for `simulate`.
    """
    plant, dt = checked_plant(controller, plant), controller.dt
    start = plant.initial_output
    size = min(1.0, controller.error_range / 2) if reference is None else plant.step_to(reference)
    count = sample_count(plant, dt, duration)
    lengths = {}
    for target in start + size / 10, start + size:
        if not (rest := _eventual_rest(controller, plant, target, count)):
            return Margins(0.0, 0.0)
        if not rest.is_saturated:
            lengths[target] = rest.length
    if not lengths:
        return Margins(math.nan, math.nan)

    def stands(changed: Callable[[float], Plant], target: float, change: float) -> bool:
        other = changed(change)
        # Less gain and more delay both make the loop slower.
        length = lengths[target] * max(plant.gain / other.gain, 1) + 20 * (other.delay - plant.delay) / dt
        rest = _rest(controller, other, target, min(round(length), MAX_SIMULATED_SAMPLES))
        return rest is not None and not rest.is_saturated

    def largest(changed: Callable[[float], Plant], first: float, most: float) -> float:
        """The largest change that the loop stands with each step."""
        limit = math.inf
        for target in lengths:
            if limit == math.inf or not stands(changed, target, limit):
                limit = _boundary(partial(stands, changed, target), first, min(limit, most))
        return limit

    more_gain = largest(lambda more: plant.replace(gain=plant.gain * (1 + more)), 2.0, _MOST_GAIN)
    more_delay = largest(lambda more: plant.replace(delay=plant.delay + more), count * dt / 50, count * dt)
    if not (plant.matrix and plant.poles.real.max(initial=0) * count * dt > 0.01):
        return Margins(1 + more_gain, more_delay)
    less_gain = largest(lambda less: plant.replace(gain=plant.gain / (1 + less)), 2.0, _MOST_GAIN)
    return Margins(1 + more_gain, more_delay, 1 / (1 + less_gain))


def _boundary(stands: Callable[[float], bool], first: float, most: float) -> float:
    """The change up to which `stands` holds, to 1 %. It is infinite if that is past `most`."""
    low, high = 0.0, min(first, most)
    while stands(high):
        if high == most:
            return math.inf
        low, high = high, min(2 * high, most)
    while high - low > 0.01 * high and high > 1e-4 * first:
        middle = (low + high) / 2
        low, high = (middle, high) if stands(middle) else (low, middle)
    return low
