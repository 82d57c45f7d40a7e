"""What scoring costs beyond the answers, and whether intervals hold what they say."""

import numpy as np
from sklearn.inspection import permutation_importance

import fistool
from benchmarks.harness import best_times, command, duration, figure, race, report
from fistool.estimators import AnfisRegressor


def _table(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """With noise that has heavy tails, and grows with an input."""
    random = np.random.default_rng(seed)
    X = random.uniform(size=(rows, 4))
    return X, 3 + np.sin(4 * X[:, 0]) * X[:, 1] + 0.1 * X[:, 2] * random.standard_t(3, rows)


def run() -> None:
    model = AnfisRegressor(clusters=4, epochs=10).fit(*_table(300, 0))
    fis, (X, y) = model.fis_, _table(1_000_000, 1)
    times, _ = best_times({"score": lambda: fistool.score(fis, X, y), "predict": lambda: fistool.predict(fis, X)})
    figure("`score` on a million rows", duration(times["score"]), note=f"`predict` takes {duration(times['predict'])}")

    known = X[:1000], y[:1000]
    settings = {"scoring": "neg_root_mean_squared_error", "n_repeats": 10}
    times, _ = best_times(
        {
            "fistool": lambda: fistool.importance(fis, *known),
            "scikit-learn": lambda: permutation_importance(model, *known, **settings),
        }
    )
    report("`importance` on 1,000 rows", times.pop("fistool"), times)

    sizes = np.abs(fistool.predict(fis, X) - y)
    for rows in 19, 199:
        margins = [fistool.score(fis, *_table(rows, seed)).margin(0.9) for seed in range(2, 202)]
        held = np.mean([np.mean(sizes <= margin) for margin in margins])
        label = f"new rows within a 90 % margin from {rows} test rows"
        figure(label, f"{held:.1%}", abs(held - 0.9) < 0.02, "the mean of 200 draws")
    race("`fistool train examples/data.txt --test 30%`", command("train", "examples/data.txt", "--test", "30%"))
