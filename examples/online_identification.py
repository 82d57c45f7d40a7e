"""Jang's third experiment (1993): learn a plant's unknown part while it runs, then predict with learning stopped.

The plant is y(t + 1) = 0.3 y(t) + 0.6 y(t - 1) + f(u(t)). Jang also moved the 7 bells; here only the consequents learn.
"""

import numpy as np

import fistool

t = np.arange(700)
slow, fast = np.sin(2 * np.pi * t / 250), np.sin(2 * np.pi * t / 25)
u = np.where(t < 500, slow, (slow + fast) / 2)
f = 0.6 * np.sin(np.pi * u) + 0.3 * np.sin(3 * np.pi * u) + 0.1 * np.sin(5 * np.pi * u)

blank = fistool.generate([-1, 1], [-1, 1], terms=7, input_names="u", output_names="f")
learner = fistool.OnlineLearner(blank, forgetting=0.99)
plant, model = [0.0, 0.0], [0.0, 0.0]
for now in t:
    model.append(0.3 * model[-1] + 0.6 * model[-2] + learner.predict(u[now])[0])
    plant.append(0.3 * plant[-1] + 0.6 * plant[-2] + f[now])
    if now < 250:
        learner.update(u[now], plant[-1] - 0.3 * plant[-2] - 0.6 * plant[-3])

errors = np.subtract(plant, model)[2:]
print(f"the plant's output has a standard deviation of {np.std(plant):.3f}")
for name, span in {"after learning stopped": slice(300, 500), "on a new input signal": slice(500, None)}.items():
    print(f"RMSE {name}: {np.sqrt(np.mean(errors[span] ** 2)):.3f}")
