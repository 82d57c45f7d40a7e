"""Train a tree of two-input systems to predict a car's mileage. The cars are made up, after the Auto MPG table."""

import numpy as np

import fistool


def member(name, first, second, output):
    """Four rules that start out as the mean of two inputs, each taken from 0 to 1 across its range."""
    inputs = [fistool.Variable.partition(*each, ["low", "high"], shape="gbellmf") for each in (first, second)]
    low, high = output[1]
    cells = [(1, 1), (1, 2), (2, 1), (2, 2)]
    levels = [(f"level{at}", "constant", low + (high - low) * (sum(cell) - 2) / 2) for at, cell in enumerate(cells, 1)]
    rules = [fistool.Rule(cell, at) for at, cell in enumerate(cells, 1)]
    return fistool.sugeno(inputs, [fistool.Variable(*output, levels)], rules, name=name)


def mileage_tree(ranges):
    """Five systems of 4 rules, where one grid over the six inputs would have 64. Equal names connect."""
    ranges = ranges | dict.fromkeys(["size", "power", "engine", "body"], (0, 1))
    wiring = [
        ("cylinders", "displacement", "size"),
        ("horsepower", "acceleration", "power"),
        ("size", "power", "engine"),
        ("weight", "engine", "body"),
        ("body", "year", "mpg"),
    ]
    return fistool.tree([member(f"to_{names[2]}", *((name, ranges[name]) for name in names)) for names in wiring])


def made_up_cars(count):
    rng = np.random.default_rng(0)
    cylinders, year = rng.choice([4, 6, 8], count, p=[0.5, 0.25, 0.25]), rng.integers(70, 83, count)
    displacement = (60 * cylinders - 130) * rng.uniform(0.8, 1.2, count)
    horsepower = (45 + 0.3 * displacement) * rng.uniform(0.8, 1.2, count)
    weight = (1500 + 7.5 * displacement) * rng.uniform(0.85, 1.15, count)
    acceleration = 4 + 0.4 * weight / horsepower + rng.normal(0, 1, count)
    mpg = 65_000 / weight * (horsepower / 100) ** -0.2 * 1.03 ** (year - 76) + rng.normal(0, 1.5, count)
    inputs = {"cylinders": cylinders, "displacement": displacement, "horsepower": horsepower, "weight": weight}
    return inputs | {"acceleration": acceleration, "year": year, "mpg": mpg}


def trained(cars):
    """The tree as trained on every other car, and its RMSE on the rest."""
    tree = mileage_tree({name: (column.min(), column.max()) for name, column in cars.items()})
    known, others = ({name: column[first::2] for name, column in cars.items()} for first in (0, 1))
    tuned = fistool.train(tree, known, known["mpg"]).fis
    errors = (
        fistool.predict(tuned, {name: others[name] for name in tree.input_names}, out_of_range="ignore") - others["mpg"]
    )
    return tuned, float(np.sqrt(np.mean(errors**2)))


if __name__ == "__main__":
    tuned, error = trained(made_up_cars(400))
    print(f"RMSE on the other cars: {error:.2f} mpg, where the noise is 1.5")
    fistool.write(tuned, "mileage.fistree")
