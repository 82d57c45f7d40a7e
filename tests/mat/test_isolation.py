"""Files are read in a real child process here. Only what the file causes is blamed on the file."""

import io
import sys

import pytest

import fistool
from fistool import FistoolError
from fistool.formats.isolation import parse_apart
from tests.mat.test_mat import old_struct, saved


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    def parse(body):
        (tmp_path / "reader.py").write_text(f"import os\ndef parse(path):\n    {body}\n")
        monkeypatch.syspath_prepend(tmp_path)
        return parse_apart("reader:parse", b"", "a.mat", "MAT-file")

    return parse


def test_what_the_reader_prints_does_no_harm(parsed):
    assert parsed("print('hello'); return [1]") == [1]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("import not_installed", "outside the file.*not_installed"),
        ("raise ValueError", "damaged"),
        ("?", "outside the file.*SyntaxError"),
        pytest.param(
            "os.kill(os.getpid(), 15)",
            "outside.*SIGTERM",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signals"),
        ),
        ("raise MemoryError", "more memory"),
        ("os.abort()", "damaged"),
    ],
)
def test_the_cause_is_named(parsed, body, words):
    with pytest.raises(FistoolError, match=words):
        parsed(body)


def test_an_interpreter_that_is_not_there(parsed, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    with pytest.raises(FistoolError, match="outside the file"):
        parsed("pass")


def test_a_system_comes_back_from_the_child(tipper):
    named = tipper.replace(name="Чаевые 小费")
    assert fistool.read(saved(fis=old_struct(named))) == named


def test_an_object_comes_back_from_the_child(shared):
    pytest.importorskip("matio")
    assert len(fistool.read(shared / "matlab" / "mat" / "p4shhh__sistem_fuzzy.mat").rules) == 7


def test_damage(tipper):
    data = saved(fis=old_struct(tipper)).read()
    for damaged in data[:-20], data[:-60] + bytes(60):
        with pytest.raises(FistoolError, match="damaged"):
            fistool.read(io.BytesIO(damaged))
