"""`fistool eval`."""

import csv
import io
import json

import pytest

import fistool
from fistool import Term, Variable
from fistool.data.tables import delimited
from tests.tables.files import table_of, workbook

# MATLAB's tips for (2, 1) and (4, 5).
TIPS = [pytest.approx(7.016879143127), pytest.approx(14.458472464309)]
ROWS = "service,food\n2,1\n4,5\n"


@pytest.fixture
def run(cli, tipper_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words, stdin=None: cli("eval", tipper_file, *words, stdin=stdin)


def cells(result):
    assert result.exit_code == 0, result.output
    return list(csv.reader(io.StringIO(result.stdout)))


def tips(result):
    return [float(row[-1]) for row in cells(result)[1:]]


@pytest.mark.parametrize("words", [("service=2", "food=1"), ("FOOD=1", "service=2"), (2, 1)])
def test_one_row(run, words):
    name, value = run(*words).stdout.split(" = ")
    assert (name, float(value)) == ("tip", TIPS[0])
    assert json.loads(run(*words, "--json", "--flags").stdout) == {"tip": TIPS[0], "flags": "ok"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["service=2"], "expected a value for 'food'"),
        (["service=2,5", "food=1"], "write a decimal as 7.5"),
        (["-3", "1", "--out-of-range", "error"], "'service'"),
        (["absent.csv"], "absent.csv: No such file"),
        (["1", "2", "--inputs", "food,service"], "--inputs is for a table"),
        (["2", "1", "--flag"], "--flags"),
        (["2", "1", "-o", "tips.xls"], "ends in .csv"),
    ],
)
def test_mistakes(run, words, message):
    result = run(*words)
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "2 1\n4 5\n",
        "Food;SERVICE\n1,0;2\n5;4,0\n",
        "food (stars) service (0-10)\n1 2\n5 4\n",
        "#food service\n1 2\n5 4\n",
        "food,service\nstars,points\n1,2\n5,4\n",
        "x1,x2\n2,1\n4,5\n",
        ",0,1\n0,2,1\n1,4,5\n",
        "2024-01-01 10:00\t2\t1\n2024-01-01 11:00\t4\t5\n",
        "2 1 7\n4 5 14\n",
        workbook(A=[["food", "service"], [1, 2], [5, 4]]),
    ],
    ids=lambda text: repr(text[:20]) if isinstance(text, str) else "bytes",  # a workbook holds the time of day
)
def test_tables(run, text):
    assert tips(run("-", stdin=text)) == TIPS


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n5,4\n", "service,b\n1,2\n5,4\n", "food,service\n1 2\n5 4\n", "1 2 3 4\n5 4 3 2\n"]
)
def test_positions_are_not_guessed(run, text):
    result = run("-", stdin=text)
    assert (result.exit_code, result.stdout, "--inputs" in result.stderr) == (1, "", True)
    assert tips(run("-", "--inputs", "2,1", stdin=text)) == TIPS


@pytest.mark.parametrize(("separator", "service"), [(",", "2.0"), (";", "2,0")])
def test_other_columns_are_kept_as_typed(run, separator, service):
    kept = ["007", "123 456", "12345678901234567890", "01.02.2024", 'O"Neil; Pat,\nJr', "Zoë", "", "n/a"]
    text = io.StringIO()
    header = ["zip", "order_id", "c", "d", "e", "f", "g", "tip", "service", "food"]
    csv.writer(text, delimiter=separator).writerows([header, [*kept, service, "1"]])
    names, row = cells(run("-", stdin=text.getvalue()))
    assert (names, row[:-1], float(row[-1])) == ([*header, "tip_2"], [*kept, "2.0", "1"], TIPS[0])


@pytest.mark.parametrize("name", ["TIP", "Tip (%)"])
def test_the_answer_cannot_pass_for_the_data(run, tipper, name):
    result = run("-", stdin=f"service,food,{name}\n2,1,9\n")
    assert cells(result)[0][-1] == "tip_2"
    assert table_of(result.stdout).dataset(fis=tipper).y.tolist() == [[9]]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('items,service,food\n"1,2",1.5,2\n"3,4",3,4\n', ["1,2", "1.5", "2"]),
        ('items,service,food\n"1,2",1,2\n', ["1,2", "1", "2"]),
        ("bill;share;service;food\n1.917;0,5;2,5;1\n", ["1.917", "0,5", "2.5", "1"]),
        (workbook(A=[["items", "x", "service", "food"], ["1,2", 0.5, 1.125, "2,5"]]), ["1,2", "0.5", "1.125", "2.5"]),
    ],
    ids=["list", "list alone", "semicolons", "workbook"],
)
def test_only_the_inputs_settle_the_decimal_mark(run, text, row):
    assert cells(run("-", stdin=text))[1][:-1] == row


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Пётр", "cp1251"), ("Анна", "cp866"), ("Łódź", "cp1250"), ("Şule", "cp1254"), ("山田", "cp932"), ("王芳", "gbk")],
)
def test_the_bytes_of_names_survive_any_guess(run, tmp_path, name, encoding):
    content = f"{name},service,food\n{name},2,1\n".encode(encoding)
    (path := tmp_path / "rows.csv").write_bytes(content)
    assert run("rows.csv").stdout_bytes.count(name.encode(encoding) + b",") == 2
    run("rows.csv", "-o", "rows.csv")
    assert all(map(bytes.startswith, path.read_bytes().split(b"\n"), content.split(b"\n")))


def test_a_file_with_names_beyond_ascii_is_marked_for_excel(run, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    text = "who,service,food\n" + "Lee,2,1\n" * 300 + "Пётр,4,5\n"
    run("-", "-o", "tips.csv", stdin=text)
    assert (tmp_path / "tips.csv").read_bytes() == b"\xef\xbb\xbf" + run("-", stdin=text).stdout_bytes


def test_text_is_no_formula(run):
    names, *rows = cells(run("-", stdin='=A1,service,food\n" =1+1",2,1\n@x,2,1\n-1+A1,2,1\n+cmd,2,1\n-5,2,1\n'))
    assert [names[0]] + [row[0] for row in rows] == ["'=A1", "'=1+1", "'@x", "'-1+A1", "'+cmd", "-5"]


def test_json(run):
    assert json.loads(run("-", "--json", stdin='zip,who,bill,service,food\n007,"a""",9.5,2,1\n100,,,?,1\n').stdout) == [
        {"zip": "007", "who": 'a"', "bill": 9.5, "service": 2, "food": 1, "tip": TIPS[0]},
        {"zip": "100", "who": "", "bill": None, "service": None, "food": 1, "tip": None},
    ]


def test_a_header_alone(run):
    assert run("-", stdin="service,food\n").stdout == "service,food,tip\n"
    assert json.loads(run("-", "--json", stdin="service,food\n").stdout) == []


def test_troubles_are_told_apart(cli, tmp_path):
    x, y = Variable("x", (0, 10), [("low", "trimf", (-9, 0, 4))]), Variable("y", (0, 10), [("one", "constant", (1,))])
    fistool.write(fistool.sugeno(inputs=[x], outputs=[y], rules=["if x is low then y is one"]), tmp_path / "gap.fis")
    words, text = ["eval", tmp_path / "gap.fis", "-"], "x\n1\nNaN\n-1\n8\n"
    result = cli(*words, "--flags", stdin=text)
    assert [row[1:] for row in cells(result)[1:]] == [
        ["1", "ok"],
        ["NaN", "missing"],
        ["1", "out_of_range"],
        ["5", "no_rule"],
    ]
    assert result.stderr.count("Warning") == 1
    assert tips(cli(*words, "--no-rule", "-7", stdin=text))[-1] == -7
    assert "line 5" in cli(*words, "--no-rule", "error", stdin=text).stderr


def test_interval(cli, tmp_path):
    terms = [Term(name, "gaussmf", (1, centre), 0.5, 0) for name, centre in (("a", -1), ("b", 1))]
    x, y = Variable("x", (-1, 1), terms), Variable("y", (0, 3), [("a", "constant", (0,)), ("b", "constant", (3,))])
    rules = ["if x is a then y is a", "if x is b then y is b"]
    fistool.write(fistool.sugeno(inputs=[x], outputs=[y], rules=rules), tmp_path / "two.fis")
    names, row = cells(cli("eval", tmp_path / "two.fis", "-", "--interval", stdin="x\n0\n"))
    # Each rule fires between w/2 and w, so the second has a third to two thirds of the weight.
    assert dict(zip(names, map(float, row), strict=True)) == pytest.approx(
        {"x": 0, "y": 1.5, "y_left": 1, "y_right": 2}
    )


def test_a_long_file_goes_through_in_blocks(run, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    text = "n,service,food\n" + "".join(f"{at},2,1\n{at},4,5\n" for at in range(300))
    result = run("-", stdin=text)
    assert tips(result) == TIPS * 300
    assert [row[:3] for row in cells(result)] == list(csv.reader(text.splitlines()))
    assert [row["tip"] for row in json.loads(run("-", "--json", stdin=text).stdout)] == TIPS * 300

    late = run("-", "--out-of-range", "clip", stdin="service,food\n" + "2.0,1\n" * 300 + '"1,234.5",1\n10,1\n')
    assert tips(late)[-2] == tips(late)[-1]

    (tmp_path / "rows.csv").write_text(text + "0,x,1\n")
    assert "line 602, column 'service'" in run("rows.csv", "-o", "rows.csv").stderr
    assert (tmp_path / "rows.csv").read_text() == text + "0,x,1\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rows.csv", "tipper.fis"]


def test_writing_to_files(run, tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    expected = run("rows.csv").stdout
    for name in "tips.tsv", "tips.json", "rows.csv":
        assert run("rows.csv", "-o", name).output == ""
    assert (tmp_path / "rows.csv").read_text() == (tmp_path / "tips.tsv").read_text().replace("\t", ",") == expected
    assert [row["tip"] for row in json.loads((tmp_path / "tips.json").read_text())] == TIPS


@pytest.mark.parametrize(
    "content",
    [b"# mine\n" + ROWS.encode(), workbook(A=[[2, 1]]), b"2 1\n", b"service;food\n2;1\n", b'service,food\n"2,5",1\n'],
    ids=["comment", "workbook", "spaces", "semicolons", "decimal comma"],
)
def test_a_table_is_not_replaced_if_something_would_be_lost(run, tmp_path, content):
    (tmp_path / "rows.dat").write_bytes(content)
    assert "give -o another name" in run("rows.dat", "-o", "./rows.dat").stderr
    assert (tmp_path / "rows.dat").read_bytes() == content


def test_the_system_is_not_replaced(cli, tipper, tmp_path):
    fistool.write(tipper, path := tmp_path / "tipper.txt")
    assert "holds the system" in cli("eval", path, 2, 1, "-o", path).stderr
    assert fistool.read(path) == tipper
