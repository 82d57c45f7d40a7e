import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import fistool
from fistool import FistoolError, FistoolWarning, Term
from fistool.engine.batch import Pipeline
from fistool.engine.plan import plan_for
from fistool.estimators import AnfisRegressor
from fistool.training.lm import Jacobian
from fistool.training.space.constraints import Inequalities
from fistool.training.space.search_space import SearchSpace
from tests.codegen.samples import foreign_features
from tests.strategies import systems
from tests.systems import quietly, random_rows
from tests.training.helpers import rmse, wave
from tests.training.meaning import assert_same_meaning, controller

SEARCHES = ["cmaes", "pso", "ga"]


def chain():
    first = controller(count=3)
    second = controller("gaussmf", "linear", 3).replace(name="second")
    return fistool.tree([first, second.with_variable("push", name="out").with_variable("error", name="push")])


def relative(fis, seed=1, **options):
    """Another system of the same form, which training could reach."""
    space = fistool.parameters(fis, **options)
    return space.system(space.values + 0.25 * space.scales * np.random.default_rng(seed).normal(size=len(space)))


def rows_of(fis, count=300, seed=0):
    X = random_rows(fis, count, seed)
    return X, fistool.predict(fis, X, out_of_range="ignore")


KINDS = {
    "triangles": controller(count=5),
    "bells": controller("gbellmf", count=3).replace(imp_method="prod", agg_method="probor"),
    "type-2": fistool.to_type2(controller(count=3)),
    "type-2 Sugeno": fistool.to_type2(controller("gaussmf", "linear", 3)),
    "tree": chain(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_jacobian_is_that_of_evaluate(kind):
    plan = plan_for(fis := relative(KINDS[kind]))
    space, X = SearchSpace(plan, None, symmetric=False, rules=False), random_rows(fis, 20)
    slots = np.unique(space.slopes.nonzero()[0])

    def outputs(slot, change):
        numbers = plan.numbers + change * (np.arange(len(plan.numbers)) == slot)
        return fistool.evaluate(plan._replace(numbers=numbers).system(), X, out_of_range="ignore").T

    expected = [(outputs(slot, 0) - outputs(slot, -1e-7)) / 1e-7 for slot in slots]
    with np.errstate(all="ignore"):
        found = Jacobian(plan, Pipeline(plan), slots, space.number_scales[slots]).at(X.T)
    assert_allclose(found, expected, atol=1e-4)


def test_a_step_within_inequalities():
    # The point of x + y <= 1, y >= 0.75 that is nearest to (2, 1), where y counts four times.
    limits = Inequalities(np.array([[0, 1], [1, 1]]), np.array([[-1.0, -1], [1, 0]]), np.array([1, -0.75]))
    assert_allclose(limits.nearest(np.array([2.0, 1]), lambda v: (v.T / [1, 4]).T), [0.25, 0.75], atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_lm_recovers_a_system_of_the_same_form(kind):
    start, truth = KINDS[kind], relative(KINDS[kind])
    result = quietly(fistool.train, start, *rows_of(truth), epochs=25)
    others = rows_of(truth, seed=1)
    assert rmse(result.fis, *others) < 0.15 * rmse(start, *others)
    assert result.train_rmse == pytest.approx(result.history.train_rmse[result.best_epoch - 1])
    for before, after in zip(start.systems, result.fis.systems, strict=True):
        assert_same_meaning(before, after)
    assert fistool.loads(fistool.dumps(result.fis)) == result.fis
    if "type-2" in kind:
        assert result.fis.inputs[0].terms[1].lower_lag != start.inputs[0].terms[1].lower_lag


def test_lm_moves_a_steep_edge_that_no_row_lies_on():
    def switch(place):
        terms = [("off", "trapmf", (-1, 0, place, place + 0.01)), ("on", "trapmf", (place, place + 0.01, 10, 11))]
        x, y = fistool.Variable("x", (0, 10), terms), fistool.Variable.partition("y", (0, 10), 2)
        return fistool.mamdani([x], [y], [fistool.Rule(1, 1), fistool.Rule(2, 2)])

    X = np.linspace(0, 10, 50)[:, None]
    start, y = switch(4), fistool.predict(switch(5.5), X)
    assert fistool.train(start, X, y).train_rmse < 0.1 * rmse(start, X, y)
    assert fistool.train(start, X, y, freeze="premises").stop_reason == "converged"


@settings(max_examples=25)
@given(systems())
def test_whatever_evaluates_trains_and_gets_no_worse(fis):
    X = random_rows(fis, 40)
    y = 0.8 * (own := quietly(fistool.evaluate, fis, X)) + 0.1 * X[:, :1]
    result = quietly(fistool.train, fis, X, y, epochs=2)
    assert_same_meaning(fis, result.fis, gaps=False)
    if len(fis.outputs) == 1:
        assert result.train_rmse <= np.sqrt(np.mean((own - y) ** 2)) * (1 + 1e-9)


@pytest.mark.parametrize("defuzzifier", ["mom", "bisector", "mom_first"])
def test_an_output_that_jumps_is_searched(defuzzifier):
    start = controller(count=3).replace(defuzz_method=defuzzifier)
    X, y = rows_of(relative(start), 150)
    assert fistool.train(start, X, y, epochs=30).train_rmse < 0.6 * rmse(start, X, y)
    with pytest.raises(FistoolError, match=f"the defuzzifier {defuzzifier} has none"):
        fistool.train(start, X, y, method="lm")


@pytest.mark.parametrize("method", SEARCHES)
def test_a_search_on_a_sugeno_system_solves_the_consequents(method):
    X, y = wave(150)
    start, options = fistool.generate(X, y), {"method": method, "epochs": 6, "population": 8}
    solved = fistool.train(start, X, y, freeze="premises", **options)
    searched = fistool.train(start, X, y, freeze="input2", **options)
    assert solved.train_rmse == pytest.approx(
        fistool.train(start, X, y, method="hybrid", epochs=1).train_rmse, rel=0.05
    )
    assert searched.train_rmse < 0.9 * solved.train_rmse
    assert searched.fis.inputs[1] == start.inputs[1]


@pytest.mark.parametrize("method", ["lm", *SEARCHES])
def test_validation_and_ctrl_c(method):
    def interrupt(epoch):
        if epoch.epoch == 3:
            raise KeyboardInterrupt

    start = controller(count=3)
    rows, checking = (rows_of(relative(start), 80, seed) for seed in (0, 1))
    options = {"method": method, "validation": checking, "population": 10}
    result = fistool.train(start, *rows, callback=interrupt, **options)
    assert (result.fis, result.stop_reason) == (fistool.train(start, *rows, epochs=3, **options).fis, "interrupted")
    assert result.validation_rmse == pytest.approx(min(rmse(start, *checking), *result.history.validation_rmse))


@pytest.mark.parametrize("kind", ["mamdani", "constant"])
def test_symmetric_training_ignores_an_offset(kind):
    start = controller(kind=kind, count=5)
    X, y = rows_of(relative(start, symmetric=True))
    assert "symmetric=True prevents that" in str(fistool.train(start, X, y + 0.05, epochs=2))
    tuned = fistool.train(start, X, y + 0.05, symmetric=True).fis
    assert fistool.predict(tuned, [[0, 0]]) == pytest.approx(0, abs=1e-12)
    assert rmse(tuned, X, y) < 0.5 * rmse(start, X, y)


def test_data_far_outside_the_ranges_are_pointed_out(tipper):
    X, y = rows_of(tipper, 50)
    with pytest.warns(FistoolWarning, match=r"'tip' is far outside its range \[0 30\] in 50 rows"):
        fistool.train(tipper, X, 100 * y, epochs=1)
    with pytest.warns(FistoolWarning, match="'food' is far outside"):
        fistool.train(tipper, X * [1, 10], y, epochs=1)


def test_the_estimator_and_the_command_take_a_mamdani_system(cli, tmp_path):
    start = controller(count=3)
    X, y = rows_of(relative(start))
    expected = fistool.train(start, X, y).fis
    assert AnfisRegressor(start).fit(X, y).fis_ == expected
    fistool.write(start, tmp_path / "pd.fis")
    np.savetxt(tmp_path / "rows.txt", np.column_stack([X, y]))
    result = cli("train", tmp_path / "rows.txt", "--fis", tmp_path / "pd.fis")
    assert fistool.loads(result.stdout) == expected
    assert "--symmetric prevents that" in result.stderr


def test_the_estimator_takes_a_tree_with_a_frozen_member():
    X, y = rows_of(relative(tree := chain(), freeze="fis"))
    model = AnfisRegressor(tree, freeze="fis", epochs=10).fit(X, y)
    assert model.fis_.member("fis") == tree.member("fis")
    assert model.score(X, y) > 0.999


@pytest.mark.parametrize(
    "fis", [fis for fis in foreign_features() if len(fis.outputs) == 2], ids=lambda fis: fis.defuzz_method
)
def test_features_from_other_programs(fis):
    terms = [Term("low", "trimf", (-2, 0, 3), height=0.8), Term("high", "gaussmf", (1, 3))]
    fis = fis.with_variable("a", terms=[*terms, *fis.inputs[0].terms[2:]])
    fis = fis.with_rules([*fis.rules, "if a is low or b is dome and not(a is high) then y is #3 and z is #2"])
    X = 1.1 * random_rows(fis, 200)
    X = X[np.isfinite(fistool.evaluate(fis, X, out_of_range="ignore")).all(axis=1)]
    y = fistool.evaluate(relative(fis), X, out_of_range="ignore")
    tuned = quietly(fistool.train, fis, X, y, epochs=20).fis
    assert tuned.inputs[0].terms[2:] == fis.inputs[0].terms[2:]
    assert rmse(tuned, X, y) < 0.3 * rmse(fis, X, y)


@pytest.mark.parametrize("classes", [("cold", "hot"), (0.5, 1.5)])
def test_a_classifier_is_trained_on_the_names_of_its_classes(classes):
    x = np.linspace(0, 1, 60)[:, None]
    start, y = (
        fistool.learn(x, np.where(x[:, 0] > 0.5, *classes), task="classification").fis,
        np.where(x[:, 0] > 0.4, *classes),
    )
    tuned = fistool.train(start, x, y, epochs=15).fis
    assert tuned.outputs == start.outputs
    assert np.mean(fistool.predict(tuned, x) == y) > np.mean(fistool.predict(start, x) == y)


def test_a_generated_system_has_no_symmetry_to_lose():
    x = np.linspace(-1, 1, 30)
    assert "symmetr" not in str(fistool.train(fistool.generate(x, x), x, x + x**2, epochs=2))
