"""The errors of "lm" beside "hybrid" on imported systems."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.preprocessing import StandardScaler

import fistool
from benchmarks import workloads
from benchmarks.harness import SHARED, figure
from fistool import FIS
from fistool.training.sample import rms


def real_systems(chosen: Callable[[FIS], FIS | None]) -> Iterator[FIS]:
    """From each repository of the corpus, the first system that `chosen` gives and that can be evaluated."""
    for folder in sorted(SHARED.glob("fis-corpus/*/")):
        for path in sorted(folder.glob("*.fis")):
            try:
                if (fis := chosen(fistool.read(path))) is None:
                    continue
                fistool.evaluate(fis, workloads.rows(fis, 1))
            except fistool.FistoolError:
                continue
            yield fis
            break


def _as_modest_sugeno(fis: FIS) -> FIS | None:
    fis = fistool.to_sugeno(fis)
    return fis if not fis.is_type2 and len(fis.rules) <= 130 and len(fis.inputs) <= 8 else None


def run() -> None:
    """Each system is tuned on 300 rows of its own outputs, bent and with noise added, and judged on other rows."""
    rng, ratios = np.random.default_rng(0), []
    for fis in real_systems(_as_modest_sugeno):
        X = workloads.rows(fis, 2000)
        X = X[fistool.diagnose(fis, X).ok]
        if len(X) < 800 or (spread := (own := fistool.evaluate(fis, X)).std(axis=0)).min() < 1e-9:
            continue
        turn = rng.normal(size=(X.shape[1], own.shape[1])) / np.sqrt(X.shape[1])
        y = own + spread * (0.5 * np.sin(StandardScaler().fit_transform(X) @ turn) + rng.normal(0, 0.1, own.shape))
        methods = {}, {"method": "hybrid"}, {"method": "hybrid", "epochs": 100}
        tuned = [fistool.train(fis, X[:300], y[:300], progress=False, **how).fis for how in methods]
        lm, *hybrids = (rms((fistool.evaluate(each, X[300:]) - y[300:]) / spread) for each in tuned)
        ratios.append(lm / min(hybrids))
    if ratios:
        mean, found = np.exp(np.log(ratios).mean()), np.array(ratios)
        figure(
            f"{len(found)} imported systems, held-out RMSE of lm over hybrid's (the better of 10 and 100 epochs)",
            f"{mean:.2f}",
            mean < 1,
            f"geometric mean; over 5 % better on {sum(found < 0.95)}, over 5 % worse on {sum(found > 1.05)},"
            f" at worst {found.max():.2f}",
        )
