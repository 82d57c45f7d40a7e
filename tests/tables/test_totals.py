"""A row goes only if it is labelled as a total or a statistic, and has that very value."""

import numpy as np
import pytest

from fistool import FistoolWarning
from fistool.data.tables import delimited
from tests.tables.files import table_of, values_of

MAY, JUNE = "a,1,5\nb,2,7\nc,4,6\nd,3,10\n", "e,6,2\nf,8,3\ng,7,1\nh,9,4\n"
VALUES = [[1, 5], [2, 7], [4, 6], [3, 10], [6, 2], [8, 3], [7, 1], [9, 4]]

SUMMED = {
    "Excel's subtotals": f"{MAY}May Total,10,28\n{JUNE}June Total,30,10\nGrand Total,40,38\n",
    "totals of totals": f"{MAY}Total,10,28\n{JUNE}Total,30,10\nTotal 2024,40,38\n",
    "a total of one column": f"{MAY}{JUNE}Sum of tips,40,\n",
    "a total with a mean in it": f"{MAY}{JUNE}Total,40,4.75\n",
    "in another language": f"{MAY}yhteensä,10,28\n{JUNE}yhteensä,30,10\n",
    "averages": f"{MAY}Average,2.5,7\n{JUNE}Average,7.5,2.5\n",
    "a rounded mean": f"{MAY}{JUNE}Mittelwert,5,4.8\n",
    "statistics": f"{MAY}{JUNE}Min,1,1\nMax,9,10\nMedian,5,4.5\nSD,2.9,2.9\n",
    "Excel's counts": f"{MAY}May Count,4,4\n{JUNE}June Count,4,4\nGrand Count,8,8\n",
    "named as functions": f"{MAY}{JUNE}Σ,40,38\nAVERAGE,5,4.75\nSTDEV.S,2.93,2.92\nSEM,1.04,1.03\n",
    "a total above a note": f"{MAY}{JUNE}Total,40,38\n\nSource: the lab,,\n",
}


@pytest.mark.parametrize("name", SUMMED)
def test_is_left_out(name):
    with pytest.warns(FistoolWarning, match="left out"):
        assert values_of(table_of("who,x,y\n" + SUMMED[name])) == VALUES


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n1,2\n2,4\n4,8\n8,16\n16,32\n",
        "0,0\n0,1\n1,0\n1,1\n",
        "1,2\n2,1\n3,3\n6,6\n",
        "1,2\n2,4\n1,2\n1,2\n5,10\n3,6\n",
        "1,2\n2,1\n3,2\n2,3\n8,8\n",
        "very poor,1,1\npoor,2,2\naverage,3,3\ngood,4,4\nexcellent,5,5\n",
        "a,1,1\nb,2,2\nc,3,3\naverage,2,2\nd,5,5\n",
        "Aral,3,4\nEsso,8,7\nShell,5,6\nTotal,6,2\n",
        "Aral,3,4\nEsso,8,7\nShell,5,6\nTotal,5,6\n",
        f"{MAY}Subtotal,11,20\n{JUNE}",
        f"{MAY}{JUNE},40,38\n",
        f"{MAY}Average,3,7\n",
        "min,0,0\nmean,5,5\nmax,10,10\n",
        "poor,0,0\ngood,10,10\naverage,5,5\n",
        "Aral,1\nEsso,2\nTotal,3\nShell,5\nBP,4\n",
        "average,3,3\n" * 6 + "good,4,4\n" * 3,
        "poor,1,1\ngood,5,5\n" * 2 + "average,3,3\n" * 3,
        "light,0,10\nslow,10,0\nidle,0,0\nMax load,10,10\n",
        f"{MAY}Min,0,0\nMax,10,10\n",
        f"{MAY}Total Wine,3,3\n{JUNE}Max,2,2\n",
    ],
)
def test_stays(text):
    assert len(table_of(text)) == text.count("\n")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a,1.26,5.5\nb,2.31,7.25\nc,4.11,6.12\nTotal,8,19\n", 3),
        ("a,2.9,5\nb,3.1,7\nc,2.9,6.1\nMean,3.0,6.0\n", 3),
        (f"{MAY}May Average,2.5,7\ne,6,2\nJune Average,6,2\nGrand Average,3.2,6\n", 5),
    ],
)
def test_few_digits_and_a_group_of_one(text, kept):
    with pytest.warns(FistoolWarning, match="left out"):
        assert len(table_of(text)) == kept


@pytest.mark.parametrize("decimals", [0, 1, 2])
@pytest.mark.parametrize("seed", range(8))
def test_a_sheet_saved_as_it_is_shown_has_rounded_rows_and_totals(seed, decimals):
    values = np.random.default_rng(seed).uniform(100, 900, (3 + 4 * seed, 2))
    rows = [*(("a", row) for row in values), ("Total", values.sum(axis=0)), ("Mean", values.mean(axis=0))]
    text = "".join(f"{label},{x:.{decimals}f},{y:.{decimals}f}\n" for label, (x, y) in rows)
    with pytest.warns(FistoolWarning, match="left out 2 rows"):
        assert len(table_of(text)) == len(values)


def test_a_centre_point_below_an_empty_row_stays():
    assert values_of(table_of("0 0\n0 10\n10 0\n10 10\n\n5 5\n"))[-1] == [5, 5]


def test_a_total_may_stand_where_numbers_do_and_have_marks_for_thousands():
    with pytest.warns(FistoolWarning, match="line 5"):
        assert len(table_of("no;x;y\n1;600,5;2\n2;700;3\n3;800;4\nTotal;2.100,5;9\n")) == 3


@pytest.mark.parametrize(("last", "kept"), [("Total,2500,7000", 1000), ("Total,25,70", 1001), ("Mean,2.5,7", 1000)])
def test_a_long_file_is_summed_across_its_blocks(cli, tipper_file, monkeypatch, last, kept):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    result = cli("eval", tipper_file, "-", stdin=f"who,service,food\n{MAY * 250}{last}\n")
    assert result.stdout.count("\n") - 1 == kept


@pytest.mark.parametrize("seed", range(20))
def test_a_class_called_average_stays(seed):
    generator = np.random.default_rng(seed)
    labels = generator.choice(["poor", "average", "good", "Total"], 60)
    rows = zip(labels, generator.normal(1013, 2, 60).round(1), generator.integers(1, 6, 60), strict=True)
    assert len(table_of("".join(f"{label},{x},{y}\n" for label, x, y in rows))) == 60
