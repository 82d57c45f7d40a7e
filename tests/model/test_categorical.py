"""Being categorical is a stated property of a variable, which files and edits keep."""

import pickle
import runpy
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fistool
from fistool import DataError, FistoolError, FistoolWarning, ModelError, Variable
from fistool.model.categories import categories, category_input, class_output, plain_codes

RELEASED = Path(__file__).parents[1] / "released" / "0.2.0"
SUFFIXES = [".fis", ".fistree", ".fll", ".fcl"]


def saved(fis, path):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* cannot hold sampling")
        fistool.write(fis, path)
    return fistool.read(path)


def classifier(labels=("a", "b", "c")):
    rules = [[at, at, 1, 1] for at in range(1, len(labels) + 1)]
    inputs, outputs = [category_input("x", plain_codes(labels))], [class_output("y", labels)]
    return fistool.mamdani(inputs, outputs, rules, defuzz_method="som")


def stated(fis):
    return [variable.categorical for variable in fis.inputs + fis.outputs]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("others", [[], [("up", "trimf", [0, 0.5, 1])], [("one", "trapmf", [0.5, 0.999, 1.001, 1.5])]])
def test_a_dead_band_is_no_category(others, suffix, tmp_path):
    terms = [("zero", "trapmf", [-0.5, -0.001, 0.001, 0.5]), *others]
    rules = [[at, at, 1, 1] for at in range(1, len(terms) + 1)]
    fis = fistool.mamdani([Variable("x", (-1, 1), terms)], [Variable("u", (-1, 1), terms)], rules)
    for system in fis, saved(fis, tmp_path / f"band{suffix}"):
        assert stated(system) == [False, False]
        answers = fistool.predict(system, pd.DataFrame({"x": [-0.2, 0.3]}))
        assert answers.tolist() == fistool.evaluate(system, [[-0.2], [0.3]])[:, 0].tolist()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_keeps_categories(suffix, tmp_path):
    assert fistool.predict(saved(classifier(), tmp_path / f"abc{suffix}"), {"x": ["c", "a"]}).tolist() == ["c", "a"]


def test_a_file_says_what_its_layout_does_not_show(tmp_path):
    lookalike = classifier().with_variable("x", categorical=False).with_variable("y", categorical=False)
    widened = classifier().with_variable("x", range=(0, 4))
    for fis, expected in (lookalike, [False, False]), (widened, [True, True]):
        assert stated(fis) == expected
        assert saved(fis, tmp_path / "a.fis") == saved(fis, tmp_path / "a.fistree") == fis
        assert fistool.loads(fistool.dumps(fis).replace("\n", "\r\n")) == pickle.loads(pickle.dumps(fis)) == fis
        with pytest.warns(FistoolWarning, match="cannot say whether '[xy]' is categorical"):
            fistool.write(fis, tmp_path / "a.fll")
    assert "Categorical" not in fistool.dumps(classifier())


def test_edits_keep_the_property():
    fis = classifier().with_term("x", "b", name="bee").with_variable("y", name="kind").replace(defuzz_method="centroid")
    for each in fis, fistool.to_type2(fis), fistool.to_type1(fistool.to_type2(fis)):
        assert [categories(variable) for variable in each.inputs] == [{"a": 1, "bee": 2, "c": 3}]
        assert stated(fistool.loads(fistool.dumps(each))) == [True, True]
    assert stated(fistool.to_sugeno(fis)) == [True, False]


def test_training_and_tuning_keep_the_categories():
    X = pd.DataFrame({"fuel": ["gas", "oil", "coal"] * 20, "load": np.linspace(0, 1, 60)})
    y = X.load + X.fuel.map({"gas": 0, "oil": 2, "coal": 5})
    fis = fistool.learn(X, y, max_rules=4, consequent="constant").fis
    trained = [fistool.train(fis, X, y + 1, epochs=2, method=method).fis for method in ("lm", "backprop")]
    tuned = fistool.tune(fis, lambda f: abs(f(2, 0.5) - 3), evaluations=60).fis
    for each in *trained, tuned:
        assert each.inputs[0] == fis.inputs[0]
        assert list(categories(each.inputs[0])) == ["coal", "gas", "oil"]


@pytest.mark.parametrize(("variable", "term"), [("x", "a"), ("x", "b"), ("y", "c")])
def test_an_edit_that_spoils_a_category_is_refused(variable, term):
    with pytest.raises(ModelError, match=f"'{variable}' is categorical, so its term '{term}' .* categorical=False"):
        classifier().with_term(variable, term, params=[0, 1, 2, 3])
    plain = classifier().with_variable(variable, categorical=False).with_term(variable, term, params=[0, 1, 2, 3])
    assert stated(plain) == [variable != "x", variable != "y"]


def test_categories_stay_in_the_order_of_their_codes():
    fis = classifier()
    with pytest.raises(ModelError, match="in the order of their codes"):
        fis.with_variable("x", terms=fis.inputs[0].terms[::-1])


@given(st.integers(-500, 500), st.sampled_from([0.05, 0.25, 1, 3, 490]), st.sets(st.integers(0, 100), min_size=2))
def test_numbers_in_equal_steps_are_their_own_codes(first, step, counts):
    numbers = [round(first + step * count, 2) for count in sorted(counts)]
    fis = fistool.loads(fistool.dumps(classifier(list(map(str, numbers)))))
    assert list(categories(fis.inputs[0]).values()) == list(categories(fis.outputs[0]).values()) == numbers
    np.testing.assert_allclose(fistool.evaluate(fis, np.array(numbers)[:, None])[:, 0], numbers, atol=1e-9)


def engines(cylinders):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"cylinders": rng.choice(cylinders, 200), "weight": rng.uniform(0, 10, 200)})
    y = 3 * X.cylinders + X.weight
    X.loc[:2, "cylinders"], y[:3] = np.nan, 40 + X.weight[:3]
    return X, y


@pytest.mark.parametrize("cylinders", [[4.0, 6, 8], [0.5, 1.5, 6]])
@pytest.mark.parametrize("make", [fistool.learn, lambda X, y: fistool.fit(X, y, max_rules=1)])
def test_a_column_of_numbers_means_the_same_by_every_route(make, cylinders, tmp_path):
    X, y = engines(cylinders)
    fis = make(X if cylinders[0] == 4 else X.astype({"cylinders": "category"}), y).fis
    assert set(cylinders) < set(categories(fis.inputs[0]).values())
    rows = [[each, 5.0] for each in cylinders]
    expected = fistool.predict(fis, pd.DataFrame(rows, columns=X.columns))
    np.testing.assert_allclose(expected, 3 * np.array(cylinders) + 5, atol=0.3 if fis.type == "sugeno" else 3)
    fistool.export(fis, tmp_path / "engine.py")
    exported = runpy.run_path(str(tmp_path / "engine.py"))["evaluate"]
    as_matlab_has_it = fis.replace(inputs=[replace(each, categorical=False) for each in fis.inputs])
    for system in fis, as_matlab_has_it, saved(fis, tmp_path / "engine.fll"):
        np.testing.assert_allclose(fistool.evaluate(system, rows)[:, 0], expected)
    np.testing.assert_allclose([exported(*row) for row in rows], expected)


def test_numbers_too_close_to_be_codes_are_refused():
    X = pd.DataFrame({"dose": pd.Categorical([0.001, 0.002, 0.1] * 10)})
    with pytest.raises(DataError, match=r"'dose' has the category 0\.002, but .* plain numbers"):
        fistool.fit(X, np.arange(30) % 3)


@pytest.mark.parametrize(("name", "options"), [("old.m", {}), ("old.csv", {"table": 3}), ("old.fll", {})])
def test_numbers_with_other_codes_go_to_no_program_that_would_misread_them(name, options, tmp_path):
    write = fistool.write if name.endswith(".fll") else fistool.export
    with pytest.raises(FistoolError, match="'doors' has the code 6 for 2, .* fit the system again"):
        write(fistool.read(RELEASED / "fitted_gaps.fis"), tmp_path / name, **options)


@pytest.mark.parametrize("is_tree", [False, True])
def test_code_takes_the_gaps_and_the_numbers_of_a_released_system(is_tree, tmp_path):
    """0.2.0 gave 2, 4 and 5 doors the codes 6, 23.81 and 36, and an empty cell 31.51."""
    fis = fistool.read(RELEASED / "fitted_gaps.fis")
    plain = fis.replace(inputs=[replace(each, categorical=False) for each in fis.inputs])
    expected = fistool.evaluate(plain, [[1, 0, code, 5] for code in (6, 23.81, 36, 31.51, 6)])[:, 0]
    system, rows = fistool.tree([fis]) if is_tree else fis, [[1, 0, doors, 5] for doors in (2, 4, 5, np.nan, 6)]
    fistool.export(system, tmp_path / "old.py")
    routes = [runpy.run_path(str(tmp_path / "old.py"))["evaluate"], *([] if is_tree else [fistool.compile(system)])]
    for route in *routes, lambda *row: fistool.evaluate(system, row)[0]:
        np.testing.assert_allclose([route(*row) for row in rows], expected)
