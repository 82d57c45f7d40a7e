"""Growing a rule base from one rule, by splitting the rules that fit worst.

A split hands a rule's region to two rules, through a falling and a rising sigmoid on one input. So a rule names only
the inputs that it needs, and some rule fires however far a row lies from the data.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fistool.data.rows import distinct
from fistool.engine.arrays import Indices
from fistool.learning.generation import assemble, bounds
from fistool.model import FIS, Array, Term
from fistool.training.freezing import free_parameters
from fistool.training.loop import run
from fistool.training.marquardt import Marquardt
from fistool.training.network import Network
from fistool.training.sample import Sample, standardiser, target_units

#: A rule's terms by input, each as the parameters of a sigmf, or of a psigmf that rises and then falls.
Region = dict[int, tuple[float, ...]]

_QUANTILES = (0.2, 0.5, 0.8)
#: A new sigmoid's slope, per standard deviation of the input within the rule.
_STEEPNESS = 2.0
#: Splits are sought on so many rows and inputs at most.
_SEARCH_ROWS = 3000
_SEARCH_INPUTS = 16
_EPOCHS, _PROGRESS, _PATIENCE = 20, 5e-3, 3
_WORDS = ("low", "mid", "high")


def ridge_regression(sample: Sample) -> Array:
    """(outputs, inputs + 1): ridge on standardised inputs, with the penalty that has the least leave-one-out error."""
    standard, rows = standardiser(sample.inputs), len(sample)
    scores, sizes, axes = np.linalg.svd((standard[:-1] @ sample.columns).T, full_matrices=False)
    means = sample.targets.mean(axis=1, keepdims=True)
    projections = (sample.targets - means) @ scores
    penalties = rows * np.logspace(-12, 4, 49)
    kept = sizes**2 / (sizes**2 + penalties[:, None])
    some = slice(None, None, max(1, rows // 20_000))
    spare = np.maximum(1 - 1 / rows - kept @ np.square(scores[some]).T, 1e-14)
    coefficients = []
    for target, projection in zip(sample.targets[:, some] - means, projections, strict=True):
        penalty = penalties[np.square((target - (kept * projection) @ scores[some].T) / spare).sum(axis=1).argmin()]
        coefficients.append((projection * sizes / (sizes**2 + penalty)) @ axes @ standard[:-1])
    return np.array(coefficients) + means * standard[-1]


def _word(params: tuple[float, ...]) -> int:
    return 1 if len(params) == 4 else 2 if params[0] > 0 else 0


def _system(sample: Sample, regions: list[Region], coefficients: Array | None = None) -> FIS:
    terms, antecedents = [], np.zeros((len(regions), len(sample.inputs)), dtype=int)
    for at, (low, high) in enumerate(bounds(sample.inputs)):
        users = [rule for rule, region in enumerate(regions) if at in region]
        own = sorted({regions[rule][at] for rule in users}, key=lambda params: (_word(params), params[1]))
        antecedents[users, at] = [own.index(regions[rule][at]) + 1 for rule in users]
        names = distinct([_WORDS[_word(params)] for params in own])
        shaped = [Term(name, "psigmf" if len(p) == 4 else "sigmf", p) for name, p in zip(names, own, strict=True)]
        # MATLAB wants a term on every input, and a clause in every rule.
        terms.append(shaped or [Term("any", "gbellmf", (2 * (high - low), 2, (low + high) / 2))])
    if len(regions) == 1:
        antecedents[0, 0] = 1
    return assemble(sample, terms, antecedents.tolist(), coefficients=coefficients)


def _regions(fis: FIS) -> list[Region]:
    if len(fis.rules) == 1:
        return [{}]
    return [
        {at: fis.inputs[at].terms[int(number) - 1].params for at, number in enumerate(rule.antecedent) if number}
        for rule in fis.rules
    ]


class _Split(NamedTuple):
    gain: float
    input: int
    slope: float
    centre: float

    def halves(self, region: Region) -> list[Region]:
        old = region.get(self.input, ())
        rise, fall = (old[:2], old[2:]) if old and old[0] > 0 else ((), old)
        lower, upper = (*rise, -self.slope, self.centre), (self.slope, self.centre, *fall)
        return [region | {self.input: lower}, region | {self.input: upper}]


def _promising(scaled: Array, errors: Array) -> Indices:
    """The inputs whose squares, cubes or products with another go most with the errors."""
    if len(scaled) <= _SEARCH_INPUTS:
        return np.arange(len(scaled))
    tame = np.clip(scaled, -3, 3)
    cubes = tame**3 - tame * (tame**4).mean(axis=1, keepdims=True)
    scores = sum(np.square((tame * own) @ tame.T).max(axis=1) + np.square(cubes @ own) / 3 for own in errors)
    return np.argsort(-scores, kind="stable")[:_SEARCH_INPUTS]


def _best_split(inputs: Array, shares: Array, errors: Array) -> _Split | None:
    """The split of one rule after which least squares would remove the most error."""
    inside = shares > 0.02 * shares.max()
    inputs, shares, errors = inputs[:, inside], shares[inside], errors[:, inside]
    if shares.sum() < 4:
        return None
    centred = inputs - np.average(inputs, axis=1, weights=shares)[:, None]
    spread = np.sqrt(np.average(centred**2, axis=1, weights=shares))
    varying = np.flatnonzero(np.ptp(inputs, axis=1) > 1e-14 * np.abs(inputs[:, 0]))
    if not len(varying):
        return None
    scaled = centred[varying] / spread[varying, None]
    chosen = _promising(scaled, errors * shares)
    features, candidates = np.vstack([scaled[chosen], np.ones(len(shares))]) * shares, []
    for at in varying[chosen].tolist():
        values, position = np.unique(inputs[at], return_inverse=True)
        below = np.cumsum(np.bincount(position, shares))[:-1] / shares.sum()
        # Cuts lie between values, which matters for an input that has few.
        cuts = {int(np.argmax(below >= min(quantile, below[-1]) - 1e-9)) for quantile in _QUANTILES}
        candidates += [(at, _STEEPNESS / spread[at], (values[cut] + values[cut + 1]) / 2) for cut in sorted(cuts)]
    gates = np.array([expit(slope * (inputs[at] - centre)) - 0.5 for at, slope, centre in candidates])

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
    network, some = Network(fis), sample[:: -(-len(sample) // _SEARCH_ROWS)]
    errors = network.errors(network.start, some) / target_units(sample)[:, None]
    shares = network.fire(network.start.premises, some).mixes[0].shares
    splits = {rule: found for rule, own in enumerate(shares) if (found := _best_split(some.inputs, own, errors))}
    best = sorted(splits, key=lambda rule: -splits[rule].gain)[:count]
    return [
        half
        for rule, region in enumerate(_regions(fis))
        for half in (splits[rule].halves(region) if rule in best else [region])
    ]


def linear_system(sample: Sample) -> FIS:
    return _system(sample, [{}], ridge_regression(sample))


def blended(fis: FIS, linear: FIS, trust: Array) -> FIS:
    """The system that answers `trust` of the way from the one-rule system to this one, output by output."""
    network = Network(fis)
    triples = zip(network.start.consequents, Network(linear).start.consequents, trust, strict=True)
    consequents = [line + share * (own - line) for own, line, share in triples]
    return network.system(network.start._replace(consequents=consequents))


def tuned(regions: list[Region], sample: Sample, epochs: int = _EPOCHS) -> FIS:
    network = Network(_system(sample, regions))
    marquardt = Marquardt(network, sample, free_parameters(network.fis))
    state = run(marquardt.descent(progress=_PROGRESS, patience=_PATIENCE), marquardt.start(), epochs)
    if state.stop_reason == "interrupted":
        raise KeyboardInterrupt
    return network.system(state.best.model)


def refitted(fis: FIS, sample: Sample, trust: Array) -> FIS:
    """A grown system, tuned again on other rows."""
    linear = linear_system(sample)
    return blended(tuned(_regions(fis), sample), linear, trust) if len(fis.rules) > 1 else linear


def grown(fis: FIS, sample: Sample, rules: int) -> FIS:
    """A grown system with up to this many rules; the same one if none of its rules can be split."""
    regions = _split(fis, sample, rules - len(fis.rules))
    return tuned(regions, sample) if len(regions) > len(fis.rules) else fis
