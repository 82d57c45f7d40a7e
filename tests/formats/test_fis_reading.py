import io
import math
import random

import pytest

import fistool
from fistool import FistoolError, FistoolWarning, FormatError, Rule, limits
from tests.systems import quietly

TEXT = """[System]
Name='heater'
Type='sugeno'
Version=2.0
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='prod'
OrMethod='probor'
ImpMethod='prod'
AggMethod='sum'
DefuzzMethod='wtaver'

[Input1]
Name='error'
Range=[-4 4]
NumMFs=2
MF1='cold':'trimf',[-8 -4 4]
MF2='warm':'gaussmf',[2.5 4]

[Input2]
Name='draught'
Range=[0 1]
NumMFs=2
MF1='still':'zmf',[0 1]
MF2='windy':'smf',[0 1]

[Output1]
Name='power'
Range=[0 10]
NumMFs=2
MF1='steady':'constant',[5]
MF2='push':'linear',[-1.5 2 3]

[Rules]
1 -1, 2 (0.5) : 2
0 2, 1 (1) : 1
"""
HEATER = fistool.loads(TEXT)


def edited(old, new):
    assert old in TEXT
    return TEXT.replace(old, new)


def test_a_file_reads_and_writes_in_matlabs_layout():
    assert HEATER.outputs[0].terms[0].params == (5,)
    assert HEATER.inputs[0].terms[0].params == (-8, -4, 4)
    assert HEATER.rules == (Rule((1, -1), 2, 0.5, "or"), Rule((0, 2), 1))
    assert fistool.dumps(HEATER) == TEXT


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \t\n\n  "),
        ("\n", " % it's a remark\n# another\n"),
        ("=", " = "),
        ("[System]", "\ufeffHeater, 3 May\n[draft]\n\n[system]"),
        ("Version=2.0\n", ""),
        ("NumRules=2\n", ""),
        ("'sugeno'", "'Sugeno'"),
        ("'gaussmf'", "'GaussMF'"),
        ("Range", "range"),
        ("[-4 4]", "[ -4, 4 ];"),
        ("[-8 -4 4]", "[-8\t-4\xa04.0e0 0]"),
        ("[-1.5 2 3]", "[-1.5 +2 3. 0 0]"),
        ("[5]", "5"),
        ("'error'", '"error"'),
        ("AggMethod='sum'", "AggMethod='max"),
        ("[Input2]", "[Input2]\nEnabled=1"),
        ("Name='power'", "Name='power'\nDefault=nan\nLockRange=0"),
        ("0 2, 1 (1) : 1\n", "0.000 2.000 ,1.000(1.000):1"),
        ("0 2, 1", "0 2 1"),
    ],
)
def test_files_as_people_save_them(old, new):
    assert fistool.loads(edited(old, new)) == HEATER


@pytest.mark.parametrize(
    ("vector", "values"),
    [
        ("[-pi/4 pi/4 1]", (-math.pi / 4, math.pi / 4, 1)),
        ("[1 - 2 1-2 -2]", (-1, -1, -2)),
        ("[-2^2 2^3^2 2^-1]", (-4, 64, 0.5)),
        ("[(1+2)*3 (4) 1+2*3]", (9, 4, 7)),
        ("[1, 2 + 1, -3]", (1, 3, -3)),
    ],
)
def test_constant_arithmetic_follows_matlab(vector, values):
    assert fistool.loads(edited("[-1.5 2 3]", vector)).outputs[0].terms[1].params == values


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("'driver's age'", "driver's age"),
        ("'a''b'", "a'b"),
        ("'y=2x+1;'", "y=2x+1;"),
        ("'A(%)' % c", "A(%)"),
        ("''", ""),
    ],
)
def test_odd_names(written, name):
    assert fistool.loads(edited("'error'", written)).inputs[0].name == name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[-8 -4 4]", "[-8 -4,5 4]", "line 18: .*7.5, not 7,5"),
        ("[-4 4]", "[0,5 4,5]", "line 16: .*not 7,5"),
        ("[5]", "[7,5]", r"line 32: term 'steady': constant expects 1 parameter \[k\]"),
        ("[5]", "[0 0.3]", "line 32: term 'steady'"),
        ("[2.5 4]", "[]", r"line 19: term 'warm'.*\[sigma c\]"),
        ("[-1.5 2 3]", "[1 2]", "line 33: term 'push'.*3 parameters"),
        ("[-1.5 2 3]", "[1.2.3 4]", "line 33: expected"),
        ("[-1.5 2 3]", "[2(3) 4]", "line 33: expected"),
        ("[5]", "[1/0]", "line 32: expected a finite"),
        ("[5]", "[(-8)^0.5]", "line 32: expected a finite real"),
        ("[5]", "[1e999]", "line 32: .*finite"),
        ("[5]", "[system('ls')]", 'line 32: expected .*number, found "system'),
        ("[-4 4]", "[4 -4]", "line 16: .*low <= high"),
        ("Range=[0 1]\n", "", "line 21: expected a Range line"),
        ("Range=[0 1]", "Range='0 1'", "line 23: Range: expected numbers in brackets"),
        ("[Input2]\n", "", "line 21: expected one Name"),
        ("Name='power'", "Name='power'\nLockPrevious=1", "line 30: .*LockPrevious"),
        ("AndMethod", "AndMetod", "line 8: .*'AndMetod'.*did you mean 'AndMethod'"),
        ("'sugeno'", "'tsukamoto'", "line 3: .*'tsukamoto'"),
        ("'constant',[5]", "'trimf',[1 2 3]", "line 32: .*'constant', 'linear'"),
        ("0 2, 1", "0 3, 1", "line 37: rule 2 names term 3 of input 'draught'"),
        ("0 2, 1", "2, 1", "line 37: rule 2: expected 2 input"),
        ("0 2, 1", "0 2, -1", "line 37: .*negates"),
        ("(0.5)", "(0,5)", "line 36: expected"),
        ("(0.5)", "(1.5)", "line 36: .*weight"),
        ("(1) : 1", "(1) : 3", "line 37: .*connective"),
        ("[System]", "[Sistem]", r"line 1: expected the \[System\]"),
        (TEXT[TEXT.index("[Rules]") :], "", r"line 33: expected .*\[Rules\].*found the end"),
        ("[5]", "[" + "(" * 100_000 + "5]", "line 32: .*nested past the limit"),
        ("[5]", "[" + "-" * 100_000 + "5]", "line 32: .*nested past the limit"),
    ],
    ids=lambda value: value[:25],
)
def test_mistakes_give_file_line_and_cause(tmp_path, old, new, message):
    (tmp_path / "bad.fis").write_text(edited(old, new))
    with pytest.raises(FormatError, match=f"bad.fis, {message}"):
        fistool.read(tmp_path / "bad.fis")


@pytest.mark.parametrize(("key", "said"), [("NumRules", 9), ("NumRules", 0), ("NumInputs", 3)])
def test_a_wrong_count_warns_with_both_numbers(key, said):
    with pytest.warns(FistoolWarning, match=f"{key} says {said}, but there are 2"):
        assert fistool.loads(edited(f"{key}=2", f"{key}={said}")) == HEATER


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_reads_without_a_word(encoding):
    assert fistool.read(io.BytesIO(edited("error", "误差 é").encode(encoding))).inputs[0].name == "误差 é"


def test_a_legacy_code_page_is_named_and_can_be_overruled():
    data = edited("error", "ошибка").encode("cp1251")
    with pytest.warns(FistoolWarning, match=r"assumed the code page \w+.*encoding="):
        assert fistool.read(io.BytesIO(data)).rules == HEATER.rules
    assert fistool.read(io.BytesIO(data), encoding="cp1251").inputs[0].name == "ошибка"
    with pytest.raises(FormatError, match="line 15: expected utf-8"):
        fistool.read(io.BytesIO(data), encoding="utf-8")
    with pytest.raises(FormatError, match="no text encoding"):
        fistool.read(io.BytesIO(data), encoding="klingon")


@pytest.mark.parametrize("name", ["señal", "tamaño", "très_élevé", "größe"])
def test_western_names_are_taken_as_cp1252(name):
    with pytest.warns(FistoolWarning, match="assumed the code page"):
        assert fistool.read(io.BytesIO(edited("error", name).encode("cp1252"))).inputs[0].name == name


@pytest.mark.parametrize("data", [b"", bytes(range(256)) * 4, b"a,b\n1,2\n"])
def test_what_is_no_model_is_refused(data):
    with pytest.raises(FormatError):
        quietly(fistool.read, io.BytesIO(data))


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        fistool.read(tmp_path / "absent.fis")


def test_limits(tipper):
    with pytest.raises(FormatError, match="limit of 32 MiB"):
        fistool.read(io.BytesIO(b" " * (limits.MAX_FIS_BYTES + 1)))
    with pytest.raises(FormatError, match="limit of .* lines"):
        fistool.loads(TEXT + "\n" * limits.MAX_FIS_LINES)
    with pytest.raises(FistoolError, match="limit of 100,000"):
        fistool.loads(TEXT + "0 2, 1 (1) : 1\n" * limits.MAX_RULES)
    with pytest.raises(FistoolError, match="limit of 100,000"):
        tipper.with_rules(["service==poor => tip=cheap"] * (limits.MAX_RULES + 1))


def test_any_mutation_gives_a_valid_system_or_a_fistool_error():
    rng = random.Random(0)
    pieces = [*"[]()',:=-.^%#\n\t 09e\x00é", "pi", "nan", "9" * 5000, "[Rules]\n", "[Input1]\n", ",[1],[0.2 0.2]", ""]
    accepted = 0
    for _ in range(1500):
        text = TEXT
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 2, 25]) :]
        try:
            fis = quietly(fistool.loads, text)
            quietly(fistool.evaluate, fis, [0.5] * len(fis.inputs))
        except FistoolError:
            continue
        assert fistool.loads(quietly(fistool.dumps, fis)) == fis
        accepted += 1
    assert 100 < accepted < 1400
