"""Read a .fis, evaluate it, tune it on data, and write it back. Writes tuned.fis in the current folder."""

from pathlib import Path

import numpy as np

import fistool

tipper = fistool.read(Path(__file__).with_name("tipper.fis"))
print(tipper, end="\n\n")
print(fistool.explain(tipper, {"service": 7, "food": 8}), end="\n\n")

# Synthetic data: a diner who is harder to please than the model, but tips more.
rng = np.random.default_rng(0)
visits = rng.uniform(0, 10, (300, 2))
tips = 1.2 * fistool.predict(tipper, visits * [0.85, 0.9]) + rng.normal(0, 0.3, len(visits))

result = fistool.train(fistool.to_sugeno(tipper), visits, tips)
fistool.write(result.fis, "tuned.fis")

for label, fis in (("imported", tipper), ("tuned.fis", fistool.read("tuned.fis"))):
    error = np.sqrt(np.mean((fistool.predict(fis, visits) - tips) ** 2))
    print(f"RMSE of {label}: {error:.3f}")
