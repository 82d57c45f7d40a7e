"""To and from scikit-fuzzy's control systems, against its own answers."""

import numpy as np
import pytest
import skfuzzy
from skfuzzy import control

import fistool
from fistool import FistoolWarning, ModelError, Term
from tests.systems import quietly, random_rows

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def heating(step=0.05, method="centroid"):
    cold, damp = (control.Antecedent(np.arange(0, 10 + step / 2, step), name) for name in ("cold", "damp"))
    heat, fan = (control.Consequent(np.arange(-5, 25 + step / 2, step), name, method) for name in ("heat", "fan"))
    for variable in cold, damp, heat, fan:
        variable.automf(names=["low", "fair", "high"])
    damp["fair"] = skfuzzy.gaussmf(damp.universe, 5, 2)
    rules = [
        control.Rule(cold["low"] | (damp["low"] & ~cold["high"]), [heat["low"], fan["high"] % 0.5]),
        control.Rule(cold["fair"] & damp["fair"], heat["fair"], and_func=lambda a, b: a * b),
        control.Rule(~(cold["low"] | cold["fair"]) | damp["high"], heat["high"]),
        control.Rule(heat["high"] | heat["fair"], fan["low"]),
    ]
    return control.ControlSystem(rules)


def one_rule(universe, degrees, weight=1.0):
    x, y = control.Antecedent(np.arange(11), "x"), control.Consequent(universe, "y")
    x["low"], y["some"] = skfuzzy.trimf(x.universe, [0, 0, 10]), degrees
    return control.ControlSystem([control.Rule(x["low"], y["some"] % weight)])


def test_a_weight_above_one_is_refused():
    with pytest.raises(ModelError, match="rule 1: expected a weight from 0 to 1, found 2"):
        fistool.from_skfuzzy(one_rule(np.arange(3), np.array([0, 1, 0]), 2))


def test_a_degree_may_pass_one_by_rounding():
    fis = fistool.from_skfuzzy(one_rule(np.arange(3), np.array([0, 1 + 1e-9, -1e-9])))
    assert fistool.evaluate(fis, [5]) == pytest.approx([1])


@pytest.mark.parametrize("universe", [np.arange(20_001), np.array([0, 1002, 1003, 1004, 20_000])])
def test_a_narrow_term_on_a_wide_universe_is_not_missed(universe):
    fis = fistool.from_skfuzzy(one_rule(universe, 1.0 * (universe == 1003)))
    assert fistool.evaluate(fis, [5]) == pytest.approx([1003])


def simulated(system, fis, rows):
    simulation, found = control.ControlSystemSimulation(system), []
    for row in rows:
        simulation.inputs(dict(zip(fis.input_names, row, strict=True)))
        simulation.compute()
        found.append([simulation.output.get(name, np.nan) for name in fis.output_names])
    return np.array(found)


@pytest.mark.parametrize(
    ("step", "method", "tolerance"),
    [(0.05, "centroid", 2e-5), (0.5, "centroid", 2e-3), *((0.05, each, 2e-3) for each in ("bisector", "som", "lom"))],
)
def test_an_imported_system_answers_as_scikit_fuzzy_does(step, method, tolerance):
    fis = fistool.from_skfuzzy(system := heating(step, method))
    rows = random_rows(fis, 12) * 1.2 - 1  # some are outside, and clipped
    np.testing.assert_allclose(fistool.evaluate(fis, rows), simulated(system, fis, rows), atol=30 * tolerance)


def test_triangles_are_recognised():
    fis = fistool.from_skfuzzy(control.ControlSystemSimulation(heating(1)))
    assert fis.inputs[0].terms[:2] == (Term("low", "linzmf", (0, 5)), Term("fair", "trimf", (0, 5, 10)))


def test_an_exported_system_answers_as_fistool_does(tipper):
    rules = [
        *tipper.rules,
        "if service is very good and not(food is rancid or food is delicious) then tip is not cheap (0.1)",
    ]
    fis = tipper.with_rules(rules).replace(and_method="prod", or_method="probor")
    fis = fis.with_term("food", "rancid", params=(1, 1, 2, 3))
    rows = [*random_rows(fis, 10), [5, 0.999], [5, 1]]
    found = simulated(quietly(fistool.to_skfuzzy, fis), fis, rows)
    np.testing.assert_allclose(found, fistool.evaluate(fis, rows, samples=10_001), atol=30 * 5e-4)


def test_an_exported_system_has_the_graphs_that_scikit_fuzzy_would_build(tipper):
    nested = "if (service is poor or food is rancid) and (service is good or food is delicious) then tip is cheap"
    ours = quietly(fistool.to_skfuzzy, tipper.with_rules([*tipper.rules, nested]))
    theirs = control.ControlSystem(ours.rules)
    assert (list(ours.graph), list(ours.graph.edges)) == (list(theirs.graph), list(theirs.graph.edges))
    assert (ours.graph_n[0].adj, ours.graph_n[1]) == (theirs.graph_n[0].adj, theirs.graph_n[1])


def test_what_scikit_fuzzy_lacks_is_refused_until_it_is_accepted(tipper):
    with pytest.raises(ModelError, match="the implication 'prod'; approximate=True"):
        fistool.to_skfuzzy(tipper.replace(imp_method="prod"))
    with pytest.warns(FistoolWarning, match="'tip' moves by up to"):
        fistool.to_skfuzzy(tipper.replace(imp_method="prod"), approximate=True)
    with pytest.raises(ModelError, match="Sugeno"):
        fistool.to_skfuzzy(fistool.to_sugeno(tipper))
    with pytest.warns(FistoolWarning, match="leaves out 'service'.*no output where no rule fires"):
        fistool.to_skfuzzy(tipper.with_rules("if food is rancid then tip is cheap"))


def test_what_fistool_lacks_is_refused():
    system = heating(1)
    next(iter(system.rules)).or_func = lambda a, b: (a + b) / 2
    with pytest.raises(ModelError, match="the or_func '<lambda>'"):
        fistool.from_skfuzzy(system)
    with pytest.raises(ModelError, match="expected a skfuzzy.control.ControlSystem"):
        fistool.from_skfuzzy("tipper.fis")
