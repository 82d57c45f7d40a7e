"""A fuzzy controller balances an inverted pendulum: once compiled by Numba, and once as the C that goes on a board."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numba
import numpy as np

import fistool

NAMES = ["far_left", "left", "zero", "right", "far_right"]
STEP = 0.005  # seconds


def variable(name, limit):
    """Five triangles from -limit to limit."""
    half = limit / 2
    terms = [(NAMES[k + 2], "trimf", ((k - 1) * half, k * half, (k + 1) * half)) for k in range(-2, 3)]
    return fistool.Variable(name, (-limit, limit), terms)


rules = [
    f"if angle is {angle} and rate is {rate} then torque is {NAMES[np.clip(6 - i - j, 0, 4)]}"
    for i, angle in enumerate(NAMES)
    for j, rate in enumerate(NAMES)
]
fis = fistool.mamdani([variable("angle", 0.8), variable("rate", 4)], [variable("torque", 30)], rules, name="balance")


def simulate(control):
    """The angle of a pendulum of 1 kg and 1 m, let go at 0.6 rad and given a knock after 2 seconds."""
    angles, angle, rate = np.empty(1000), 0.6, 0.0
    for step in range(len(angles)):
        angles[step] = angle
        rate += STEP * (9.81 * np.sin(angle) - 0.1 * rate + control(angle, rate)) + (5.0 if step == 400 else 0.0)
        angle += STEP * rate
    return angles


# A sensor can read past its range, where no term would cover it, so both versions clip their inputs.
angles = numba.njit(simulate)(fistool.compile(fis, out_of_range="clip"))
for step in (0, 200, 400, 450, 600, 900):
    print(f"{step * STEP:4.2f} s  {angles[step]:+.4f} rad")

fistool.export(fis, "balance.c", out_of_range="clip")
if shutil.which("cc"):
    subprocess.run(["cc", "-std=c99", "-O2", "-shared", "-fPIC", "balance.c", "-o", "balance.so", "-lm"], check=True)
    library = ctypes.CDLL(str(Path("balance.so").resolve()))

    def control_in_c(angle, rate):
        outputs = (ctypes.c_double * 1)()
        library.balance_evaluate((ctypes.c_double * 2)(angle, rate), outputs)
        return outputs[0]

    print(f"With balance.c in the loop, the angles differ by at most {abs(simulate(control_in_c) - angles).max():.1e}")
else:
    print("Wrote balance.c and balance.h; running them needs a C compiler called cc")
