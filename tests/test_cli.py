import json
import random
import subprocess
import sys

import pytest
from click.testing import CliRunner

import fistool
from fistool.cli import main
from fistool.model.categories import category_input


def test_info(cli, tipper_file):
    assert "2. if service is good then tip is average" in cli("info", tipper_file).stdout
    data = json.loads(cli("info", "-", "--json", stdin=tipper_file.read_bytes()).stdout)
    assert data["inputs"][0]["terms"][0]["params"] == [1.5, 0]
    assert (data["rules"][0]["antecedent"], data["rules"][0]["connective"]) == ([1, 1], 2)


def test_explain(cli, tipper_file):
    assert "tip = 7.01688" in cli("explain", tipper_file, "Food=1", "service=2").stdout
    data = json.loads(cli("explain", tipper_file, "4", "5", "--json").stdout)
    assert data["rules"][0]["number"] == 2
    assert data["outputs"][0]["value"] == pytest.approx(14.458472464309)


def test_warnings_go_to_standard_error(cli, tipper_file):
    result = cli("explain", tipper_file, "-1", "5")
    assert result.stderr.startswith("Warning: of 1 row, 1 had an input outside")
    assert "Warning" not in result.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("service=2", "a value for 'food'"),
        ("service=2 fod=1", "did you mean 'food'"),
        ("service=2 food=7,5", "write a decimal as 7.5"),
        ("service=2 service=3 food=1", "more than once"),
        ("service=2 1", "NAME=VALUE"),
        ("1", "expected 2 values"),
        ("1 2 --jsn", "--json"),
        ("1 nan", "missing"),
        ("1 2 --no-rule never", "midpoint, nan, error or a number"),
    ],
)
def test_a_mistake_is_one_message(cli, tipper_file, words, message):
    result = cli("explain", tipper_file, *words.split())
    assert result.exit_code
    assert message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["[2 1]"], "expected 2 values, as in service=... food=..."),
        (["2,1"], "expected 2 values, as in service=... food=..."),
        (["[2", "1]"], "leave out brackets"),
        ([__file__, "answer.csv"], "-o names a file for the answer"),
    ],
)
def test_eval_names_what_is_wrong_with_its_words(cli, tipper_file, words, message):
    assert message in cli("eval", tipper_file, *words).stderr


def test_missing_files_and_commands(cli):
    assert cli("info", "absent.fis").stderr == "Error: absent.fis: No such file or directory\n"
    assert "did you mean 'eval'" in cli("evl").stderr
    assert "did you mean 'convert'" in cli("export").stderr


@pytest.mark.parametrize("suffix", [".fis", ".fistree", ".fll", ".fcl", ".mat", ".slx"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b"\xef\xbb\xbf \r\n", "the file is empty"),
        (bytes(500), "another kind of file"),
        (random.Random(0).randbytes(3000), "another kind of file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "another kind of file"),
    ],
    ids=["empty", "blank", "zeros", "noise", "picture"],
)
def test_an_empty_or_binary_file_is_named_as_such(cli, tipper_file, suffix, data, cause):
    path = tipper_file.with_name(f"other{suffix}")
    path.write_bytes(data)
    for result in cli("info", path), cli("eval", tipper_file, path):
        (message,) = result.stderr.splitlines()
        assert cause in message


@pytest.mark.parametrize("name", main.list_commands(None))
def test_every_command_has_an_example(cli, name):
    assert f"  fistool {name}" in cli(name, "--help").stdout
    assert f"\n  {name} " in cli("--help").stdout


def in_own_process(*words, **options):
    """What the command printed, and the packages that it imported."""
    words = [sys.executable, "-X", "importtime", "-m", "fistool", *words]
    result = subprocess.run(words, capture_output=True, text=True, check=True, **options)
    return result.stdout, {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


HEAVY = {"pandas", "pyarrow", "numba", "sklearn", "matplotlib", "nicegui"}


def test_one_row_loads_no_heavy_library(tipper_file):
    shown, loaded = in_own_process("eval", tipper_file, "service=2", "food=1")
    assert "7.01687914312" in shown
    assert not loaded & HEAVY


def test_a_table_loads_only_arrow_and_the_pandas_that_arrow_imports(tmp_path):
    y = fistool.Variable("y", (0, 9), [("low", "constant", (1,)), ("high", "constant", (8,))])
    rules = ["if kind is ash then y is low", "if kind is oak then y is high"]
    fistool.write(fistool.sugeno([category_input("kind", {"ash": 1, "oak": 2})], [y], rules), tmp_path / "a.fis")
    shown, loaded = in_own_process("eval", tmp_path / "a.fis", "-", input="n,kind\n1.5,oak\n2,ash\n")
    assert shown == "n,kind,y\n1.5,oak,8\n2,ash,1\n"
    assert loaded & HEAVY <= {"pyarrow", "pandas"}


def test_a_name_that_the_output_cannot_encode_is_escaped(tipper, tmp_path):
    fistool.write(tipper.with_variable("tip", name="чай"), tmp_path / "a.fis")
    shown = CliRunner(charset="cp1252").invoke(main, ["info", str(tmp_path / "a.fis")]).stdout
    assert r"\u0447\u0430\u0439" in shown
