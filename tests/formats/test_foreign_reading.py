"""FLL and FCL texts whose answers are worked by hand."""

import io

import numpy as np
import pytest

import fistool
from fistool import FistoolWarning, FormatError, Term
from tests.formats.foreign import assert_same_outputs, in_fuzzylite, needs_fuzzylite, parsed
from tests.systems import random_rows

FLL = """# Two ramps.
Engine: pump
InputVariable: a
  range: 0 1
  lock-range: true
  term: low Ramp 1 0
  term: high Ramp 0 1
InputVariable: b
  range: 0 1
  term: low Discrete 0 1 1 0
  term: high Ramp 0 1 0.5  # half as high
OutputVariable: y
  range: 0 10
  aggregation: none
  defuzzifier: WeightedAverage
  default: 7
  term: two Constant 2
  term: eight Linear 0 0 8
OutputVariable: z
  range: 0 4
  aggregation: Maximum
  defuzzifier: Centroid 4
  term: left Rectangle 0 1
  term: right Rectangle 3 4
RuleBlock:
  conjunction: Minimum
  disjunction: Maximum
  implication: Minimum
  activation: General
  rule: if a is high or a is low and b is high then y is two and z is left
  rule: if b is very low then y is eight with 0.5
  rule: if z is not left then z is right
"""

FCL = """FUNCTION_BLOCK pump (* two ramps *)
VAR_INPUT a : REAL; b : REAL; END_VAR
VAR_OUTPUT y : REAL; END_VAR
FUZZIFY a
  TERM low := (0, 1) (1, 0);
  TERM high := (0, 0), (1, 1);
END_FUZZIFY
FUZZIFY b
  TERM low := (-1, 1) (0, 1) (1, 0);
  TERM high := (0, 0) (0.5, 0.8) (1, 1);
END_FUZZIFY
DEFUZZIFY y
  TERM two := 2; TERM eight := 8;
  METHOD : COGS;
  DEFAULT := 7;
END_DEFUZZIFY
RULEBLOCK first
  AND : MIN;
  ACCU : MAX;
  RULE 1 : IF a IS high THEN y IS two;
  RULE 2 : IF NOT (a IS high OR b IS high) THEN y IS two WITH 0.5;
  RULE 3 : IF b IS NOT low
           THEN y IS eight;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""


def test_fll_with_outputs_of_two_kinds_is_a_tree():
    tree = parsed(".fll", FLL)
    # The rules fire at max(0.2, min(0.8, 0.3)), at 0.5 * 0.4 ** 2, and at 1 - 0.3. z's samples are 0.5 to 3.5.
    expected = {"y": (0.3 * 2 + 0.08 * 8) / 0.38, "z": 0.3 * 0.5 + 0.7 * 3.5}
    assert fistool.evaluate(tree, {"a": 0.2, "b": 0.6}) == pytest.approx(expected)
    assert fistool.evaluate(tree, [5, 1]) == pytest.approx([2, 0.5])
    assert tree.inputs[1].terms == (Term("low", "linzmf", (0, 1)), Term("high", "linsmf", (0, 1), height=0.5))


@needs_fuzzylite
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("y is two and z is left", "y is very two and z is not left with 0.7"),
        ("b is very low", "b is not seldom extremely low or a is any"),
        ("Centroid 4", "MeanOfMaximum 40"),
        ("Centroid 4", "LargestOfMaximum 40"),
        ("WeightedAverage", "WeightedSum"),
        ("with 0.5", "with 3"),
        ("range: 0 10", "range: 3 5\n  lock-range: true"),
        ("Ramp 1 0", "Triangle -inf 0.2 0.9"),
        ("Ramp 1 0", "Trapezoid 0.3 0.1 0.5 0.9"),
        ("Ramp 1 0", "Binary 0.5 -inf"),
        ("InputVariable: b", "InputVariable: b\n  enabled: false"),
        ("  rule: if b", "RuleBlock:\nconjunction: AlgebraicProduct\nimplication: Minimum\nrule: if a is low and b"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*'not' in a conclusion")
def test_fll_answers_as_fuzzylite_does(old, new, tmp_path):
    text = FLL.replace(old, new).replace("\nrule: if a", "\nactivation: General\nrule: if a")
    rows = random_rows(system := parsed(".fll", text), 30)
    assert_same_outputs(system, rows, in_fuzzylite(text, rows, tmp_path), 1e-6)


def test_the_keys_of_version_5():
    old = FLL.replace("aggregation", "accumulation").replace("  implication: Minimum\n", "")
    assert parsed(".fll", old.replace("General", "Minimum")) == parsed(".fll", FLL)


def test_versions_that_disagree_are_named():
    text = FLL.replace("none", "Maximum").replace("y is eight", "y is two")
    with pytest.warns(FistoolWarning, match="line 12: every rule for 'y' is weighed, as in fuzzylite 6"):
        parsed(".fll", text)


def test_fcl_accumulates_singletons_before_the_mean():
    fis = parsed(".fcl", FCL)
    # two: max(0.2, 0.5 * (1 - 0.4)), and eight: 0.25
    assert fistool.evaluate(fis, [0.2, 0.25]) == pytest.approx([(0.3 * 2 + 0.25 * 8) / 0.55])
    assert [each.range for each in fis.inputs + fis.outputs] == [(0, 1), (-1, 1), (2, 8)]
    assert fistool.evaluate(fis.with_rules(fis.rules[:1]), [0, 0]) == [7]


def test_fcl_samples_the_starts_of_a_thousand_cells():
    text = FCL.replace(":= 2;", ":= (0, 1) (10, 1);").replace(":= 8;", ":= TRIAN 0 1 2;").replace("COGS", "COG")
    assert fistool.evaluate(parsed(".fcl", text), [1, 0]) == pytest.approx([4.995])


@pytest.mark.parametrize(
    ("comment", "strength", "reading"), [("(* *)", 0.9, "a OR .b AND c."), ("//", 0.25, ".a OR b.")]
)
def test_or_before_and_is_read_as_the_files_program_does(comment, strength, reading):
    text = comment + "\n" + FCL.replace("IF a IS high", "IF a IS high OR a IS low AND b IS NOT low")
    with pytest.warns(FistoolWarning, match=f"line 21: read a OR b AND c as {reading}"):
        assert fistool.strengths(parsed(".fcl", text), [0.9, 0.25])[0] == pytest.approx(strength)


@pytest.mark.parametrize(
    "change",
    [str.lower, lambda text: text.replace("\n", "\r\n"), lambda text: text.replace(";", " ; /* ; */")],
)
def test_fcl_as_people_type_it(change):
    assert parsed(".fcl", change(FCL)) == parsed(".fcl", FCL)


def test_function_blocks_connect_by_name():
    second = FCL.replace("pump", "valve").replace(" y", " w").replace(" a", " y").replace("(a ", "(y ")
    tree = parsed(".fcl", FCL.replace(":= 2;", ":= 0;").replace(":= 8;", ":= 1;") + second)
    assert (tree.input_names, tree.output_names) == (("a", "b"), ("y", "w"))
    y = 0.25 / 0.55
    assert fistool.evaluate(tree, [0.2, 0.25]) == pytest.approx([y, (y * 2 + 0.25 * 8) / (y + 0.25)])


@pytest.mark.parametrize(("text", "suffix"), [(FLL, ".fll"), (FCL, ".fcl")])
def test_a_file_is_known_by_its_suffix_or_its_text(text, suffix, tmp_path, cli):
    (path := tmp_path / f"pump{suffix.upper()}").write_text(text, encoding="utf-16")
    assert fistool.read(path) == fistool.read(io.BytesIO(text.encode())) == parsed(suffix, text)
    assert cli("eval", path, "a=1", "b=1").exit_code == 0


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (FLL, "Ramp 1 0", "Function 1 - x", "line 6: .*formula"),
        (FLL, "Ramp 1 0", "Rmap 1 0", "line 6: .*did you mean 'Ramp'"),
        (FLL, "Ramp 1 0", "Ramp 1", "line 6: .*expects 2 numbers"),
        (FLL, "default: 7", "lock-previous: true", "line 16: .*previous value"),
        (FLL, "default: 7", "defualt: 7", "line 16: .*did you mean 'default'"),
        (FLL, "two Constant 2", "two Ramp 0 1", "line 12: .*Tsukamoto"),
        (FLL, "General", "Highest 2", "line 29: the activation method 'Highest 2'"),
        (FLL, "conjunction: Minimum", "conjunction: none", "line 30: the rule has 'and'"),
        (FLL, "conjunction: Minimum", "conjunction: NilpotentMinimum", "line 26: .*'NilpotentMinimum'"),
        (FLL, "b is very low", "b is very lwo", "line 31: no term of 'b'"),
        (FLL, "range: 0 1\n  lock", "range: 0 inf\n  lock", "line 3: .*a range with one end"),
        (FLL, "range: 0 4", "range: 0 inf", "line 19: .*finite range"),
        (FLL, "Engine: pump", "pump", "line 2: expected 'Engine:'"),
        (FCL, "DEFAULT := 7", "DEFAULT := NC", "line 15: .*previous value"),
        (FCL, "(0.5, 0.8)", "(a, 0.8)", "line 10: a point is the variable 'a'"),
        (FCL, "(0.5, 0.8)", "(2, 0.8)", "line 10: .*rising x"),
        (FCL, "WITH 0.5", "WITH b", "line 21: .*variable weight"),
        (FCL, "THEN y IS eight", "THEN y IS eight)", "line 23: expected"),
        (FCL, "COGS", "LM", "line 12: the singleton"),
        (FCL, "FUZZIFY b", "FUZZIFY c", "line 8: no declared variable is called 'c'"),
        (FCL, "END_RULEBLOCK", "", "line 2[35]: expected"),
        (FCL, "IF a IS high THEN", "IF y IS two THEN", "line 12: .*form a loop: y -> y"),
    ],
    ids=lambda value: value[-20:],
)
@pytest.mark.filterwarnings("ignore:.*is in a condition")
def test_what_cannot_be_read_is_named_with_its_line(text, old, new, message):
    suffix = ".fll" if text is FLL else ".fcl"
    with pytest.raises(FormatError, match=f"test{suffix}, {message}"):
        parsed(suffix, text.replace(old, new))


def test_outputs_that_feed_each_other_cannot_grow_without_bound():
    text = FLL + "  rule: if z is left and z is right then z is left and z is right\n" * 60
    with pytest.raises(FormatError, match="past the limit"):
        parsed(".fll", text)


def test_fuzzylites_keys_and_shapes_in_a_fis_file(tipper):
    text = (
        fistool.dumps(tipper)
        .replace("'trapmf',[0 0 1 3]", "'rampmf',[3 1]")
        .replace("Name='tip'", "Name='tip'\nDefault=3")
    )
    fis = fistool.loads(text.replace("Name='food'", "Name='food'\nLockRange=1"))
    assert (fis.inputs[1].terms[0], fis.inputs[1].clip) == (Term("rancid", "linzmf", (1, 3)), True)
    assert np.isclose(fis.outputs[0].fallback, 3)


def test_a_rule_of_strength_zero_concludes_nothing_under_not():
    text = FLL.replace("if b is very low then y is eight with 0.5", "if a is high then y is not eight")
    with pytest.warns(FistoolWarning, match="line 31: 'not' in a conclusion negates the rule's strength"):
        fis = parsed(".fll", text)
    # At a = 0.25 the rules for y have 0.5 and 1 - 0.25; at a = 0 the second does not fire.
    assert fistool.evaluate(fis, [[0.25, 1], [0, 1]])[:, 0] == pytest.approx([(0.5 * 2 + 0.75 * 8) / 1.25, 2])


def test_of_two_fll_inputs_with_one_name_the_rules_read_the_first():
    text = FLL.replace("InputVariable: b", "InputVariable: a\n term: low Ramp 0 1\nInputVariable: b")
    with pytest.raises(FormatError, match="line 8: two variables are called 'a'"):
        parsed(".fll", text)
    block = "RuleBlock:\n rule: if a is low then y is two"
    fis = parsed(".fll", text.partition("OutputVariable: z")[0].replace("Linear 0", "Linear 0 0") + block)
    assert fistool.evaluate(fis, [[0, 0, 0], [1, 1, 0]]).ravel().tolist() == [2, 7]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("TERM high := (0, 0), (1, 1);", "TERM low := (0, 0) (1, 1);", "line 6: 'a' has two different terms called"),
        ("ACCU : MAX", "ACCU : MAX | BSUM", "ACCU: expected one value"),
        ("IF a IS", "IF a IS" + " seldom" * 30, r"line \d+: this is past the limit of 25 hedges"),
        ("IF a IS", "IF a (* IS", r"line \d+: expected"),
    ],
)
def test_doubtful_fcl_is_refused_with_its_line(old, new, message):
    with pytest.raises(FormatError, match=message):
        parsed(".fcl", FCL.replace(old, new))


@pytest.mark.parametrize(("suffix", "text"), [(".fll", FLL), (".fcl", FCL)])
@pytest.mark.parametrize("limit", ["MAX_FOREIGN_VARIABLES", "MAX_RULES", "MAX_FOREIGN_RULE_CELLS"])
def test_a_file_past_a_limit_is_refused(suffix, text, limit, monkeypatch):
    monkeypatch.setattr(f"fistool.limits.{limit}", 1)
    with pytest.raises(FormatError, match=r"\d (rules|variables|rules times variables) is past the limit of 1 "):
        parsed(suffix, text)


def test_fuzzylites_name_for_a_plain_sum_is_read_in_fcl():
    plain, own = (parsed(".fcl", FCL.replace("ACCU : MAX", f"ACCU : {name}")) for name in ("SUM", "UnboundedSum"))
    assert own == plain != parsed(".fcl", FCL)


@pytest.mark.parametrize(
    ("comment", "reading", "method"), [("(* *)", "a plain sum", "sum"), ("//", "BSUM", "bounded_sum")]
)
def test_nsum_is_read_as_the_files_program_does(comment, reading, method):
    with pytest.warns(FistoolWarning, match=f"line 20: read NSUM as {reading}"):
        fis = parsed(".fcl", comment + "\n" + FCL.replace("ACCU : MAX", "ACCU : NSUM"))
    assert fis.agg_method == method


def test_the_later_of_and_and_or_sets_both():
    with pytest.warns(FistoolWarning, match="not a pair, so the later sets both.*AND is prod"):
        fis = parsed(".fcl", FCL.replace("AND : MIN;", "AND : MIN; OR : ASUM;"))
    assert (fis.and_method, fis.or_method) == ("prod", "probor")


def test_a_comment_may_hold_the_words_of_a_rule():
    text = FCL.replace("IF a IS high THEN", "IF a IS high // AND b IS low\n THEN")
    assert parsed(".fcl", text) == parsed(".fcl", FCL)


def test_runs_of_plain_lines_read_as_single_lines_do():
    assert parsed(".fll", FLL.replace(": ", " :\t")) == parsed(".fll", FLL)
    assert parsed(".fcl", FCL.replace("RULE ", "RULE\t").replace(" THEN", "\tTHEN")) == parsed(".fcl", FCL)


@pytest.mark.parametrize(
    ("suffix", "text", "rule", "line"),
    [
        (".fll", FLL, "  rule: if b is very low then y is eight with 0.5\n", 31),
        (".fcl", FCL, "  RULE 1 : IF a IS high THEN y IS two;\n", 20),
    ],
    ids=["fll", "fcl"],
)
def test_a_mistake_after_thousands_of_rules_has_its_line(suffix, text, rule, line):
    with pytest.raises(FormatError, match=f"line {line + 2500}: no variable is called 'w'"):
        parsed(suffix, text.replace(rule, rule * 2500 + rule.replace(" y ", " w ")))
