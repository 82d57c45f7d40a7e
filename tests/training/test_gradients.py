"""Analytic derivatives against finite differences of `evaluate`."""

import numpy as np
import pytest
from hypothesis import given

import fistool
from fistool import Rule, Variable
from fistool.model.operators import S_NORMS, T_NORMS
from fistool.model.shapes import SHAPES
from fistool.training.matlab_methods import downhill
from fistool.training.network import Network
from fistool.training.sample import Sample
from tests import strategies
from tests.systems import quietly, random_rows
from tests.training.helpers import parameters

_UNGRIDDED = {"sigmf": (4, 0), "smf": (-1, 1), "zmf": (-1, 1), "linsmf": (-1, 1), "linzmf": (-1, 1)}


def tangled(shape="gaussmf", **methods):
    """All that MATLAB's anfis refuses, at once."""
    own = _UNGRIDDED.get(shape) or SHAPES[shape].grid(0.1, 0.4, 5)
    inputs = [Variable(name, (-1, 1), [("own", shape, own), ("wide", "gbellmf", (0.9, 1.5, -0.3))]) for name in "abc"]
    terms = [("flat", "constant", 2), ("tilted", "linear", (1, -2, 0.5, 0.3)), ("low", "constant", -1)]
    rules = [
        Rule((1, 2, 1), (1, 2)),
        Rule((-1, 0, 2), (2, 2), 0.6),
        Rule((2, 1, -2), (3, 0), 0.8, "or"),
        Rule((0, 1.2, 0), (1, 3)),
        Rule((2, -1.05, 2), (0, 1)),
    ]
    return fistool.sugeno(inputs, [Variable(name, (-3, 3), terms) for name in "yz"], rules, **methods)


def assert_gradient_is_right(fis):
    X, y = random_rows(fis, 40), np.random.default_rng(1).normal(size=(40, 2))
    network = Network(fis)
    with np.errstate(all="ignore"):
        _, direction = downhill(network, network.start, [Sample.matching(fis, X, y)], consequents=True)

    def loss(part, index, change):
        premises, *consequents = moved = [each.copy() for each in (network.start.premises, *network.start.consequents)]
        moved[part][index] += change
        system = network.system(network.start._replace(premises=premises, consequents=consequents))
        return np.square(quietly(fistool.evaluate, system, X) - y).sum()

    places = [(0, at) for at in range(len(direction[0]))] + [(1, (0, 3)), (1, (1, 0)), (2, (1, 2)), (2, (2, 3))]
    expected = [(loss(*place, -1e-6) - loss(*place, 1e-6)) / 4e-6 for place in places]
    assert np.abs(expected).max() > 0.1
    assert [direction[part][index] for part, index in places] == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape(shape):
    assert_gradient_is_right(tangled(shape))


@pytest.mark.parametrize(
    "methods",
    [{"and_method": name} for name in T_NORMS]
    + [{"or_method": name} for name in S_NORMS]
    + [{"defuzz_method": "wtsum"}],
    ids=str,
)
def test_every_operator(methods):
    assert_gradient_is_right(tangled(**methods))


@pytest.mark.parametrize("method", ["lm", "hybrid", "backprop"])
def test_what_matlab_refuses_trains(method):
    fis = tangled("trimf", and_method="min")
    X = random_rows(fis, 200)
    y = fistool.evaluate(fis.with_term("a", "own", params=(-0.5, 0.3, 1)), X) * 1.2 + 0.3
    before = np.sqrt(np.mean((fistool.evaluate(fis, X) - y) ** 2))
    assert fistool.train(fis, X, y, method=method, epochs=60).train_rmse < before / 2


def skeleton(fis):
    variables = fis.inputs + fis.outputs
    return fis.name, fis.rules, [(each.name, each.range, [(t.name, t.shape) for t in each.terms]) for each in variables]


@given(fis=strategies.systems("sugeno", type2=False))
def test_any_system_trains_and_keeps_all_but_its_parameters(fis):
    for method in ("lm", "hybrid", "backprop"):  # drawing a system takes longer than training it
        assert_keeps_all_but_its_parameters(fis, method)


def assert_keeps_all_but_its_parameters(fis, method):
    X = random_rows(fis, 30)
    y = np.sin(X.sum(axis=1))[:, None] + np.arange(len(fis.outputs))
    result = quietly(fistool.train, fis, X, y, method=method, epochs=4, step_size=2)
    written = quietly(fistool.loads, quietly(fistool.dumps, result.fis))
    assert skeleton(written) == skeleton(fis)
    assert np.isfinite(parameters(written.inputs + written.outputs)).all()
    assert result.train_rmse == pytest.approx(np.sqrt(np.mean((quietly(fistool.evaluate, written, X) - y) ** 2)))
    if result.best_epoch:
        assert result.history[result.best_epoch - 1].train_rmse == pytest.approx(result.train_rmse, rel=1e-6, abs=1e-9)
