"""Plants to tune on, and real controllers. The benchmarks use them too."""

import math
from typing import NamedTuple

import fistool
from fistool import Plant


class Case(NamedTuple):
    plant: Plant
    dt: float = 0.02
    limits: tuple[float, float] = (-3, 3)
    reference: float = 1.0
    duration: float | None = 30

    def tuned(self, start=None, **options):
        """By default from a controller that knows nothing of the plant, not even the sign of its gain."""
        start = start or fistool.fuzzy_pid(1, 0.3, 0.2, dt=self.dt, error_range=1, limits=self.limits)
        return fistool.tune(
            start, self.plant, duration=self.duration, reference=self.reference, progress=False, **options
        )

    def settles_on_a_worse_plant(self, controller):
        """With 1.5 times the gain and two more samples of delay, for steps from a tenth to the whole."""
        worse = self.plant.replace(gain=1.5, delay=self.plant.delay + 2 * self.dt)
        for share in (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1):
            step = share * self.reference
            output = fistool.simulate(controller, worse, duration=self.duration, reference=step).output
            if not abs(output[-len(output) // 4 :] - step).max() <= 0.02 * abs(step):
                return False
        return True


def valve(state, u):
    """Two lags behind a valve whose gain grows with its opening."""
    return state[1], 0.3 * u + 0.5 * u * abs(u) - 2 * state[1] - state[0]


def tanks(levels, pump):
    """A pump fills an upper tank, which drains into the measured one. Both drain by the root of their levels."""
    between, out = 0.4 * math.sqrt(max(levels[1], 0.0)), 0.4 * math.sqrt(max(levels[0], 0.0))
    return between - out, pump - between


#: The default cost was developed on these.
FIRST = {
    "1/(s+1)^3": Case(Plant("1/(s+1)^3")),
    "1/(2s+1), delay 0.5": Case(Plant("1/(2s+1)", delay=0.5)),
    "1/(s(0.5s+1)), delay 0.04": Case(Plant("1/(s(0.5s+1))", delay=0.04)),
    "(1-0.5s)/(s+1)^3": Case(Plant("(1-0.5s)/(s+1)^3")),
    "a nonlinear valve and two lags, delay 0.1": Case(Plant(valve, initial=[0, 0], delay=0.1)),
}
#: These were chosen afterwards.
LATER = {
    "unstable: 1/((s-1)(0.1s+1)), delay 0.05": Case(Plant("1/((s-1)(0.1s+1))", delay=0.05), 0.01, (-5, 5), 1, 12),
    "nonlinear: two tanks and a pump": Case(Plant(tanks, initial=[0, 0]), 0.1, (0, 1), 0.8, 120),
    "resonant: 4/(s^2+0.8s+4), delay 0.1": Case(Plant("4/(s^2+0.8s+4)", delay=0.1)),
    "a cooler: -0.8/((600s+1)(60s+1)), delay 30": Case(
        Plant("-0.8/((600s+1)(60s+1))", delay=30), 5, (0, 100), -25, None
    ),
    "a positioner: 0.002/(s(0.005s+1))": Case(Plant("0.002/(s(0.005s+1))"), 2e-4, (-12, 12), 1e-4, None),
}

#: Files in ../shared/fis-corpus, each with a structure that suits its variables.
REAL = {
    "JakubNovak45__fuzzy_balancing_robot/fuzzy.fis": "pd",
    "Iasonaspg__fuzzy-systems/1._FLC__PI_Controller.fis": "pi",
    "xdu-aero-association__Matlab-program/14_PID___fuzzf.fis": "pid",
    "lx3528__bishe/tank.fis": "pid",
    "Gqwu01__fuzzy_pid_simulink/fuzzypid.fis": "scheduled",
}


def real_case(structure):
    """A plant that suits the structure. Only a plant that integrates lets a PD reach the reference."""
    return FIRST["1/(s(0.5s+1)), delay 0.04" if structure == "pd" else "1/(2s+1), delay 0.5"]
