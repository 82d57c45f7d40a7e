"""The loop of the Control tab: a plant as the user typed it, and the controllers that close it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import fistool
from fistool.designer.code import Code, call_text
from fistool.errors import FistoolError
from fistool.model import FIS
from fistool.model.controller import FuzzyPID, linear_system
from fistool.training.controller_tuning import actions_of, matched_gains

#: With more samples than these, the best plain PID would take longer than anyone waits.
_MOST_SAMPLES = 100_000


@dataclass(frozen=True)
class PlantSetup:
    """A plant and the step that it is tried with. None stands for the library's default."""

    #: The transfer function, which is only ever parsed.
    plant: str = "1 / (s + 1)^3"
    delay: float | None = None
    reference: float | None = None
    duration: float | None = None
    load: float | None = None
    noise: float | None = None

    def as_plant(self) -> Any:
        return fistool.Plant(self.plant, delay=self.delay or 0)

    def sampled_plant(self, dt: float) -> Any:
        """The plant, if the page can simulate it at this sample time."""
        plant = self.as_plant()
        plant.require_sampled_by(dt)
        if (samples := max(self.duration or 0, 10 * plant.time_scale) / dt) > _MOST_SAMPLES:
            cause = f"this loop takes {samples:.3g} samples, past the designer's limit of {_MOST_SAMPLES:,}"
            raise FistoolError(cause, advice="give a longer {dt}, or empty that field to take it from the plant")
        return plant

    def options(self, *names: str) -> dict[str, Any]:
        """Those of these keywords that are given; by default, of all that `simulate` and `tune` share."""
        names = names or ("reference", "duration", "load", "noise")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def code(self) -> str:
        return "plant = " + call_text("fistool.Plant", self.plant, **self.options("delay"))

    @property
    def trial_code(self) -> list[str]:
        """The statements that print the page's figures for the script's `controller`."""
        loop, step = Code("controller, plant"), {"reference": 1} | self.options("reference", "duration")
        calls = call_text("fistool.simulate", loop, **self.options()), call_text("fistool.margins", loop, **step)
        return [self.code, *(f"print({call})" for call in calls)]


def controller_code(controller: FuzzyPID) -> str:
    """The statement that makes this controller of the script's `fis`."""
    limits = ", ".join(repr(each).replace("inf", "float('inf')") for each in controller.limits)
    gains = {name: getattr(controller.gains, name) for name in controller.gain_names}
    settings = f"{controller.structure!r}, dt={controller.dt!r}, limits=({limits}), gains={gains}"
    return f"controller = fistool.FuzzyPID(fis, {settings})"


@lru_cache(maxsize=16)
def _best_pid(setup: PlantSetup, dt: float, limits: tuple[float, float], actions: str) -> FuzzyPID:
    return fistool.best_pid(
        setup.sampled_plant(dt), dt=dt, limits=limits, actions=actions, progress=False, **setup.options()
    )


def best_plain(setup: PlantSetup, controller: FuzzyPID) -> FuzzyPID:
    """The best plain PID with the sample time, the limits and those of P, I and D that the controller has."""
    return _best_pid(setup, controller.dt, controller.limits, actions_of(controller))


def like_best_plain(setup: PlantSetup, fis: Any, structure: str, dt: float | None, limits: Any) -> FuzzyPID:
    """A controller that acts about as the best plain PID does, and whose inputs span what the step gives them."""
    controller = FuzzyPID(fis, structure, dt=dt or setup.as_plant().usual_sample_time(), limits=limits)
    plain, error_range = best_plain(setup, controller).linearised(), abs(setup.reference or 1)
    if structure == "pi" and plain.ki:  # its proportional action comes through the rate, which starts at step / dt
        error_range *= max(1, abs(plain.kp / plain.ki) / controller.dt)
    gains = matched_gains(controller, plain, error_range)
    # Four digits are as good, and can be read.
    rounded = {name: float(f"{gains[name]:.4g}") for name in controller.gain_names if name in gains}
    return controller.with_gains(**rounded)


NEW_SYSTEM_CODE = "fis = fistool.fuzzy_pid(1, dt=1, terms=7, name='controller').fis"


def new_system() -> FIS:
    """The system of NEW_SYSTEM_CODE: 49 rules whose output is the sum of the error and its rate."""
    return linear_system(7, "controller")
