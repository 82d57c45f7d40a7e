"""`learn`: what its systems promise, whatever the table."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import fistool
from fistool import DataError, FistoolError, FistoolWarning, Variable
from fistool.learning.readable.conclusions import ClassConclusions, NumberConclusions, RuleBase, WordConclusions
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
    assert (page.count("<tr>"), page.count("&lt;b&gt;"), page.count("<b>")) == (3, 1, 0)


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


def test_constants_on_request():
    result = fistool.learn(*bent(), consequent="constant")
    assert result.fis.type == "sugeno"
    assert all(float(term.name) == term.params[0] for term in result.fis.outputs[0].terms)
    assert rmse(result.fis, *bent(1000, 1)) < 3.5


def test_no_rule_says_far_more_than_its_rows_show():
    X, rng = table()
    y = X.a + X.b + X.c + X.d + rng.normal(0, 1.5, len(X))  # a sum of many tempts each rule to say an extreme
    assert max(abs(rule.value - rule.mean) for rule in fistool.learn(X, y, max_rules=8).rules) < 1.5 * y.std()


def test_an_exclusive_or_is_found_among_useless_inputs():
    (X, _), (new, _) = table(400), table(1000, 1)
    fis = fistool.learn(X, (X.a > 5) ^ (X.d > 5)).fis
    assert fis.input_names == ("a", "d")
    assert np.mean(fistool.predict(fis, new, out_of_range="ignore") == ((new.a > 5) ^ (new.d > 5))) > 0.95


def test_a_rare_class_is_found_in_a_large_table():
    X, rng = table(20_000)
    y = np.where((X.a > 9) & (X.b > 9) & (rng.random(len(X)) < 0.7), "rare", np.where(X.c > 5, "big", "small"))
    found = fistool.predict(fistool.learn(X, y, max_rules=4).fis, X)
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
    assert rmse(found, X, y) < 0.15 * y.std()


def test_a_callback_or_ctrl_c_keeps_a_whole_system():
    def interrupt(epoch):
        if epoch.epoch == 2:
            raise KeyboardInterrupt

    stopped, broken = (fistool.learn(*bent(), callback=each) for each in (lambda epoch: True, interrupt))
    assert (stopped.stop_reason, len(stopped.rules), broken.stop_reason) == ("callback", 2, "interrupted")
    assert broken.train_rmse < stopped.train_rmse


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_rules": 1}, "max_rules: expected a whole number from 2"),
        ({"max_rules": 10**6}, "past the limit"),
        ({"terms": {"aa": 3}}, "no column is called 'aa'"),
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
    columns, y, ones = rng.normal(size=(2, 40)), rng.normal(size=40), np.ones(40)
    conditions = Conditions([LearntTerms("", "lmh", rank_table(each)) for each in columns], columns, np.arange(40))
    conclusions, values = {
        "classes": (ClassConclusions(rng.integers(0, 3, 40), ones, 40), [1.0]),
        "constants": (NumberConclusions(y, ones, 40), [-0.5, 0.1, 0.6]),
        "words": (WordConclusions(y, ones, 40, rank_table(y), 3), [0.1, 0.53, 0.9]),
    }[kind]
    numbers = np.concatenate([np.log([0.2, 0.5, 0.3]), conditions.peaks.start + 0.013, values])

    def base(numbers):
        premises = np.array([[1, 0], [2, 0], [8, 5]])
        return RuleBase(premises, np.exp(numbers[:3]), np.arange(3), numbers[9:], numbers[3:9])

    tuner = RuleTuner(conditions, conclusions, base(numbers))
    point = tuner.forward(base(numbers))
    moved = [tuner.forward(base(numbers + step)).residuals.errors for step in 1e-7 * np.eye(len(numbers))]
    np.testing.assert_allclose(tuner.jacobian(point), (moved - point.residuals.errors) / 1e-7, atol=1e-4)
