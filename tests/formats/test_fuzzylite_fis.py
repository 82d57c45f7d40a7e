"""A .fis file that fuzzylite wrote answers as it does there, where MATLAB and Octave would read it otherwise."""

import subprocess

import pytest

import fistool
from fistool import FormatError
from tests.formats.foreign import assert_same_outputs, in_fuzzylite, needs_fuzzylite
from tests.systems import quietly, random_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*'not' in a conclusion")

SIGNATURE = "#Code automatically generated with fuzzylite 6.0.\n"
BODY = """[System]
Type='sugeno'
AndMethod=''
DefuzzMethod='wtsum'
[Input1]
Name='x'
Range=[0.000 1.000]
MF1='high':'rampmf',[0.000 1.000]
[Output1]
Name='y'
Range=[0.000 1.000]
MF1='one':'constant',[1.000]
[Rules]
"""

FLL = """Engine: pump
InputVariable: a
  range: 0 1
  term: low Ramp 1 0
  term: high Ramp 0 1
InputVariable: b
  range: 0 1
  term: low Ramp 1 0
{outputs}
RuleBlock:
  conjunction: AlgebraicProduct
  disjunction: NormalizedSum
  implication: Minimum
  activation: General
  rule: if a is seldom low and b is extremely low then y is very left and z is right
  rule: if a is not very very low or b is somewhat low then y is not right with 0.5
  rule: if a is high and b is any then z is left
"""
OUTPUT = """OutputVariable: {}
  range: -6 4
  aggregation: Maximum
  defuzzifier: {}
  term: left {}
  term: right {}"""


@pytest.mark.parametrize(
    ("rule", "strength"),
    [
        ("1.010 , 1.000", (0.32 / 2) ** 0.5),
        ("1.300 , 1.000", 2 * 0.32**2),
        ("-1.300 , 1.000", 1 - 2 * 0.32**2),
        ("0.990 , 1.000", 1),
        ("1.000 , 1.200", 0.32**2),
        ("1.000 , -1.000", 1 - 0.32),
    ],
)
@pytest.mark.parametrize("body", [SIGNATURE + BODY, BODY.replace("Name=", "Enabled=1\nName=")], ids=["6", "4"])
def test_hedges_are_fuzzylites(body, rule, strength):
    fis = fistool.loads(f"{body}{rule} (1.000) : 1")
    assert fistool.evaluate(fis, [0.32]) == pytest.approx([strength])
    assert fistool.loads(quietly(fistool.dumps, fis)) == fis


def test_without_fuzzylites_marks_a_hedge_is_octaves_power():
    text = BODY.replace("''", "'min'") + "1.30, 1 (1) : 1"
    assert fistool.evaluate(fistool.loads(text), [0.32]) == pytest.approx([0.32**3])
    assert fistool.evaluate(fistool.loads(SIGNATURE + text), [0.32]) == pytest.approx([2 * 0.32**2])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("1.250 , 1.000 (1) : 1", "no hedge for the index 1.25"),
        ("0.000 , 1.000 (1) : 2", "no condition.*reads an output"),
        ("2.000 , 1.000 (1) : 1", "term 2 of input 'x'"),
        ("1.000 1.000 , 1.000 (1) : 1", "expected 1 input term number"),
        ("1.000 , 1.000 (1) : 3", "connective"),
    ],
)
def test_what_the_file_has_lost_is_refused(rule, message):
    with pytest.raises(FormatError, match=f"line 15: .*{message}"):
        fistool.loads(SIGNATURE + BODY + rule)


TYPED = BODY.replace("''", "'min'")
MAMDANI = TYPED.replace("sugeno", "mamdani").replace("'constant',[1.000]", "'trimf',[0 0.5 1]")


@pytest.mark.parametrize(
    ("text", "line", "what"),
    [
        (TYPED + "1.30 , 1", 14, "this rule's hedge"),
        (TYPED + "1.25 , 1", 14, "this rule's hedge"),
        (TYPED + "0.0 , 1", 14, "a rule with no condition"),
        (TYPED.replace("wtsum", "wtaver") + "1.0 , 1 (1) : 1\n-1.0 , 0", 15, "a rule that leaves an output out"),
        (MAMDANI.replace("wtsum", "centroid") + "1.0 , -1", 14, "a hedge or NOT on a conclusion"),
        (MAMDANI.replace("wtsum", "mom") + "1.0 , 1", 4, "mom"),
        (MAMDANI.replace("wtsum", "som").replace("Range=[0.000", "Range=[-1") + "1.0 , 1", 4, "som"),
    ],
)
def test_the_layout_of_the_rules_never_chooses_between_two_answers(text, line, what):
    with pytest.raises(FormatError, match=f"line {line}: .*it reads {what} otherwise.*delete the space"):
        fistool.loads(text + " (1) : 1")
    assert fistool.loads(text.replace(" ,", ",", 1) + " (1) : 1").rules


@pytest.mark.parametrize(("index", "strength"), [("1.0", 0.32), ("-1.20", 1 - 0.32**2), ("1.05", 0.32**0.5)])
def test_the_layout_changes_nothing_where_the_programs_agree(index, strength):
    fis = fistool.loads(f"{TYPED}{index} , 1.0 (1) : 1")
    assert fis == fistool.loads(f"{TYPED}{index}, 1 (1) : 1")
    assert fistool.evaluate(fis, [0.32]) == pytest.approx([strength])


@needs_fuzzylite
@pytest.mark.parametrize(
    ("method", "terms", "tolerance"),
    [
        ("WeightedAverage", ("Constant -3", "Linear 1 2 0"), 1e-6),
        ("WeightedSum", ("Constant -3", "Constant 2"), 1e-6),
        # The file does not hold the resolution, so these differ by their sampling.
        ("Centroid 100", ("Triangle -6 -4 0", "Triangle -1 2 4"), 1e-3),
        ("SmallestOfMaximum 100", ("Triangle -6 -4 0", "Triangle -1 2 4"), 0.011),
    ],
)
def test_a_file_from_the_program_answers_as_the_program_does(method, terms, tolerance, tmp_path):
    text = FLL.format(outputs="\n".join(OUTPUT.format(name, method, *terms) for name in "yz"))
    (tmp_path / "pump.fll").write_text(text)
    subprocess.run(["fuzzylite", "-i", "pump.fll", "-o", "pump.fis"], cwd=tmp_path, check=True)
    rows = random_rows(system := fistool.read(tmp_path / "pump.fis"), 10)
    assert_same_outputs(system, rows, in_fuzzylite(text, rows, tmp_path), tolerance)
