"""Categories and classes, by name, through every interface."""

import json
import re
import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fistool
from fistool import DataError, FistoolWarning, Variable
from fistool.model.categories import categories, category_input, class_output, plain_codes
from tests.tables.files import table_of

RULES = """if colour is red then fruit is apple
if colour is not red then fruit is pear (0.25)
if size is large and colour is not green then fruit is "=melon" (0.8)"""


@pytest.fixture
def fruit():
    inputs = [
        category_input("colour", plain_codes(["green", "red", "missing"])),
        Variable.partition("size", (0, 10), ["small", "large"]),
    ]
    outputs = [class_output("fruit", ["apple", "pear", "=melon"])]
    methods = {"and_method": "prod", "imp_method": "prod", "agg_method": "sum", "defuzz_method": "som"}
    return fistool.loads(fistool.dumps(fistool.mamdani(inputs, outputs, RULES, **methods)))


def patients(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.uniform(20, 80, rows).round(), "pain": rng.choice(["dull", "sharp", "none", None], rows)}
    )
    X["smokes"], X["ward"] = rng.random(rows) < 0.5, pd.Categorical(rng.choice([4, 6, 8], rows))
    return X, rng


@pytest.mark.parametrize("shape", ["trimf", "trapmf"])
def test_terms_drawn_by_hand_are_no_categories(shape):
    assert not categories(Variable.partition("sex", (1, 2), ["male", "female"], shape))
    for top, foot in (0, 0), (0, 0.5), (0.001, 0.001), (0.01, 0.5), (0.5, 0.5):
        terms = [(f"t{at}", "trapmf", [at - foot, at - top, at + top, at + foot]) for at in (1, 2)]
        assert not categories(Variable("sex", (1, 2), terms))


@pytest.mark.parametrize(
    "labels", [["-1", "1"], ["3", "5", "9"], ["10", "500"], ["1", "2", "500"], list("abcdefg"), ["False", "True"]]
)
def test_each_class_is_answered_with_its_exact_code(labels):
    output, count = class_output("y", labels), len(labels)
    rules = [fistool.Rule([at], [at]) for at in range(1, count + 1)]
    fis = fistool.mamdani([category_input("x", plain_codes(labels))], [output], rules, defuzz_method="som")
    answers = fistool.evaluate(fis, {"x": labels})["y"]
    np.testing.assert_allclose(answers, list(categories(output).values()), atol=1e-12)


def test_names_are_taken_in_every_form(fruit):
    frame = pd.DataFrame({"size": [9, 9, 9, 1], "colour": ["red", " Green", None, np.nan]})
    rows, expected = frame[["colour", "size"]], ["apple", "pear", "=melon", "pear"]
    forms = frame, frame.astype({"colour": "category"}), pa.Table.from_pandas(frame), frame.to_dict("list")
    for form in (*forms, frame.to_dict("records"), rows.to_numpy(), rows.to_numpy().tolist()):
        assert fistool.predict(fruit, form).tolist() == expected
    assert fistool.predict(fruit, np.array([[2, 9], [1, 9], [np.nan, 9], [1, np.nan]])).tolist() == [
        *expected[:3],
        None,
    ]
    assert (
        fistool.evaluate(fruit, ["green", 9]) == fistool.evaluate(fruit, {"size": 9, "colour": "green"})["fruit"] == 2
    )
    with pytest.raises(DataError, match=r"'colour' has no category 'gren' \(did you mean 'green'\?\); it has 'green'"):
        fistool.evaluate(fruit, ["gren", 9])


def test_a_number_names_its_own_category_and_no_other():
    x = category_input("x", plain_codes(["4", "8", "many"]))
    fis = fistool.sugeno([x], [Variable.partition("y", (1, 3), 3, "constant")], [[at, at, 1, 1] for at in (1, 2, 3)])
    assert fistool.evaluate(fis, {"x": [8, "4", 4.0, "many"]})["y"].tolist() == [2, 1, 1, 3]
    with pytest.raises(DataError, match="no category '9'"):
        fistool.evaluate(fis, {"x": 9})


def test_floats_are_codes_for_compile_and_surfaces(fruit):
    assert fistool.evaluate(fruit, {"colour": np.array([1.1, 1.9]), "size": 0})["fruit"].tolist() == [2, 1]


def test_explain_gives_the_votes(fruit):
    explanation = fistool.explain(fruit, {"colour": "red", "size": 5})
    (output,) = explanation.as_dict()["outputs"]
    assert (explanation.classes, output["for"], output["against"]) == ({"fruit": "apple"}, [1], [3])
    assert output["shares"] == pytest.approx({"apple": 1 / 1.4, "pear": 0, "=melon": 0.4 / 1.4})
    lines = [" ".join(line.split()) for line in str(explanation).splitlines()]
    assert (lines[0], lines[-1]) == ("colour = red", "fruit = apple (apple 71.4%, =melon 28.6%)")
    assert "1 1 71.4% for if colour is red then fruit is apple" in lines


def test_a_middle_class_has_no_more_share_than_its_votes(fruit):
    (output,) = fistool.explain(fruit, {"colour": "missing", "size": 5}).as_dict()["outputs"]
    assert output["shares"] == pytest.approx({"apple": 0, "pear": 0.25 / 0.65, "=melon": 0.4 / 0.65})


def test_eval_takes_and_prints_names(fruit, cli, tmp_path):
    model, rows = tmp_path / "fruit.fis", tmp_path / "rows.csv"
    fistool.write(fruit, model)
    assert (
        cli("eval", model, "colour=RED", "size=2").stdout == cli("eval", model, "red", "2").stdout == "fruit = apple\n"
    )
    rows.write_text("size;colour\n9,5;red\n9;NA\n;green\n")
    assert cli("eval", model, rows).stdout == "size,colour,fruit\n9.5,red,apple\n9,NA,'=melon\n,green,\n"
    assert [row["fruit"] for row in json.loads(cli("eval", model, rows, "--json").stdout)] == ["apple", "=melon", None]
    rows.write_text("size,colour\n9,red\n9,blue\n")
    assert "line 3, column 'colour': 'colour' has no category 'blue'" in cli("eval", model, rows).stderr


def test_learn_takes_columns_as_they_stand():
    (X, _), (new, _) = patients(), patients(seed=1)

    def truth(X):
        return np.where(X.pain.isna() | (X.smokes & (X.ward == 6)), "sick", "well")

    fis = fistool.loads(fistool.dumps(fistool.learn(X, truth(X)).fis))
    assert [list(categories(each)) for each in fis.inputs] == [
        ["dull", "none", "sharp", "missing"],
        ["False", "True"],
        ["4", "6", "8"],
    ]
    assert (fistool.predict(fis, new) == truth(new)).all()


def test_a_few_whole_numbers_written_as_text_are_classes():
    fis = fistool.learn(np.arange(40.0), ["007"] * 20 + ["010"] * 20).fis
    assert categories(fis.outputs[0]) == {"007": 7, "010": 10}


def test_words_in_any_letter_case_are_one_category_and_one_class():
    fis = fistool.learn(["yes", "no", "Yes", "NO", "yes", "no"] * 10, ["Ill", "ok", "ill", "ok", "ill", "OK"] * 10).fis
    assert [[term.name for term in each.terms] for each in fis.inputs + fis.outputs] == [["no", "yes"], ["ill", "ok"]]


@pytest.mark.parametrize("symbols", [["AA", "Aa", "aa"], ["AABBCC", "AaBbCc", "aabbcc"]])
def test_symbols_that_differ_in_case_stay_apart(symbols):
    with pytest.warns(FistoolWarning, match="'gene': 'AA.* are kept apart"):
        fis = fistool.learn(symbols * 10, [5.5, 3, 1] * 10, input_names=["gene"]).fis
    assert [term.name for term in fis.inputs[0].terms] == symbols


def test_a_file_s_booleans_and_mixed_levels_are_categories():
    rows = [(pet, kids, pet == "TRUE" and kids == "3+") for pet in ("TRUE", "FALSE") for kids in ("0", "1", "3+")]
    table = table_of("pet,kids,busy\n" + "".join(f"{pet},{kids},{busy}\n" for pet, kids, busy in rows * 10))
    data = table.dataset(labels=True, categories=True)
    fis = fistool.learn(data.X, data.y, input_names=data.input_names, output_names=data.target_names).fis
    names = [[term.name for term in each.terms] for each in fis.inputs + fis.outputs]
    assert names == [["FALSE", "TRUE"], ["0", "1", "3+"], ["false", "true"]]
    assert fistool.score(fis, *table.dataset(fis=fis, labels=True)[:2]).accuracy == 1
    with pytest.raises(DataError, match="line 5, column 'kids': expected a number, found 'l'"):
        table_of("kids,y\n0,1\n1,2\n1,2\nl,2\n").dataset(categories=True)


def test_check_finds_no_fault_in_the_terms_that_short_rules_leave_unused():
    X = pd.DataFrame({"age": np.arange(90.0), "ward": ["a", "b", "c"] * 30})
    for y in np.where((X.age > 60) & (X.ward == "a"), "ill", "well"), X.age + 30 * (X.ward == "a"):
        findings = fistool.check(fistool.learn(X, y, max_rules=3).fis)
        assert "unused-term" in [each.kind for each in findings]
        assert {each.severity for each in findings} == {"note"}


def test_fit_gives_each_category_its_own_effect():
    def truth(X):
        pain, ward = X.pain.fillna("").map({"dull": 3, "none": 0, "sharp": 9, "": -2}), X.ward.map({4: 0, 6: 5, 8: 1})
        return pain + ward.astype(float) + 2 * X.smokes + X.age / 10

    (X, rng), (new, _) = patients(), patients(seed=1)
    y, checking = truth(X) + rng.normal(0, 0.2, len(X)), (new.iloc[:, ::-1], truth(new))
    result = fistool.fit(X, y, max_rules=2, validation=checking)
    fis = fistool.loads(fistool.dumps(result.fis))
    assert list(categories(fis.inputs[1])) == ["missing", "none", "dull", "sharp"]
    errors = fistool.predict(fis, new) - truth(new)
    assert result.validation_rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result.validation_rmse < 0.1
    tuned = fistool.train(fis, X.iloc[:, ::-1], y + 1, epochs=2).fis
    assert np.mean(fistool.predict(tuned, new) - truth(new)) == pytest.approx(1, abs=0.1)
    with pytest.raises(DataError, match="'name' has 200 categories in 200 rows"):
        fistool.fit(X.assign(name=[f"p{at}" for at in range(200)]), y)


@pytest.mark.parametrize("command", ["learn", "train"])
def test_a_table_of_text_is_classified(command, cli, tmp_path):
    (X, _), data, model = patients(), tmp_path / "patients.csv", tmp_path / "rules.fis"
    X["grade"] = np.resize([0, 1, 2, np.nan], len(X))
    X.assign(state=np.where((X.pain == "sharp") | X.grade.isna(), "sick", "well")).to_csv(data, index=False)
    summary = json.loads(cli(command, data, "-o", model, "--json").stdout)
    assert (summary["inputs"], summary["accuracy"]) == (["pain", "grade"], 1)
    rows = json.loads(cli("eval", model, data, "--json").stdout)
    assert [row["state"] for row in rows] == [row["state_2"] for row in rows]
    assert "state = sick (sick " in cli("explain", model, "pain=sharp", "grade=1").stdout
    assert "100.0% right" in cli(command, data, "--fis", model).stderr


@pytest.mark.parametrize(
    "last", [[f"k{at % 13}" for at in range(24)], ["leak", "", "", "jam", "", ""] * 4, ["x", ""] * 12]
)
def test_a_last_column_of_varied_or_sparse_text_is_not_passed_over(last, tmp_path):
    path = tmp_path / "faults.csv"
    pd.DataFrame({"load": np.arange(24) * 1.5, "heat": np.arange(24) % 7, "fault": last}).to_csv(path, index=False)
    with pytest.raises(DataError, match="column 'fault': expected numbers in the target"):
        fistool.read_table(path).dataset()
    assert fistool.read_table(path).dataset(labels=True, missing="keep").target_names == ("fault",)


def test_train_tests_on_rows_with_categories(cli, tmp_path):
    (X, _), data = patients(), tmp_path / "patients.csv"
    X.loc[:19, "pain"] = [f"odd{at}" for at in range(20)]
    X.assign(state=np.where(X.pain == "sharp", "sick", "well")).to_csv(data, index=False)
    result = cli("train", data, "--test", "30%")
    assert "so no category's condition is met in" in result.stderr
    assert "On the test rows:" in result.stderr
    assert "has no part in learning rules for classes" in cli("train", data, "--coverage", "80%").stderr
    X.assign(days=X.age / 10 + 5 * (X.pain == "sharp")).to_csv(data, index=False)
    options = "--max-rules", 1, "--test", "30%", "--predictions", tmp_path / "days.csv", "--json"
    summary = json.loads(cli("train", data, *options).stdout)
    assert summary["inputs"] == ["age", "pain", "smokes", "ward"]
    assert summary["test_rmse"] < summary["test_baseline"]["mean_rmses"][0] / 3
    assert "odd0" in set(pd.read_csv(tmp_path / "days.csv").pain)


def test_the_command_takes_words_and_constants(cli):
    X, _ = patients()
    text = X.assign(days=X.age / 10).to_csv(index=False)
    fis = fistool.loads(cli("learn", "-", "--terms", "age=young,old", "--consequent", "constant", stdin=text).stdout)
    assert (fis.type, [[term.name for term in each.terms] for each in fis.inputs]) == ("sugeno", [["young", "old"]])
    assert "or as COLUMN=TERMS" in cli("learn", "-", "--terms", 3, "--terms", 4, stdin=text).stderr


def test_exported_code_answers_with_the_same_codes(fruit, tmp_path):
    fistool.export(fruit, tmp_path / "fruit.py")
    exported = runpy.run_path(str(tmp_path / "fruit.py"))["evaluate"]
    assert [exported(colour, 9) for colour in (2, 1, 3)] == pytest.approx([1, 2, 3])


@pytest.mark.parametrize(("by_site", "least"), [(False, 1.08), (True, 1.25)])
def test_the_codes_of_many_small_categories_do_not_flatter_the_held_out_error(by_site, least):
    """Noise and the sites' effects each have a deviation of 1. Four rows leave a fifth of an effect's variance
    unknown, so a new row errs by sqrt(1.2), and one from a new site by sqrt(2)."""
    rng = np.random.default_rng(0)
    site, x = np.repeat(np.arange(100), 4), rng.random(400)
    y = x + rng.normal(size=100)[site] + rng.normal(size=400)
    X = pd.DataFrame({"x": x, "site": [f"site {each}" for each in site]})
    result = fistool.fit(X, y, max_rules=1, groups=site if by_site else None)
    assert least < result.held_out_rmse < least + 0.3
    assert np.sqrt(np.mean(np.square(result.held_out_errors))) == pytest.approx(result.held_out_rmse)


def shops(count, rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"shop": np.arange(rows) % count, "a": rng.uniform(0, 10, rows)}), rng


def worded(X):
    return X.assign(shop="k" + X.shop.astype(str))


@pytest.mark.parametrize("seed", range(3))
def test_a_useless_column_changes_neither_the_reported_error_nor_the_true_one(seed):
    X, rng = shops(40, 4200, seed)
    y, figures = X.a + rng.normal(size=len(X)), []
    for rows in worded(X), X[["a"]]:
        result = fistool.fit(rows[:200], y[:200], max_rules=1)
        low, high = result.interval(rows[200:], out_of_range="ignore")
        true = np.sqrt(np.mean(np.square((low + high) / 2 - y[200:])))
        figures.append([result.held_out_rmse, true, y[200:].between(low, high).mean()])
    np.testing.assert_allclose(*figures, rtol=0.03)


@pytest.mark.parametrize("max_rules", [1, 2])
def test_numbered_categories_do_as_well_as_words_and_stay_their_own_codes(max_rules):
    X, rng = shops(12, 240)
    effects = rng.normal(0, 3, 12)[X.shop]
    y = effects + X.a + 2 * np.maximum(effects, 0) + rng.normal(0, 0.1, len(X)) + np.abs(X.a - 5)
    numbers = fistool.fit(X.astype({"shop": "category"}), y, max_rules=12 * max_rules + 11).fis
    words = fistool.fit(worded(X), y, max_rules=max_rules).fis
    assert (len(words.rules), len(numbers.rules)) == (max_rules, 12 * max_rules)
    assert max_rules > 1 or fistool.parameter_count(numbers) == fistool.parameter_count(words) == 12 + 1
    saved = fistool.loads(fistool.dumps(numbers))
    as_matlab_has_it = saved.replace(inputs=[replace(each, categorical=False) for each in saved.inputs])
    for fis in numbers, as_matlab_has_it:
        np.testing.assert_allclose(fistool.predict(fis, X), fistool.predict(words, worded(X)), atol=1e-4)


def test_numbered_categories_keep_to_a_given_max_rules_and_get_their_effects_by_default():
    X, rng = shops(20, 100)
    X, y = X.astype({"shop": "category"}), rng.normal(0, 3, 20)[X.shop] + X.a
    with pytest.warns(FistoolWarning, match="'shop' is taken as a quantity.* give at least max_rules=20"):
        assert len(fistool.fit(X, y, max_rules=1).fis.rules) == 1
    np.testing.assert_allclose(fistool.predict(fistool.fit(X, y).fis, X), y, atol=0.05)


def test_an_unseen_number_is_scored_as_the_median_category_and_not_as_the_middle_number():
    X, _ = shops(7, 70)
    y = np.array([1, 2, 3, 50, 4, 5, 6])[X.shop] + X.a
    fis = fistool.fit(X.astype({"shop": "category"}), y, max_rules=7).fis
    with pytest.warns(FistoolWarning, match="'shop' has no category '9', so an average category stands in"):
        assert fistool.score(fis, X.assign(shop=9).astype({"shop": "category"}), 4 + X.a).rmse < 0.1


def test_a_line_counts_and_prints_categories_as_a_regression_does():
    X, _ = shops(3, 60)
    y = np.array([0, 7.5, 20])[X.shop] + 2 * X.a + 85
    fis = fistool.fit(worded(X).assign(town="Ely", is_open=X.index % 2 == 0), y, max_rules=1).fis
    assert fistool.parameter_count(fis) == 5  # two shops beside the first, a, is_open and the constant
    printed = re.search(r"linear shop\(k0: 0, k1: (\S+), k2: (\S+)\) \+ (\S+)\*a .* \+ (\S+)\n", str(fis))
    assert list(map(float, printed.groups())) == pytest.approx([7.5, 20, 2, 85], rel=0.003)
