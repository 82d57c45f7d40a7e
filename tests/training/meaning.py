"""Checks, from the outside, that a tuned system still means what the first one did."""

import itertools

import numpy as np

import fistool
from fistool import Rule, Variable
from tests.systems import random_rows

NAMES = ["NB", "NM", "NS", "ZE", "PS", "PM", "PB"]


def controller(shape="trimf", kind="mamdani", count=7, centre=0.0):
    """The usual odd controller, with a full table of rules."""
    step, names = 2 / (count - 1), NAMES[3 - count // 2 : 4 + count // 2]
    params = {
        "trimf": lambda c: (c - step, c, c + step),
        "trapmf": lambda c: (c - step, c - step / 4, c + step / 4, c + step),
        "gaussmf": lambda c: (step / 2.4, c),
        "gbellmf": lambda c: (step / 2, 2, c),
        "psigmf": lambda c: (8 / step, c - step / 2, -8 / step, c + step / 2),
        "constant": lambda c: (c,),
        "linear": lambda c: (0.1, 0.2, c - 0.3 * centre),
    }

    def variable(name, shape):
        terms = [(term, shape, params[shape](centre - 1 + at * step)) for at, term in enumerate(names)]
        return Variable(name, (centre - 1, centre + 1), terms)

    cells = itertools.product(range(1, count + 1), repeat=2)
    rules = [Rule(cell, int(np.clip(sum(cell) - count // 2 - 1, 1, count))) for cell in cells]
    inputs = [variable("error", shape), variable("change", shape)]
    if kind == "mamdani":
        return fistool.mamdani(inputs, [variable("push", shape)], rules)
    return fistool.sugeno(inputs, [variable("push", kind)], rules)


def shaped_variables(fis):
    return fis.inputs + fis.outputs * (fis.type == "mamdani")


def _peak(term):
    where = {"trimf": [1], "trapmf": [1, 2], "pimf": [1, 2], "gaussmf": [1], "gbellmf": [2], "gauss2mf": [1, 3]}
    return [term.params[at] for at in where.get(term.shape, [])]


def new_gaps(start, tuned, rows=2000):
    """How many rows, on a grid's points and between them, fire a rule at the start and none now."""
    X = random_rows(start, rows)
    low, high = np.array([variable.range for variable in start.inputs]).T
    X[::2] = np.clip(
        low + np.round((X[::2] - low) / np.maximum(high - low, 1e-300) * 20) / 20 * (high - low), low, high
    )
    before, after = (np.isnan(fistool.evaluate(f, X, no_rule="nan", out_of_range="ignore")) for f in (start, tuned))
    return int((after & ~before).any(axis=1).sum())


def assert_same_meaning(start, tuned, gaps=True):
    assert tuned.type == start.type
    for old, new in zip(shaped_variables(start), shaped_variables(tuned), strict=True):
        assert (new.name, new.range) == (old.name, old.range)
        assert [(term.name, term.shape) for term in new.terms] == [(term.name, term.shape) for term in old.terms]
        peaks = [(_peak(a), _peak(b)) for a, b in zip(old.terms, new.terms, strict=True) if _peak(a)]
        for (one, one_now), (other, other_now) in itertools.permutations(peaks, 2):
            if max(one) < min(other):
                assert max(one_now) <= min(other_now), f"the terms of {old.name} changed places"
        for before, after in zip(old.terms, new.terms, strict=True):
            if before.shape in ("trimf", "trapmf", "zmf", "smf", "linzmf", "linsmf"):
                full = fistool.membership(start, before, old.range) == 1
                assert (fistool.membership(tuned, after, old.range)[full] > 1 - 1e-9).all(), (
                    f"{before} is no shoulder now"
                )
            if old in start.outputs and fistool.membership(start, before, np.linspace(*old.range, 101)).any():
                assert fistool.membership(tuned, after, np.linspace(*old.range, 101)).any(), f"{after} slipped"
    if gaps:
        assert new_gaps(start, tuned) == 0


def extreme_vectors(space, seed=0):
    """The bounds, one of their corners, anywhere between them, and near the start."""
    rng = np.random.default_rng(seed)
    yield from (space.lower, space.upper, np.where(rng.random(len(space)) < 0.5, space.lower, space.upper))
    yield rng.uniform(space.lower, space.upper)
    yield np.clip(space.values + space.scales * rng.normal(size=len(space)), space.lower, space.upper)
