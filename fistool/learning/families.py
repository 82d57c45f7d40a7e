"""The families of rule base that `fit` tries on the rows: split rules, bells and boosted rules.

A split hands a rule's region to two rules, through a falling and a rising sigmoid on one input. So a rule names only
the inputs that it needs, and some rule fires however far a row lies from the data.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from fistool.engine.arrays import Indices
from fistool.learning.assembly import Region, assemble, bounds, coefficients_of, halves, region_system, regions_of
from fistool.learning.generation import fuzzy_c_means
from fistool.model import FIS, Array, Rule, Term, Variable
from fistool.training.lm_sugeno import Marquardt
from fistool.training.loop import run
from fistool.training.network import Network, free_parameters
from fistool.training.sample import Sample, spreads, standardiser, target_units

#: Where a rule may be cut, as shares of its rows. Tuning moves the cut, so three starts are enough.
_QUANTILES = (0.2, 0.5, 0.8)
#: A new sigmoid's slope, per standard deviation of the input within the rule: soft, so that every row guides it.
_STEEPNESS = 2.0
#: Rows where a rule has under this part of its greatest share hardly bear on its split, and are skipped for speed.
_FAINT = 0.02
#: A rule is split only if its shares add up to so many rows, since each half needs two to fix a line.
_LEAST_ROWS = 4
#: Splits are sought on so many rows and inputs at most, since the cost is the rows times the cube of the inputs.
_SEARCH_ROWS = 3000
_SEARCH_INPUTS = 16
#: An epoch costs the square of an output's count of consequent parameters, so that count is limited. Past 16 rules the
#: limit is lower, since boosted rules then gain more in the same time.
_MOST_UNKNOWNS, _MOST_UNKNOWNS_PAST_16 = 1200, 240
#: Tuning ends after so many epochs that together gained less than this share of the error.
_PATIENCE, _PROGRESS = 3, 5e-3


class Effort(NamedTuple):
    """How a rule base is tuned."""

    #: Nearly all the gain comes in the first epochs.
    epochs: int = 20
    #: How much of the error is taken for noise, which the rules should not follow.
    noise_share: float = 1.0


_USUAL = Effort()


def tuned(fis: FIS, sample: Sample, effort: Effort = _USUAL) -> FIS:
    """The system after a short run of the method "lm", with new linear consequents. Bells keep their exponents."""
    terms = [variable.terms for variable in fis.inputs]
    network = Network(assemble(sample, terms, [rule.antecedent for rule in fis.rules]))
    exponents = [(own.name, term.name, "b") for own in fis.inputs for term in own.terms if term.shape == "gbellmf"]
    marquardt = Marquardt(network, sample, free_parameters(network.fis, exponents))
    state = run(marquardt.descent(effort.noise_share, _PROGRESS, _PATIENCE), marquardt.start(), effort.epochs)
    if state.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return network.system(state.best.model)


def most_split(sample: Sample, max_rules: int) -> int:
    """The most split rules that can be tuned in good time."""
    width = len(sample.columns)
    return min(max_rules, max(min(16, _MOST_UNKNOWNS // width), _MOST_UNKNOWNS_PAST_16 // width))


def doublings(first: int, most: int) -> list[int]:
    """`first`, doubled again and again, and then `most`. A search through these costs a few times its last step."""
    sizes = {min(first * 2**power, most) for power in range(most.bit_length())}
    return sorted(sizes - {1})


class _Split(NamedTuple):
    gain: float
    input: int
    slope: float
    centre: float


def _most_nonlinear(scaled: Array, errors: Array) -> Indices:
    """The inputs whose squares, or products with another, go most with the errors."""
    if len(scaled) <= _SEARCH_INPUTS:
        return np.arange(len(scaled))
    clipped = np.clip(scaled, -3, 3)
    scores = sum(np.square((clipped * own) @ clipped.T).max(axis=1) for own in errors)
    return np.argsort(-scores, kind="stable")[:_SEARCH_INPUTS]


def _best_split(sample: Sample, shares: Array, errors: Array) -> _Split | None:
    """The split of one rule after which least squares would remove the most error. The errors are weighted."""
    inside = shares > _FAINT * shares.max()
    pulls = sample.weighted(shares)[inside]
    inputs, shares, errors = sample.inputs[:, inside], shares[inside], errors[:, inside]
    if shares.sum() < _LEAST_ROWS:
        return None
    centred = inputs - np.average(inputs, axis=1, weights=shares)[:, None]
    spread = np.sqrt(np.average(centred**2, axis=1, weights=shares))
    varying = np.flatnonzero(np.ptp(inputs, axis=1) > 1e-14 * np.abs(inputs[:, 0]))
    if not len(varying):
        return None
    scaled = centred[varying] / spread[varying, None]
    chosen = _most_nonlinear(scaled, errors * pulls)
    features, candidates = np.vstack([scaled[chosen], np.ones(len(shares))]) * pulls, []
    for at in varying[chosen].tolist():
        values, position = np.unique(inputs[at], return_inverse=True)
        below = np.cumsum(np.bincount(position, shares))[:-1] / shares.sum()
        # Cuts lie between values, which matters for an input that has few.
        cuts = {int(np.argmax(below >= min(quantile, below[-1]) - 1e-9)) for quantile in _QUANTILES}
        candidates += [(at, _STEEPNESS / spread[at], (values[cut] + values[cut + 1]) / 2) for cut in sorted(cuts)]
    gates = np.array([expit(slope * (inputs[at] - centre)) - 0.5 for at, slope, centre in candidates])

    # Each candidate adds the features times its gate. Its gain is that of what the features alone cannot absorb.
    size = len(features)
    pairs, ridge = (features[:, None] * features).reshape(size * size, -1).T, np.eye(size) * 1e-4 * (shares @ shares)
    cross, square = (gates @ pairs).reshape(-1, size, size), (gates**2 @ pairs).reshape(-1, size, size)
    absorbed = cross @ np.linalg.inv(features @ features.T + ridge)
    moments = (gates @ (features[:, None] * errors).reshape(-1, len(shares)).T).reshape(len(gates), size, -1)
    moments -= absorbed @ (features @ errors.T)
    gains = (moments * np.linalg.solve(square - absorbed @ cross + ridge, moments)).sum(axis=(1, 2))
    best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))
    return _Split(gains[best], *candidates[best])


def _split(fis: FIS, sample: Sample, count: int) -> list[Region]:
    """The regions, with up to `count` of them split in two."""
    network, some = Network(fis), sample[:: math.ceil(len(sample) / _SEARCH_ROWS)]
    errors = network.errors(network.start, some) / target_units(sample)[:, None]
    shares = network.fire(network.start.premises, some).weightings[0].shares
    splits = {rule: found for rule, own in enumerate(shares) if (found := _best_split(some, own, errors))}
    best = sorted(splits, key=lambda rule: -splits[rule].gain)[:count]
    regions = []
    for rule, region in enumerate(regions_of(fis)):
        regions += halves(region, *splits[rule][1:]) if rule in best else [region]
    return regions


def grown(fis: FIS, sample: Sample, rules: int, effort: Effort = _USUAL) -> FIS:
    """The system, split into up to this many rules and tuned. It is the same one if no rule can be split."""
    regions = _split(fis, sample, rules - len(fis.rules))
    return tuned(region_system(sample, regions), sample, effort) if len(regions) > len(fis.rules) else fis


# Rules on clusters, each with a bell on every input. They suit a target that bends along many inputs at once.


#: With this exponent a bell's tails fall so slowly that some rule fires however far a row lies from the data.
_EXPONENT = 1
#: A bell's half width, in standard deviations times the root of the count of inputs: wide, so that rules overlap.
_WIDTH = 0.6
#: On few inputs the rules crowd together, so the width is at most this, divided by their count along one input.
_CROWDED_WIDTH = 1.2
#: At the usual 2, fuzzy c-means draws all its centres to the mean when there are many inputs.
_FUZZINESS = 1.2
#: Tuning moves the centres, so a sample of the rows places them well enough.
_CLUSTERED_ROWS = 1000
#: An epoch costs the square of the count of parameters. This many allow 16 rules on 9 inputs.
_PARAMETERS_PER_16_RULES = 450


def most_bells(sample: Sample, max_rules: int) -> int:
    """The most rules of bells that can be tuned in good time. Asking for over 16 rules doubles the allowance."""
    allowance = 2 * _PARAMETERS_PER_16_RULES if max_rules > 16 else _PARAMETERS_PER_16_RULES
    return min(max_rules, allowance // (3 * len(sample.inputs) + 1), 32)


def bell_system(sample: Sample, rules: int, seed: int, effort: Effort = _USUAL) -> FIS:
    """A tuned system whose rules start at the centres that fuzzy c-means finds."""
    spread = spreads(sample.inputs)
    units = np.where(spread > 0, spread, np.ptp(bounds(sample.inputs), axis=1))
    some = sample.inputs[:, :: math.ceil(len(sample) / _CLUSTERED_ROWS)]
    centres = fuzzy_c_means(some / units[:, None], rules, _FUZZINESS, seed)[0] * units
    share = min(_WIDTH, _CROWDED_WIDTH / rules ** (1 / len(units)))
    terms = [
        [Term(f"cluster{number}", "gbellmf", (width, _EXPONENT, centre)) for number, centre in enumerate(own, 1)]
        for width, own in zip(units * share * len(units) ** 0.5, centres.T, strict=True)
    ]
    antecedents = [[number] * len(terms) for number in range(1, rules + 1)]
    return tuned(assemble(sample, terms, antecedents), sample, effort)


# Boosted rules add up: a linear model, and a constant for each of the best nodes of boosted trees. They suit a large
# table with steps and fine detail, which a few smooth rules cannot follow.


#: The rules are picked from a pool of nodes, whose cost is the cube of its size. These bound it for each rule, for each
#: row and in all.
_POOL_PER_RULE, _POOL_PER_ROW, _LARGEST_POOL = 6, 3, 3000
#: Each tree sees a share of the rows and inputs and removes a share of the error, so that the trees differ.
_ROW_SHARE, _INPUT_SHARE, _RATE = 0.7, 0.6, 0.3
#: A node holds at least this many rows, so that its constant is more than one row's noise.
_LEAST_NODE_ROWS = 4
#: A wall's slope per standard deviation is the count of rows over this, so it always blurs a few dozen rows.
_ROWS_PER_SLOPE = 15
#: The ridge penalty on their constants, in rows.
_RIDGE_PENALTY = 20
#: This small penalty keeps the picking from leaning on two nodes that nearly cancel.
_PICKING_PENALTY = 0.1
_BLOCK_ROWS = 2048


def _pool(sample: Sample, line: FIS, size: int, seed: int) -> list[Region]:
    """The regions of up to `size` nodes of trees that are boosted on the line's errors."""
    standard, spread = standardiser(sample.inputs), spreads(sample.inputs)
    scaled, rng = (standard[:-1] @ sample.columns).T.astype(np.float32), np.random.default_rng(seed)
    errors = (sample.targets - coefficients_of(line) @ sample.columns).T / target_units(sample)
    means, steepness = sample.inputs.mean(axis=1), len(sample) / _ROWS_PER_SLOPE
    # More rows bear finer trees, but a small pool needs several trees.
    leaves = max(2, min(int(len(sample) ** 0.5 / 2) + 2, size // 24, 48))
    found: dict[tuple, Region] = {}
    for _ in range(size // leaves):
        some = rng.random(len(sample)) < _ROW_SHARE
        options = {
            "max_features": _INPUT_SHARE,
            "min_samples_leaf": _LEAST_NODE_ROWS,
            "random_state": rng.integers(2**31),
        }
        model = DecisionTreeRegressor(max_leaf_nodes=leaves, **options)
        model.fit(scaled[some], errors[some], sample.row_weights[some])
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


def _forward_selection(gram: Array, moments: Array, first: int, count: int) -> list[int]:
    """The `first` features, and then one by one those that remove the most squared error, up to `count` in all.

    This is orthogonal least squares. Unlike scikit-learn's matching pursuit, it allows for what the features that are
    already picked would absorb, and it picks the same features for all the outputs.
    """
    left, moments, factor = gram.diagonal().copy(), moments.copy(), np.zeros((count, len(gram)))
    picked: list[int] = []
    for step in range(count):
        gains = np.square(moments).sum(axis=1) / np.maximum(left, _PICKING_PENALTY)
        gains[picked] = -1
        best = step if step < first else int(gains.argmax())
        picked.append(best)
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / np.sqrt(left[best])
        moments -= np.outer(factor[step], moments[best] / np.sqrt(left[best]))
        left -= np.square(factor[step])
    return picked


def boosted_system(sample: Sample, line: FIS, rules: int, seed: int) -> FIS:
    """The rules that best imitate ridge regression on a large pool of nodes, which is steadier than any part of it."""
    regions = _pool(sample, line, min(_POOL_PER_RULE * rules, _POOL_PER_ROW * len(sample), _LARGEST_POOL), seed)
    standard, units = standardiser(sample.inputs), target_units(sample)[:, None]
    means, width = sample.mean(sample.targets)[:, None], len(sample.columns)
    size = width + len(regions)
    gram, moments = np.zeros((size, size)), np.zeros((size, len(sample.targets)))
    for start in range(0, len(sample), _BLOCK_ROWS):
        block = sample[start : start + _BLOCK_ROWS]
        features: np.ndarray = np.vstack(
            [standard @ block.columns, _strengths(regions, block.inputs)], dtype=np.float32
        )
        features = block.weighted(features).astype(np.float32, copy=False)
        gram += features @ features.T
        moments += features @ block.weighted((block.targets - means) / units).T.astype(np.float32)
    moments = gram @ solve(gram + _RIDGE_PENALTY * np.eye(size), moments, assume_a="pos")
    gram += _PICKING_PENALTY * np.eye(size)
    picked = _forward_selection(gram, moments, width, min(width + rules - 2, size))
    weights = np.linalg.solve(gram[np.ix_(picked, picked)], moments[picked]).T * units

    # MATLAB wants a clause in every rule, so the line has two rules, whose strengths add up to 1 everywhere.
    at = int(spreads(sample.inputs).argmax())
    both = halves({}, at, 1 / (sample.inputs[at].std() or 1), sample.inputs[at].mean())
    fis = region_system(sample, both + [regions[number - width] for number in picked[width:]])
    lines, outputs = weights[:, :width] @ standard + means * standard[-1], []
    for output, slopes, constants in zip(fis.outputs, lines.tolist(), weights[:, width:].tolist(), strict=True):
        steps = [Term(f"step{number}", "constant", [value]) for number, value in enumerate(constants, 1)]
        outputs.append(Variable(output.name, output.range, [Term("line", "linear", slopes), *steps]))
    summed = [Rule(rule.antecedent, (max(1, number),) * len(outputs)) for number, rule in enumerate(fis.rules)]
    return fis.replace(outputs=outputs, rules=summed, defuzz_method="wtsum")
