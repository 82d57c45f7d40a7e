import os
import runpy
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fistool
from fistool import DataError, FistoolError, FistoolWarning, Variable
from fistool.cli import main
from tests.systems import ROOT, random_rows

ROWS = [[2, 1], [4, 5], [7, 8]]
TIPS = [7.016879143127, 14.458472464309, 20.341366305261]


@pytest.fixture
def gappy():
    """1 up to x = 4, 3 from x = 6, and no rule between."""
    x = Variable("x", (0, 10), [("low", "trapmf", (-5, 0, 3, 4)), ("high", "trapmf", (6, 7, 10, 15))])
    y = Variable("y", (0, 100), [("one", "constant", 1), ("three", "constant", 3)])
    return fistool.sugeno([x], [y], ["x==low => y=one", "x==high => y=three"])


def test_rows_and_arrays(tipper):
    assert fistool.evaluate(tipper, (2, 1)).tolist() == pytest.approx(TIPS[:1])
    for rows in (ROWS, np.array(ROWS, dtype=np.uint8), np.asfortranarray(ROWS, dtype=np.float32)):
        np.testing.assert_allclose(fistool.evaluate(tipper, rows), np.c_[TIPS])
    assert fistool.evaluate(tipper, np.empty((0, 2))).shape == (0, 1)


def test_names_broadcast(tipper):
    assert fistool.evaluate(tipper, {"food": 1, "Service": 2}) == {"tip": pytest.approx(TIPS[0])}
    assert fistool.evaluate(tipper, pd.Series({"food": 1, "service": 2})) == {"tip": pytest.approx(TIPS[0])}
    grid = fistool.evaluate(tipper, {"service": [[2], [4], [7]], "food": [1, 5, 8, 9]})["tip"]
    assert grid.shape == (3, 4)
    np.testing.assert_allclose(grid.diagonal(), TIPS)
    records = np.rec.fromrecords([(1, 2)], names=["food", "service"])
    assert fistool.evaluate(tipper, records)["tip"] == pytest.approx(TIPS[:1])


def test_frames_match_by_name(tipper):
    frame = pd.DataFrame({"who": list("abc"), "FOOD ": [1, 5, 8], "service": [2, 4, 7]}, index=[30, 10, 20])
    pd.testing.assert_frame_equal(fistool.evaluate(tipper, frame), pd.DataFrame({"tip": TIPS}, index=frame.index))
    np.testing.assert_allclose(fistool.predict(tipper, frame), TIPS)
    np.testing.assert_allclose(fistool.predict(tipper, pd.DataFrame(ROWS)), TIPS)
    frame["service"] = pd.array([2, None, 7], dtype="Int64")
    np.testing.assert_allclose(fistool.predict(tipper, frame), [TIPS[0], np.nan, TIPS[2]])


def test_inputs_that_share_a_name(tipper):
    fis = tipper.with_variable("food", name="service")
    np.testing.assert_allclose(fistool.predict(fis, pd.DataFrame(ROWS, columns=["service"] * 2)), TIPS)
    assert fistool.evaluate(fis, {"service_2": 1, "service": 2})["tip"] == pytest.approx(TIPS[0])


def test_predict_reads_one_dimension_as_many_rows_of_one_input(gappy):
    assert fistool.predict(gappy, [1, 8]).tolist() == [1, 3]
    assert fistool.predict(gappy, pd.Series([1, 8], index=["a", "b"])).tolist() == [1, 3]
    assert fistool.predict(gappy, []).shape == (0,)
    with pytest.raises(DataError, match=r"reshape\(-1, 1\)"):
        fistool.evaluate(gappy, [1, 8])


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ([1, 2, 3], {}, r"2 inputs \('service', 'food'\).*found shape \(3,\)"),
        (np.zeros((2, 5)), {}, "transpose"),
        ([[1, 2], [3]], {}, "equal length"),
        (["a", 1], {}, "expected numbers"),
        ([1j, 1], {}, "real numbers"),
        (None, {}, "real numbers"),
        ({"service": 1, "fod": 2}, {}, "'food'.*did you mean 'fod'"),
        ({"service": [1, 2], "food": [1, 2, 3]}, {}, "broadcast"),
        (pd.DataFrame(ROWS, columns=["a", "b"]), {}, "column for 'service', 'food'"),
        (pd.DataFrame([[1, 2, 3]], columns=["service", "food", "food"]), {}, "2 columns are called 'food'"),
        ([1, 2], {"out_of_range": "clamp"}, "out_of_range"),
        ([1, 2], {"no_rule": None}, "no_rule"),
        ([1, 2], {"samples": 1}, "samples"),
        ([1, 2], {"samples": 10**9}, "samples"),
        ([1, 2], {"threads": 0}, "threads"),
    ],
)
def test_mistakes(tipper, inputs, options, message):
    with pytest.raises(FistoolError, match=message):
        fistool.evaluate(tipper, inputs, **options)


def test_one_row_in_a_gap_spoils_no_other(gappy):
    rows = np.ones((1000, 1))
    rows[617] = 5
    with pytest.warns(FistoolWarning, match="of 1,000 rows, 1 had no rule fire") as caught:
        outputs = fistool.predict(gappy, rows)
    assert [warning.filename for warning in caught] == [__file__]
    assert outputs.tolist() == [1] * 617 + [50] + [1] * 382
    assert np.flatnonzero(fistool.diagnose(gappy, rows).no_rule).tolist() == [617]


def test_kinds_of_trouble_are_told_apart(gappy):
    rows = [[np.nan], [12], [5], [1]]
    with pytest.warns(FistoolWarning, match="1 had an input outside its range and 1 had no rule") as caught:
        np.testing.assert_allclose(fistool.predict(gappy, rows), [np.nan, 3, 50, 1])
    assert len(caught) == 1
    found = fistool.diagnose(gappy, rows)
    assert np.array_equal([found.missing, found.out_of_range, found.no_rule, found.ok], np.eye(4))
    assert "no_rule: 1 row (counting from 0: 2)" in str(found)


@pytest.mark.parametrize("fallback", [-1, 0.0, "nan"])
def test_a_fallback_is_the_same_for_a_row_and_a_batch(gappy, fallback):
    np.testing.assert_equal(fistool.evaluate(gappy, [5], no_rule=fallback), [float(fallback)])
    np.testing.assert_equal(fistool.predict(gappy, [1, 5], no_rule=fallback), [1, float(fallback)])


def test_out_of_range_options(tipper):
    assert fistool.evaluate(tipper, [12, 1], out_of_range="ignore") == pytest.approx(12.902671, abs=1e-6)
    assert fistool.evaluate(tipper, [12, 1], out_of_range="clip") == fistool.evaluate(tipper, [10, 1])


def test_errors_name_the_first_bad_row_across_threads(gappy):
    rows = np.ones((400_000, 1))
    rows[[123_456, 390_000]] = 20
    with pytest.raises(DataError, match=r"row 123456 .*'x' is 20, outside its range \[0 10\]"):
        fistool.evaluate(gappy, rows, out_of_range="error", threads=3)
    with pytest.raises(DataError, match="row 123456 .*no rule gives 'y'"):
        fistool.evaluate(gappy, rows, no_rule="error", threads=3)


def test_threads_change_nothing(tipper):
    rows = np.tile(ROWS, (20_001, 1))
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(lambda threads: fistool.predict(tipper, rows, threads=threads), (1, 2, 3, None)):
            np.testing.assert_allclose(outputs, np.tile(TIPS, 20_001))


def test_a_masked_raster_needs_little_working_memory():
    inputs = [Variable(name, (0, 1), [("any", "gaussmf", (1, 0))]) for name in "abc"]
    fis = fistool.sugeno(inputs, [Variable("y", (0, 9), [("plane", "linear", (1, 2, 4, 0))])], "a==any => y=plane")
    cells = np.ma.masked_greater(np.random.default_rng(0).random((2600, 4500), dtype=np.float32), 0.9)
    raster = {"a": cells, "b": np.linspace(0, 1, 4500), "c": 0.25}
    fistool.evaluate(fis, [0, 0, 0])  # so that no import is counted
    tracemalloc.start()
    output = fistool.evaluate(fis, raster, threads=2)["y"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - output.nbytes < 40e6
    assert np.array_equal(output.mask, cells.mask)
    np.testing.assert_allclose(output[-1].compressed(), (cells[-1] + 2 * raster["b"] + 1).compressed())


def test_explain_lists_the_strongest_rule_first(tipper):
    explanation = fistool.explain(tipper, {"service": 4, "food": 8})
    good, poor = np.exp(-1 / 4.5), np.exp(-16 / 4.5)
    assert explanation.fired == [1, 2, 0]
    np.testing.assert_allclose(explanation.degrees[1], [0, 0.5])
    areas = np.array([w * (2 - w) for w in (poor, good, 0.5)])  # of a triangle cut at height w
    np.testing.assert_allclose(explanation.shares[:, 0], areas / areas.sum(), atol=2e-3)
    assert explanation.implied(2).max() == 0.5
    assert str(explanation).index("tip is average") < str(explanation).index("tip is cheap")
    with pytest.raises(DataError, match="one row"):
        fistool.explain(tipper, random_rows(tipper, 2))


def test_explain_says_when_nothing_fires(gappy):
    assert fistool.explain(gappy, [8]).rule_outputs.tolist() == [[1], [3]]
    with pytest.warns(FistoolWarning):
        assert "y = 50 (no rule gives it a value)" in str(fistool.explain(gappy, [5]))


def test_records_are_matched_by_name(tipper):
    frame = pd.DataFrame({"food": [1, 5], "service": [2, 4]})
    tuples = list(frame.itertuples())
    for records in (tuples, [row for _, row in frame.iterrows()], frame.to_dict("records")):
        assert fistool.predict(tipper, records) == pytest.approx(TIPS[:2])
    assert fistool.evaluate(tipper, tuples[0]) == pytest.approx(TIPS[:1])
    unnamed = pd.DataFrame([[2, 1], [4, 5]]).itertuples(index=False)
    assert fistool.predict(tipper, list(unnamed)) == pytest.approx(TIPS[:2])


def test_series_in_different_orders_are_not_paired_by_position(tipper):
    service, food = pd.Series([2, 4]), pd.Series([1, 5])
    assert fistool.evaluate(tipper, {"service": service, "food": food})["tip"] == pytest.approx(TIPS[:2])
    with pytest.raises(DataError, match="'service' and 'food' have different pandas indexes"):
        fistool.evaluate(tipper, {"service": service, "food": food[::-1]})


@pytest.mark.parametrize("dtype", ["category", object, "Int64"])
def test_pandas_types_with_and_without_missing_values(tipper, dtype):
    frame = pd.DataFrame({"service": [2, pd.NA], "food": [1, 5]}).astype(dtype)
    np.testing.assert_allclose(fistool.predict(tipper, frame), [TIPS[0], np.nan])


def test_masks_hold_in_a_list_of_rows_and_in_membership(tipper):
    rows = np.ma.masked_equal([[2, 1], [-9999, 5]], -9999)
    np.testing.assert_allclose(fistool.predict(tipper, list(rows)), [TIPS[0], np.nan])
    assert np.isnan(fistool.membership(tipper, tipper.inputs[0].terms[0], rows[:, 0])).tolist() == [False, True]


def test_a_mistyped_option_or_term_is_named(tipper):
    for function in (fistool.predict, fistool.explain):
        with pytest.raises(FistoolError, match="did you mean 'no_rule'"):
            function(tipper, [2, 1], no_rules="nan")
    with pytest.raises(FistoolError, match="expected a Term"):
        fistool.membership(tipper, "poor", [1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_trains_after_its_parent_used_threads():
    script = """
import multiprocessing, numpy as np, fistool
x = np.linspace(0, 1, 20_000)
def error(): return fistool.train(fistool.generate(x, 2 * x), x, 2 * x, method="hybrid", epochs=1).train_rmse
error()
with multiprocessing.get_context("fork").Pool(1) as pool: print(pool.apply_async(error).get(60))
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 1e-6


def test_a_term_that_misses_every_sample_is_named_as_the_cause():
    x = fistool.Variable("x", (0, 3), [("a", "trimf", (0, 2, 3))])
    fis = fistool.mamdani([x], [fistool.Variable("y", (0, 3), [("b", "trimf", (1, 1, 1))])], [fistool.Rule(1, 1)])
    with pytest.warns(fistool.FistoolWarning, match="term misses every sample, as 'b' of 'y' does"):
        assert fistool.evaluate(fis, [2]) == [1.5]
    assert "the term of each rule that fires misses every sample" in str(fistool.explain(fis, [2], no_rule=0))


@pytest.mark.parametrize("function", ["evaluate", "predict", "diagnose", "explain", "strengths"])
def test_an_empty_system_is_refused_by_what_it_lacks(function):
    with pytest.raises(fistool.ModelError, match="input"):
        getattr(fistool, function)(fistool.mamdani(), [])


def test_101_samples_replace_a_systems_own_count(tipper, tmp_path):
    coarse = tipper.replace(sampling=7)
    assert fistool.evaluate(coarse, ROWS[0]) != pytest.approx(TIPS[:1], rel=1e-3)
    assert fistool.evaluate(coarse, ROWS[0], samples=101) == pytest.approx(TIPS[:1])
    assert fistool.predict(coarse, ROWS, samples=101) == pytest.approx(TIPS)
    (path,) = fistool.export(coarse, tmp_path / "tip.py", samples=101)
    assert runpy.run_path(path)["evaluate"](*ROWS[0]) == pytest.approx(TIPS[0])
    fistool.write(tipper.replace(sampling=(7, "middles")), model := tmp_path / "coarse.fll")
    command = ["eval", str(model), "2", "1"]
    own, given = (CliRunner().invoke(main, command + more).output for more in ([], ["--samples=101"]))
    assert float(given.split()[-1]) == pytest.approx(TIPS[0], rel=0.02)
    assert own != given


def test_a_thread_that_outlives_the_main_one_can_evaluate_many_rows():
    script = """
import threading, fistool
def late():
    threading.main_thread().join()
    print(*set(fistool.predict(fistool.read("examples/tipper.fis"), [[7, 8]] * 70_000, threads=2).round(4)))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"15.5158"
