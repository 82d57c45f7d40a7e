"""An Arrow table means what the DataFrame that it was made from does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import fistool
from fistool import DataError
from fistool.estimators import AnfisRegressor

ORDER = np.random.default_rng(0).permutation(40)
INDEXES = {
    "unnamed": pd.Index(ORDER),
    "named": pd.Index(ORDER, name="run"),
    "named as a column": pd.Index(ORDER, name="a"),
    "text": pd.Index([f"k{at % 4}" for at in ORDER]),
    "levels": pd.MultiIndex.from_arrays([ORDER // 4, ORDER % 4], names=["site", None]),
}


def frame(index):
    return pd.DataFrame({"a": np.random.default_rng(1).random(40)}, index=index)


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_a_saved_index_is_no_input_and_no_target(index, tmp_path):
    X = frame(index)
    table, y = pa.Table.from_pandas(X), pa.Table.from_pandas((2 * X).rename(columns={"a": "y"}))
    parquet.write_table(table, tmp_path / "X.parquet")
    feather.write_feather(table, tmp_path / "X.feather")
    files = parquet.read_table(tmp_path / "X.parquet"), feather.read_table(tmp_path / "X.feather")
    for form in table, pa.RecordBatch.from_pandas(X), *files:
        fis = fistool.fit(form, y, max_rules=1).fis
        assert (fis.input_names, fis.output_names) == (("a",), ("y",))
    assert fistool.score(fis, table, y).rmse < 0.01
    assert AnfisRegressor(max_rules=1).fit(table, 2 * X.a).predict(table) == pytest.approx(2 * X.a, abs=0.01)


def test_an_unnamed_index_is_known_without_the_metadata():
    table = pa.Table.from_pandas(frame(ORDER)).replace_schema_metadata()
    assert fistool.learn(table, 2 * frame(ORDER).a).fis.input_names == ("a",)


def test_a_saved_index_pairs_the_rows_and_orders_them_in_time():
    X = frame(pd.date_range("2020-01-01", periods=40))
    table = pa.Table.from_pandas(X)
    assert fistool.fit(table, X.a, max_rules=1).held_out == fistool.fit(X, X.a, max_rules=1, ordered=True).held_out
    with pytest.raises(DataError, match="different pandas indexes"):
        fistool.fit(table, X.a[::-1])
