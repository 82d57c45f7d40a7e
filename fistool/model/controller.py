"""A controller: a system with its gains, sample time and limits."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import fistool
from fistool.errors import (
    FistoolError,
    ModelError,
    counted,
    excerpt,
    listing,
    require_choice,
    require_count,
    require_number,
)
from fistool.model import FIS, Array, Rule, Variable, sugeno
from fistool.model.step import MEMORY, ControllerSettings, ControllerState, step
from fistool.model.system import require_complete, require_system
from fistool.model.values import finite_numbers

STRUCTURES = {
    "pd": "fuzzy PD",
    "pi": "incremental fuzzy PI",
    "pid": "fuzzy PD with an integral",
    "scheduled": "PID with fuzzy gain scheduling",
}
#: The usual names of the terms: negative or positive, and small, medium, big or very big.
_MAGNITUDES = {1: [""], 2: ["S", "B"], 3: ["S", "M", "B"], 4: ["S", "M", "B", "VB"]}


class Gains(NamedTuple):
    """The gains of a "pd", "pi" or "pid" controller.

    `error` and `rate` multiply the system's inputs, `output` its output, and `integral` the error's integral.
    `filter` is the time constant of the rate's low-pass filter.
    """

    error: float
    rate: float
    output: float
    integral: float
    filter: float


class ScheduledGains(NamedTuple):
    """The gains of a "scheduled" controller. Kp is `kp` plus `kp_change` times the system's output, and so on."""

    error: float
    rate: float
    kp: float
    ki: float
    kd: float
    kp_change: float
    ki_change: float
    kd_change: float
    filter: float


class PIDGains(NamedTuple):
    """A plain PID in parallel form: kp + ki / s + kd s / (filter s + 1)."""

    kp: float
    ki: float
    kd: float
    filter: float


@dataclass(frozen=True, init=False, repr=False)
class FuzzyPID:
    """A controller around a system whose inputs are the error and, if there is a second, its rate. It never changes.

    structure: "pd" scales the system's output, "pi" integrates it, and "pid" is "pd" with a plain integral beside it.
        In "scheduled", the outputs adjust a PID's Kp, Ki and Kd.
    dt: the sample time. limits: the least and the greatest control signal.
    gains: some or all of them, by name. The others follow from the system's ranges.
    error_range: the error that reaches the end of the first input's range, if that is not in the error's own units.
    """

    fis: FIS
    structure: str
    dt: float
    limits: tuple[float, float]
    gains: Any  # Gains or ScheduledGains

    def __init__(
        self,
        fis: FIS,
        structure: str = "pid",
        *,
        dt: float,
        limits: tuple[float, float] | None = None,
        gains: Mapping[str, float] | Gains | ScheduledGains | None = None,
        error_range: float | None = None,
    ) -> None:
        require_choice("structure", structure, STRUCTURES)
        _require_fitting(fis, structure)
        dt = require_number("dt", dt, 0, above=True)
        vars(self).update(fis=fis, structure=structure, dt=dt, limits=_checked_limits(limits))
        if error_range is not None:
            error_range = require_number("error_range", error_range, 0, above=True)
        vars(self).update(gains=self._checked_gains(self._starting_gains(error_range), gains or {}))

    @property
    def gain_names(self) -> tuple[str, ...]:
        """The gains that have an effect in this structure, with this system. The others are 0."""
        if self.structure == "scheduled":
            changes = [f"{gain}_change" for gain in _scheduled_outputs(self.fis)]
            names = ["error", "rate", "kp", "ki", "kd", *changes, "filter"]
            return tuple(name for name in names if name != "rate" or len(self.fis.inputs) == 2)
        lacking = [] if self.structure == "pid" else ["integral"]
        if len(self.fis.inputs) == 1:
            lacking += ["rate", "filter"]
        return tuple(name for name in Gains._fields if name not in lacking)

    @property
    def error_range(self) -> float:
        """The error past which the system's first input is clipped."""
        return reach(self.fis.inputs[0]) / abs(self.gains.error) if self.gains.error else math.inf

    def _starting_gains(self, error_range: float | None) -> Gains | ScheduledGains:
        """The whole error range drives the actuator to its limit, and the integral time is one unit of time."""
        error_range = error_range or reach(self.fis.inputs[0])
        scale = reach(self.fis.inputs[0]) / error_range
        full = max(map(abs, self.limits))
        if full == math.inf:
            full = reach(self.fis.outputs[0])
        kp = full / error_range
        values = {"error": scale, "rate": scale, "filter": 0.0 if self.structure == "pi" else self.dt}
        values |= {"output": full / reach(self.fis.outputs[0]), "integral": kp, "kp": kp, "ki": kp, "kd": kp * self.dt}
        if self.structure == "scheduled":
            for gain, at in _scheduled_outputs(self.fis).items():
                values[f"{gain}_change"] = values[gain] / 2 / reach(self.fis.outputs[at])
        kind = ScheduledGains if self.structure == "scheduled" else Gains
        names = self.gain_names
        return kind(*(values[name] if name in names else 0.0 for name in kind._fields))

    def _checked_gains(self, gains: Any, changes: Any) -> Gains | ScheduledGains:
        changes = changes._asdict() if isinstance(changes, Gains | ScheduledGains) else changes
        if not isinstance(changes, Mapping):
            raise ModelError(
                f"gains: expected a dict with some of {listing(self.gain_names)}, found {excerpt(changes)}"
            )
        for name, value in changes.items():
            if name not in gains._fields or value != 0:
                require_choice(f"a gain of this {self.structure!r} controller", name, self.gain_names)
        gains = gains._replace(**{name: finite_numbers([value], name)[0] for name, value in changes.items()})
        require_number("filter", gains.filter, 0)
        return gains

    def replace(self, **changes: Any) -> "FuzzyPID":
        """A new controller with another `fis`, `structure`, `dt`, `limits` or `gains`.

        The gains that are not given stay, unless the structure changes.
        """
        for name in changes:
            require_choice("a field of a controller", name, self.__dataclass_fields__)
        gains = changes.pop("gains", {})
        fields: dict[str, Any] = {
            "fis": self.fis,
            "structure": self.structure,
            "dt": self.dt,
            "limits": self.limits,
        } | changes
        new = FuzzyPID(**fields)
        kept = new.gains
        if new.structure == self.structure:
            kept = kept._replace(
                **{name: getattr(self.gains, name) for name in self.gain_names if name in new.gain_names}
            )
        vars(new).update(gains=new._checked_gains(kept, gains))
        return new

    def with_gains(self, **gains: float) -> "FuzzyPID":
        """A new controller with these gains changed."""
        return self.replace(gains=gains)

    @property
    def options(self) -> dict[str, Any]:
        """How its system is evaluated: inputs are clipped, and where no rule fires an output is 0 or its default."""
        has_defaults = all(isinstance(output.default, float) for output in self.fis.outputs)
        return {"out_of_range": "clip", "no_rule": "midpoint" if has_defaults else 0.0}

    @cached_property
    def settings(self) -> ControllerSettings:
        """What `step` reads."""
        is_scheduled = self.structure == "scheduled"
        outputs = _scheduled_outputs(self.fis) if is_scheduled else {}
        places = [outputs.get(gain, 0) for gain in ("kp", "ki", "kd")]
        flags = any(map(math.isfinite, self.limits)), self.structure == "pi", is_scheduled
        return ControllerSettings(self.dt, *self.limits, *flags, *places, **self.gains._asdict())

    @cached_property
    def system(self) -> Any:
        """The compiled system that `step` calls."""
        return self.fis.derived(_compiled, *self.options.values())

    def start(self, control: float = 0.0) -> Callable[[float, float], float]:
        """A function with a fresh state: call `u = step(reference, measurement)` once every `dt`.

        control: where the integral starts. Give the actuator's present value to take over without a bump.
        """
        settings, system, state = self.settings, self.system, ControllerState()
        (state.integral,) = finite_numbers([control], "control")

        def next_control(reference: float, measurement: float) -> float:
            return step(settings, system, state, float(reference), float(measurement))

        return next_control

    def to_control(self, name: str | None = None) -> Any:
        """A discrete python-control system, from the inputs "reference" and "measurement" to the output "control"."""
        try:
            import control
        except ImportError:
            raise FistoolError("to_control needs python-control: install the package `control`") from None
        settings, system = self.settings, self.system

        def update(time: float, memory: Array, signals: Array, parameters: Any) -> list[float]:
            state = ControllerState()
            vars(state).update(zip(MEMORY, memory.tolist(), strict=True))
            step(settings, system, state, float(signals[0]), float(signals[1]))
            return [getattr(state, field) for field in MEMORY]

        def output(*arguments: Any) -> float:
            return update(*arguments)[list(MEMORY).index("control")]

        signals = {"inputs": ["reference", "measurement"], "outputs": ["control"], "states": list(MEMORY)}
        return control.nlsys(update, output, dt=self.dt, name=name, **signals)

    def actions(self, error: Any, rate: Any) -> tuple[Array, Array]:
        """For arrays of errors and rates: the direct part of the control signal, and how fast the integral grows."""
        c, (error, rate) = self.settings, np.broadcast_arrays(error, rate)
        inputs = [c.error * error, c.rate * rate][: len(self.fis.inputs)]
        outputs = np.reshape(self.system(*inputs), (-1, *error.shape))
        if c.is_scheduled:
            direct = (c.kp + c.kp_change * outputs[c.kp_at]) * error + (c.kd + c.kd_change * outputs[c.kd_at]) * rate
            return direct, (c.ki + c.ki_change * outputs[c.ki_at]) * error
        if c.is_incremental:
            return np.zeros(error.shape), c.output * outputs[0]
        return c.output * outputs[0], c.integral * error

    @property
    def rate_range(self) -> float:
        """The rate past which the system's second input is clipped."""
        return reach(self.fis.inputs[-1]) / abs(self.gains.rate) if self.gains.rate else math.inf

    def linearised(self, span: float = 0.02) -> PIDGains:
        """The plain PID that it acts as around rest, over this part of its inputs' ranges."""
        error, rate = (span * each if each < math.inf else 1.0 for each in (self.error_range, self.rate_range))
        direct, growth = self.actions([error, -error, 0, 0], [0, 0, rate, -rate])
        kp = (direct[0] - direct[1]) / (2 * error) + (growth[2] - growth[3]) / (2 * rate)
        ki, kd = (growth[0] - growth[1]) / (2 * error), (direct[2] - direct[3]) / (2 * rate)
        return PIDGains(float(kp), float(ki), float(kd), self.gains.filter)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __str__(self) -> str:
        gains = ", ".join(f"{name}={getattr(self.gains, name):.4g}" for name in self.gain_names)
        rules, (low, high) = counted(len(self.fis.rules), "rule"), self.limits
        return f"{STRUCTURES[self.structure]}, {rules}, dt={self.dt:g}, limits {low:g} to {high:g}; {gains}"

    def __repr__(self) -> str:
        return f"<FuzzyPID {self.fis.name!r}: {self}>"


def _compiled(fis: FIS, out_of_range: Any, no_rule: Any) -> Any:
    """By its public name, which loads on first use: the engine lies above the model, and reading needs no Numba."""
    return fistool.compile(fis, out_of_range=out_of_range, no_rule=no_rule)


def reach(variable: Variable) -> float:
    """How far a variable's range reaches from 0."""
    return max(map(abs, variable.range))


def _scheduled_outputs(fis: FIS) -> dict[str, int]:
    """Which output adjusts each gain: by names such as "delta_Ki" or "I" if all outputs have one, and else in order."""
    found = [re.search(r"(?:k_?|^(?=.$))([pid])", name.lower()) for name in fis.output_names]
    named = {f"k{match[1]}": at for at, match in enumerate(found) if match}
    if len(named) == len(found):
        return named
    in_order = dict(zip(("kp", "ki", "kd"), range(len(found)), strict=False))
    if not named.items() <= in_order.items():
        raise ModelError(
            f"which of the outputs {listing(fis.output_names)} adjusts which gain? Name them Kp, Ki and Kd"
        )
    return in_order


def _require_fitting(fis: FIS, structure: str) -> None:
    require_system(fis)
    require_complete(fis)
    name = excerpt(fis.name)
    if len(fis.inputs) > 2:
        raise ModelError(f"{name} has {len(fis.inputs)} inputs, and a controller has the error and at most its rate")
    if len(fis.outputs) > 3:
        raise ModelError(f"{name} has {len(fis.outputs)} outputs, and a controller has one, or three for Kp, Ki and Kd")
    if len(fis.outputs) > 1 and structure != "scheduled":
        cause = f"{name} has {len(fis.outputs)} outputs, and a {structure!r} controller has one"
        raise ModelError(cause, advice="if they adjust Kp, Ki and Kd, give {structure:scheduled}")
    for variable in fis.inputs + fis.outputs:
        if variable.range[0] == variable.range[1]:
            raise ModelError(f"the range of {excerpt(variable.name)} has no width, so no gain can be set for it")


def _checked_limits(limits: Any) -> tuple[float, float]:
    try:
        low, high = (-math.inf, math.inf) if limits is None else map(float, limits)
        if low < high and not isinstance(limits, str):
            return low, high
    except (TypeError, ValueError):
        pass
    raise ModelError(f"limits: expected the least and the greatest control signal, found {excerpt(limits)}")


def require_controller(found: object) -> None:
    if not isinstance(found, FuzzyPID):
        kind = type(found).__name__
        remedy = (
            "use its .controller" if hasattr(found, "controller") else "FuzzyPID(fis, dt=...) makes one of a system"
        )
        raise ModelError(f"expected a controller, found a {kind}: {remedy}")


def _signed_names(count: int) -> list[str]:
    magnitudes = _MAGNITUDES.get(count // 2, range(1, count // 2 + 1))
    return [*(f"N{each}" for each in reversed(magnitudes)), "ZE", *(f"P{each}" for each in magnitudes)]


def linear_system(terms: int = 5, name: str = "pid") -> FIS:
    """The system whose output is exactly the sum of its two inputs, from -1 to 1 each."""
    if require_count("terms", terms, 3) % 2 == 0:
        raise ModelError(f"terms: expected an odd number, so that one term stands for zero, found {terms}")
    inputs = [Variable.partition(each, (-1, 1), _signed_names(terms)) for each in ("error", "rate")]
    output = Variable.partition("control", (-2, 2), _signed_names(2 * terms - 1), "constant")
    rules = [Rule((i + 1, j + 1), i + j + 1) for i in range(terms) for j in range(terms)]
    return sugeno(inputs, [output], rules, name=name)


def fuzzy_pid(
    kp: float,
    ki: float = 0.0,
    kd: float = 0.0,
    *,
    dt: float,
    error_range: float | None = None,
    limits: tuple[float, float] | None = None,
    filter: float | None = None,
    terms: int = 5,
    structure: str | None = None,
    name: str = "pid",
) -> FuzzyPID:
    """A fuzzy controller that equals the PID kp + ki / s + kd s / (filter s + 1), by backward differences.

    They are equal while the error is within `error_range`, and kd times the rate is within kp times that range.

    error_range: by default the proportional band, over which kp spans the limits. Without limits, it is 1.
    filter: the time constant of the derivative's filter; by default, a tenth of kd / kp.
    terms: how many triangles each input has.
    structure: by default "pid", or "pd" if ki is 0. "pi" gives the incremental form, which needs kd to be 0, and is
        equal while kp times the error's rate is within ki times `error_range`.
    """
    kp, ki, kd = finite_numbers([kp, ki, kd], "kp, ki and kd")
    if error_range is None:
        low, high = _checked_limits(limits)
        error_range = (high - low) / abs(kp) if kp and high - low < math.inf else 1.0
    error_range = require_number("error_range", error_range, 0, above=True)
    structure = structure or ("pid" if ki else "pd")
    require_choice("structure", structure, ("pd", "pi", "pid"))
    if structure == "pi" and (kd or not ki):
        raise ModelError("the structure 'pi' needs a ki other than 0, and has no kd")
    if structure != "pi" and not kp:
        raise ModelError("kp: expected a number other than 0", advice="for an integral alone, give {structure:pi}")
    if structure == "pd" and ki:
        raise ModelError("the structure 'pd' has no ki")
    on_error, on_rate, integral = (ki, kp, 0.0) if structure == "pi" else (kp, kd, ki)
    if filter is None:
        filter = abs(kd / kp) / 10 if kd else 0.0
    gains = Gains(1 / error_range, on_rate / (on_error * error_range), on_error * error_range, integral, filter)
    return FuzzyPID(linear_system(terms, name), structure, dt=dt, limits=limits, gains=gains)
