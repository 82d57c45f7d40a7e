"""From one linear unit to ANFIS: each rung learns what the one below it cannot."""

import numpy as np

from fistool.estimators import AdalineClassifier, AdalineRegressor, AnfisRegressor, MadalineClassifier

corners = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
AND, XOR = [1, -1, -1, -1], [-1, 1, 1, -1]

print("1. AND: one line parts the classes, and ADALINE finds it.")
adaline = AdalineClassifier(rate=0.1, tolerance=0.05, stop="last-pattern", trace=True).fit(corners, AND)
print(adaline.trace_.round(2).to_string(index=False))
print(f"ADALINE gets {adaline.score(corners, AND):.0%} right")

print("\n2. XOR: no line parts them. MADALINE joins two.")
for name, model in ("ADALINE", AdalineClassifier()), ("MADALINE", MadalineClassifier()):
    print(f"{name} gets {model.fit(corners, XOR).score(corners, XOR):.0%} right")

print("\n3. A smooth surface: MADALINE only answers yes or no, and ADALINE is a plane. ANFIS blends planes.")
X = np.random.default_rng(0).uniform(-1, 1, (600, 2))
y = np.sin(np.pi * X[:, 0]) * X[:, 1]
for name, model in ("ADALINE", AdalineRegressor()), ("ANFIS", AnfisRegressor()):
    errors = model.fit(X[:400], y[:400]).predict(X[400:]) - y[400:]
    print(f"{name} has an RMSE of {np.sqrt(np.mean(errors**2)):.2g} on new rows")
