"""The toolbox's calls, old and new, against systems built in Python or written by MATLAB."""

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings

import fistool
from fistool import FistoolError, FormatError, Term, Variable
from tests import strategies, systems
from tests.script.helpers import ADD, SMALL, read

X = Variable("x", (0, 10), [("low", "trimf", [0, 0, 10]), ("high", "trimf", [0, 10, 10])])
Y = Variable("y", (0, 1), [("off", "trimf", [0, 0, 1]), ("on", "trimf", [0, 1, 1])])
EXPECTED = fistool.mamdani([X], [Y], [[1, 1, 1, 1], [2, 2, 1, 1]], name="small")
NO_RULES = SMALL.replace("fis = addRule(fis, [1 1 1 1]);\n", "")
OLD = """a = newfis('small');
a = addvar(a, 'input', 'x', [0 10]);  a = addvar(a, 'output', 'y', [0 1]);
a = addmf(a, 'input', 1, 'low', 'trimf', [0 0 10]);  a = addmf(a, 'input', 1, 'high', 'trimf', [0 10 10 0]);
a = addmf(a, 'output', 1, 'off', 'trimf', [0 0 1]);  a = addmf(a, 'output', 1, 'on', 'trimf', [0 1 1]);
"""
FIELDS = """a.input(1).name = 'x'; a.input(1).range = [0 10]; a.output.name = 'y'; a.output.range = [0 1];
names = {'low', 'high'; 'off', 'on'};
for k = 1:2
    a.input(1).mf(k).name = names{1, k}; a.input(1).mf(k).type = 'trimf'; a.input.mf(k).params = [0, k - 1, 1] * 10;
    a.output(1).mf(k).params = [0, k - 1, 1]; a.output(1).mf(k).type = 'trimf'; a.output.mf(k).name = names{2, k};
    a.rule(k).antecedent = k; a.rule(k).consequent = k; a.rule(k).weight = 1; a.rule(k).connection = 1;
end
"""
OBJECTS = """fis = mamfis(Name="small");
fis.Inputs(1) = fisvar;  fis.Inputs(1).Name = "x";  fis.Inputs(1).Range = [0 10];
fis.Inputs(1).MembershipFunctions(1) = fismf("trimf", [0 0 10], 'Name', "low");
fis.Inputs(1).MembershipFunctions(end + 1) = fismf(@trimf, [0 10 10], Name="high");
out = addMF(fisvar([0 1], Name="y"), "trimf", [0 0 1], Name="off");
out.MembershipFunctions = [out.MembershipFunctions fismf("" + "trimf", [0 1 1], Name="on")];
fis.Outputs = out;
fis.Rules = update([fisrule([1 1 1 1], 1) fisrule("x==high => y=on")], fis);
"""
DEFAULTS = """fis = mamfis('Name', 'small', 'NumInputs', 1, 'NumInputMFs', 2, 'NumOutputs', 1, 'NumOutputMFs', 2);
sides = ["Inputs", "Outputs"]; names = ["x" "low" "high"; "y" "off" "on"]; top = [10 1];
for s = 1:2
    fis.(sides(s))(1).Name = names(s, 1);
    fis.(sides(s))(1).Range = [0 top(s)];
    for k = 1:numel(fis.(sides(s))(1).MembershipFunctions)
        fis.(sides(s))(1).MembershipFunctions(k).Name = names(s, k + 1);
        fis.(sides(s))(1).MembershipFunctions(k).Parameters = [0 k-1 1] * top(s);
    end
end
fis.Rules(2).Description = "x==high => y=on (1)";
"""


@pytest.mark.parametrize(
    "script",
    [
        SMALL + ADD,
        SMALL + "fis = fis.addRule('If x is high then y is on');",
        SMALL + "fis = addRule(fis, [1 2 1 1; 2 2 0.5 1]); fis.Rules(2) = []; fis.Rules(end).Weight = 1;",
        NO_RULES + 'fis = addRule(fis, ["x==low => y=off (1)"; ...\n "x==high => y=on"]);',
        NO_RULES + "fis = addRule(fis, {'if x is low then y is off', 'if (x is high) then (y is on) (1)'});",
        OLD + "a = addrule(a, [1 1 1 1\n\n % the second\n 2 2 1 1]);",
        OLD + "a = addrule(a, [1 2 1 1]); a = parsrule(a, char('if x is low then y is off', 'x==high => y=on'));",
        OLD + "a = parsrule(a, ['1, 1 (1) : 1'; '2, 2 (1) : 1'], 'indexed');",
        "a = newfis('small');" + FIELDS,
        "a.name = 'small'; a.type = 'mamdani'; a.andMethod = 'min'; a.defuzzMethod = 'centroid';" + FIELDS,
        OBJECTS,
        DEFAULTS,
    ],
)
def test_each_way_to_build_gives_the_same_system(script):
    assert read(script) == EXPECTED


@pytest.mark.parametrize(
    ("start", "methods"),
    [
        ("newfis('a', 'sugeno')", "sugeno prod probor prod wtaver"),
        ("newfis('a', 'FISType', 'sugeno', 'AndMethod', 'min')", "sugeno min probor prod wtaver"),
        ("newfis('a', 'mamdani', 'prod', [], 'prod', 'sum', 'mom')", "mamdani prod max prod mom"),
        ("sugfis(DefuzzificationMethod='wtsum')", "sugeno prod probor prod wtsum"),
        ("setfis(mamfis, 'DefuzzMethod', 'lom')", "mamdani min max min lom"),
    ],
)
def test_methods(start, methods):
    fis = read(f"f = addOutput(addInput({start}));")
    assert [fis.type, fis.and_method, fis.or_method, fis.imp_method, fis.defuzz_method] == methods.split()
    assert (fis.input_names, fis.output_names, fis.inputs[0].range) == (("input1",), ("output1",), (0, 1))


def test_setfis_reaches_a_term_and_a_later_input_is_left_out_of_the_rules():
    fis = read(SMALL + "fis = setfis(fis, 'input', 1, 'mf', 2, 'params', [1 2 3]); fis = addInput(fis, [2 3]);")
    assert fis.inputs[0].terms[1].params == (1, 2, 3)
    assert fis.rule_matrix().tolist() == [[1, 0, 1, 1, 1]]


def test_default_terms_are_those_in_matlabs_files():
    script = "f = sugfis; f = addInput(f, NumMFs=3); f = addInput(f, NumMFs=3, MFType='gaussmf');"
    fis = read(script + "f = addOutput(f, NumMFs=3);")
    assert fis.inputs[0].terms[1].params == pytest.approx([0.0833333333333333, 0.5, 0.916666666666667])
    assert fis.inputs[1].terms[0].params == pytest.approx([0.1769, 0], abs=5e-5)
    assert fis.outputs[0].terms == tuple(Term(f"mf{k + 1}", "constant", k / 2) for k in range(3))


TREE = """first = mamfis('Name', 'fis1', 'NumInputs', 2, 'NumOutputs', 1);
second = mamfis('Name', 'fis2', 'NumInputs', 2, 'NumOutputs', 1);
tree = fistree([first second], [first.Name + "/" + first.Outputs(1).Name, "fis2/input1"]);
"""


def test_a_tree_of_default_systems_gives_the_number_in_mathworks_manual():
    assert fistool.evaluate(read(TREE), [0.5, 0.2, 0.7], samples=50) == pytest.approx(0.1553, abs=5e-5)
    tree = read(TREE + 'tree.Outputs(end + 1) = "fis1/output1"; tree.FIS(2).AndMethod = "prod";')
    assert list(map(tree.label, tree.exposed)) == ["fis2/output1", "fis1/output1"]
    assert tree.member("fis2").and_method == "prod"
    assert read(TREE, variable="second").name == "fis2"


def test_type2_terms_take_matlabs_defaults():
    edits = "fis.Inputs(1).MembershipFunctions(1).LowerLag = [0.1 0.3];"
    edits += "fis = addMF(fis, 'y', 'trimf', [0 .5 1], LowerScale=0.5);"
    fis = read(SMALL.replace("mamfis", "mamfistype2") + edits)
    terms = fis.inputs[0].terms[0], *fis.outputs[0].terms[1:]
    assert [(each.lower_scale, each.lower_lag) for each in terms] == [
        (1, (0.1, 0.3)),
        (1, (0.2, 0.2)),
        (0.5, (0.2, 0.2)),
    ]
    assert read(SMALL + ADD + "fis = convertToType2(fis);") == fistool.to_type2(EXPECTED)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fis = addRule(fis, [3 1 1 1]);", "rule 2 names term 3 of input 'x'"),
        ("fis = addRule(fis, [1 1 1]);", "expected 4 numbers a rule"),
        ("fis = addRule(fis, 'x==hihg => y=on');", "did you mean 'high'"),
        ("fis = addMF(fis, 'x', 'trimf', [3 2 1]);", "trimf expects"),
        ("fis = addMF(fis, 'z', 'trimf', [1 2 3]);", "one variable called 'z' among 'x', 'y'"),
        ("fis = addInput(fis, NumMFs=3, MFType='pimf');", "does not know the parameters"),
        ("fis.Inputs(1).MembershipFunctions(1).Type = 'gbellmf';", "converts a term's parameters"),
        ("fis.Inputs(1).MembershipFunctions(1) = [];", "removal of a variable or a term"),
        ("fis = removeMF(fis, 'x', 'low');", "does not run 'removeMF'"),
        ("fis.Colour = 'red';", "property 'Colour'"),
        ("r = fisrule('x==high => y=on'); r.Weight = 0.5; fis.Rules(2) = r;", "given as text"),
    ],
)
def test_a_fault_is_named_with_its_line(line, cause):
    with pytest.raises(FormatError, match=f"build.m, line 9: .*{cause}"):
        read(SMALL + line + "\nfis.Name = 'later';")


def test_several_systems_are_chosen_among():
    script = SMALL + "other = fis; other.Name = 'other'; kept.all = {other, 3};"
    with pytest.raises(FormatError, match=r"more than one fuzzy system, 'fis', 'other', 'kept.all\{1\}'; choose with"):
        read(script)
    assert read(script, variable="kept.all{1}").name == "other"
    with pytest.raises(FormatError, match="did you mean 'other'"):
        read(script, variable="othr")
    with pytest.raises(FormatError, match="expected a script that builds a fuzzy system"):
        read("x = 1; plot(x)")


def test_the_system_that_is_saved_wins_over_the_steps_toward_it():
    script = SMALL + "b = setfis(fis, 'DefuzzMethod', 'mom'); writefis(b, 'out'); c = readfis('out.fis');"
    assert read(script).defuzz_method == "mom"
    assert read(script, variable="fis").defuzz_method == "centroid"
    with pytest.raises(FormatError, match="more than one"):
        read(script + "y = evalfis(1, fis);")


def test_each_saved_file_can_be_chosen_and_a_later_edit_counts():
    script = SMALL + "writeFIS(fis, 'one');" + ADD
    assert read(script) == EXPECTED
    assert len(read(script, variable="one.fis").rules) == 1
    with pytest.raises(FormatError, match="more than one fuzzy system, 'fis', 'one.fis'"):
        read(script + SMALL.replace("small", "second"))


def exported(system, folder):
    systems.quietly(fistool.export, system, folder / "build.m")
    return (folder / "build.m").read_text(encoding="utf-8")


@settings(max_examples=15, phases=[Phase.generate])
@given(strategies.systems(hedges=False))
def test_an_export_reads_back(tmp_path, fis):
    """The export renames what MATLAB could not tell apart, so it is the second export that must be equal."""
    try:
        text = exported(fis, tmp_path)
    except FistoolError:  # MATLAB cannot hold it
        assume(False)
    first, second = (each[each.index("\n%% System") :] for each in (text, exported(read(text), tmp_path)))
    assert first == second


def test_the_tipper_reads_back_from_its_export(tipper, tmp_path):
    assert read(exported(tipper, tmp_path)) == tipper


def test_matlabs_trees_read_back_from_their_exports(shared, tmp_path):
    tree = fistool.read(shared / "matlab/trees/mathworks-tree.fistree")
    assert read(exported(tree, tmp_path)) == tree
    rows = systems.random_rows(tree, 20)
    np.testing.assert_allclose(fistool.evaluate(read(TREE), rows), fistool.evaluate(tree, rows), atol=1e-12)


@pytest.mark.parametrize("rule", ["'IF x is high, THEN y is on'", "strjoin({'x==high', 'y=on'}, ' => ')"])
def test_a_sentence_may_have_a_comma_or_be_joined(rule):
    assert read(f"{SMALL}fis = addRule(fis, {rule});") == EXPECTED


def test_the_option_type_is_not_taken_for_the_type_reduction():
    assert read(SMALL.replace("mamfis(", "mamfis('Type', 'mamdani', ") + ADD) == EXPECTED
    with pytest.raises(FormatError, match="line 1: this call makes a mamdani system"):
        read(SMALL.replace("mamfis(", "mamfis('Type', 'sugeno', "))
