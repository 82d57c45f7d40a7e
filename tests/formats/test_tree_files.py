import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import fistool
from fistool import FormatError, ModelError, Variable
from fistool.cli import main
from fistool.model.values import UNPRINTABLE
from tests.model.test_trees import FIRST, SECOND
from tests.strategies import any_numbers, foreign_systems, systems

PLANT = fistool.tree([FIRST, SECOND], outputs=["z", "first/y"], name="plant")
names = st.text(max_size=5).filter(lambda name: not UNPRINTABLE.search(name)) | st.sampled_from(
    ["", "a/b", "it's", "% x", "[System]", "#1", "[FISTree]"]
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(names, min_size=2, max_size=2, unique=True), names)
def test_odd_and_repeated_names_read_back(members, name):
    first = FIRST.with_variable(1, name=name).with_variable(2, name=name).with_variable(3, name=name)
    odd = PLANT.with_systems([first.replace(name=members[0]), SECOND.replace(name=members[1])])
    assert fistool.loads(fistool.dumps(odd)) == odd


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FormatVersion=1\n", "FormatVersion=3\n<anything>\n", "line 2: .*format version 3.*upgrade"),
        ("Output=System2.Output1", "Output=System999999999.Output1", "is not one"),
        ("NumSystems=2", "NumSystems=3", "NumSystems says 3"),
        ("System2.Input1", "System3.Input1", "System3.Input1 is not one"),
        ("System2.Input1", "System0.Input1", "System0.Input1 is not one"),
        ("Output=System2.Output1", "Output=System2.Input1", "is a member's output"),
        ("Output=System2", "Outputs=System2", "line 7: expected Connection="),
        ("System2.Input1", "System2.Input2", "fed twice"),
    ],
)
def test_faults_are_named(old, new, message):
    with pytest.raises(FormatError, match=message):
        fistool.loads(fistool.dumps(PLANT).replace(old, new))


@pytest.mark.parametrize(("system", "suffix"), [(FIRST, ".fis"), (PLANT, ".fistree")])
def test_the_suffix_may_be_left_out(system, suffix, tmp_path):
    fistool.write(system, tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model" + suffix]
    assert fistool.read(tmp_path / "model") == system


@pytest.mark.parametrize(
    ("system", "name", "message"),
    [
        (PLANT, "a.fis", "this is a tree.*fistree.*fistool tree --member"),
        (FIRST, "a.v2", "such as a.v2.fis"),
    ],
)
def test_a_suffix_must_fit(system, name, message, tmp_path):
    with pytest.raises(FormatError, match=message):
        fistool.write(system, tmp_path / name)
    assert not list(tmp_path.iterdir())


def through_a_file(system, folder):
    fistool.write(system, folder / "a.fistree")
    return fistool.read(folder / "a.fistree")


@st.composite
def every_kind_of_system(draw):
    fis = draw(foreign_systems() | systems(numbers=any_numbers))
    return fis.replace(inputs=[replace(each, clip=draw(st.booleans())) for each in fis.inputs], rules=fis.rules)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(every_kind_of_system())
def test_any_single_system_reads_back_equal_and_without_a_warning(tmp_path_factory, fis):
    assert through_a_file(fis, tmp_path_factory.getbasetemp()) == fis


def test_a_system_that_is_still_being_built_reads_back_equal(tipper, tmp_path):
    for fis in (
        fistool.sugeno(),
        fistool.mamdani(tipper.inputs, [], "if service is poor then nothing (0.5)"),
        fistool.mamdani([], tipper.outputs, "if always then tip is cheap"),
    ):
        assert through_a_file(fis, tmp_path) == fis


def test_a_rule_too_long_to_read_back_is_not_written(tipper, tmp_path):
    fis = tipper.with_rules("if service is poor or service is good then tip is cheap")
    with pytest.raises(FormatError, match="past the limit of 100,000 characters a rule"):
        through_a_file(fis.with_variable("service", name="s" * 60_000), tmp_path)


def test_a_tree_of_one_member_stays_a_tree_in_the_first_format(tmp_path):
    assert through_a_file(fistool.tree([FIRST]), tmp_path) == fistool.tree([FIRST])
    assert "FormatVersion=1\n" in (tmp_path / "a.fistree").read_text()


def test_a_refusal_points_to_the_file_that_holds_a_clipped_type2_controller(tipper, tmp_path):
    fis = fistool.to_type2(tipper).with_variable(1, clip=True).with_variable("tip", default=0)
    for suffix in (".fis", ".fll", ".fcl"):
        with pytest.raises(FormatError, match=r"a \.fistree file holds all of it"):
            fistool.write(fis, tmp_path / f"a{suffix}")
    assert through_a_file(fis, tmp_path) == fis


def test_a_hedge_is_not_taken_for_a_term_of_that_name(tmp_path):
    x, y = Variable.partition("x", (0, 1), ["Very low", "low", "high"]), Variable.partition("y", (0, 1), 2)
    fis = fistool.mamdani([x], [y], "if x is low^2 or x is high then y is #1")
    assert through_a_file(fis, tmp_path) == fis


def test_a_users_function_is_kept_by_a_name_that_cannot_be_mistaken(tipper, tmp_path):
    soft = tipper.replace(and_method="soft", functions={"soft": min})
    assert through_a_file(soft, tmp_path).with_functions(soft=min) == soft
    with pytest.raises(ModelError, match="'Min' would be read as a built-in"):
        through_a_file(tipper.replace(and_method="Min", functions={"Min": max}), tmp_path)


def test_commands_build_and_show_a_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for member in PLANT.systems:
        fistool.write(member.replace(name="Untitled"), member.name)

    def run(words):
        return CliRunner().invoke(main, words.split()).output

    assert "first/y -> second/y" in run("tree first.fis second.fis --expose z --expose first/y -o plant.fistree")
    assert fistool.read("plant") == PLANT
    assert "copy its file under another name" in run("tree first.fis first.fis")
    assert "first/y -> second/c" in run("tree first.fis second.fis --connect y c")
    assert "second: Sugeno system" in run("info plant.fistree")
    assert json.loads(run("info plant.fistree --json"))["connections"][0] == ["first/y", "second/y"]
