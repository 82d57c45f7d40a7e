"""Systems and synthetic data to start from. They are built here, so that an installed package has them."""

import io
from collections.abc import Callable
from itertools import product

import numpy as np

import fistool
from fistool.data.tables import Table
from fistool.model import FIS, Array, Rule, System, Tree, Variable

TITLES = {
    "tipper": "Tipper: a small Mamdani system",
    "controller": "PD controller: 49 rules",
    "cascade": "Cascade: a tree of two controllers",
    "braking": "Braking: data to train on",
    "sinc": "Sinc: data to train on",
}


def tipper() -> FIS:
    service = [("poor", "gaussmf", (1.8, 0)), ("good", "gaussmf", (1.6, 5.5)), ("excellent", "gaussmf", (1.4, 10))]
    food = [("rancid", "trapmf", (-1, 0, 1.5, 4)), ("delicious", "trapmf", (6, 8.5, 10, 11))]
    tip = [("cheap", "trimf", (0, 4, 10)), ("average", "trimf", (7, 12.5, 18)), ("generous", "trimf", (15, 21, 25))]
    rules = [
        "if service is poor or food is rancid then tip is cheap",
        "if service is good and food is not rancid then tip is average",
        "if service is excellent and food is not rancid then tip is generous",
        "if food is delicious then tip is generous (0.5)",
    ]
    inputs = [Variable("service", (0, 10), service), Variable("food", (0, 10), food)]
    return fistool.mamdani(inputs, [Variable("tip", (0, 25), tip)], rules, name="tipper")


def controller() -> FIS:
    names = ("NB", "NM", "NS", "ZO", "PS", "PM", "PB")
    terms = [(name, "trimf", (centre - 1, centre, centre + 1)) for centre, name in enumerate(names, -3)]
    error, change, command = (Variable(name, (-3, 3), terms) for name in ("error", "change", "command"))
    rules = [Rule(cell, min(max(sum(cell) - 4, 1), 7)) for cell in product(range(1, 8), repeat=2)]
    return fistool.mamdani([error, change], [command], rules, name="controller")


def cascade() -> Tree:
    """An outer loop that sets the error of an inner one."""

    def loop(name: str, *variables: str) -> FIS:
        fis = controller().replace(name=name)
        for number, variable in enumerate(variables, 1):
            fis = fis.with_variable(number, name=variable)
        return fis

    members = [loop("position", "offset", "drift", "slip"), loop("speed", "slip", "acceleration", "torque")]
    return fistool.tree(members, name="cascade")


def _table(name: str, **columns: Array) -> Table:
    rows = (",".join(f"{value:.6g}" for value in row) for row in zip(*columns.values(), strict=True))
    stream = io.BytesIO("\n".join([",".join(columns), *rows]).encode())
    stream.name = name
    return fistool.read_table(stream)


def braking() -> Table:
    """The braking force, in per cent, that the distance to an obstacle and the speed call for."""
    distance, speed = np.array(list(product(range(5, 101, 5), range(0, 121, 10))), dtype=float).T
    deceleration = (speed / 3.6) ** 2 / (2 * distance)
    return _table("braking", distance=distance, speed=speed, brake=(100 * np.tanh(deceleration / 8)).round(3))


def sinc() -> Table:
    """Jang's first experiment: sin(x) / x times sin(y) / y on an 11 x 11 grid."""
    x, y = np.array(list(product(range(-10, 11, 2), repeat=2)), dtype=float).T
    return _table("sinc", x=x, y=y, z=np.sinc(x / np.pi) * np.sinc(y / np.pi))


SYSTEMS: dict[str, Callable[[], System]] = {"tipper": tipper, "controller": controller, "cascade": cascade}
TABLES = {"braking": braking, "sinc": sinc}
