"""Many rules that add up: a linear model, and a constant for each of the best nodes of boosted trees.

They suit a large table with steps and fine detail, which a few smooth rules cannot follow.
"""

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from fistool.learning.assembly import Region, coefficients_of, halves, system_of
from fistool.model import FIS, Array, Rule, Term, Variable
from fistool.training.sample import Sample, spreads, standardiser, target_units

#: The rules are picked from a pool of nodes, whose cost is the cube of its size. These bound it for each rule, for each
#: row and in all.
_POOL_PER_RULE, _POOL_PER_ROW, _LARGEST_POOL = 6, 3, 3000
#: Each tree sees a share of the rows and inputs and removes a share of the error, so that the trees differ.
_ROW_SHARE, _INPUT_SHARE, _RATE = 0.7, 0.6, 0.3
#: A node holds at least this many rows, so that its constant is more than one row's noise.
_LEAST_ROWS = 4
#: A wall's slope per standard deviation is the count of rows over this, so it always blurs a few dozen rows.
_ROWS_PER_SLOPE = 15
#: Keeps the picking from leaning on two nodes that nearly cancel.
_PICKING_PENALTY = 0.1
_BLOCK_ROWS = 2048


def _pool(sample: Sample, line: FIS, size: int, seed: int) -> list[Region]:
    """The regions of up to `size` nodes of trees that are boosted on the line's errors."""
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    standard, spread = standardiser(sample.inputs), spreads(sample.inputs)
    scaled, rng = (standard[:-1] @ sample.columns).T.astype(np.float32), np.random.default_rng(seed)
    errors = (sample.targets - coefficients_of(line) @ sample.columns).T / target_units(sample)
    means, steepness = sample.inputs.mean(axis=1), len(sample) / _ROWS_PER_SLOPE
    # More rows bear finer trees, but a small pool needs several trees.
    leaves = max(2, min(int(len(sample) ** 0.5 / 2) + 2, size // 24, 48))
    found: dict[tuple, Region] = {}
    for _ in range(size // leaves):
        some = rng.random(len(sample)) < _ROW_SHARE
        options = {"max_features": _INPUT_SHARE, "min_samples_leaf": _LEAST_ROWS, "random_state": rng.integers(2**31)}
        model = DecisionTreeRegressor(max_leaf_nodes=leaves, **options).fit(scaled[some], errors[some])
        errors -= _RATE * model.predict(scaled).reshape(errors.shape)
        tree, regions = model.tree_, dict[int, Region]({0: {}})
        for node in np.flatnonzero(tree.children_left >= 0).tolist():
            at, children = int(tree.feature[node]), (tree.children_left[node], tree.children_right[node])
            parts = halves(regions[node], at, steepness / spread[at], means[at] + tree.threshold[node] * spread[at])
            regions.update(zip(children, parts, strict=True))
        found |= {tuple(sorted(region.items())): region for region in regions.values() if region}
        if len(found) >= size:
            break
    return list(found.values())[:size]


def _strengths(regions: list[Region], inputs: Array) -> np.ndarray:
    """(regions, rows), in single precision. Regions share many walls, and each is computed once."""
    walls: dict[tuple, Array] = {}
    strengths = np.ones((len(regions), inputs.shape[1]), dtype=np.float32)
    for own, region in zip(strengths, regions, strict=True):
        for at, params in region.items():
            for slope, centre in zip(params[::2], params[1::2], strict=True):
                if (wall := (at, slope, centre)) not in walls:
                    walls[wall] = expit(slope * (inputs[at] - centre)).astype(np.float32)
                    walls[wall][walls[wall] < 1e-6] = 0
                own *= walls[wall]
    strengths[strengths < 1e-6] = 0  # arithmetic on numbers near underflow is many times slower
    return strengths


def _picked(gram: Array, moments: Array, first: int, count: int) -> list[int]:
    """The `first` features, and then one by one those that remove the most squared error, up to `count` in all.

    This is orthogonal least squares. Unlike scikit-learn's matching pursuit, it allows for what the features that are
    already picked would absorb, and it picks the same features for all the outputs.
    """
    left, moments, factor = gram.diagonal().copy(), moments.copy(), np.zeros((count, len(gram)))
    picked: list[int] = []
    for step in range(count):
        gains = np.square(moments).sum(axis=1) / np.maximum(left, _PICKING_PENALTY)
        gains[picked] = -1
        picked.append(best := step if step < first else int(gains.argmax()))
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
        moments -= np.outer(factor[step], moments[best] / np.sqrt(left[best]))
        left -= np.square(factor[step])
    return picked


class BoostedPool:
    """The nodes of trees that were boosted on some rows, and their least-squares equations there."""

    def __init__(self, sample: Sample, line: FIS, rules: int, seed: int) -> None:
        self._sample, self._rules, self._standard = sample, rules, standardiser(sample.inputs)
        most = min(_POOL_PER_RULE * rules, _POOL_PER_ROW * len(sample), _LARGEST_POOL)
        self._regions = _pool(sample, line, most, seed)
        self._means, self._units = sample.targets.mean(axis=1, keepdims=True), target_units(sample)[:, None]
        size = len(sample.columns) + len(self._regions)
        self._gram, self._moments = np.zeros((size, size)), np.zeros((size, len(sample.targets)))
        for start in range(0, len(sample), _BLOCK_ROWS):
            block = sample[start : start + _BLOCK_ROWS]
            parts = self._standard @ block.columns, _strengths(self._regions, block.inputs)
            features = np.vstack(parts, dtype=np.float32)
            self._gram += features @ features.T
            self._moments += features @ ((block.targets - self._means) / self._units).T.astype(np.float32)

    def system(self, penalty: float) -> FIS:
        """The rules that best imitate ridge regression on the whole pool, which is steadier than any part of it."""
        sample, width, eye = self._sample, len(self._sample.columns), np.eye(len(self._gram))
        moments = self._gram @ solve(self._gram + penalty * eye, self._moments, assume_a="pos")
        gram = self._gram + _PICKING_PENALTY * eye
        picked = _picked(gram, moments, width, min(width + self._rules - 2, len(gram)))
        weights = np.linalg.solve(gram[np.ix_(picked, picked)], moments[picked]).T * self._units
        lines = weights[:, :width] @ self._standard + self._means * self._standard[-1]
        # MATLAB wants a clause in every rule, so the line has two rules, whose strengths add up to 1 everywhere.
        at = int(spreads(sample.inputs).argmax())
        both = halves({}, at, 1 / (sample.inputs[at].std() or 1), sample.inputs[at].mean())
        fis = system_of(sample, both + [self._regions[number - width] for number in picked[width:]])
        outputs = [
            Variable(own.name, own.range, [Term("line", "linear", line), *map(_step, range(1, len(steps) + 1), steps)])
            for own, line, steps in zip(fis.outputs, lines.tolist(), weights[:, width:].tolist(), strict=True)
        ]
        rules = [Rule(rule.antecedent, (max(1, number),) * len(outputs)) for number, rule in enumerate(fis.rules)]
        return fis.replace(outputs=outputs, rules=rules, defuzz_method="wtsum")


def _step(number: int, value: float) -> Term:
    return Term(f"step{number}", "constant", [value])
