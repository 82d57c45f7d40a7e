"""A script as a file, and in the commands."""

import pytest

import fistool
from fistool import FistoolWarning, FormatError
from fistool.designer import downloads
from fistool.designer.data import Upload
from fistool.designer.state import State
from tests.script.helpers import SMALL, read
from tests.systems import quietly

WITH_GAINS = "function fis = build(gains, name)\n" + SMALL + "fis.Inputs(1).Range = gains; fis.Name = name;"


@pytest.fixture
def script(tmp_path):
    (tmp_path / "build.m").write_text(WITH_GAINS)
    return tmp_path / "build.m"


def test_convert_takes_values_as_matlab_writes_them(cli, script, tmp_path):
    assert cli("convert", script, tmp_path / "a.fis", "--set", "gains=[-2 pi]", "--set", "name='a=b'").exit_code == 0
    fis = fistool.read(tmp_path / "a.fis")
    assert (fis.name, fis.inputs[0].range) == ("a=b", (-2, 3.141592653589793))
    assert "line 10: the system needs 'gains'" in (message := cli("info", script).stderr)
    assert message.strip().endswith("give its value with --set")


@pytest.mark.parametrize("value", ["gains", "gains=", "gains=1,5", "gains=fast", "=1"])
def test_a_bad_value_is_refused(cli, script, value):
    assert "with a value as in MATLAB" in cli("info", script, "--set", value).stderr


def test_a_script_is_known_on_standard_input(cli):
    assert cli("convert", "-", "-", stdin=SMALL).stdout == fistool.dumps(read(SMALL))


def test_a_script_is_never_replaced_by_its_system(cli, script):
    assert "another name" in cli("convert", script, script, "--set", "gains=[0 1]", "--set", "name='a'").stderr
    with pytest.raises(FormatError, match="`export` makes code"):
        fistool.write(read(SMALL), script)
    assert script.read_text() == WITH_GAINS


def test_other_files_take_no_values(tipper_file):
    with pytest.raises(FormatError, match="not a MATLAB script.*leave out values="):
        fistool.read(tipper_file, values={"k": 1})


def test_comments_may_be_in_a_code_page(script):
    script.write_bytes(("% 模糊控制器，输入为误差\n" + SMALL).encode("gbk"))
    with pytest.warns(FistoolWarning, match="affects names only"):
        assert fistool.read(script) == read(SMALL)


def test_the_designer_lists_a_scripts_systems_and_opens_one():
    content = (SMALL + "other = setfis(fis, 'name', 'other');").encode()
    assert Upload("model", "build.m", content).parts() == ["fis", "other"]
    state = State().received(Upload("model", "build.m", content, {"variable": "other"}))
    assert state.system == read(SMALL).replace(name="other")
    assert b"addRule" in quietly(downloads.download, state, ".m").content
