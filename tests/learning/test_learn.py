"""`learn`: what its systems promise, whatever the table."""

import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import fistool
from benchmarks.suites.rules import true_rules
from fistool import DataError, FistoolError, FistoolWarning, Variable
from fistool.learning.readable.conclusions import ClassConclusions, ConstantConclusions, RuleBase, WordConclusions
from fistool.learning.readable.problem import Conditions, LearntTerms, rank_table
from fistool.learning.readable.search import RuleTuner
from tests.systems import tipper


def table(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.uniform(0, 10, (rows, 5)), columns=list("abcde")), rng


def bent(rows=300, seed=0):
    X, rng = table(rows, seed)
    return X, (X.a * (10 - X.b) + rng.normal(0, 2, rows)).rename("y")


def rmse(fis, X, y):
    return np.sqrt(np.mean(np.square(fistool.predict(fis, X, out_of_range="ignore") - y)))


@pytest.fixture(scope="module")
def learnt():
    return fistool.learn(*bent())


def test_numbers_give_a_mamdani_system_of_the_inputs_that_matter(learnt):
    assert (learnt.fis.type, learnt.fis.input_names, learnt.left_out) == ("mamdani", ("a", "b"), ("c", "d", "e"))
    assert learnt.columns == (0, 1)
    assert rmse(learnt.fis, *bent(1000, 1)) < 3.5  # the noise is 2, and the target's spread 22
    assert learnt.train_rmse == pytest.approx(rmse(learnt.fis, *bent()))
    assert pickle.loads(pickle.dumps(learnt)).rules == learnt.rules


def test_words_are_in_order_sum_to_one_and_are_true(learnt):
    assert [term.name for term in learnt.fis.inputs[0].terms] == ["low", "medium", "high"]
    for variable in learnt.fis.inputs + learnt.fis.outputs:
        points = np.linspace(*variable.range, 401)
        degrees = np.array([fistool.membership(learnt.fis, term, points) for term in variable.terms])
        np.testing.assert_allclose(degrees.sum(axis=0), 1)
        assert (np.diff(degrees.argmax(axis=0)) >= 0).all()
    for variable in learnt.fis.inputs:
        low, medium, high = variable.terms[1].params
        assert low < 5 < high
        assert 2 < medium < 8


def test_the_report_is_what_the_rows_show():
    X, y = load_iris(return_X_y=True)
    result = fistool.learn(X, y, max_rules=4, max_conditions=1)
    assert result.accuracy == np.mean(fistool.predict(result.fis, X[:, result.columns]) == y) > 0.94
    for rule, report in zip(result.fis.rules, result.rules, strict=True):
        ((at, clause),) = [each for each in enumerate(rule.conditions) if each[1]]
        term = result.fis.inputs[at].terms[clause.term]
        degrees = fistool.membership(result.fis, term, X[:, result.columns[at]])
        covered = (1 - degrees if clause.negated else degrees) >= 0.5
        assert (report.rows, report.accuracy) == (covered.sum(), np.mean(y[covered] == rule.conclusions[0].term))
        assert report.text in str(result)
    assert list(result.to_frame()) == ["text", "rows", "accuracy"]


def test_a_notebook_shows_names_as_text():
    page = fistool.learn(np.arange(20.0), ["a"] * 10 + ["<b>"] * 10, max_rules=2)._repr_html_()
    assert (page.count("<tr>"), page.count("&lt;b&gt;"), page.count("<b>")) == (4, 2, 0)  # the baseline names it too


@pytest.mark.filterwarnings("ignore::fistool.FistoolWarning")
@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(3, 7), st.integers(1, 3), st.sampled_from(["words", "constant", "classes"]))
def test_any_table_gives_a_small_whole_ordinary_system(seed, max_rules, max_conditions, kind):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"skew": rng.lognormal(0, 2, 90), "few": rng.integers(0, 3, 90), "plain": rng.normal(size=90)})
    X["kind"], X["flag"] = rng.choice(["p", "q", "r", None], 90), rng.random(90) < 0.4
    y = np.log(X["skew"]) * (X.kind == "p") + X.flag * rng.normal() + X.plain * X.few + rng.normal(0, 0.2, 90)
    y, options = (pd.qcut(y, 3, ["x", "y", "z"]), {}) if kind == "classes" else (y, {"consequent": kind})
    fis = fistool.learn(X, y, max_rules=max_rules, max_conditions=max_conditions, **options).fis
    premises = [rule.antecedent for rule in fis.rules]
    assert len(set(premises)) == len(premises) <= max_rules
    assert all(1 <= np.count_nonzero(each) <= max_conditions for each in premises)
    assert np.any(premises, axis=0).all()
    axes = {"kind": ["p", "q", "r", None], "flag": [True, False]}
    axes = [axes.get(each.name, [-1e9, each.terms[1].params[1], 1e9]) for each in fis.inputs]
    corners = pd.DataFrame(itertools.product(*axes), columns=fis.input_names)
    assert fistool.diagnose(fis, corners).no_rule.sum() == 0
    assert fistool.loads(fistool.dumps(fis)) == fis
    assert kind == "classes" or all(true_rules(fis, X, y))


def test_constants_on_request():
    result = fistool.learn(*bent(), consequent="constant")
    assert result.fis.type == "sugeno"
    assert all(float(term.name) == term.params[0] for term in result.fis.outputs[0].terms)
    assert rmse(result.fis, *bent(1000, 1)) < 3.5


@pytest.mark.parametrize("consequent", ["words", "constant"])
@pytest.mark.parametrize("rows", [300, 4000], ids=["all rows", "a part of the rows"])
def test_no_rule_overstates(consequent, rows):
    X, rng = table(rows)
    y = X.a + X.b + X.c + X.d + rng.normal(0, 1.5, len(X))  # a sum of many tempts each rule to say an extreme
    result = fistool.learn(X, y, max_rules=6, consequent=consequent)
    assert all(true_rules(result.fis, X, y))
    assert max(abs(rule.value - rule.mean) for rule in result.rules) < 0.8 * y.std()
    assert result.train_rmse < 0.75 * y.std()


def test_a_rule_that_outvotes_is_caught_by_the_measure():
    x = Variable.partition("x", (0, 10), ["low", "high"])
    y = Variable.partition("y", (0, 20), ["none", "little", "some", "much", "most"])
    fis = fistool.mamdani([x], [y], ["if x is low then y is none", "if x is high then y is most"])
    X = pd.DataFrame({"x": np.linspace(0, 10, 50)})
    assert true_rules(fis, X, X.x) == [True, False]


@pytest.mark.parametrize(
    "shape",
    [np.exp, lambda z: -np.exp(2 * z), lambda z: np.maximum(z - 0.5, 0), lambda z: np.where(z > 2.3, 1e4, z)],
    ids=["skewed", "a long low tail", "mostly zero", "outliers"],
)
@pytest.mark.filterwarnings("ignore:the rules predict")
def test_the_median_is_medium(shape):
    X = pd.DataFrame({"z": np.random.default_rng(0).normal(size=300)})
    y = shape(X.z.to_numpy())
    fis = fistool.learn(X, y, max_rules=6).fis
    degrees = {term.name: fistool.membership(fis, term, np.median(y)) for term in fis.outputs[0].terms}
    assert degrees["medium"] > 0.95
    assert all(true_rules(fis, X, y))


@pytest.fixture(scope="module")
def graded():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"grade": rng.choice(list("JBHDXFA"), 300), "size": rng.random(300)})
    return X, np.where(X.grade.isin(list("XFA")), "cheap", "dear")


@pytest.mark.parametrize("declared", [True, False])
def test_a_run_of_ordered_categories_is_one_condition(graded, declared):
    (X, y), order = graded, list("JBHDXFA")
    if declared:
        fis = fistool.learn(X.astype({"grade": pd.CategoricalDtype(order, ordered=True)}), y).fis
    else:
        fis = fistool.learn(X, y, terms={"grade": order}).fis
    assert [text.partition(" (")[0] for text in fis.rule_texts()] == [
        'if grade is "X to A" then output is cheap',
        'if grade is "J to D" then output is dear',
    ]
    assert [term.name for term in fis.inputs[0].terms] == [*order, "J to D", "X to A"]
    again = fistool.loads(fistool.dumps(fis))
    assert again == fis
    assert (fistool.predict(again, X) == y).all()
    assert fistool.learn(X, y, terms=again).fis.rule_texts() == fis.rule_texts()


def test_an_order_must_name_every_category_but_the_gaps(graded):
    X, y = graded
    with pytest.raises(DataError, match="has no category 'A'"):
        fistool.learn(X, y, terms={"grade": list("JBHDXF")})
    X = X.assign(grade=X.grade.where(X.grade != "B"))
    fis = fistool.learn(X, y, terms={"grade": list("JBHDXFA")}).fis
    assert (fistool.predict(fis, X, no_rule="error") == y).all()


@pytest.mark.parametrize("first_high", [3, 4])
def test_no_word_stands_for_the_gap_in_a_step(first_high):
    rng = np.random.default_rng(0)
    grades = pd.Categorical.from_codes(rng.integers(0, 6, 300), list("ABCDEF"), ordered=True)
    X, step = pd.DataFrame({"idle": rng.uniform(size=300), "grade": grades}), 10.0 * (grades.codes >= first_high)
    result = fistool.learn(X, step + rng.normal(0, 0.1, 300))
    np.testing.assert_allclose(fistool.predict(result.fis, X), step, atol=0.3)
    assert all(abs(rule.value - rule.mean) < 0.3 for rule in result.rules)


def test_words_stand_for_the_few_values_that_a_target_takes():
    X = pd.DataFrame(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [40, 30, 17, 13], axis=0), columns=["a", "b"])
    y = 3.5 * X.a + X.b
    np.testing.assert_allclose(fistool.predict(fistool.learn(X, y).fis, X), y, atol=0.1)


@pytest.mark.parametrize(("column", "gap"), [("a", np.nan), ("a", ""), ("y", np.nan), ("y", None)])
def test_the_error_for_an_empty_cell_names_its_row_and_the_option_that_drops_it(column, gap):
    table = pd.DataFrame({"a": np.arange(40.0), "y": np.repeat(["p", "q"], 20) if gap is None else np.arange(40.0)})
    table = table.astype({"a": str}) if gap == "" else table
    table.loc[5, column] = gap
    with pytest.raises(DataError, match=f"'{column}' .* in row 5 .*missing=.drop"):
        fistool.learn(table[["a"]], table.y)
    with pytest.warns(FistoolWarning, match="left out 1 row"):
        fistool.learn(table[["a"]], table.y, missing="drop", max_rules=3)


def test_rows_with_empty_cells_can_be_dropped():
    X, y = bent(120)
    X, weights = X.assign(kind=["p", "q", None] * 40), np.arange(120) % 3 + 1.0
    X.loc[[3, 50], "a"], y[7] = np.nan, np.nan
    with pytest.warns(FistoolWarning, match="left out 3 rows .* row 3 "):
        found = fistool.learn(X, y, max_rules=4, missing="drop", sample_weight=weights)
    rest = X.index.difference([3, 7, 50])
    assert found.fis == fistool.learn(X.loc[rest], y[rest], max_rules=4, sample_weight=weights[rest]).fis


def test_heavy_rows_decide():
    x, is_heavy = np.repeat(np.linspace(0, 1, 100), 2), np.arange(200) % 2 == 0
    y = np.where(is_heavy, x, 1 - x)
    for target, truth in (y, x), (y > 0.5, x > 0.5):
        result = fistool.learn(x, target, max_rules=5, sample_weight=np.where(is_heavy, 100, 1))
        assert np.abs(fistool.predict(result.fis, x[:, None]) - truth).mean() < 0.08
        assert min(rule.accuracy for rule in result.rules) >= 0.5


def test_a_class_that_is_never_likely_gets_a_rule_only_by_its_weight_and_the_summary_says_so():
    X, rng = table(1000)
    y = np.where(rng.random(1000) < np.where(X.a > 7, 0.25, 0.01), "ill", "well")
    with pytest.warns(FistoolWarning, match="no row in the class 'ill'.*class_weight"):
        plain = fistool.learn(X[["a"]], y)
    assert all(true_rules(plain.fis, X, y))
    assert not plain.caveat
    for class_weight in "balanced", {"ill": 10}:
        result = fistool.learn(X[["a"]], y, class_weight=class_weight)
        assert result.balanced_accuracy > 0.8
        assert result.rules[0].accuracy < 0.35  # as the rows are, and not as they are weighted
        assert re.search("under half of its rows: rule 1.*The class weights", str(result))


def test_an_exclusive_or_is_found_among_useless_inputs():
    (X, _), (new, _) = table(400), table(1000, 1)
    fis = fistool.learn(X, (X.a > 5) ^ (X.d > 5)).fis
    assert fis.input_names == ("a", "d")
    assert np.mean(fistool.predict(fis, new, out_of_range="ignore") == ((new.a > 5) ^ (new.d > 5))) > 0.95


def test_a_rare_class_is_found_in_a_large_table():
    X, rng = table(20_000)
    y = np.where((X.a > 9) & (X.b > 9) & (rng.random(len(X)) < 0.7), "rare", np.where(X.c > 5, "big", "small"))
    found = fistool.predict(fistool.learn(X, y, max_rules=5, class_weight={"rare": 5}).fis, X)
    assert np.mean(found[y == "rare"] == "rare") > 0.8
    assert np.mean(found == y) > 0.97


@pytest.mark.parametrize(("low", "high"), [(9.4, 10), (2.5, 3.5)], ids=["tail", "band"])
def test_a_rare_class_gets_words_that_are_narrow_enough(low, high):
    (X, _), (new, _) = table(400), table(2000, 1)
    result = fistool.learn(X, X.a.between(low, high))
    scores = fistool.score(result.fis, new, new.a.between(low, high), out_of_range="ignore")
    assert min(scores.precision[1], scores.recall[1]) > 0.85
    assert [len(each.terms) for each in result.fis.inputs] == [5]


def test_a_rare_class_seldom_brings_in_an_useless_input():
    rng, inputs = np.random.default_rng(0), []
    for _ in range(4):
        X = pd.DataFrame(rng.normal(size=(500, 6)), columns=list("abcdef"))
        level = X.a + rng.normal(0, 0.2, 500)
        inputs += fistool.learn(X, level > level.quantile(0.97)).fis.input_names
    assert inputs.count("a") == 4
    assert len(inputs) <= 5  # one of the 20 useless columns may be lucky


def test_more_words_where_three_cannot_tell_the_classes_apart():
    x = np.linspace(0, 4.99, 200)
    result = fistool.learn(x, np.array(list("vwxyz"))[x.astype(int)])
    assert (len(result.fis.inputs[0].terms), len(result.rules)) == (5, 5)
    assert result.accuracy > 0.95


def test_a_column_of_zeros_and_ones_is_no_or_yes():
    switch = np.arange(20) % 2
    texts = fistool.learn(switch, np.where(switch, "on", "off"), input_names=["power"]).fis.rule_texts()
    assert [text.partition(" (")[0] for text in texts] == [
        "if power is no then output is off",
        "if power is yes then output is on",
    ]


def test_noise_gets_the_fewest_rules_and_a_warning():
    X, rng = table()
    with pytest.warns(FistoolWarning, match="hardly better than its mean"):
        assert len(fistool.learn(X, rng.normal(size=len(X))).rules) == 2
    with pytest.warns(FistoolWarning, match="hardly better than chance"):
        fistool.learn(X, rng.random(len(X)) < 0.5)


def test_the_users_words_and_terms():
    own = Variable.partition("b", (0, 10), ["near", "far"])
    fis = fistool.learn(*bent(), terms={"A": ["light", "heavy"], "b": own, "y": ["poor", "fair", "good"]}).fis
    assert fis.inputs[1] == own
    words = [[term.name for term in each.terms] for each in (fis.inputs[0], fis.outputs[0])]
    assert words == [["light", "heavy"], ["poor", "fair", "good"]]
    assert len(fistool.learn(*bent(), terms=5, max_rules=4).fis.inputs[0].terms) == 5


def test_only_the_rules_of_the_users_system():
    fis = tipper()
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (300, 2)), columns=fis.input_names)
    y = fistool.predict(fis, X)
    found = fistool.learn(X.iloc[:, ::-1], y, terms=fis.with_rules([])).fis
    assert found.with_rules([]) == fis.with_rules([])
    # The tipper's own rules are out of reach: most meals with rancid food do not get a cheap tip.
    assert rmse(found, X, y) < 0.45 * y.std()
    assert all(true_rules(found, X, y))


def test_a_callback_or_ctrl_c_keeps_a_whole_system():
    def interrupt(epoch):
        if epoch.epoch == 2:
            raise KeyboardInterrupt

    stopped, broken = (fistool.learn(*bent(), callback=each) for each in (lambda epoch: True, interrupt))
    assert (stopped.stop_reason, len(stopped.fis.inputs), broken.stop_reason) == ("callback", 1, "interrupted")
    assert broken.train_rmse < stopped.train_rmse


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_rules": 1}, "max_rules: expected a whole number from 2"),
        ({"max_rules": 10**6}, "past the limit"),
        ({"terms": {"aa": 3}}, "no column is called 'aa'"),
        ({"class_weight": "balanced"}, "is taken as numbers"),
        ({"y": list("pq") * 150, "class_weight": {"r": 2}}, "no category 'r'"),
        ({"y": list("pq") * 150, "class_weight": {"p": -1}}, "a number above 0"),
        ({"missing": "fill"}, "missing: expected"),
        ({"terms": "low"}, "expected a count, a list of words"),
        ({"terms": ["low", "low"]}, "different terms"),
        ({"y": np.ones(300)}, "nothing to learn"),
        ({"X": np.ones((300, 2))}, "nothing to learn"),
        ({"y": np.ones((300, 2))}, "each target in turn"),
        ({"y": ["p"] * 300}, "one class"),
        ({"y": ["p", "q", None] * 100}, "no class in row 2"),
        ({"y": list("pqrst") * 60, "max_rules": 4}, "5 classes.*max_rules=5"),
        ({"X": [*map(str, range(299)), "29O"]}, "holds numbers, but '29O' in row 299"),
        ({"X": [*range(299), None]}, r"missing \(NaN\) in row 299"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(FistoolError, match=message):
        fistool.learn(**dict(zip("Xy", bent(), strict=True)) | change)


def test_rows_with_other_indexes_are_refused():
    X, y = bent()
    with pytest.raises(DataError, match="indexes"):
        fistool.learn(X, y[::-1])


@pytest.mark.parametrize("kind", ["classes", "constants", "words"])
def test_slopes_match_differences(kind):
    rng = np.random.default_rng(0)
    columns, y, ones = rng.normal(size=(2, 40)), np.sort(rng.normal(size=40)), np.ones(40)
    conditions = Conditions([LearntTerms("", "lmh", rank_table(each)) for each in columns], columns, np.arange(40))
    words = y, np.array([-1.0, 0.1, 1.0]), np.ones((3, 40)), ones, 40
    conclusions, values = {
        "classes": (ClassConclusions(rng.integers(0, 3, 40), ones, 40), [1.0]),
        "constants": (ConstantConclusions(*words), [-0.1, 0.0, 0.1]),
        "words": (WordConclusions(*words), []),
    }[kind]
    numbers = np.concatenate([np.log([0.2, 0.5, 0.3]), conditions.peaks.start + 0.013, values])

    def base(numbers):
        premises = np.array([[1, 0], [2, 0], [8, 5]])
        return RuleBase(premises, np.exp(numbers[:3]), np.arange(3), numbers[9:], numbers[3:9])

    tuner = RuleTuner(conditions, conclusions, base(numbers))
    point = tuner.forward(base(numbers))
    moved = [tuner.forward(base(numbers + step)).residuals.errors for step in 1e-7 * np.eye(len(numbers))]
    np.testing.assert_allclose(tuner.jacobian(point), (moved - point.residuals.errors) / 1e-7, atol=1e-4)
