"""No gap opens: in trees, under NOT, and under an AND that can be 0."""

import itertools

import numpy as np
import pytest

import fistool
from fistool import FistoolWarning, Rule, Term, Variable
from tests.systems import random_rows
from tests.training.meaning import extreme_vectors

X = np.linspace(0, 10, 60)
WAVE = 5 - 3 * np.sin(X * np.pi / 5)


def part(name):
    return Variable.partition(name, (0, 10), 3)


def narrow_chain():
    """The second member fires only between 1 and 9, and the first answers between 1.6 and 8.4."""
    middle = Variable("m", (0, 10), [("low", "trimf", [1, 3, 6]), ("high", "trimf", [4, 7, 9])])
    first = fistool.mamdani([part("a")], [part("m")], [Rule(k, k) for k in (1, 2, 3)], name="A")
    return fistool.tree([first, fistool.mamdani([middle], [part("z")], [Rule(1, 1), Rule(2, 3)], name="B")])


def new_gaps(start, tuned):
    rows = random_rows(start, 3000, seed=5)
    rows[::2] = np.round(rows[::2], 1)
    before, after = (fistool.diagnose(each, rows).no_rule for each in (start, tuned))
    return np.count_nonzero(after & ~before)


def random_member(rng, inputs, output):
    """Its terms stop short of the ends of the ranges, and it may lack a rule."""

    def variable(name):
        corners = np.linspace(rng.uniform(-1, 1.5), rng.uniform(8.5, 11), 5)
        return Variable(name, (0, 10), [(f"t{k}", "trimf", corners[k : k + 3]) for k in range(3)])

    cells = list(itertools.product((1, 2, 3), repeat=len(inputs)))
    rules = [Rule(cell, int(rng.integers(1, 4))) for cell in cells if cell == cells[0] or rng.random() < 0.9]
    variables, kind = [variable(name) for name in inputs], rng.choice(["mamdani", "constant", "linear"])
    if kind == "mamdani":
        return fistool.mamdani(variables, [part(output)], rules, name=f"to_{output}")
    slopes = [0.1] * len(inputs) * (kind == "linear")
    terms = [(f"c{level}", str(kind), [*slopes, level]) for level in (2, 5, 7)]
    return fistool.sugeno(variables, [Variable(output, (0, 10), terms)], rules, name=f"to_{output}")


LAYOUTS = ["a>m m>z", "ab>m mb>z", "a>m m>n n>z", "a>m b>n mn>z"]


@pytest.mark.parametrize("seed", range(12))
def test_no_vector_opens_a_gap_in_a_tree(seed):
    rng = np.random.default_rng(seed)
    tree = fistool.tree(random_member(rng, *each.split(">")) for each in LAYOUTS[seed % 4].split())
    space = fistool.parameters(tree, rules=seed % 3 == 0)
    assert space.system(space.values) == tree
    for vector in extreme_vectors(space, seed):
        assert new_gaps(tree, space.system(vector)) == 0


@pytest.mark.parametrize("seed", range(12))
def test_no_vector_opens_a_gap_under_not(seed):
    rng = np.random.default_rng(seed)

    def variable(name):
        shapes = [("trapmf", np.sort(rng.uniform(-1, 11, 4))), ("trimf", (1, 5, 9)), ("gaussmf", (2, 5))]
        scales = rng.choice([0.5, 0.8, 1], 3)
        return Variable(name, (0, 10), [Term(f"t{k}", *shapes[k], scales[k], 0.2) for k in range(3)])

    rules = [Rule((-1, int(rng.integers(-3, 4))), int(rng.choice([-1, 2]))), Rule((2, -int(rng.integers(1, 4))), 3)]
    fis = fistool.mamdani([variable("a"), variable("b")], [variable("y")], rules[: 1 + seed % 2])
    for vector in extreme_vectors(space := fistool.parameters(fis), seed):
        assert new_gaps(fis, space.system(vector)) == 0


@pytest.mark.parametrize(
    "term",
    [
        Term("hot", "trapmf", [2, 6, 9, 10], lower_scale=0.8, lower_lag=0.2),
        Term("hot", "sigmf", [2, 5]),
        Term("hot", "gbellmf", [2, 2, 5.05]),
    ],
    ids=lambda term: term.shape,
)
def test_a_term_under_not_does_not_rise_to_one(term):
    y = Variable("y", (0, 10), [("a", "constant", 2)])
    fis = fistool.sugeno([Variable("x", (0, 10), [term])], [y], ["if x is not hot then y is a"])
    space = fistool.parameters(fis)
    assert new_gaps(fis, space.system(space.upper)) == 0


@pytest.mark.parametrize("how", ["tune", "lm", "cmaes"])
def test_a_member_is_improved_without_entering_the_gap_of_the_next(how):
    def error(system):
        return np.mean((fistool.predict(system, X) - WAVE) ** 2)

    tree = narrow_chain()
    if how == "tune":
        tuned = fistool.tune(tree, lambda control: np.mean((control(X) - WAVE) ** 2), evaluations=90).fis
    else:
        tuned = fistool.train(tree, X[:, None], WAVE, method=how, epochs=12).fis
    assert not fistool.diagnose(tuned, np.linspace(0, 10, 1001)).no_rule.any()
    assert tuned.member("A") != tree.member("A")
    assert error(tuned) < 0.7 * error(tree)


def test_tune_passes_over_a_candidate_with_a_new_gap():
    wide = Variable("a", (0, 10), [("any", "trimf", (-20, 5, 30))])
    inputs = [wide, Variable("b", wide.range, wide.terms)]
    fis = fistool.mamdani(inputs, [part("y")], [Rule((1, 1), 2)], and_method="bounded_difference")

    def cost(control):
        return fistool.membership(control.fis, control.fis.inputs[0].terms[0], 0)

    fis = fis.with_term("b", "any", params=(-1.7, 5, 11.7))  # 0.8 and 0.254 at the corners, which is just over 1
    with pytest.warns(FistoolWarning, match="fires no rule where the start does"):
        result = fistool.tune(fis, cost, evaluations=90, freeze="b")
    assert new_gaps(fis, result.fis) == 0
    assert result.cost == result.history[-1].cost == cost(fistool.compile(result.fis))
