"""The engine against MATLAB's rules worked one row at a time."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings

import fistool
from fistool import ModelError, Rule, Variable
from tests import reference, strategies
from tests.systems import quietly, random_rows


@settings(max_examples=200)
@given(strategies.systems())
def test_any_system_follows_matlabs_rules(fis):
    assert_follows_the_reference(fis)


@settings(max_examples=60)
@given(strategies.foreign_systems())
def test_any_system_with_features_that_matlab_lacks(fis):
    assert_follows_the_reference(fis)


def assert_follows_the_reference(fis):
    rows = random_rows(fis, 70)
    rows[0] = np.round(rows[0] * 8) / 8
    batch = quietly(fistool.evaluate, fis, rows, no_rule="nan")
    for row, outputs in zip(rows[:2].tolist(), batch, strict=False):
        explanation = quietly(fistool.explain, fis, row, no_rule="nan")
        np.testing.assert_allclose(explanation.outputs, outputs, atol=1e-9)
        np.testing.assert_allclose(explanation.strengths, reference.strengths(fis, row), atol=1e-11)
        for at, output in enumerate(outputs):
            points, weights = reference.weighted_points(fis, at, row)
            if fis.type == "mamdani":
                # The sets must agree; a tie in the last bit may then be broken either way.
                np.testing.assert_allclose(explanation.aggregates[at], weights, atol=1e-9)
                weights = explanation.aggregates[at]
            if weights.max() < 1e-6:
                # So faint a strength may be rounding alone, in the engine or here.
                sums_all = fis.defuzz_method in ("wtaver", "wtsum")
                assert np.isnan(output) == (not (explanation.strengths if sums_all else weights).any())
            elif fis.is_type2:
                lower = reference.weighted_points(fis, at, row, lower=True)[1]
                if fis.type == "mamdani":
                    np.testing.assert_allclose(explanation.lower_aggregates[at], lower, atol=1e-9)
                    lower = explanation.lower_aggregates[at]
                np.testing.assert_allclose(
                    explanation.intervals[at], reference.interval(points, weights, lower), atol=1e-8
                )
            else:
                expected, variable = reference.defuzzify(fis.defuzz_method, points, weights), fis.outputs[at]
                assert output == pytest.approx(
                    np.clip(expected, *variable.range) if variable.clip else expected, abs=1e-8
                )


def triangles(name, count):
    return Variable(name, (1, count), [(f"t{k}", "trimf", (k - 1, k, k + 1)) for k in range(1, count + 1)])


def test_fifteen_thousand_rules_read_and_evaluate():
    """Triangles that sum to 1 interpolate exactly, and the constants here are the sum of the inputs."""
    counts = (6, 6, 6, 6, 4, 3)
    cells = itertools.product(*(range(1, count + 1) for count in counts))
    output = Variable("y", (0, 40), [(f"s{k}", "constant", k) for k in range(1, 32)])
    inputs = [triangles(f"x{at}", count) for at, count in enumerate(counts)]
    fis = fistool.loads(fistool.dumps(fistool.sugeno(inputs, [output], [Rule(cell, sum(cell)) for cell in cells])))
    rows = random_rows(fis, 300)
    assert len(fis.rules) == 15_552
    np.testing.assert_allclose(fistool.predict(fis, rows), rows.sum(axis=1))


@pytest.mark.parametrize("kept", [1, 0.6, 0.1])
@pytest.mark.parametrize("type2", [False, True])
def test_shuffled_rule_bases_with_holes(kept, type2):
    rng = np.random.default_rng(0)
    lower = (0.8, 0.3) if type2 else ()
    inputs = [Variable(name, (0, 4), [(f"t{k}", "gaussmf", (1, k), *lower) for k in range(5)]) for name in "abc"]
    cells = rng.permutation(list(itertools.product(range(1, 6), repeat=3)))[: int(125 * kept)]
    output = Variable("y", (0, 1), [(f"r{k}", "linear", rng.normal(size=4)) for k in range(100)])
    fis = fistool.sugeno(inputs, [output], [Rule(cell, 1 + at % 100) for at, cell in enumerate(cells)])
    rows = random_rows(fis, 3001)
    for row, output in list(zip(rows, fistool.predict(fis, rows), strict=True))[::1000]:
        bounds = [reference.weighted_points(fis, 0, row, lower) for lower in (False, True)]
        assert output == pytest.approx(np.mean(reference.interval(*bounds[0], bounds[1][1])), abs=1e-10)


@pytest.mark.parametrize("method", ["wtaver", "wtsum"])
@pytest.mark.parametrize("last", [(1, 2, 3), (3, -1, 0, 2.2)])
def test_grids_with_weights_two_outputs_and_any_last_clause(method, last):
    rng = np.random.default_rng(0)
    inputs = [Variable(name, (0, 2), [(f"t{k}", "gaussmf", (1, k)) for k in range(3)]) for name in "abc"]
    outputs = [
        Variable("y", (0, 1), [(f"r{k}", "linear", rng.normal(size=4)) for k in range(5)]),
        Variable("z", (0, 1), [(f"r{k}", "constant", k) for k in range(5)]),
    ]
    cells = itertools.product((1, 2, 3), (1, 2, 3), last)
    rules = [Rule(cell, rng.integers(1, 6, size=2), rng.random()) for cell in cells]
    fis = fistool.sugeno(inputs, outputs, rules, defuzz_method=method)
    rows = random_rows(fis, 40_001)
    for row, found in zip(rows[::10_000], fistool.evaluate(fis, rows)[::10_000], strict=True):
        expected = [reference.defuzzify(method, *reference.weighted_points(fis, at, row)) for at in range(2)]
        assert found == pytest.approx(expected, abs=1e-12)


def two_rules(first, second, **methods):
    inputs = [Variable("x", (0, 1), [("down", "trimf", (0, 0, 1)), ("up", "trimf", (0, 1, 1))])]
    output = Variable("y", (0, 100), [("ten", "constant", 10), ("fifty", "constant", 50)])
    return fistool.sugeno(inputs, [output], [first, second, Rule(1, 2)], **methods)


def test_rules_that_share_an_output_term_both_count():
    rules = Rule(1, 1), Rule(2, 1)
    for fis in (two_rules(*rules), two_rules(*reversed(rules))):
        assert fistool.evaluate(fis, [0.25]) == pytest.approx((0.75 * 10 + 0.25 * 10 + 0.75 * 50) / 1.75)


def test_a_rule_without_a_consequent_stays_in_the_denominator():
    assert fistool.evaluate(two_rules(Rule(1, 0), Rule(2, 0)), [0.25]) == pytest.approx(0.75 * 50 / 1.75)


def test_type2_interval_by_hand():
    """At 0.25 the degrees are [0.5, 0.75] and [0, 0.25]."""
    x = Variable("x", (0, 1), [("down", "trimf", (0, 0, 1), 1, 0.5), ("up", "trimf", (0, 1, 1), 1, 0.5)])
    y = Variable("y", (0, 100), [("ten", "constant", 10), ("forty", "constant", 40)])
    fis = fistool.sugeno([x], [y], [Rule(1, 1), Rule(2, 2)])
    left, right = fistool.evaluate(fis, {"x": 0.25}, interval=True)
    assert (left["y"], right["y"]) == pytest.approx((10, (0.5 * 10 + 0.25 * 40) / 0.75))
    assert fistool.evaluate(fis, [0.25]) == pytest.approx(15)
    assert "y = 15 (the middle of 10 to 20)" in str(fistool.explain(fis, [0.25]))
    with pytest.raises(ModelError, match="'down'.*lower membership function for gbellmf is not known"):
        fistool.evaluate(fis.with_term("x", "down", shape="gbellmf", params=(1, 2, 0)), [0.25])
    with pytest.raises(ModelError, match="wtaver"):
        fistool.evaluate(fis.replace(defuzz_method="wtsum"), [0.25])

    custom = fistool.loads(fistool.dumps(fis).replace("karnikmendel", "outer"))
    assert fistool.evaluate(custom.with_functions(outer=lambda z, *_: (z.min(), z.max())), [0.25]) == [25]


def test_user_defined_functions(tipper):
    text = fistool.dumps(tipper)
    for old, new in {"gaussmf": "myBell", "'max'": "'myOr'", "'min'": "'myAnd'", "centroid": "myMean"}.items():
        text = text.replace(old, new)
    fis = fistool.loads(text)
    assert fistool.dumps(fis) == text
    with pytest.raises(ModelError, match="user-defined function 'myAnd', 'myOr', 'myMean', 'myBell'.*with_functions"):
        fistool.evaluate(fis, [2, 1])
    supplied = fis.with_functions(
        myBell=lambda x, p: np.exp(-((x - p[1]) ** 2) / (2 * p[0] ** 2)),
        myOr=np.maximum,
        myAnd=np.minimum,
        myMean=lambda y, degrees: y @ degrees / degrees.sum(),
    )
    assert fistool.predict(supplied, [[2, 1], [4, 5]]) == pytest.approx([7.016879143127, 14.458472464309])
    with pytest.raises(ModelError, match="'myMean': expected a result of shape"):
        fistool.evaluate(supplied.with_functions(myMean=lambda y, degrees: y), [2, 1])


@pytest.mark.parametrize(("inputs", "rules"), [(2, 2), (3, 7), (50, 10)])
def test_clustered_gaussians_give_the_product_of_their_degrees(inputs, rules):
    rng = np.random.default_rng(0)
    terms = [[(f"t{k}", "gaussmf", (rng.uniform(0.5, 2), rng.random())) for k in range(rules)] for _ in range(inputs)]
    variables = [Variable(f"x{at}", (0, 1), own) for at, own in enumerate(terms)]
    output = Variable("y", (0, 1), [(f"r{k}", "linear", rng.normal(size=inputs + 1)) for k in range(rules)])
    cells = rng.permuted(np.tile(np.arange(1, rules + 1), (inputs, 1)), axis=1).T
    fis = fistool.sugeno(variables, [output], [Rule(cell, k, 1 / k) for k, cell in enumerate(cells, 1)])
    rows = random_rows(fis, 100)
    for row, output in list(zip(rows, fistool.predict(fis, rows), strict=True))[::20]:
        points, weights = reference.weighted_points(fis, 0, row)
        assert output == pytest.approx(np.average(points, weights=weights), abs=1e-13)
