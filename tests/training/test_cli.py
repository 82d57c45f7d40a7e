import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import fistool
from tests.systems import ROOT
from tests.tables.files import workbook
from tests.training.helpers import load, rmse, wave

BRAKING = ROOT / "examples" / "data.txt"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("data.csv", 0), ("check.csv", 1)):
        np.savetxt(name, np.column_stack(wave(120, seed=seed)), delimiter=",", header="speed,load,wear", comments="")
    return tmp_path


def test_with_no_options_it_chooses_the_rules_and_summarises(cli):
    result = cli("train", "data.csv", "--max-rules", 3, "-o", "wear.fis")
    fis = fistool.read("wear.fis")
    assert (result.exit_code, fis.name, *fis.input_names, *fis.output_names) == (0, "wear", "speed", "load", "wear")
    assert f"training RMSE    {rmse(fis, *wave(120)):.6g}" in result.stdout
    assert all(label in result.stdout for label in ("rules", "parameters", "held-out RMSE", "linear baseline"))


def test_the_classroom_case_matches_python(cli):
    options = ["--terms", "5", "--consequent", "constant", "--method", "hybrid", "--epochs", "40", "--history", "h.csv"]
    fis = fistool.loads(cli("train", BRAKING, *options).stdout)
    X, y = load(BRAKING)
    expected = fistool.train(fistool.generate(X, y, terms=5, consequent="constant"), X, y, method="hybrid", epochs=40)
    assert fis == expected.fis
    assert np.genfromtxt("h.csv", delimiter=",", names=True)["train_rmse"].tolist() == list(expected.history.train_rmse)


def test_a_given_system_takes_its_columns_by_name(cli):
    X, y = wave(120)
    start = fistool.generate(X[:, ::-1], y, input_names=["load", "speed"], output_names="wear")
    fistool.write(start, "start.fis")
    options = ["--fis", "start.fis", "--validation", "check.csv", "--freeze", "load", "-o", "tuned.fis", "--json"]
    summary, tuned = json.loads(cli("train", "data.csv", *options).stdout), fistool.read("tuned.fis")
    X, y = wave(120, seed=1)
    assert summary["validation_rmse"] == pytest.approx(rmse(tuned, X[:, ::-1], y))
    assert tuned.inputs[0] == start.inputs[0]


@pytest.mark.parametrize(
    ("options", "rules"), [("--clusters 5", 5), ("--terms 2,3 --shape trimf", 6), ("--method hybrid", 4)]
)
def test_structure_options_imply_their_method(cli, options, rules):
    assert json.loads(cli("train", "data.csv", "--epochs", 2, "--json", *options.split()).stdout)["rules"] == rules


def test_ctrl_c_writes_the_best_so_far(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fistool.training.matlab_methods.StepSize.adapt", interrupt)
    result = cli("train", "data.csv", "--method", "hybrid", "-o", "m.fis")
    assert (result.exit_code, "interrupted" in result.stdout) == (130, True)
    assert rmse(fistool.read("m.fis"), *wave(120)) < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o data.csv", "would be overwritten"),
        ("-o nowhere/m.fis", "nowhere"),
        ("-o m.c", "writes a .fis"),
        ("-o results.xlsx", "writes a .fis"),
        ("--history tipper.fis", "ends in .csv"),
        ("--fis data.csv", "expected the system here"),
        ("--validation tipper.fis", "expected the table of data here"),
        ("--fis tipper.fis --method hybrid", "only type-1 Sugeno"),
        ("--terms 400", "160,000 rules"),
        ("--terms 3 --radius 0.5", "radius"),
        ("--terms 3 --max-rules 4", "--max-rules"),
        ("--terms many", "many"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(cli, folder, tipper_file, options, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli("train", "data.csv", *options.split())
    assert result.exit_code
    assert message in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


CLASSES = "a,b,state,Remarks\n" + "".join(
    f"{at % 5},{at % 3},{'ill' if at % 5 > 2 else 'well'},{'seen' * (at % 2)}\n" for at in range(20)
)


def test_all_commands_choose_the_same_target(cli):
    assert json.loads(cli("train", "-", "--json", stdin=CLASSES).stdout)["targets"] == ["state"]
    refusal = cli("train", "-", "--terms", 2, stdin=CLASSES)
    assert (refusal.exit_code, "column 'state'" in refusal.stderr, "--target" in refusal.stderr) == (1, True, True)
    for command in ["compare", "--folds", 2], ["neuron", "adaline"], ["neuron", "madaline"]:
        facts = json.loads(cli(*command, "-", "--json", stdin=CLASSES).stdout)
        assert (facts["inputs"], facts["target"]) == (["a", "b"], "state")
    assert "classification of 'state' from 'a', 'b'" in cli("neuron", "adaline", "-", stdin=CLASSES).stdout


def test_the_summary_names_the_columns(cli):
    summary = cli("train", "data.csv", "--max-rules", 1).stderr
    assert "inputs           'speed', 'load'\ntarget           'wear'\n" in summary


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speed,load,wear,bill\n0,1,,80\n1,0,,45\n", "column 'wear': the target is empty"),
        ("year,speed,load\n2019,0,1\n2020,1,0\n", "expected a column for 'wear'"),
    ],
)
@pytest.mark.parametrize(
    "words", ["- --fis start.fis", "data.csv --validation -", "data.csv --fis start.fis --validation -"]
)
def test_a_leftover_column_is_never_the_target(cli, text, message, words):
    fistool.write(fistool.generate(*wave(120), input_names=["speed", "load"], output_names="wear"), "start.fis")
    result = cli("train", *words.split(), stdin=text)
    assert (result.exit_code, message in result.stderr) == (1, True)


def test_validation_columns_follow_the_training_data_where_the_system_has_no_names(cli):
    fistool.write(fistool.generate(*wave(120)), "start.fis")
    X, y = wave(120, seed=1)
    np.savetxt("turned.csv", np.column_stack([y, X[:, ::-1]]), delimiter=",", header="wear,load,speed", comments="")
    options = ["--fis", "start.fis", "--validation", "turned.csv", "--epochs", 2, "--json"]
    summary = json.loads(cli("train", "data.csv", *options).stdout)
    assert summary["validation_rmse"] == pytest.approx(rmse(fistool.loads(summary["fis"]), X, y))


def test_rows_outside_the_ranges_are_told_and_then_held(cli):
    x = np.linspace(0, 1, 20)
    fistool.write(fistool.generate(x, x**2), "unit.fis")
    np.savetxt("percent.txt", 100 * np.column_stack([x, x**2]))
    result = cli("train", "percent.txt", "--fis", "unit.fis", "--epochs", 2)
    fis = fistool.loads(result.stdout)
    assert "19 of 20 rows are outside" in result.stderr
    assert fis.inputs[0].range == fis.outputs[0].range == (0, 100)
    with pytest.warns(fistool.FistoolWarning, match="far outside"):
        assert fistool.train(fistool.read("unit.fis"), *load("percent.txt"), epochs=2).fis == fis


@pytest.mark.parametrize(
    "words",
    [
        "both.mat --matrix trn --validation-matrix chk",
        "turned.mat --matrix trn --validation-matrix chk --transpose",
        "both.xlsx --sheet trn --validation-sheet chk",
        "both.xlsx --sheet trn --validation check.csv",
    ],
)
def test_checking_rows_may_be_in_the_same_file(cli, words):
    parts = {"trn": np.column_stack(wave(120)), "chk": np.column_stack(wave(120, seed=1))}
    savemat("both.mat", parts)
    savemat("turned.mat", {name: rows.T for name, rows in parts.items()})
    Path("both.xlsx").write_bytes(workbook(**{name: rows.tolist() for name, rows in parts.items()}))
    summary = json.loads(cli("train", *words.split(), "--max-rules", 1, "--json").stdout)
    assert summary["validation_rmse"] == pytest.approx(rmse(fistool.loads(summary["fis"]), *wave(120, seed=1)))


@pytest.mark.parametrize(
    "words", ["train data.csv -o held.fis", "train data.csv --history held.csv", "neuron adaline data.csv -o held.fis"]
)
def test_a_file_that_another_program_holds_is_named_before_training(cli, monkeypatch, words):
    (held := Path(words.split()[-1])).write_text("kept")
    opened = Path.open

    def as_on_windows(path, mode="r", *arguments, **options):
        if path.name == held.name and mode not in ("r", "rb"):
            raise PermissionError(13, "Permission denied", str(path))
        assert path.name != "data.csv"
        return opened(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", as_on_windows)
    assert f"{held}: Permission denied; if another program" in cli(*words.split()).stderr
    assert held.read_text() == "kept"


def test_a_step_size_that_lm_would_ignore_is_refused(cli):
    result = cli("train", "data.csv", "--terms", 2, "--step-size", 0.1)
    assert (result.exit_code, "--method hybrid" in result.stderr) == (2, True)


def test_validation_rows_that_would_mislead_are_pointed_out(cli, folder):
    (folder / "a.csv").write_text("u,v,y\n1,5,2\n4,7,3\n3,6,9\n")
    (folder / "b.csv").write_text("v,u,y\n5,2,2\n6,4,3\n")
    assert "the training rows again" in cli("train", "a.csv", "--validation", "a.csv").stderr
    (folder / "c.csv").write_text("v,w,y\n5,2,2\n6,4,3\n")
    by_name, by_number = (
        json.loads(cli("train", "a.csv", "--validation", "b.csv", "--inputs", inputs, "--json").stdout)
        for inputs in ("u,v", "1,2")
    )
    assert by_name == by_number
    misplaced = cli("train", "a.csv", "--validation", "c.csv", "--inputs", "1,2")
    assert (misplaced.exit_code, "found 'v', 'w', 'y'" in misplaced.stderr) == (1, True)


@pytest.mark.parametrize("header", ["", "p,q,r"])
def test_validation_columns_of_other_names_are_taken_by_the_numbers_given(cli, header):
    X, y = wave(120, seed=1)
    np.savetxt("other.csv", np.column_stack([X, y]), delimiter=",", header=header, comments="")
    options = ["--inputs", "2,1", "--target", 3, "--validation", "other.csv", "--max-rules", 1, "--json"]
    summary = json.loads(cli("train", "data.csv", *options).stdout)
    assert summary["validation_rmse"] == pytest.approx(rmse(fistool.loads(summary["fis"]), X[:, ::-1], y))


@pytest.mark.parametrize(
    "settings",
    [
        {"epochs": 2, "max_rules": 2},
        {"method": "lm", "max_rules": 2},
        {"method": "hybrid", "max_rules": 3, "epochs": 2},
    ],
)
def test_the_command_and_the_estimator_make_the_same_system(cli, settings):
    words = [word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", value)]
    frame = pd.DataFrame(np.column_stack(wave(120)), columns=["speed", "load", "wear"])
    model = fistool.estimators.AnfisRegressor(**settings).fit(frame[["speed", "load"]], frame.wear)
    assert fistool.loads(cli("train", "data.csv", *words).stdout) == model.fis_


def test_epochs_alone_tune_the_rules_that_fit_chose(cli):
    X, y = wave(120)
    chosen = fistool.fit(X, y, max_rules=2, input_names=["speed", "load"], output_names="wear").fis
    made = fistool.loads(cli("train", "data.csv", "--max-rules", 2, "--epochs", 3).stdout)
    assert made == fistool.train(chosen, X, y, epochs=3).fis


@pytest.mark.parametrize("words", ["train - --validation -", "train data.csv --validation - --test -"])
def test_standard_input_is_read_once(cli, words):
    result = cli(*words.split(), stdin=Path("check.csv").read_text())
    assert (result.exit_code, "only one file can come from standard input" in result.stderr) == (2, True)


def test_a_format_that_cannot_hold_the_system_is_refused_before_the_data_are_read(cli, tipper):
    with warnings.catch_warnings(action="ignore"):
        fistool.write(tipper.with_term("tip", 1, shape="cosinemf", params=(5, 10)), "tipper.fll", approximate=True)
    result = cli("train", "absent.csv", "--fis", "tipper.fll", "-o", "tuned.fis")
    assert "cosinemf" in result.stderr
    assert "write a .fistree file with -o" in result.stderr
