"""The MATLAB script, run in Octave against stand-ins that record what they are given."""

import json

import numpy as np
import pytest

import fistool
from fistool import FistoolError, FistoolWarning, FormatError, ModelError, Rule, Term, Variable
from fistool.model.wiring import Port
from tests.codegen import samples
from tests.codegen.targets import exported_files, needs, run

pytestmark = pytest.mark.filterwarnings("ignore:the system has a gap")

STAND_INS = r"""1;
function fis = made(kind, settings)
  fis = struct('Kind', kind, settings{:}, 'Inputs', [], 'Outputs', [], 'Rules', []);
end
function fis = mamfis(varargin), fis = made('mamfis', varargin); end
function fis = sugfis(varargin), fis = made('sugfis', varargin); end
function fis = mamfistype2(varargin), fis = made('mamfistype2', varargin); end
function fis = sugfistype2(varargin), fis = made('sugfistype2', varargin); end
function each = variable(range, settings), each = struct('Range', range, settings{:}, 'MembershipFunctions', []); end
function fis = addInput(fis, range, varargin), fis.Inputs = [fis.Inputs, variable(range, varargin)]; end
function fis = addOutput(fis, range, varargin), fis.Outputs = [fis.Outputs, variable(range, varargin)]; end
function fis = addMF(fis, name, type, params, varargin)
  term = struct('Type', type, 'Parameters', params, varargin{:}, 'LowerScale', [], 'LowerLag', []);
  side = struct('input', 'Inputs', 'output', 'Outputs').(term.VariableType);
  at = find(strcmp({fis.(side).Name}, name));
  assert(isscalar(at));
  fis.(side)(at).MembershipFunctions = [fis.(side)(at).MembershipFunctions, term];
end
function fis = addRule(fis, rules), fis.Rules = rules; end
function texts = string(cells), texts = cells; end
function tree = fistree(members, connections), tree.FIS = members; tree.Connections = connections; end
function show(value)
  % As JSON: text by its bytes, numbers by their bits and cells row by row.
  if ischar(value), printf('"%s"', sprintf('%02x', double(value)));
  elseif isnumeric(value) && isempty(value), printf('[]');
  elseif isnumeric(value), printf('{"bits": "%s"}', num2hex(value'(:))'(:)');
  else
    printf('[');
    for each = value.'(:).'
      if iscell(each), show(each{1}); else
        printf('{'); for [part, key] = each, printf('"%s": ', key); show(part); printf(', '); end; printf('"": []}');
      end
      printf(', ');
    end
    printf('null]');
  end
end
"""


def decoded(value):
    if isinstance(value, str):
        return bytes.fromhex(value).decode()
    if isinstance(value, list):
        return list(map(decoded, value[:-1]))
    if "bits" in value:
        return np.frombuffer(bytes.fromhex(value["bits"]), ">f8").tolist()
    return {key: decoded(each) for key, each in value.items()}


def in_octave(folder, systems):
    """What each system's script built."""
    calls = []
    for at, system in enumerate(systems):
        fistool.export(system, folder / f"model{at}.m")
        calls.append(f"model{at}; show({'tree' if isinstance(system, fistool.Tree) else 'fis'}); printf('\\n');")
    (folder / "main.m").write_text(STAND_INS + "\n".join(calls))
    lines = run("octave-cli", "--norc", "--quiet", "main.m", cwd=folder).stdout.splitlines()
    return [decoded(json.loads(line))[0] for line in lines]


def rebuilt(made):
    def term(each):
        lower = (each["LowerScale"][0], each["LowerLag"]) if each["LowerScale"] else ()
        return Term(each["Name"], each["Type"], each["Parameters"], *lower)

    inputs, outputs = (
        [Variable(each["Name"], each["Range"], list(map(term, each["MembershipFunctions"]))) for each in made[side]]
        for side in ("Inputs", "Outputs")
    )
    words = {"and": "And", "or": "Or", "imp": "Implication", "agg": "Aggregation", "defuzz": "Defuzzification"}
    fields = {f"{field}_method": made[f"{word}Method"] for field, word in words.items() if f"{word}Method" in made}
    assert made["Kind"].endswith("type2") == ("TypeReductionMethod" in made)
    build = fistool.mamdani if made["Kind"].startswith("mam") else fistool.sugeno
    rules = np.reshape(made["Rules"], (-1, len(inputs) + len(outputs) + 2))
    return build(inputs, outputs, rules, name=made["Name"], type_reduction=made.get("TypeReductionMethod"), **fields)


def member(name, inputs, output):
    variables = [Variable.partition(each, (0, 1 / 3), 2) for each in (*inputs, output)]
    return fistool.mamdani(variables[:-1], variables[-1:], [Rule([1] * len(inputs), 2)], name=name)


@needs("octave-cli")
def test_the_script_builds_an_equal_system(tmp_path, tipper):
    plain = [fis.with_rules([*fis.rules[:-1], Rule((1, -2), (1, 0), 1 / 7, "or")]) for fis in samples.every_feature()]
    names = [*dict.fromkeys(filter(str.strip, samples.AWKWARD)), "'); error('x", "it's", "%{", "...", "a:b,c", "\t"]
    named = [Variable(name, (-1e-300, 1e22), [(name, "gaussmf", (np.pi, -0.1))] * 2) for name in names[:-1]]
    awkward = fistool.mamdani(named, named, [Rule([1] * len(named), [2] * len(named))], name="\t'%").with_term(
        1, 1, name=""
    )
    systems = [tipper, plain[0], *plain[-4:], awkward]
    assert list(map(rebuilt, in_octave(tmp_path, systems))) == systems


@needs("octave-cli")
def test_the_script_wires_a_tree(tmp_path):
    members = [member("it's", ["u", "km/h"], "u"), member("температура", ["a", "b"], "y")]
    wired = fistool.tree(members, [("it's/u", "a"), ("km/h", "b")], ["y", "it's/u"], name="50% 'plant'")
    made, apart = in_octave(tmp_path, [wired, fistool.tree(members, [])])
    assert list(map(rebuilt, made["FIS"])) == members
    assert made["Connections"] == ["it's/u", "температура/a", "it's/km/h", "температура/b"]
    assert (made["Outputs"], made["Name"]) == (["температура/y", "it's/u"], "50% 'plant'")
    assert apart["Connections"] == []


@needs("octave-cli")
def test_names_that_do_not_tell_variables_apart_are_numbered(tmp_path):
    first = member("", ["x", "x", "x_2", "", "y"], "y")
    shared = fistool.tree([first, member("b", ["u"], "z")], [(Port(0, False, 4), "u")])
    with pytest.warns(FistoolWarning, match="'x' is 'x_3', '' is 'input4', 'y' is 'y_2', '' is 'fis1'"):
        (made,) = in_octave(tmp_path, [shared])
    assert rebuilt(made["FIS"][0]).input_names == ("x", "x_3", "x_2", "input4", "y_2")
    assert made["Connections"] == ["fis1/y_2", "b/u"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rules": [Rule((1.2, 0), 1)]}, "hedges"),
        ({"rules": [Rule((1, 0), 1), Rule((0, 0), 1)]}, "none in rule 2"),
        ({"and_method": "einstein_product"}, "'einstein_product'"),
        ({"defuzz_method": "centroid_integral"}, "'centroid_integral'"),
    ],
)
def test_what_matlab_cannot_hold_is_named(tipper, changes, message):
    with pytest.raises(ModelError, match=f"MATLAB cannot hold the system 'tipper'.*{message}"):
        exported_files(tipper.replace(**changes), "a.m")


def test_operators_take_matlabs_names_and_the_users_keep_theirs(tipper):
    fis = tipper.replace(or_method="algebraic_sum", and_method="softmin", functions={"softmin": None})
    script = exported_files(fis, "a.m")["a.m"]
    assert "'OrMethod', 'probor'" in script
    assert "'AndMethod', 'softmin'" in script


def test_labels_that_read_two_ways_are_refused():
    with pytest.raises(ModelError, match="'a/b/c'"):
        exported_files(fistool.tree([member("a", ["b/c"], "y"), member("a/b", ["c"], "z")]), "a.m")


def test_the_files_name_must_suit_matlab(tipper):
    assert "the_fis = mamfis(" in exported_files(tipper, "fis.m")["fis.m"]
    with pytest.warns(FistoolWarning, match="will not run my-model.m"):
        exported_files(tipper, "my-model.m")
    with pytest.raises(FistoolError, match="would hide"):
        exported_files(tipper, "mamfis.m")
    with pytest.raises(FistoolError, match="evalfisOptions"):
        exported_files(tipper, "a.m", out_of_range="clip")


@pytest.mark.parametrize("stem", ["end", "for", "max", "plot", "trimf", "readfis", "pid", "AddMF", "soft"])
def test_a_name_that_would_hide_something_is_refused(tipper, stem):
    with pytest.raises(FistoolError, match=f"would hide .* {stem}.* such as fis_{stem}.m"):
        exported_files(tipper.replace(and_method="soft", functions={"soft": None}), f"{stem}.m")


def test_standard_output_has_no_name_to_refuse(cli, tipper, tmp_path):
    fistool.write(tipper, tmp_path / "pid.fis")
    assert "fis = mamfis(" in cli("convert", tmp_path / "pid.fis", "-", "--to", "m").stdout


def test_what_cannot_be_evaluated_is_refused(tipper):
    type2 = fistool.to_type2(tipper)
    for system, message in [
        (tipper.with_rules([]), "has no rules"),
        (fistool.tree([tipper, member("idle", ["u"], "y").with_rules([])]), "'idle' has no rules"),
        (type2.replace(defuzz_method="mom"), "defuzzified by 'centroid'"),
        (type2.with_term(1, 1, shape="sigmf", params=(1, 5)), "sigmf is not known"),
    ]:
        with pytest.raises(ModelError, match=message):
            exported_files(system, "a.m")


@needs("octave-cli")
def test_a_release_whose_trees_have_no_name_runs_the_script(tmp_path):
    fistool.export(fistool.tree([member("a", ["u"], "y")]), tmp_path / "plant.m")
    (tmp_path / "fistree.m").write_text(
        "classdef fistree\nproperties\nOutputs\nend\nmethods\nfunction made = fistree(varargin)\nend\nend\nend\n"
    )
    others = [line for line in STAND_INS.splitlines() if "= fistree(" not in line]
    (tmp_path / "main.m").write_text("\n".join([*others, "plant; disp(tree.Outputs{1})"]))
    assert run("octave-cli", "--norc", "--quiet", "main.m", cwd=tmp_path).stdout == "a/y\n"


@pytest.mark.parametrize("wrapped", [lambda fis: fis, lambda fis: fistool.tree([fis])], ids=["system", "tree"])
def test_a_point_list_is_approximated_as_in_a_fis_file(tipper, tmp_path, wrapped):
    bent = tipper.with_term("food", "rancid", shape="discretemf", params=(0, 1, 1, 0.3, 4, 0))
    with pytest.raises(FormatError, match=r"a \.m file cannot hold the point list of term 'rancid'.*approximate=True"):
        exported_files(wrapped(bent), "a.m")
    with pytest.warns(FistoolWarning, match="moves by up to"):
        fistool.write(bent, tmp_path / "a.fis", approximate=True)
    with pytest.warns(FistoolWarning, match=r"a \.m file cannot hold .* moves by up to"):
        script = exported_files(wrapped(bent), "a.m", approximate=True)
    assert script == exported_files(wrapped(fistool.read(tmp_path / "a.fis")), "a.m")
