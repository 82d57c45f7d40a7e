import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fistool
from fistool.learning.cross_validation import holdout
from fistool.training.sample import Sample
from tests.training.helpers import rmse, wave


def held(X, y, groups=None, ordered=None):
    return holdout(Sample.new(X, y, groups=groups), ordered=ordered)


def walk(count, signals=None):
    return np.random.default_rng(0).normal(size=(count, signals) if signals else count).cumsum(axis=0)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 11), min_size=3, max_size=60).filter(lambda own: len(set(own)) > 1), st.booleans())
def test_no_group_is_on_both_sides(groups, ordered):
    groups, way = np.array(groups), held(*wave(len(groups)), groups=groups, ordered=ordered)
    folds = way.folds(5)
    for kept, out in [*folds, way.split(0.3)]:
        assert len(kept)
        assert len(out)
        assert not set(groups[kept]) & set(groups[out])
    if not ordered:
        assert sorted(np.concatenate([out for _, out in folds])) == list(range(len(groups)))


def test_rows_in_order_are_judged_by_earlier_rows_alone():
    way = held(*wave(100), ordered=True)
    assert [(kept.tolist(), out.tolist()) for kept, out in way.folds(5)] == [
        (list(range(end)), list(range(end, end + 10))) for end in (90, 80, 70, 60, 50)
    ]
    assert way.split(0.25).held.tolist() == list(range(75, 100))


@pytest.mark.parametrize(
    ("signals", "lags", "horizon"), [(None, 1, 1), (None, 4, 1), (None, [18, 12, 6, 0], 6), (3, 2, 1), (None, [0], 30)]
)
def test_lagged_rows_are_held_out_in_order(signals, lags, horizon):
    X, y = fistool.lagged(walk(120, signals), lags, horizon)
    assert held(X, y).folds(5)[0].held[-1] == len(y) - 1
    assert held(X, y).is_ordered
    assert not held(X, y, ordered=False).is_ordered


def test_overlap_is_found_newest_first_with_rows_dropped_and_among_the_inputs_alone():
    X, y = fistool.lagged(walk(200), 3)
    assert held(X[::-1], y[::-1]).split(0.1).held.tolist() == list(range(20))
    assert held(np.delete(X, [2, 50, 120], axis=0), np.delete(y, [2, 50, 120])).is_ordered
    assert held(X, np.tanh(X).sum(axis=1)).is_ordered


def test_grids_counters_and_sorted_classes_do_not_overlap():
    grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*[[1, 2, 5, 10, 20, 50]] * 3)])
    counter, classes = np.arange(50) / 10, np.repeat(np.eye(3), 20, axis=0)
    for X, y in wave(), (grid, grid.prod(axis=1)), (counter, counter - 0.3), (classes, walk(60)):
        assert held(X, y).description == "at random"


DAYS = pd.date_range("2024-01-01", periods=40)


@pytest.mark.parametrize(
    "index", [DAYS, DAYS.to_period(), DAYS.date, DAYS - DAYS[0], DAYS[:20].repeat(2), DAYS.strftime("%Y-%m-%d %H:%M")]
)
@pytest.mark.parametrize("step", [1, -1])
def test_an_index_of_sorted_dates_holds_out_the_latest_rows(index, step):
    # The target jumps by 10 on the last four days, which the earlier ones cannot foresee.
    X, y = pd.DataFrame({"x": np.ones(40)}, index)[::step], np.repeat([0, 10.0], [36, 4])[::step]
    result = fistool.fit(X, y, max_rules=1)
    assert result.held_out.startswith("in time order, by the dates of the index")
    assert result.held_out_errors[0] == pytest.approx([10] * 4 + [0] * 16)


def test_dates_give_way_to_what_was_asked_and_count_only_when_sorted():
    X, y = wave(40)
    X, weeks = pd.DataFrame(X, DAYS[::-1]), np.arange(40) // 10
    for index in np.random.default_rng(0).permutation(DAYS), [f"{1000 + number}" for number in range(40)]:
        assert held(X.set_axis(index), y).description == "at random"
    assert held(X.set_axis(DAYS.astype(str)), y).description == "in time order, by the dates of the index"
    assert held(X, y, ordered=False).description == "at random"
    assert not held(X, y, groups=weeks).is_ordered
    assert held(X, y, groups=weeks, ordered=True).split(0.25).held.tolist() == list(range(10))


@pytest.mark.parametrize("days", [DAYS, DAYS.date, DAYS.to_period()], ids=["timestamps", "dates", "periods"])
def test_a_column_of_dates_is_told_to_become_the_index(days):
    with pytest.raises(fistool.DataError, match="'day' holds dates or times: make it the index"):
        fistool.fit(pd.DataFrame({"day": days, "x": range(40)}), np.arange(40.0) ** 2)


def test_groups_give_the_error_on_a_new_group():
    # Each of 12 subjects has an offset of its own, which its first input gives away.
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(12), 4)
    X = np.column_stack([rng.permutation(12)[subjects], rng.uniform(size=48)])
    y = np.resize([1, -1], 12)[subjects] + X[:, 1]
    result = fistool.fit(X, y, groups=[f"subject {number}" for number in subjects], max_rules=8)
    assert fistool.fit(X, y, max_rules=8).held_out_rmse < 0.6 < 0.9 < result.held_out_rmse
    assert "rows held out    by whole groups (out of 12)" in str(result)


def test_a_random_walk_is_not_flattered():
    X, y = fistool.lagged(walk(900), [4, 0], horizon=9)
    result = fistool.fit(X[:150], y[:150], max_rules=4)
    assert "in time order" in str(result)
    assert result.held_out_rmse > 0.8 * 3  # nine steps of variance 1 cannot be foreseen
    assert rmse(result.fis, X[:150], y[:150]) == pytest.approx(result.train_rmse)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1, 2]}, r"a label for each of 20 rows, found shape \(2,\)"),
        ({"groups": "subject"}, "a label for each of 20 rows, found 'subject'"),
        ({"groups": [7] * 20}, "every row has the same label"),
        ({"groups": ["a", "b", None] + ["c"] * 17}, "row 2 .* has no label"),
        ({"groups": ["a", np.nan] + ["c"] * 18}, "row 1 .* has no label"),
        ({"groups": pd.Series(range(20))[::-1]}, "different pandas indexes"),
        ({"groups": range(20), "validation": wave(5)}, "one of the two"),
        ({"ordered": "yes"}, "expected True, False or None"),
    ],
)
def test_bad_ways_of_holding_out(options, message):
    X, y = wave(20)
    with pytest.raises(fistool.FistoolError, match=message):
        fistool.fit(pd.DataFrame(X), y, **options)
