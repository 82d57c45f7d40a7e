import os

import pytest

import fistool
from tests import systems
from tests.codegen import samples
from tests.codegen.targets import STRICT, exported_files, needs, run


@pytest.mark.parametrize("name", ["copy.fis", "COPY.FIS"])
def test_to_a_fis_file(cli, tipper, tipper_file, name):
    result = cli("convert", tipper_file, tipper_file.with_name(name))
    assert (result.exit_code, result.output) == (0, "")
    assert fistool.read(tipper_file.with_name(name)) == tipper


@pytest.mark.parametrize("name", ["out.c", "out.PY", "out.tex"])
def test_to_code_with_options(cli, tipper, tipper_file, name):
    cli("convert", tipper_file, tipper_file.with_name(name), "--samples", 11, "--no-rule", -1, "--out-of-range", "clip")
    written = {path.name: path.read_text() for path in tipper_file.parent.glob("out.*")}
    assert written == exported_files(tipper, name, samples=11, no_rule=-1.0, out_of_range="clip")


def test_from_standard_input_to_standard_output(cli, tipper):
    fis = tipper.replace(name="чаевые")
    assert fistool.loads(cli("convert", "-", "-", stdin=fistool.dumps(fis)).stdout) == fis
    module = {}
    exec(cli("convert", "-", "-", "--to", "PY", stdin=fistool.dumps(fis)).stdout, module)
    assert module["evaluate"](2, 1) == pytest.approx(7.0169, abs=5e-5)


@needs("gcc")
def test_c_on_standard_output_is_one_file(cli, tipper_file):
    source = cli("convert", tipper_file, "-", "--to", "c", "--precision", "float").stdout
    assert "Memory" in source
    assert "int tipper_evaluate(const float inputs[2]" in source
    run("gcc", "-std=c99", *STRICT, "-fsyntax-only", "-x", "c", "-", input=source)


def test_to_sugeno(cli, tipper, tipper_file):
    converted = fistool.loads(cli("convert", tipper_file, "-", "--to-sugeno").stdout)
    assert converted.type == "sugeno"
    assert converted == fistool.to_sugeno(tipper)


def test_from_a_mat_file(cli, shared):
    pytest.importorskip("matio")
    path = systems.corpus("mat")[0]
    assert fistool.loads(cli("convert", path, "-").stdout) == fistool.read(path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["out.mat"], "ends in .fis, .fistree, "),
        (["out.c", "--to", "py"], "does not go with"),
        (["out.fis", "--no-rule", "0"], "--no-rule is for exported code"),
        (["out.py", "--precision", "float"], "only C"),
        (["nowhere/out.c"], f"nowhere{os.sep}out.c: No such file"),
    ],
)
def test_mistakes(cli, tipper_file, monkeypatch, words, message):
    monkeypatch.chdir(tipper_file.parent)
    result = cli("convert", tipper_file, *words)
    assert result.exit_code != 0
    assert message in result.stderr
    assert list(tipper_file.parent.iterdir()) == [tipper_file]


@pytest.mark.parametrize("name", ["out.c", "out.py", "out.tex", "out.m"])
def test_a_tree_to_code(cli, tipper, tmp_path, name):
    tree = fistool.tree([tipper, samples.gap()], [("tip", "x")])
    fistool.write(tree, tmp_path / "in.fistree")
    assert cli("convert", tmp_path / "in.fistree", tmp_path / name).exit_code == 0
    assert {path.name: path.read_text() for path in tmp_path.glob("out.*")} == exported_files(tree, name)


def test_c_that_is_too_large_for_an_avr_is_told_of(cli, tipper_file):
    assert cli("convert", tipper_file, "-", "--to", "c").stderr == ""
    result = cli("convert", tipper_file, tipper_file.with_suffix(".c"), "--samples", 9000)
    assert result.exit_code == 0
    assert "too large for an AVR" in result.stderr
