"""Lookup tables, as CSV and as C."""

import csv
import dataclasses
import io
import itertools
import re

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

import fistool
from fistool import FistoolError, FistoolWarning, Rule, Variable
from tests import systems
from tests.codegen import samples
from tests.codegen.tables import SANITISED, Table, every_count
from tests.codegen.targets import exported_files, needs, run


def as_csv(fis, **options):
    """The names, and the rows."""
    names, *rows = csv.reader(io.StringIO(exported_files(fis, "a.csv", **options)["a.csv"]))
    return names, np.array(rows, dtype=float)


def plane(ranges, slopes, output=(-1, 1), constant=0):
    """A system whose output is exactly linear."""
    inputs = [Variable(f"x{at}", each, [("any", "trapmf", (-1e9, -1e9, 1e9, 1e9))]) for at, each in enumerate(ranges)]
    y = Variable("y", output, [("plane", "linear", (*slopes, constant))])
    return fistool.sugeno(inputs, [y], [Rule([1] * len(inputs), 1)])


def chain(tipper):
    scale = Variable.partition("tip", (0, 30), 2), Variable("food", (0, 10), [("fine", "trimf", (-20, 4.321, 20))])
    bill = Variable("bill", (0, 9), [("low", "constant", 1), ("high", "constant", 8)])
    return fistool.tree([tipper, fistool.sugeno(scale, [bill], [Rule((1, 1), 1), Rule((2, 0), 2)])])


def test_a_csv_has_a_row_for_each_point_and_points_at_the_corners(tipper):
    names, rows = as_csv(tipper, table=[5, 9])
    service, food = map(np.unique, rows[:, :2].T)
    assert (names, len(service), len(food)) == (["service", "food", "tip"], 5, 9)
    assert {0, 5, 10} <= set(service)
    assert {0, 1, 3, 7, 9, 10} <= set(food)
    assert rows[:, :2].tolist() == list(map(list, itertools.product(service, food)))
    assert rows[:, 2:] == pytest.approx(fistool.evaluate(tipper, rows[:, :2]), abs=1e-12)


def test_points_leave_corners_that_are_far_from_the_bend():
    # The output steps from 0 to 1 around 8; the terms that no rule uses have their corners below 3.
    unused = [(f"unused{at}", "trimf", (at, at + 0.3, at + 0.6)) for at in range(3)]
    x = Variable("x", (0, 10), [("low", "sigmf", (-4, 8)), ("high", "sigmf", (4, 8)), *unused])
    y = Variable("y", (0, 1), [("off", "constant", 0), ("on", "constant", 1)])
    lookup = fistool.lookup_table(fistool.sugeno([x], [y], [Rule(1, 1), Rule(2, 2)]), 6)
    fine = np.linspace(0, 10, 101)
    found = np.interp(fine, lookup.points[0], lookup.values[:, 0])
    assert found == pytest.approx(1 / (1 + np.exp(-4 * (fine - 8))), abs=0.08)


def test_a_table_far_from_its_system_is_warned_of():
    x = Variable.partition("x", (0, 1), 3)
    y = Variable("y", (0, 1), [("low", "constant", 0), ("high", "constant", 30), ("end", "constant", 5)])
    with pytest.warns(FistoolWarning, match=r"RMS error of 'y' is 1,5\d\d% .* itself reaches \[0 5\]"):
        fistool.lookup_table(fistool.sugeno([x], [y], [Rule(at, at) for at in (1, 2, 3)]), 2)


def test_a_list_of_points_has_its_corners_in_the_table():
    x = Variable("x", (0, 1), [("ramp", "discretemf", (0, 0.1, 0.123456, 1, 1, 0.5))])
    fis = fistool.sugeno([x], [Variable("y", (0, 1), [("one", "constant", 1)])], [Rule(1, 1)], defuzz_method="wtsum")
    assert fistool.lookup_table(fis, 3).points[0].tolist() == [0, 0.123456, 1]


def test_a_default_of_nan_is_refused_with_the_way_out():
    fis = samples.gap()
    fis = fis.replace(outputs=[dataclasses.replace(fis.outputs[0], default=np.nan)])
    with pytest.raises(FistoolError, match="no rule fires there; give a number with no_rule"):
        fistool.lookup_table(fis, 9)


def test_with_too_few_points_for_the_corners_all_are_corners(tipper):
    assert {0, 10} < set(as_csv(tipper, table=4)[1][:, 1]) < {0, 1, 3, 7, 9, 10}


def test_a_tree_has_the_corners_of_every_member_that_reads_an_input(tipper):
    assert {3, 4.321, 7} <= set(as_csv(chain(tipper), table=9)[1][:, 1])


def test_chosen_points_beat_an_even_grid():
    fis = samples.grid(2, 4)
    rows, even = systems.random_rows(fis, 3000), [np.linspace(0, 3, 13)] * 2
    exact = fistool.evaluate(fis, rows)[:, 0]

    def error(points):
        values = fistool.evaluate(fis, list(itertools.product(*points))).reshape(13, 13)
        return np.std(RegularGridInterpolator(points, values)(rows) - exact)

    assert error(list(map(np.unique, as_csv(fis, table=13)[1][:, :2].T))) < 0.9 * error(even)


def test_names_stay_text_in_a_csv():
    fis = plane([(0, 1)] * 5, [0] * 5)
    for at, name in enumerate(["=1+1", '\t@a,"b"', "a;=b", "y", "-温度"], 1):
        fis = fis.with_variable(at, name=name)
    text = exported_files(fis, "a.csv", table=2)["a.csv"]
    assert text.splitlines()[0] == '\ufeff\'=1+1,"\'@a,""b""","a;=b",y,\'-温度,y_2'


def test_a_csv_of_the_users_is_kept_but_ours_is_replaced(tmp_path, tipper):
    path = tmp_path / "a.csv"
    fistool.export(tipper, path, table=3)
    fistool.export(tipper.replace(agg_method="sum"), path, table=4)
    ours = path.read_text()
    assert len(ours.splitlines()) == 17
    for theirs in ("service,food,tip\n1,2,3\n4,5,6\n", "service,food,tip\n", "a\nb", ours.replace("\n0,", "\n0.0,")):
        path.write_text(theirs)
        with pytest.raises(FistoolError, match="in the way"):
            fistool.export(tipper, path, table=3)
        assert path.read_text() == theirs


@needs("gcc")
@pytest.mark.parametrize(
    ("make", "precision"),
    [
        (lambda tipper: tipper, "int16"),
        (chain, "float"),
        (lambda _: samples.grid(3, 2, "sugeno", (0.8, 0.2)), "int16"),
        (lambda _: samples.grid(1, 4), "double"),
    ],
)
def test_the_header_states_the_errors_that_the_code_makes(tmp_path, tipper, make, precision):
    fis = make(tipper)
    table, rows = Table(tmp_path, fis, precision, table=9), systems.random_rows(fis, 20_000)
    outputs, statuses = table(rows)
    errors = abs(outputs - fistool.evaluate(fis, rows))
    assert not statuses.any()
    assert 0.5 * table.worst < errors.max() < 1.01 * table.worst
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(table.rms[0], rel=0.1)


@needs("gcc")
@pytest.mark.parametrize("seed", range(4))
def test_a_plane_is_exact_to_a_few_counts_whatever_the_units(tmp_path, seed):
    rng = np.random.default_rng(seed)
    widths = 10 ** rng.uniform(-4, 5, seed + 1)
    lows, slopes = widths * rng.choice([-0.5, 0, -1000, 7], seed + 1), rng.normal(size=seed + 1) / widths
    fis = plane(np.column_stack([lows, lows + widths]), slopes, (300, 300.1), 300 - slopes @ lows)
    rows = systems.random_rows(fis, 1000)
    exact = 300 + (rows - lows) @ slopes
    assert Table(tmp_path, fis, table=3)(rows)[0][:, 0] == pytest.approx(exact, abs=3e-4 * abs(slopes) @ widths)


def steepest():
    """Cells and steps as wide as an int16 allows."""
    return plane([(-32767, 32767)] * 2, (1, 0), (-32767, 32767))


@needs("gcc")
def test_no_count_overflows(tmp_path):
    rows = every_count(2, [-32768, 0, 32767])
    outputs, statuses = Table(tmp_path, steepest(), table=2).on_host(rows, SANITISED)
    assert abs(outputs[:, 0] - rows[:, 0].astype(int)).max() <= 2
    assert (statuses == 2 * (rows == -32768).any(axis=1)).all()


@needs("gcc", "avr-gcc", "simavr")
def test_an_int_of_16_bits_gives_the_same_counts_without_floating_point(tmp_path):
    rows = np.random.default_rng(0).integers(-(2**15), 2**15, (40, 2))
    rows = np.array([*rows, *itertools.product([-32768, -1, 32767], repeat=2)], dtype=np.int16)
    for fis, size in ((steepest(), 2), (plane([(-3, 3), (0, 1)], (-1, 2)), [300, 3]), (steepest(), [128, 2])):
        table = Table(tmp_path, fis, table=size)
        (outputs, statuses, _), _ = table.on_avr(rows)
        assert [outputs.tolist(), statuses.tolist()] == [each.tolist() for each in table.on_host(rows)]
        assert not re.search(r"__\w+sf|__fp_", run("avr-nm", tmp_path / "bare.elf").stdout)


@needs("gcc")
@pytest.mark.parametrize(
    ("precision", "policy", "outside"), [("int16", "warn", 1), ("float", "clip", 1), ("float", "error", np.nan)]
)
def test_outside_the_range(tmp_path, precision, policy, outside):
    table = Table(tmp_path, plane([(0, 1)], [1]), precision, table=2, out_of_range=policy)
    outputs, statuses = table([[1.5], [0.25]])
    assert outputs[:, 0] == pytest.approx([outside, 0.25], nan_ok=True)
    assert statuses.tolist() == [2, 0]
    if precision == "float":
        assert [each.item() for each in table([[np.nan]])] == pytest.approx([np.nan, 4], nan_ok=True)


@needs("gcc")
def test_whole_numbers_stay_as_they_were_on_an_error(tmp_path):
    outputs, statuses = Table(tmp_path, plane([(0, 1)], [1]), table=2, out_of_range="error")([[0.25], [-1]])
    assert (outputs[:, 0].tolist(), statuses.tolist()) == ([0.25, 0.25], [0, 2])


@needs("gcc")
def test_where_no_rule_fires(tmp_path):
    with pytest.warns(FistoolWarning, match="no rule fires for an output: the table holds -5"):
        table = Table(tmp_path, samples.gap(), table=6, no_rule=-5)
    outputs, statuses = table([[1], [3.99], [4], [5], [6.01], [10]])
    assert outputs[:, 0] == pytest.approx([2, 2, -5, -5, 4.01, 8], abs=0.003)
    assert statuses.tolist() == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("tolerance", [0.01, "1%"])
def test_a_tolerance_in_place_of_a_size(tipper, tolerance):
    _, grid = as_csv(tipper, tolerance=tolerance)
    points, rows = list(map(np.unique, grid[:, :2].T)), systems.random_rows(tipper, 20_000)
    found = RegularGridInterpolator(points, grid[:, 2].reshape(list(map(len, points))))(rows)
    assert 0.1 < abs(found - fistool.evaluate(tipper, rows)[:, 0]).max() <= 0.3


def test_the_errors_of_a_parabola_by_hand():
    x = Variable("x", (0, 1), [("rising", "trimf", (0, 1, 1)), ("any", "trapmf", (0, 0, 1, 1))])
    y = Variable("y", (0, 2), [("x", "linear", (1, 0)), ("none", "constant", 0)])
    square = fistool.sugeno([x], [y], [Rule(1, 1), Rule(2, 2)], defuzz_method="wtsum")
    lookup = fistool.lookup_table(square, 3)
    assert (lookup.points[0].tolist(), lookup.values.tolist()) == ([0, 0.5, 1], [[0], [0.25], [1]])
    (error,) = lookup.errors  # a chord of width h strays by h^2 / 4, and by h^2 / sqrt(30) in RMS
    assert (error.worst, error.rms) == pytest.approx((1 / 16, 0.25 / 30**0.5), rel=0.01)
    assert "0.0625 (3.1" in str(lookup)


def test_a_straight_input_gets_two_points():
    assert len(as_csv(plane([(0, 1)] * 3, (1, 2, 3)), tolerance=1e-6)[1]) == 8


def test_a_table_can_hold_a_user_defined_function(tipper):
    fis = tipper.replace(or_method="mine", functions={"mine": np.maximum})
    assert as_csv(fis, table=5)[1] == pytest.approx(as_csv(tipper, table=5)[1])


@pytest.mark.parametrize(
    ("fis", "name", "options", "message"),
    [
        (samples.grid(5, 2), "a.c", {"table": 17}, "17 x 17 x 17 x 17 x 17 points and 1 output holds 1,419,857"),
        (samples.awkwardly_named(), "a.csv", {"tolerance": 0.1}, "past the limit of 1,000,000"),
        (plane([(0, 1)] * 11, [1] * 11), "a.c", {"table": 2}, "11 inputs is past the limit"),
        (samples.gap(), "a.c", {"table": 5000}, "5,000 points on one input"),
        (samples.gap(), "a.c", {"table": 1}, "from 2"),
        (samples.gap(), "a.c", {"table": True}, "from 2"),
        (samples.gap(), "a.c", {"table": [3, 3]}, "one for each of 1"),
        (samples.gap(), "a.c", {"table": 3, "tolerance": 0.1}, "not both"),
        (samples.gap(), "a.c", {"tolerance": 5}, "a part of each output's range"),
        (samples.gap(), "a.c", {"tolerance": 0.01}, r"'y' is off by .* at \[4\].*may jump"),
        (samples.gap(), "a.c", {"table": 9, "no_rule": "nan"}, "no rule gives 'y' a value at the inputs"),
        (samples.gap(), "a.csv", {"table": 9, "no_rule": "error"}, "give one with no_rule="),
        (samples.gap(), "a.c", {"precision": "int16"}, "int16 is for a lookup table"),
        (samples.gap(), "a.csv", {}, "table=17"),
        (samples.gap(), "a.py", {"table": 9}, "for a lookup table, .* '.c', '.csv'"),
        (plane([(1, 1)], [1]), "a.c", {"table": 9}, "'x0' has no width"),
    ],
)
def test_refusals_write_nothing(tmp_path, fis, name, options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.export(fis, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_the_command_states_the_error_that_the_header_does(cli, tipper_file):
    result = cli("convert", tipper_file, tipper_file.with_suffix(".c"), "--table", "130,130", "--precision", "int16")
    title, error, _, too_large = result.stderr.splitlines()
    assert "130 x 130 points" in title
    assert "tip: the worst found is" in error
    assert error in tipper_file.with_suffix(".h").read_text()
    assert "too large for an AVR: one array would take 33800 bytes" in too_large


def test_the_command_prints_only_the_csv_on_standard_output(cli, tipper, tipper_file):
    result = cli("convert", tipper_file, "-", "--to", "csv", "--tolerance", "5%")
    assert result.stdout == exported_files(tipper, "a.csv", tolerance=0.05)["a.csv"]
    assert "--table 17" in cli("convert", tipper_file, "-", "--to", "csv").stderr
