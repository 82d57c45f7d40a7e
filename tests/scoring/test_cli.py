import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fistool
from fistool.estimators import AnfisClassifier
from tests.scoring.systems import grader, linear


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fistool.write(linear(y=[1, 0]), "plane.fis")
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.uniform(size=40), "b": random.uniform(size=40)})
    frame["y"] = frame.a + random.normal(0, 0.1, 40)
    frame.to_csv("data.csv", index=False)
    return frame


def answer(cli, *words, **options):
    result = cli(*words, "--json", **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def trained(cli, table, *words):
    """The summary, and the rows that were tested."""
    table.to_csv("rows.csv", index=False)
    facts = answer(cli, "train", "rows.csv", "--max-rules", 1, "--predictions", "out.csv", *words)
    return facts, pd.read_csv("out.csv").query("part == 'test'")


def test_score_with_importance_and_an_interval(cli, frame):
    facts = answer(cli, "score", "plane.fis", "data.csv", "--importance", "--coverage", "90%")
    sizes = (frame.y - frame.a).abs()
    assert facts["outputs"]["y"]["mae"] == pytest.approx(sizes.mean())
    assert facts["margins"]["y"] == pytest.approx(sorted(sizes)[36])  # 90 % of 41 places is 37
    assert [each["share"] for each in facts["importance"]] == [1, 0]
    assert "RMSE" in cli("score", "plane.fis", "data.csv", "-o", "scores.csv").stdout
    assert pd.read_csv("scores.csv").mae[0] == pytest.approx(sizes.mean(), rel=1e-5)


def test_score_leaves_out_gaps(cli):
    result = cli("score", "plane.fis", "-", "--format", "csv", stdin="y;b;a\n2,5;0;1,5\n;0;1\n4;0;3\n")
    assert result.stdout.splitlines()[1].startswith("y,2,1,1,")
    assert "leave out 1 row of 3" in result.stderr


def test_score_of_classes(cli, frame):
    fistool.write(grader(), "grader.fis")
    facts = answer(cli, "score", "grader.fis", "-", stdin="x,grade\n1,low\n9,low\n9,high\n2,NA\n")
    assert facts["confusion"] == [[1, 1], [0, 1]]
    for kinds in ["s", "l"], ["s", "m", "l"], [1, 2, 3]:
        table = frame.assign(y=np.array(kinds)[(frame.a * len(kinds)).astype(int)])
        model = AnfisClassifier(max_rules=1).fit(table[["a", "b"]], table.y)
        fistool.write(model.fis_, "votes.fis")
        facts = answer(cli, "score", "votes.fis", "-", stdin=table.to_csv(index=False))
        assert facts["accuracy"] == model.score(table[["a", "b"]], table.y)


def test_the_test_rows_take_no_part(cli, frame):
    facts, tested = trained(cli, frame, "--test", "30%")
    assert facts["rows"] == {"training": 28, "test": 12}
    assert facts["test_rmse"] == pytest.approx(((tested.y - tested.y_predicted) ** 2).mean() ** 0.5)
    assert facts["intervals"]["y"]["test_coverage"] == tested.y.between(tested.y_low, tested.y_high).mean()
    frame.loc[tested.row - 1] *= 50
    assert trained(cli, frame, "--test", 0.3)[0]["fis"] == facts["fis"]


def test_the_interval_is_that_of_the_result(cli, frame):
    facts, _ = trained(cli, frame, "--coverage", "80%")
    low, high = fistool.fit(frame[["a", "b"]], frame.y, max_rules=1).interval([[0.5, 0.5]], 0.8)
    assert facts["intervals"]["y"]["margin"] == pytest.approx((high - low)[0] / 2)
    assert "held_out_errors" not in facts  # they would be thousands of lines


@pytest.mark.parametrize("labels", [np.arange(40) % 8, np.array(list("pqrsPQRStuvwTUVW") * 3)[:40]])
def test_groups_are_held_out_whole_and_are_no_input(cli, frame, labels):
    frame.insert(1, "rig", labels)
    frame.loc[3, "a"] = np.nan
    facts, tested = trained(cli, frame, "--test", "25%", "--group", "rig", "--drop-missing")
    assert (facts["inputs"], facts["held_out"]) == (["a", "b"], "by whole groups (out of 6)")
    rigs = frame.dropna().rig.astype(str).str.lower().to_numpy()
    assert np.isin(rigs, rigs[tested.row - 1]).sum() == len(tested)


def test_a_group_that_is_named_as_an_input_stays_one(cli, frame):
    facts, _ = trained(cli, frame.assign(b=np.arange(40) % 4), "--group", 2, "--inputs", "1-2")
    assert (facts["inputs"], facts["held_out"]) == (["a", "b"], "by whole groups (out of 4)")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%d %B %Y"])
def test_dated_rows_are_held_out_in_order(cli, frame, spelling):
    frame.insert(0, "when", pd.date_range("2023-12-20", periods=40).strftime(spelling))
    facts, tested = trained(cli, frame, "--test", "25%")
    assert (list(tested.row), facts["held_out"]) == (list(range(31, 41)), "in time order, by column 'when'")
    assert list(trained(cli, frame[::-1], "--test", "25%")[1].row) == list(range(1, 11))


def test_dates_give_way_to_the_option_and_count_only_when_sorted(cli, frame):
    frame.insert(0, "when", pd.date_range("2023-12-20", periods=40).strftime("%d/%m/%Y"))
    assert trained(cli, frame, "--hold-out", "random")[0]["held_out"] == "at random"
    assert trained(cli, frame.sample(frac=1, random_state=0))[0]["held_out"] == "at random"


def test_the_summary_tells_of_the_test(cli):
    text = cli("train", "data.csv", "--terms", 2, "--test", "25%", "--hold-out", "last", "-o", "m.fis").stdout
    assert "test rows        10 held out in time order; 30 were trained on" in text
    assert all(label in text for label in ("training scores  RMSE", "test scores      RMSE", "90% interval"))


def test_a_test_file(cli):
    Path("test.csv").write_text("y,b,a\n3,0,1\n4,0,2\n")
    facts = answer(cli, "train", "data.csv", "--fis", "plane.fis", "--epochs", 0, "--test", "test.csv")
    assert facts["scores"]["test"]["y"]["mae"] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train data.csv --test 30", "such as 30%"),
        ("train data.csv --test 99%", "to train on"),
        ("train data.csv --group rig", "no column is called 'rig'"),
        ("train data.csv --group b --terms 2", "add --test"),
        ("train data.csv --coverage 90% --terms 2", "add --test"),
        ("train data.csv --predictions data.csv", "would be overwritten"),
        ("score plane.fis data.csv -o data.csv", "would be overwritten"),
        ("compare data.csv -o table.xlsx", "'.tex'"),
        ("compare data.csv --models rigde", "did you mean 'ridge'"),
    ],
)
def test_refusals(cli, words, message):
    result = cli(*words.split())
    assert result.exit_code != 0
    assert message in result.stderr


def test_training_a_grid_does_without_scikit_learn():
    words = ["train", "data.csv", "--terms", "1", "--epochs", "1", "--test", "30%"]
    code = f"import sys, fistool.cli as c; c.main({words}, standalone_mode=False); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0


def test_compare_writes_the_chosen_models(cli, frame):
    cli("compare", "data.csv", "--models", "ridge,fcm-hybrid", "--fis", "plane.fis", "--folds", 2, "-o", "table.csv")
    table = pd.read_csv("table.csv", index_col="model")
    assert list(table.index) == ["ridge", "fcm hybrid", "plane"]
    assert table.mae["plane"] == pytest.approx((frame.y - frame.a).abs().mean(), rel=1e-3)


def test_a_learnt_classifier_with_a_text_input(cli, frame):
    table = frame.assign(b=np.where(frame.b > 0.5, "wet", "dry"))
    table["y"] = np.where((table.a > 0.4) & (table.b == "wet"), "slips", "grips")
    fis = fistool.learn(table[["a", "b"]], table.y, max_rules=3).fis
    fistool.write(fis, "rules.fis")
    right = (fistool.predict(fis, table) == table.y).mean()
    assert fistool.score(fis, table, table.y).accuracy == right
    facts = answer(cli, "score", "rules.fis", "-", "--importance", stdin=table.to_csv(index=False))
    assert (facts["accuracy"], facts["classes"]) == (right, ["grips", "slips"])
    assert facts["importance"][1]["increase"] > 0.1
