import json

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import fistool
from fistool import FormatError
from fistool.cli import main
from fistool.model.names import UNPRINTABLE
from tests.model.test_trees import FIRST, SECOND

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
        ("FormatVersion=1\n", "FormatVersion=2\n<anything>\n", "line 2: .*format version 2.*upgrade"),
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
        (FIRST, "a.fistree", "holds a tree"),
        (FIRST, "a.v2", "such as a.v2.fis"),
    ],
)
def test_a_suffix_must_fit(system, name, message, tmp_path):
    with pytest.raises(FormatError, match=message):
        fistool.write(system, tmp_path / name)
    assert not list(tmp_path.iterdir())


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
