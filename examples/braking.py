"""The classroom case: how hard to brake, from distance and speed, with a 5 x 5 grid and 40 hybrid epochs."""

from pathlib import Path

import numpy as np

import fistool

data = np.loadtxt(Path(__file__).with_name("data.txt"))  # synthetic: its first lines state the formula
X, y = data[:, :2], data[:, 2]

start = fistool.generate(X, y, terms=5, consequent="constant", input_names=["distance", "speed"], output_names="brake")
result = fistool.train(start, X, y, method="hybrid", epochs=40)
print(result)

fistool.write(result.fis.replace(name="braking"), "braking.fis")
brake = fistool.evaluate(fistool.read("braking.fis"), {"distance": 30, "speed": 60})["brake"]
print(f"At 60 km/h with 30 m to go, brake at {brake:.0f} %")
