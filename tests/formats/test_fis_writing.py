import io
import os
import stat

import pytest
from hypothesis import given, settings
from scipy.io import savemat

import fistool
from fistool import FistoolError, FistoolWarning, Rule
from tests import strategies
from tests.systems import quietly


@settings(max_examples=60)
@given(strategies.systems(numbers=strategies.any_numbers))
def test_any_system_survives_writing_and_reading(fis):
    assert fistool.read(io.BytesIO(quietly(fistool.dumps, fis).encode())) == fis


@pytest.mark.parametrize("name", ["Accuracy(%)", "two words ", "温度", "');system('ls');%", "[Rules]", "a':'b", "'"])
def test_names_stay_inside_their_quotes(tipper, tmp_path, name):
    fis = tipper.replace(name=name).with_variable(1, name=name).with_term(1, 1, name=name)
    quietly(fistool.write, fis, tmp_path / "named.fis")
    assert fistool.read(tmp_path / "named.fis") == fis
    assert "Name='" + name.replace("'", "''") + "'\n" in (tmp_path / "named.fis").read_text(encoding="utf-8")


def test_what_matlab_lacks_is_written_with_a_warning(tipper):
    with pytest.warns(FistoolWarning, match="MATLAB will not read.*hedges"):
        assert "1.2 0, 1 (1) : 1" in fistool.dumps(tipper.with_rules(Rule((1.2, 0), 1)))


def test_a_failed_write_leaves_the_old_file_whole(tipper, tipper_file, monkeypatch):
    before = tipper_file.read_bytes()
    with pytest.raises(FistoolError, match="ascii"):
        fistool.write(tipper.replace(name="é"), tipper_file, encoding="ascii")

    def disk_full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        fistool.write(tipper.replace(name="new"), tipper_file)
    assert tipper_file.read_bytes() == before
    assert list(tipper_file.parent.iterdir()) == [tipper_file]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_replacing_keeps_links_and_permissions(tipper, tipper_file):
    tipper_file.chmod(0o600)
    link = tipper_file.with_name("link.fis")
    link.symlink_to(tipper_file)
    fistool.write(tipper.replace(name="new"), link)
    assert link.is_symlink()
    assert fistool.read(tipper_file).name == "new"
    assert stat.S_IMODE(tipper_file.stat().st_mode) == 0o600


def test_a_missing_folder_is_named_as_the_user_gave_it(tipper, tmp_path):
    with pytest.raises(FileNotFoundError, match="out.fis"):
        fistool.write(tipper, tmp_path / "absent" / "out.fis")


@pytest.mark.parametrize("name", ["workspace.mat", "saved_by_matlab.fis", "model.c"])
def test_other_kinds_of_file_are_not_replaced(tmp_path, tipper, name):
    savemat(tmp_path / name, {"results": [1, 2]}, appendmat=False)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(FistoolError, match="MAT-files|`export` makes code"):
        fistool.write(tipper, tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_a_stream_is_refused(tipper):
    with pytest.raises(FistoolError, match="`dumps` gives the text"):
        fistool.write(tipper, io.StringIO())


@pytest.mark.skipif(os.name != "posix", reason="links")
def test_a_loop_of_links_is_refused(tmp_path, tipper):
    (tmp_path / "loop.fis").symlink_to("loop.fis")
    with pytest.raises(OSError, match="loop.fis"):
        fistool.write(tipper, tmp_path / "loop.fis")


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can give a file away")
def test_the_owner_stays(tipper, tipper_file):
    os.chown(tipper_file, 1000, 1001)
    fistool.write(tipper, tipper_file)
    assert (tipper_file.stat().st_uid, tipper_file.stat().st_gid) == (1000, 1001)
