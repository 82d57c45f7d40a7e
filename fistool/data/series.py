"""`lagged`: a time series as rows to train on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.data.frames import numeric
from fistool.errors import DataError, FistoolError, counted, require_count
from fistool.model import Array


def lagged(series: Any, lags: int | Sequence[int], horizon: int = 1) -> tuple[Array, Array]:
    """(X, y), where a row of X holds series[t - lag] for each lag in turn, and y holds series[t + horizon].

    A number n stands for the last n values, oldest first: lags n - 1 down to 0. For a series of shape (time, signals),
    each lag gives a column per signal, and y has them all.
    """
    values = np.ma.filled(numeric(series, "series").astype(float), np.nan)
    if values.ndim not in (1, 2):
        raise DataError(f"series: expected shape (time,) or (time, signals), found {values.shape}")
    require_count("horizon", horizon, 1)
    if isinstance(lags, Sequence | np.ndarray):
        if not len(lags):
            raise FistoolError("lags: expected at least one, found none")
        for lag in lags:
            require_count("lags", lag, 0)
        first = max(lags)
    else:
        require_count("lags", lags, 1)
        first, lags = lags - 1, range(lags - 1, -1, -1)
    if (rows := len(values) - first - horizon) < 1:
        raise DataError(
            f"a series of {counted(len(values), 'value')} is too short: a lag of {first:,} and a horizon of"
            f" {horizon:,} need {first + horizon + 1:,}"
        )
    return np.column_stack([values[first - lag : first - lag + rows] for lag in lags]), values[first + horizon :]
