"""The command line where Windows differs from other systems. `.ci/windows` runs these tests under Wine."""

import ctypes
import os
import shutil
import subprocess
import sys

import pytest

import fistool
from tests.systems import ROOT

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="elsewhere the shell does this")


def run(*words, **options):
    """In a process of its own, since click treats the real command line differently, and a hang must end."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "fistool", *words], text=True, timeout=120, check=False, **options)


def allow_writes(folder, is_allowed):
    if sys.platform != "win32":
        folder.chmod(0o755 if is_allowed else 0o555)
        return
    access_list = f"D:P(A;;{'FA' if is_allowed else 'FRFX'};;;WD)"  # everyone may do all, or only read and list
    security, descriptor, set_access_list = ctypes.windll.advapi32, ctypes.c_void_p(), 4
    assert security.ConvertStringSecurityDescriptorToSecurityDescriptorW(access_list, 1, ctypes.byref(descriptor), None)
    assert security.SetFileSecurityW(str(folder), set_access_list, descriptor)


@pytest.fixture
def locked_folder(tmp_path):
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        pytest.skip("root may write anywhere")
    (folder := tmp_path / "locked").mkdir()
    (folder / "old.fis").touch()
    allow_writes(folder, False)
    yield folder
    allow_writes(folder, True)


@windows_only
def test_brackets_are_part_of_a_name(tipper, tipper_file, tmp_path):
    fistool.write(other := tipper.replace(name="other"), tmp_path / "model1.fis")
    assert run("convert", tipper_file, "model[1].fis", cwd=tmp_path).returncode == 0
    assert fistool.read(tmp_path / "model1.fis") == other
    assert fistool.read(tmp_path / "model[1].fis") == tipper


@windows_only
def test_wildcards_and_the_home_folder_are_expanded_in_files_to_check(tipper_file, tmp_path):
    for name in "a1.fis", "a[1].fis", "b1.fis", "b2.fis":
        shutil.copy(tipper_file, tmp_path / name)
    shown = run("check", "~/a[1].fis", "~\\b*.fis", "--json", env=os.environ | {"USERPROFILE": str(tmp_path)}).stdout
    assert [name in shown for name in ("a1.fis", "a[1].fis", "b1.fis", "b2.fis")] == [False, True, True, True]


@pytest.mark.parametrize("name", ["new.fis", "old.fis"])
def test_a_folder_that_refuses_writes_is_named_before_training(locked_folder, name):
    (message,) = run("train", ROOT / "examples" / "pump.csv", "-o", locked_folder / name).stderr.splitlines()
    assert f"{name}: Permission denied; its folder does not allow new files" in message


def test_a_folder_is_not_taken_for_a_file_that_is_open(cli, tipper_file, tmp_path):
    (folder := tmp_path / "folder.fis").mkdir()
    message = cli("convert", tipper_file, folder).stderr
    assert "this is a folder" in message or "Is a directory" in message


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere an open file can be replaced")
def test_a_file_that_is_open_stays_whole(cli, tipper_file, tmp_path):
    (held := tmp_path / "held.fis").write_bytes(b"old")
    with held.open("rb"):
        assert "has it open" in cli("convert", tipper_file, held).stderr
    assert (held.read_bytes(), list(tmp_path.glob("*.tmp"))) == (b"old", [])


@pytest.mark.parametrize("words", ["--help", "info tipper.fis", "eval tipper.fis 2 1"])
def test_a_closed_pipe_ends_the_command_quietly(tipper_file, words):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        result = run(*words.split(), stdout=pipe, cwd=tipper_file.parent)
    assert (result.returncode, result.stderr) == (1, "")


def test_compiling_does_not_need_a_cache_that_takes_writes(locked_folder):
    script = "from fistool.engine.kernel.cache import cached_njit; print(cached_njit(lambda x: 2 * x)(7))"
    (locked_folder.parent / "double.py").write_text(script)
    words, environment = [sys.executable, locked_folder.parent / "double.py"], {"NUMBA_CACHE_DIR": str(locked_folder)}
    assert subprocess.check_output(words, env=os.environ | environment, text=True, timeout=120).strip() == "14"
