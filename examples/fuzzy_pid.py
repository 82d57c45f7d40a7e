"""Tune a fuzzy PID on a python-control plant, plot the step responses before and after, and export the C.

Needs `pip install control`. The same cost works from the shell, on the file that this script writes:
    fistool tune pid.fis --cost fuzzy_pid.py:itae --symmetric --out-of-range clip -o tuned.fistree
"""

import control
import matplotlib.pyplot as plt
import numba
import numpy as np

import fistool

STEP, STEPS = 0.02, 1000
plant = control.ss(control.tf([1], [1, 3, 3, 1])).sample(STEP)  # 1 / (s + 1)³
A, B, C = np.ascontiguousarray(plant.A), plant.B[:, 0].copy(), plant.C[0].copy()

NAMES = ["NB", "NM", "NS", "ZE", "PS", "PM", "PB"]
error, change, push = (fistool.Variable.partition(name, (-1, 1), NAMES) for name in ("error", "change", "push"))
rules = [
    f"if error is {first} and change is {second} then push is {NAMES[np.clip(i + j - 3, 0, 6)]}"
    for i, first in enumerate(NAMES)
    for j, second in enumerate(NAMES)
]
fis = fistool.mamdani([error, change], [push], rules, name="pid")


@numba.njit
def response(controller):
    """The plant's output after a step, with a load from halfway. The push acts both directly and by its integral."""
    outputs, state, integral, last = np.empty(STEPS), np.zeros(len(A)), 0.0, 0.0
    for step in range(STEPS):
        outputs[step] = y = C @ state
        push = controller(0.5 * (1 - y), -0.5 * (y - last) / STEP)
        integral += STEP * push
        state, last = A @ state + B * (2 * push + integral - 0.3 * (step >= STEPS // 2)), y
    return outputs


@numba.njit
def itae(controller):
    """The integral of time by absolute error."""
    return np.sum(STEP * np.arange(STEPS) * np.abs(1 - response(controller))) * STEP


if __name__ == "__main__":
    fistool.write(fis, "pid.fis")
    result = fistool.tune(fis, itae, symmetric=True, out_of_range="clip", evaluations=1500)
    print(result)

    figure, axes = plt.subplots()
    for label, system in (("before", result.start), ("after", result.fis)):
        axes.plot(STEP * np.arange(STEPS), response(fistool.compile(system)), label=label)
    axes.set(xlabel="seconds", ylabel="the plant's output")
    axes.legend()
    figure.savefig("step_responses.png")
    fistool.plot.tuning(result).savefig("tuning.png")
    fistool.export(result.fis, "pid.c")
    print("Wrote pid.fis, step_responses.png, tuning.png, pid.c and pid.h")
