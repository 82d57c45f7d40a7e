import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fistool
from fistool import FistoolError
from fistool.model import trees
from tests.strategies import systems
from tests.systems import corpus, quietly, random_rows
from tests.training.meaning import assert_same_meaning, controller, extreme_vectors, new_gaps


def test_the_entries_are_the_parameters_by_name(tipper):
    space = fistool.parameters(tipper, freeze=["service", "tip.average"])
    # The shoulders of food are not among them.
    expected = {"food.rancid.c": 1, "food.rancid.d": 3, "food.delicious.a": 7, "food.delicious.b": 9}
    expected |= {f"tip.cheap.{name}": value for name, value in zip("abc", (0, 5, 10), strict=True)}
    expected |= {f"tip.generous.{name}": value for name, value in zip("abc", (20, 25, 30), strict=True)}
    assert dict(zip(space.names, space.values, strict=True)) == expected
    moved = space.system(space.values + 0.5 * (np.array(space.names) == "tip.cheap.b"))
    assert moved == tipper.with_term("tip", "cheap", params=(0, 5.5, 10))
    assert len(fistool.parameters(tipper, freeze=space.names)) == len(fistool.parameters(tipper)) - len(space)


@given(systems(), st.booleans())
def test_every_vector_is_a_system_that_means_the_same(fis, rules):
    space = fistool.parameters(fis, rules=rules)
    assert space.system(space.values) == fis
    assert ((space.lower <= space.values) & (space.values <= space.upper) & (space.lower < space.upper)).all()
    assert np.isfinite([space.lower, space.upper]).all()
    for vector in extreme_vectors(space):
        tuned = space.system(vector)
        assert_same_meaning(fis, tuned, gaps=False)
        assert fistool.loads(quietly(fistool.dumps, tuned)) == tuned


@given(st.data())
def test_no_gap_opens_in_a_thinned_table_of_rules(data):
    full = controller(data.draw(st.sampled_from(["trimf", "trapmf", "gaussmf"])), count=5)
    dropped = data.draw(st.sets(st.integers(0, 24), max_size=12))
    fis = full.with_rules([rule for at, rule in enumerate(full.rules) if at not in dropped])
    space = fistool.parameters(fis, rules=data.draw(st.booleans()))
    for vector in extreme_vectors(space, len(dropped)):
        assert new_gaps(fis, space.system(vector), 500) == 0


@pytest.mark.parametrize("path", corpus("evaluates", "type2")[::6], ids=lambda path: path.name)
def test_real_systems(path):
    fis = quietly(fistool.read, path)
    space = fistool.parameters(fis)
    assert space.system(space.values) == fis
    for vector in list(extreme_vectors(space))[2:4]:
        assert_same_meaning(fis, space.system(vector), gaps=len(fis.rules) < 200)


@pytest.mark.parametrize(
    "fis",
    [
        *(controller(shape) for shape in ("trimf", "trapmf", "gaussmf", "gbellmf", "psigmf")),
        controller(kind="constant"),
        controller(kind="linear", centre=4),
        fistool.to_type2(controller(count=5)),
        fistool.to_type2(controller("gaussmf", count=5)),
    ],
)
@pytest.mark.parametrize("rules", [False, True])
def test_a_symmetric_controller_stays_odd(fis, rules):
    space, middle = fistool.parameters(fis, symmetric=True, rules=rules), fis.inputs[0].midpoint
    assert len(space) < 0.65 * len(fistool.parameters(fis, rules=rules))
    assert space.system(space.values) == fis
    X = np.vstack([random_rows(fis, 50), [middle, middle]])
    # At the bounds a foot can land on a sample, where rounding decides the end of a type-2 interval.
    for vector in list(extreme_vectors(space))[3 * fis.is_type2 :]:
        tuned = space.system(vector)
        assert tuned != fis
        assert_allclose(fistool.evaluate(tuned, X) + fistool.evaluate(tuned, 2 * middle - X), 2 * middle, atol=1e-9)


def test_freezing_one_side_of_a_symmetric_controller_holds_the_other():
    fis = controller()
    space = fistool.parameters(fis, symmetric=True, freeze="error.PS")
    terms = space.system(space.upper).inputs[0].terms
    assert [term.name for term in terms if term in fis.inputs[0].terms] == ["NS", "PS"]


def test_what_is_not_symmetric_is_named():
    fis = controller()
    shifted = controller(centre=5.0).replace(name="second").with_variable("push", name="out")
    shifted = shifted.with_variable("error", name="push").with_variable("change", name="other")
    for broken, cause in [
        (fis.with_term("error", "PS", params=(0, 0.4, 0.7)), "'NS' of 'error' has no mirror image"),
        (fis.with_rules(fis.rules[1:]), "rule 48 has no mirror image"),
        (fis.with_rules([fis.rules[0].replace(consequent=2), *fis.rules[1:]]), "rules . and .* not opposite"),
        (controller(kind="constant", centre=5.0).replace(defuzz_method="wtsum"), "wtsum is odd only about 0"),
        (trees.tree([fis, shifted]), "'push' is fed by 'fis/push', whose range has another middle"),
    ]:
        with pytest.raises(FistoolError, match=cause):
            fistool.parameters(broken, symmetric=True)


def test_conclusions_are_places_in_the_order_of_the_terms(tipper):
    space = fistool.parameters(tipper, rules=True, freeze=["premises", "consequents", "rule2", "rule3.weight"])
    assert dict(zip(space.names, space.values, strict=True)) == {"rule1.weight": 1, "rule1.tip": 1, "rule3.tip": 3}
    rules = space.system([0.5, 2.2, 0.7]).rules
    assert [(rule.consequent, rule.weight) for rule in rules] == [((2,), 0.5), ((2,), 1), ((1,), 1)]


def test_a_tree_is_frozen_by_member_or_by_variable(tipper):
    members = [tipper.replace(name="first"), tipper.replace(name="second").with_variable("tip", name="total")]
    tree = trees.tree(members)
    space = fistool.parameters(tree, freeze=["first", "second/food", "total"])
    assert {name.split(".")[0] for name in space.names} == {"second/service"}
    assert space.system(space.values) == tree
    assert space.system(space.upper).member("first") == members[0]
    with pytest.raises(FistoolError, match="'food' could be any of 'first/food', 'second/food'"):
        fistool.parameters(tree, freeze="food")


def test_a_bad_vector_is_named(tipper):
    space = fistool.parameters(tipper)
    with pytest.raises(FistoolError, match="expected 19 numbers"):
        space.system([1, 2])
    with pytest.raises(FistoolError, match="'service.poor.sigma' is NaN"):
        space.system(space.values * np.nan)
