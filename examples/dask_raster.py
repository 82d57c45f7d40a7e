"""Evaluate a chunked raster with Dask, the route for data that outgrow one machine.

Needs `dask[array,distributed]`. For a real cluster, give Client its scheduler's address.
"""

from pathlib import Path

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import fistool


def tips_of(service: np.ndarray, food: np.ndarray, fis: fistool.FIS) -> np.ndarray:
    # Dask already runs chunks side by side, so each takes one thread.
    return fistool.evaluate(fis, {"service": service, "food": food}, threads=1)["tip"]


def tip_raster(fis: fistool.FIS, service: da.Array, food: da.Array) -> da.Array:
    return da.map_blocks(tips_of, service, food, fis=fis, dtype=float, meta=np.empty((0, 0)))


def local_cluster() -> LocalCluster:
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


if __name__ == "__main__":
    tipper = fistool.read(Path(__file__).with_name("tipper.fis"))
    service, food = da.random.default_rng(0).uniform(0, 10, (2, 1000, 1000), chunks=(1, 500, 500))
    service[:100] = np.nan  # cells without data stay NaN
    with local_cluster() as cluster, Client(cluster):
        tips = tip_raster(tipper, service, food)
        mean, blank = da.compute(da.nanmean(tips), da.isnan(tips).sum())
    print(f"mean tip {mean:.3f} over {tips.size - blank:,} cells; {blank:,} without data")
