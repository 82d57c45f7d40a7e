"""Real FLL and FCL files against their own programs' outputs, and real .fis files in fuzzylite."""

from functools import cache

import numpy as np
import pytest

import fistool
from fistool import FormatError
from fistool.exchange.writing import text_in
from tests.formats.foreign import FOLDER, assert_same_outputs, in_fuzzylite, index, needs_fuzzylite, through
from tests.systems import corpus, quietly, random_rows

REFUSABLE = {"function": "formula|previous", "keep-previous": "formula|previous", "tsukamoto": "Tsukamoto"}


def _refusal(row):
    features = row["features"].split() + ["tsukamoto"] * ("tsukamoto" in row["file"])
    if "TSQoS" in row["file"]:  # its formulas are linear
        return None
    return next((REFUSABLE[each] for each in features if each in REFUSABLE), None)


@cache
def read_once(name):
    return fistool.read(FOLDER / name)


def each_row(keep):
    return pytest.mark.parametrize("row", list(filter(keep, index())), ids=lambda row: row["file"])


def assert_agrees_with_its_own_program(system, row):
    original = read_once(row["file"])
    lines = [line.split() for line in (FOLDER / row["expected"]).read_text().splitlines() if line and line[0] != "#"]
    if "-v5" not in row["file"]:  # whose tables have their names in comments
        header = lines.pop(0)
        if not system.systems[0].rules:  # these show off shapes, and have no outputs
            assert sorted(header) == sorted(system.input_names)
            return
        lines = [[line[header.index(name)] for name in original.input_names + original.output_names] for line in lines]
    rows, expected = np.hsplit(np.array(lines, dtype=float), [len(system.inputs)])
    # That file's table was made before its points were rounded, and its own program misses it by as much.
    assert_same_outputs(system, rows, expected, 1e-4 if "terms-discrete" in row["file"] else 1e-6)


@each_row(lambda row: row["expected"] != "-" and not _refusal(row))
def test_agrees_with_its_own_program(row):
    assert_agrees_with_its_own_program(read_once(row["file"]), row)


@each_row(_refusal)
def test_is_refused_by_feature_and_line(row):
    with pytest.raises(FormatError, match=rf"line \d+: .*({_refusal(row)})"):
        fistool.read(FOLDER / row["file"])


#: The files without reference outputs that have a mistake, or a feature that fistool lacks. All others must be read.
REFUSED = {
    "fcl/FuzzyLogic.jl__container_crane.fcl": "line 43: no term of 'power' is called 'pos_big'",
    "fcl/scalablurry__tipper-SingleFuncBlock-SingleRuleBlock.fcl": "line 23: .*'triangular' is not supported",
    "fcl/scalablurry__tipper.fcl": "line 19: .*'generalizedBell' is not supported",
    "fcl/FCL-Parser__test1.fcl": "line 24: .*terms cannot move",
    "fcl/CyberAegisAI__fuzzy1.fcl": "line 6: expected ',' or ':'",
    "fcl/CyberAegisAI__scenario-2.fcl": "line 31: .*degrees from 0 to 1",
    "fcl/jfuzzyqt__hierarchy_infinity.fcl": "line 26: .*form a loop",
    "fcl/jfuzzyqt__membership_functions_demo.fcl": "line 78: .*list of singletons",
    "fcl/jfuzzyqt__tsukamoto.fcl": "line 23: .*Tsukamoto",
    "fcl/jFuzzyLogic__scarledOLD.fcl": "line 9: .*needs an input and an output",
    "fcl/jFuzzyLogic__membershipWithVariables.fcl": "line 18: .*terms cannot move",
}


@each_row(lambda row: row["file"] in REFUSED)
def test_a_faulty_file_is_refused_by_cause_and_line(row):
    with pytest.raises(FormatError, match=REFUSED[row["file"]]):
        quietly(fistool.read, FOLDER / row["file"])


@each_row(lambda row: row["expected"] == "-" and row["file"] not in REFUSED)
def test_any_other_file_is_read_and_evaluates(row):
    system = quietly(fistool.read, FOLDER / row["file"])
    assert system.inputs
    if all(each.rules for each in system.systems):
        assert quietly(fistool.evaluate, system, random_rows(system, 2)).shape == (2, len(system.outputs))


@needs_fuzzylite
@pytest.mark.parametrize("name", ["vcmi__object-priorities-c93bb0a", "vcmi__object-priorities-b1ca663"])
def test_a_games_rule_blocks_agree_with_fuzzylite(name, shared, tmp_path):
    path = FOLDER / "fll" / f"{name}.fll"
    rows = random_rows(fis := fistool.read(path), 30)
    for text in path.read_text(), text_in(".fll", fis):
        assert_same_outputs(fis, rows, in_fuzzylite(text, rows, tmp_path), 1e-6)


def test_fuzzylites_shape_names_in_a_fis_file(shared):
    twin = fistool.read(FOLDER / "fll" / "fuzzylite__mamdani-AllTerms.fll")
    fis = fistool.read(shared / "fis-corpus" / "fuzzylite__fuzzylite" / "examples__mamdani__AllTerms.fis")
    assert fis.inputs == twin.inputs


@each_row(lambda row: row["expected"] != "-" and not _refusal(row) and "junit" not in row["file"])
def test_written_in_its_own_format_it_still_agrees_with_that_program(row):
    system, suffix = read_once(row["file"]), row["file"][-4:]
    if all(each.rules for each in system.systems):
        back = quietly(through, ".fll" if "fuzzylite" in row["file"] else suffix, system, approximate=True)
        assert_agrees_with_its_own_program(back, row)


@needs_fuzzylite
@pytest.mark.parametrize("path", corpus("evaluates")[::6], ids=lambda path: path.name)  # benchmarks/ tries them all
def test_a_fis_file_answers_the_same_in_fuzzylite_or_is_refused(path, tmp_path):
    fis = quietly(fistool.read, path)
    try:
        text = quietly(text_in, ".fll", fis)
    except FormatError as error:
        text, cause = None, error.cause
    if text is None:
        assert any(word in cause for word in ("mom", "bisector", "magnitude", "power", "1e-6", "misses every sample"))
    else:
        assert_same_outputs(fis, rows := random_rows(fis, 20), in_fuzzylite(text, rows, tmp_path), 1e-5)
