"""Closed loops to tune: each takes a controller of two inputs on [-1, 1], runs 1,000 steps, and gives the ITAE."""

import itertools
import math
from collections.abc import Callable

import numpy as np

import fistool
from benchmarks import workloads
from fistool import FIS, Rule, Variable

STEPS = 1000
Controller = Callable[[float, float], float]


def controller(terms: int = 7, shape: str = "trimf", constants: bool = False) -> FIS:
    """The usual odd table, whose output term is the sum of the two input terms."""
    rng, half = np.random.default_rng(0), terms // 2
    error, change, push = (workloads.partition(name, terms, (shape,), rng) for name in ("error", "change", "push"))
    cells = itertools.product(range(1, terms + 1), repeat=2)
    rules = [Rule(cell, min(max(sum(cell) - half - 1, 1), terms)) for cell in cells]
    if not constants:
        return fistool.mamdani([error, change], [push], rules)
    levels = [(f"t{at}", "constant", level) for at, level in enumerate(np.linspace(-1, 1, terms))]
    return fistool.sugeno([error, change], [Variable("push", (-1, 1), levels)], rules)


def spring(control: Controller) -> float:
    """The second-order plant 4 / (s² + 1.2 s + 4) under a fuzzy PI, which gives the rate of the push."""
    y = speed = push = total = 0.0
    for step in range(STEPS):
        error = 1.0 - y
        push += 0.01 * control(error, -0.5 * speed)
        speed += 0.01 * (4.0 * (push - y) - 1.2 * speed)
        y += 0.01 * speed
        total += step * 0.01 * abs(error) * 0.01
    return total


def motor(control: Controller) -> float:
    """The second-order plant 4 / (s² + s) under a fuzzy PD, with a load from halfway on."""
    y = speed = total = 0.0
    for step in range(STEPS):
        error = 1.0 - y
        speed += 0.01 * (4.0 * (control(error, -0.2 * speed) - (0.1 if step >= 500 else 0.0)) - speed)
        y += 0.01 * speed
        total += step * 0.01 * abs(error) * 0.01
    return total


def pendulum(control: Controller) -> float:
    """An inverted pendulum, let go at 0.6 rad and then knocked."""
    angle, rate, total = 0.6, 0.0, 0.0
    for step in range(STEPS):
        rate += 0.005 * (9.81 * math.sin(angle) - 0.1 * rate - 30.0 * control(angle / 0.8, rate / 4.0))
        rate += 3.0 if step == 400 else 0.0
        angle += 0.005 * rate
        total += step * 0.005 * abs(angle) * 0.005
    return total


def oven(control: Controller) -> float:
    """A lag of 5 s behind a dead time of 1 s, under a fuzzy PI."""
    pushes, y, last, total = np.zeros(STEPS + 21), 0.0, 1.0, 0.0
    for step in range(STEPS):
        error = 1.0 - y
        pushes[step + 21] = pushes[step + 20] + 0.05 * 0.5 * control(error, (error - last) / 0.05)
        y += 0.05 * (pushes[step] - y) / 5.0
        last, total = error, total + step * 0.05 * abs(error) * 0.05
    return total


def tank(control: Controller) -> float:
    """Two tanks that drain by the root of their levels, filled by a pump that saturates."""
    upper, lower, pump, last, total = 0.1, 0.1, 0.1, 0.7, 0.0
    for step in range(STEPS):
        error = (0.8 if step < 500 else 0.5) - lower
        pump = min(max(pump + 0.01 * control(error, 40.0 * (error - last)), 0.0), 1.0)
        between, out = 0.4 * math.sqrt(max(upper, 0.0)), 0.4 * math.sqrt(max(lower, 0.0))
        upper, lower = upper + 0.1 * (pump - between), lower + 0.1 * (between - out)
        last, total = error, total + (step % 500) * 0.1 * abs(error) * 0.1
    return total


def loops() -> dict[str, tuple[FIS, Callable[[Controller], float]]]:
    return {
        "spring, 49 triangle rules": (controller(), spring),
        "motor, 49 triangle rules": (controller(), motor),
        "pendulum, 25 Gaussian rules": (controller(5, "gaussmf"), pendulum),
        "oven, 25 Sugeno rules": (controller(5, constants=True), oven),
        "tanks, 9 type-2 rules": (fistool.to_type2(controller(3)), tank),
    }
