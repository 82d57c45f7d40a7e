"""The systems that the suites time."""

import itertools

import numpy as np

import fistool
from fistool import FIS, Rule, Term, Variable


def rows(fis: FIS, count: int) -> np.ndarray:
    low, high = np.array([variable.range for variable in fis.inputs]).T
    return np.random.default_rng(1).uniform(low, high, (count, len(low)))


def partition(name: str, count: int, shapes: tuple[str, ...], rng: np.random.Generator) -> Variable:
    """Evenly spaced terms on [-1, 1], taking the shapes in turn."""
    step = 2 / (count - 1)
    terms = []
    for at, shape in zip(range(count), itertools.cycle(shapes)):
        centre = -1 + at * step
        params = {
            "gbellmf": (step / 2, rng.uniform(1.6, 2.4), centre),
            "gaussmf": (step / 2.4, centre),
            "trimf": (centre - step, centre, centre + step),
            "trapmf": (centre - step, centre - step / 4, centre + step / 4, centre + step),
        }[shape]
        terms.append(Term(f"t{at}", shape, params))
    return Variable(name, (-1, 1), terms)


def _grid(inputs: int, terms: int) -> list[tuple[int, ...]]:
    return list(itertools.product(range(1, terms + 1), repeat=inputs))


def sugeno_grid(inputs: int, terms: int, shapes: tuple[str, ...] = ("gbellmf",), linear: bool = True) -> FIS:
    rng = np.random.default_rng(0)
    grid = _grid(inputs, terms)
    shape, size = ("linear", inputs + 1) if linear else ("constant", 1)
    output = Variable("y", (-5, 5), [Term(f"r{at}", shape, rng.normal(size=size)) for at in range(len(grid))])
    variables = [partition(f"x{at}", terms, shapes, rng) for at in range(inputs)]
    return fistool.sugeno(variables, [output], [Rule(cell, at) for at, cell in enumerate(grid, 1)])


def mamdani_grid(inputs: int, terms: int, shapes: tuple[str, ...] = ("trimf",)) -> FIS:
    rng = np.random.default_rng(0)
    variables = [partition(f"x{at}", terms, shapes, rng) for at in range(inputs)]
    rules = [Rule(cell, round(sum(cell) / inputs)) for cell in _grid(inputs, terms)]
    return fistool.mamdani(variables, [partition("y", terms, shapes, rng)], rules)


def named() -> dict[str, FIS]:
    """A: Sugeno, 2 x 5 bells. B: Sugeno, 4 x 3 bells. C: Mamdani, 2 x 7 triangles."""
    return {"A": sugeno_grid(2, 5), "B": sugeno_grid(4, 3), "C": mamdani_grid(2, 7)}


def scattered(inputs: int, rules: int) -> FIS:
    """As clustering builds it: every rule has Gaussian terms of its own."""
    rng = np.random.default_rng(0)
    width = 0.4 * inputs**0.5
    variables = [
        Variable(f"x{at}", (-1, 1), [(f"t{k}", "gaussmf", (width, rng.uniform(-1, 1))) for k in range(rules)])
        for at in range(inputs)
    ]
    output = Variable("y", (-5, 5), [(f"r{k}", "linear", rng.normal(size=inputs + 1)) for k in range(rules)])
    return fistool.sugeno(variables, [output], [Rule((k,) * inputs, k) for k in range(1, rules + 1)])


def thinned(fis: FIS, kept: float) -> FIS:
    """A shuffled part of the rules."""
    order = np.random.default_rng(0).permutation(len(fis.rules))
    return fis.with_rules([fis.rules[at] for at in order[: round(kept * len(order))]])


def as_type2(fis: FIS) -> FIS:
    def banded(variable: Variable) -> Variable:
        return Variable(variable.name, variable.range, [(t.name, t.shape, t.params, 1, 0.2) for t in variable.terms])

    outputs = fis.outputs if fis.type == "sugeno" else map(banded, fis.outputs)
    return fis.replace(inputs=map(banded, fis.inputs), outputs=outputs, type_reduction="karnikmendel")


def huge() -> FIS:
    """15,552 Mamdani rules over 6 inputs."""
    rng = np.random.default_rng(0)
    counts = (6, 6, 6, 6, 4, 3)
    variables = [partition(f"x{at}", count, ("trimf",), rng) for at, count in enumerate(counts)]
    cells = itertools.product(*(range(1, count + 1) for count in counts))
    rules = [Rule(cell, sum(cell) % 7 + 1) for cell in cells]
    return fistool.mamdani(variables, [partition("y", 7, ("trimf",), rng)], rules)
