"""Text files as people save them give the clean file's numbers, or a message."""

import csv
import io
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fistool
from fistool import FistoolError, FistoolWarning, limits
from fistool.data.tables import delimited
from tests.systems import quietly
from tests.tables.files import table_of, values_of

CLEAN = "x,y\n1.5,-2\n1234.5,4\n0.25,6\n"
BODY = CLEAN.removeprefix("x,y\n")
VALUES = [[1.5, -2], [1234.5, 4], [0.25, 6]]


def columns_of(table):
    return tuple(table.names[at] for at in table.numeric), values_of(table)


SAME = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'x,y\n"1,5",-2\n"1234,5",4\n"0,25",6\n',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": "x;y\n1,5;-2\n1.234,5;4\n0,25;6\n",
    "thousands spaces": "x;y\n1,5;-2\n1\u00a0234,5;4\n0,25;6\n",
    "dollars": 'x,y\n$1.50,-$2\n"$1,234.50", $ 4 \n$0.25,$6\n',
    "other currencies": "x;y\n1,50 €;R$ -2\n1.234,50\u00a0€;R$ 4\n0,25 €;R$ 6\n",
    "other spellings": "x,y\n+1.5,\u22122\n1.2345D+03,4.\n.25,6e0\n",
    "all quoted": '"x","y"\n"1.5","-2"\n"1234.5","4"\n"0.25","6"\n',
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n,\n\n"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "% made by hand\nx y\n1.5 -2\n# checked\n1234.5 4\n0.25 6\n",
    "a long preamble": "# station 7, see the notes\n" * 300 + CLEAN,
    "a padded comment": "who,x,y\n# a note,,\na,1.5,-2\nb,1234.5,4\nc,0.25,6\n",
    "NumPy's header": "# " + CLEAN.replace(",", " "),
    "aligned by tabs": "x\ty\n1.5\t\t-2\n1234.5\t4\n0.25\t\t6\n",
}


@pytest.mark.parametrize("name", SAME)
def test_reads_as_the_clean_file(name):
    table = table_of(SAME[name])
    assert columns_of(table) == (("x", "y"), VALUES)


@pytest.mark.parametrize(
    "text",
    [BODY, "   1.5000000e+00  -2.0000000e+00\n   1.2345000e+03   4\n   2.5e-01   6\n", "1.5 -2;\n1234.5 4;\n.25 6;\n"],
)
def test_no_header(text):
    table = table_of(text)
    assert (table.has_header, values_of(table)) == (False, VALUES)


def test_names_that_start_like_a_currency_are_names():
    table = table_of("id,Rs1,EUR2\nrs12,1,2\nrs13,3,4\n")
    assert columns_of(table) == (("Rs1", "EUR2"), [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Results of May\n\n" + CLEAN, 1),
        ("Year,2024\n" + CLEAN, 1),
        ("x,y\n(m),km/h\n" + BODY, 2),
        ("x,y\nrpm,Nm\n" + BODY, 2),
        ("x,y\nA,Ohm\n" + BODY, 2),
        ("x,y\nseconds,degC\n" + BODY, 2),
        ("x,y\nslug,slug\n" + BODY, 2),
        ("x y\n___ ____\n\n" + BODY.replace(",", " "), 2),
        ("Input,Input\n" + CLEAN, 1),
        ("who,x,y\na,1.5,-2\nb,1234.5,4\nc,0.25,6\n,,\nSource: the lab,,\n", 6),
        (CLEAN + "Source: the lab\n", 5),
        ("who,x,y\na,1.5,-2\nb,1234.5,4\nc,0.25,6\nTotal,1236.25,8\n", 5),
        (CLEAN + "#7,8\n", 5),
    ],
)
def test_rows_that_are_left_out_are_named(text, line):
    with pytest.warns(FistoolWarning, match=f"left out 1 row .*line {line} "):
        table = table_of(text)
    assert columns_of(table) == (("x", "y"), VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3\n5,6\n", "line 3: expected 2 cells"),
        ("x,y\n1,2\n3,4,5\n5,6\n", "line 3: expected 2 cells"),
        ("1 2 3\n4 5\n6 7 8\n", "line 2: expected 3 cells"),
        ("1 2 % first\n3 4\n5 6\n", "line 1: expected 2 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: expected 2 cells as in the header, found 4"),
        ("x,y\n\n1,2\n3,4 kg\n", "line 4, column 'y': expected a number, found '4 kg'"),
        ("x,y\n1,$2\n3,4 €\n", "line 3, column 'y': expected a number, found '4 €'"),
        ("x,y\n1,$2\n3,$\n", "line 3, column 'y': expected a number, found '.'"),
        ("x,y\n1,2%\n3,4%\n", "line 2, column 'y': '2%' may be meant as that number or as a hundredth"),
        ("x,y\n1,2 мм\n3,4 мм\n", "line 2, column 'y': expected a number"),
        ('x,y\n1,="2"\n3,="4"\n', "line 2, column 'y': expected a number"),
        ("x\ty\nabout 1\t2\n3\t4\n5\t6\n", "line 2, column 'x': expected a number, found 'about 1'"),
        ("t,a,b\n0,OVER,ERR\n1,2,3\n4,5,6\n7,8,9\n", "line 2, column 'a': expected a number, found 'OVER'"),
        ("x,y\n1,2\ny,x\n3,4\n", "line 3, column 'x'"),
        ("ans =\n\n   1.0e+03 *\n\n    0.0020    0.0010\n    0.0080    0.0090\n", "line 3: .* scales the numbers"),
        ("% mine\n[System]\nName='a'\nNumInputs=2\n", "found a fuzzy system"),
        ('[{"a": 1, "b": 2}, {"a": 3, "b": 4}]', "found JSON"),
        ("[[1, 2], [3, 4]]", "found JSON"),
        ("who,x\na,2\nb,3\nc,4 kg\n", "line 4, column 'x': expected a number, found '4 kg'"),
        ("who,x\na,2\nb,3\nLee, Jr,4\n", "line 4: expected 2 cells"),
        ("x,y\n1,2\n3,–\n", "line 3, column 'y': '–' may mean 0 or no value"),
        ("l.5,9\n2,3\n4,5\n", "line 1: .* or mistyped numbers"),
        ("-,-,1\n2,3,4\n4,5,6\n", "line 1: .* or mistyped numbers"),
        ("name,2020,2021\na,3,4\nb,5,6\n", "line 1: .* may be names or data"),
        ("0,1,2\n.5,.6,.7\n.1,.2,.3\n.4,.4,.4\n", "line 1: .* may be names or data"),
        ("x;y\n1.234;2\n", "line 2, column 'x': '1.234' may be a fraction or thousands"),
        ('x,y\n"1,234",2.5\n', "line 2, column 'x': '1,234' may be a fraction or thousands"),
        ("x;y\n1,5;2,5\n3.5;4,5\n", "line 3, column 'x': expected a number with a decimal comma"),
        ("x\n1,5\n2,5\n", "one number or two"),
        ('who,x\n"a,1\nb,2\n', "line 2: found a quote that is not closed"),
        ('who,x\n"a,1\nb,2\n"c",3\n', "line 2: found a quote that is not closed"),
        (" \n\n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08", "another kind of file"),
    ],
)
def test_is_refused_with_the_place(text, message):
    with pytest.raises(FistoolError, match=message):
        values_of(quietly(table_of, text))


@pytest.mark.parametrize(
    ("text", "settings", "values"),
    [
        ("x;y\n1.234;2\n", {"decimal": ","}, [[1234, 2]]),
        ("x;y\n1.234;2\n", {"decimal": "."}, [[1.234, 2]]),
        ("x\n1,5\n2,5\n", {"decimal": ","}, [[1.5], [2.5]]),
        ("x;y\n1;2\n", {"separator": "semicolon", "encoding": "ascii"}, [[1, 2]]),
        ("1:2\n3:4\n", {"separator": ":"}, [[1, 2], [3, 4]]),
        ("name,2020,2021\na,3,4\nb,5,6\n", {"header": 1}, [[3, 4], [5, 6]]),
        ("a,2020,2021\nb,5,6\n", {"header": 0}, [[2020, 2021], [5, 6]]),
        ("Run 5\n1 2\n3 4\n", {"header": 0}, [[1, 2], [3, 4]]),
    ],
)
def test_settings_settle_it(text, settings, values):
    assert values_of(quietly(table_of, text, **settings)) == values


@pytest.mark.parametrize("settings", [{"decimal": ";"}, {"separator": "ab"}, {"header": -1}, {"encoding": "none"}])
def test_bad_settings(settings):
    with pytest.raises(FistoolError, match=next(iter(settings))):
        table_of(CLEAN, **settings)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n", ("column1", "0", "1")),
        ('"x" "y"\n"1" 7 2\n"2" 3 4\n', ("column1", "x", "y")),
        ("x,y,2020,2021\n1,2,3,4\n5,6,7,8\n", ("x", "y", "2020", "2021")),
        ("x (m) y [s]\n1 2\n3 4\n", ("x (m)", "y [s]")),
        ("no,x\n#1,2\nB,4\n", ("no", "x")),
        ("# of cars,x\n1,2\n2,4\n", ("# of cars", "x")),
        ("#,x\n1,2\n2,4\n", ("#", "x")),
        ("colour,x\n#ff0000,2\n# a note\n#00ff00,4\n", ("colour", "x")),
    ],
)
def test_unusual_headers(text, names):
    table = table_of(text)
    assert (table.names, len(table)) == (names, 2)


def test_missing_values_keep_their_rows():
    values = values_of(table_of("NaN\t1\t2\n\t3\t4\n5\t\tn/a\n?\t6\t\n"))
    np.testing.assert_equal(values, [[np.nan, 1, 2], [np.nan, 3, 4], [5, np.nan, np.nan], [np.nan, 6, np.nan]])


@pytest.mark.parametrize("error", ["#NV", "#N/D", "#Н/Д", "#DIV/0!", "########", "#¡VALOR!", "#N/A", "Err:502"])
@pytest.mark.parametrize("header", ["x;y\n", ""])
def test_an_error_cell_is_a_missing_value(error, header):
    table = table_of(f"{header}{error};1\n1,5;2\n{error};{error}\n5;6\n{error};4\n")
    np.testing.assert_equal(values_of(table), [[np.nan, 1], [1.5, 2], [np.nan, np.nan], [5, 6], [np.nan, 4]])


def test_a_last_row_of_true_and_false_is_data():
    assert values_of(table_of("a,b\nTRUE,FALSE\nFALSE,TRUE\n")) == [[1, 0], [0, 1]]


def test_samples_in_columns():
    table = table_of("x,1.5,1234.5,0.25\ny,-2,4,6\n", transpose=True)
    assert (table.names, values_of(table)) == (("x", "y"), VALUES)
    with pytest.raises(FistoolError, match="column 3, row 'y': expected a number"):
        values_of(table_of("x,1,2,3\ny,4,5..,6\n", transpose=True))


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (CLEAN, {"header": 9}, "line 9: expected the header"),
        (CLEAN, {"variable": "X"}, "not a MAT-file"),
        (CLEAN, {"separator": "§"}, "expected an ASCII separator"),
        (b"x\n1\n\xff\n", {"encoding": "utf-8"}, "line 3: expected utf-8 text"),
    ],
)
def test_settings_that_do_not_fit_the_file(content, settings, message):
    with pytest.raises(FistoolError, match=message):
        table_of(content, **settings)


@pytest.mark.parametrize("gap", ["", "NA", "n/a"])
@pytest.mark.parametrize("mark", ".,")
def test_a_long_column_with_gaps_and_labels_that_repeat(gap, mark):
    rows = [f"{'Lee' if at % 2 else ' Kim '};{f'{at}{mark}5' if at % 7 else gap}\n" for at in range(1, 1500)]
    frame = table_of("who;x\n" + "".join(rows)).to_frame()
    np.testing.assert_equal(frame["x"].to_numpy(), [at + 0.5 if at % 7 else np.nan for at in range(1, 1500)])
    assert frame["who"].tolist() == ["Lee", "Kim"] * 749 + ["Lee"]


def test_a_legacy_code_page_is_announced_and_can_be_named():
    data = "температура;давление\n1,5;2\n".encode("cp1251")
    with pytest.warns(FistoolWarning, match="assumed the code page"):
        assert values_of(table_of(data)) == [[1.5, 2]]
    assert table_of(data, encoding="cp1251").names == ("температура", "давление")


def test_network_addresses_do_not_set_the_decimal_mark():
    assert table_of("host,x\n192.168.100.200,1.488\n").numbers([1]).tolist() == [[1.488]]


def test_to_frame():
    frame = table_of("day;x\n01.02.2024;1,5\n02.02.2024;2\n").to_frame()
    assert frame.to_dict("list") == {"day": ["01.02.2024", "02.02.2024"], "x": [1.5, 2]}


def test_to_frame_keeps_labels_as_text_where_most_of_them_are_numbers():
    alloys = ["6061", "6061", "2024", "Ti64"] * 3
    frame = table_of("alloy,passed,x\n" + "".join(f"{alloy},true,1\n" for alloy in alloys)).to_frame()
    assert frame.to_dict("list") == {"alloy": alloys, "passed": [1] * 12, "x": [1] * 12}


def test_blocks_end_anywhere_and_lines_are_counted_across_them(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 250)
    text = "note,x\n" + "".join(f'"é, {at}\nsecond line",{at}.5\n' for at in range(300))
    frame = table_of(text).to_frame()
    assert frame.to_dict("list") == {
        "note": [f"é, {at}\nsecond line" for at in range(300)],
        "x": [at + 0.5 for at in range(300)],
    }
    with pytest.raises(FistoolError, match="line 602, column 'x'"):
        values_of(table_of(text + "last,1..5\n"))


@given(
    st.lists(
        st.tuples(st.text('ab ,;"\t\né', max_size=6), *[st.floats(allow_nan=False, allow_infinity=False)] * 2),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_what_the_csv_module_writes_reads_back(rows, separator, decimal):
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    rows = [("first", 0.5, 0.25), *((f"a{label}z", x, y) for label, x, y in rows)]
    writer.writerow(["label", "x", "y"])
    writer.writerows([label, *(repr(each).replace(".", decimal) for each in numbers)] for label, *numbers in rows)
    assert list(table_of(text.getvalue()).to_frame().itertuples(index=False, name=None)) == rows


def test_damaged_text_gives_a_table_or_a_message():
    generator, read = random.Random(0), 0
    samples = [text for text in SAME.values() if isinstance(text, str)]
    for _ in range(300):
        letters = list(generator.choice(samples))
        for _ in range(generator.randint(1, 6)):
            at = generator.randrange(len(letters) + 1)
            letters[at : at + generator.randrange(4)] = generator.choice([*',;\t "\n#%.-e\0é(', "", "Total", "\n\n"])
        try:
            data = quietly(quietly(table_of, "".join(letters)).dataset)
        except FistoolError:
            continue
        assert np.isfinite(data.X).all()
        read += 1
    assert read > 30


@pytest.mark.parametrize(
    "text",
    [
        "1" * (3 * limits.MAX_TABLE_LINE),
        "1," * (limits.MAX_COLUMNS + 1) + "\n",
        "1 2\n" * 5000 + "1 " * 5000,
    ],
    ids=["line", "columns", "one long row"],
)
def test_limits(text):
    with pytest.raises(FistoolError, match="limit"):
        table_of(text)


def test_limit_on_cells(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 5)
    with pytest.raises(FistoolError, match="more than 5 cells"):
        table_of(CLEAN)


def test_a_text_stream_is_refused():
    with pytest.raises(FistoolError, match="a path or a binary file"):
        fistool.read_table(io.StringIO(CLEAN))


@pytest.mark.parametrize("row", ["about 58.2,none,no,well", "absent,rare,maybe,odd", "about 58.2,,no,well"])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_row_of_labels_with_a_word_for_its_number_is_kept_wherever_it_stands(row, place):
    rows = ["61.5,dull,yes,sick", "40,none,no,well", "72,sharp,no,sick"]
    rows.insert(place, row)
    table = table_of("\n".join(["age,pain,smoker,state", *rows]))
    assert (table.names, len(table)) == (("age", "pain", "smoker", "state"), 4)
    with pytest.raises(FistoolError, match=f"line {place + 2}, column 'age': expected a number"):
        table.dataset("age", "state", labels=True, categories=True)


def test_a_row_of_labels_does_not_replace_the_header_but_units_are_still_left_out():
    body = "a,1.5,well\nb,2,sick\nd,3,well\n"
    assert table_of(f"name,dose,state\nc,absent,sick\n{body}").names == ("name", "dose", "state")
    with pytest.warns(FistoolWarning, match="left out 1 row"):
        assert len(table_of(f"name,dose,state\n-,mg,-\n{body}")) == 3


@pytest.mark.parametrize(
    ("first", "others"),
    [
        ("absent,dull,well", "40,none,well\n72,dull,sick\n"),
        ("absent,unknown,dull,well", "40,1,none,well\n72,2,dull,sick\n"),
        ("P1,absent", "P2,40\nP3,72\n"),
        ("2024-03-01,absent", "2024-03-02,40\n2024-03-03,72\n"),
        ("OVER,ERR,3", "1,2,3\n4,5,6\n"),
        ("ERR,ERR", "1,2\n4,5\n"),
        ("ERR,?", "1,2\n4,5\n"),
        ("ERR,$5", "1,$2\n4,$5\n"),
        ("ERR,,5", "1,2,3\n4,5,6\n"),
        ("well,ERR,5,", "well,1,2,3\nsick,4,5,6\n"),
        ("ERR,5\n", "1,2\n\n4,5\n"),
        ("ERR,12.5%", "1,2%\n4,5%\n"),
        ("OVER,ERR,true", "1,2,false\n4,5,false\n"),
        ("absent,unknown,3,4,5", "1,2,3,1,5\n4,5,2,4,1\n"),
        ("OVER,ERR,99", "1,2,3\n4,5,6\n"),
        ("country,1990,2000,2010", "Peru,1,2,3\nChad,4,5,6\n"),
        ("sunny,hot,no", "rainy,hot,yes\nsunny,mild,no\n"),
    ],
)
def test_a_first_row_with_a_word_is_not_taken_for_the_header(first, others):
    text = f"{first}\n{others}"
    with pytest.raises(FistoolError, match="line 1: .* may be names.*header=1 .*header=0"):
        table_of(text)
    assert (len(table_of(text, header=0)), len(table_of(text, header=1))) == (3, 2)


@pytest.mark.parametrize(
    "text",
    [
        "dose,response,treatment\n1,2,control\n3,4,treatment\n",
        "outlook,wind,play\nsunny,weak,play\nrainy,weak,stay\n",
        "Na,K\n1,2\n3,4\n",
        "fat,water,850,852,854\n1,2,3,4,5\n6,7,8,9,1\n",
        "fat,water,4000,3998,3996\n1,2,3,4,5\n6,7,8,9,1\n",
        "fat,water,450,520,680\n1,2,.3,.4,.5\n6,7,.8,.9,.1\n",
        "age,income,2020\n1,2,3\n4,5,6\n",
        "A1,A2,A3,class\nA11,6,A34,1\nA12,48,A32,2\n",
        "1/T,ln k\n1,2\n3,4\n",
        "cement,7d,28d\n1,2,3\n4,5,6\n",
        "time,10%,20%\n1,2,3\n4,5,6\n",
        "x,true,predicted\n1,2,3\n4,5,6\n",
        "mV,mV\n1,2\n3,4\n",
        "name,score\nLee,2\nKim,4\n",
        "who,x,y\na,1.5.,n.a.\nb,2,4\n",
    ],
)
def test_a_header_that_is_a_little_like_data_is_still_one(text):
    table = table_of(text)
    assert (",".join(table.names), len(table)) == (text.partition("\n")[0], 2)


def test_expected_names_settle_a_header_that_is_like_data():
    assert len(table_of("yield,treatment\n1,control\n3,treatment\n", expected=["yield"])) == 2
