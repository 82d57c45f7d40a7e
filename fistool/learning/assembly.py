"""The Sugeno systems that `generate` and `fit` put together, the linear model, and shrinkage toward it."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from fistool.data.columns import distinct
from fistool.model import FIS, Array, Rule, Term, Variable, sugeno
from fistool.training.network import Network
from fistool.training.sample import Sample, spreads, standardiser

#: A box with soft walls, in which a rule holds. By input, it has the parameters of a sigmf, or of a psigmf that rises
#: and then falls.
Region = dict[int, tuple[float, ...]]

_WORDS = ("low", "mid", "high")
#: The ridge penalties to choose from, for each row of the data.
_PENALTIES = np.logspace(-12, 4, 49)
#: Shrinkage may move the answers by this share of the training RMSE, which adds up to about 3 % to that error.
_LEEWAY = 0.25
#: On so few inputs the rows fix every slope, unless some blend of the standardised inputs has less variance than this.
_FEW_INPUTS, _COLLINEAR = 3, 0.05
#: The move is measured on so many points: more than the consequents of an output have parameters.
_POINTS = 2000
#: A rule's level at the middle of the data is counted in units this large, so that it is left nearly free.
_LEVEL_UNIT = 10
#: The penalties that it tries. Stronger ones would also flatten slopes that the rows do call for.
_SHRINKAGES = np.logspace(-12, -3, 46)[:, None]


def bounds(columns: Array) -> Array:
    """The least and the greatest value of each column, as (columns, 2). Those of a constant are set a little apart."""
    low, high = columns.min(axis=1), columns.max(axis=1)
    margin = np.where(spreads(columns) > 0, 0, 1e-4 * (1 + np.abs(low)))
    return np.column_stack([low - margin, high + margin])


def with_ranges(fis: FIS, sample: Sample) -> FIS:
    """The system with the ranges of these rows."""

    def ranged(variables: Sequence[Variable], rows: Array) -> list[Variable]:
        return [Variable(own.name, span, own.terms) for own, span in zip(variables, bounds(rows), strict=True)]

    return fis.replace(inputs=ranged(fis.inputs, sample.inputs), outputs=ranged(fis.outputs, sample.targets))


def assemble(
    sample: Sample,
    terms: Sequence[Iterable[Term]],
    antecedents: Sequence[Sequence[float]],
    consequent: str = "linear",
    stem: str = "mf",
    coefficients: Array | float = 0.0,
) -> FIS:
    """A system in which each rule has a consequent of its own.

    `coefficients` are (outputs, rules, parameters), where a length of 1 serves all the rules. By default they are 0.
    """
    shape = len(sample.targets), len(antecedents), len(sample.columns) if consequent == "linear" else 1
    conclusions = [
        [Term(f"out{at}{stem}{number}", consequent, row) for number, row in enumerate(own, 1)]
        for at, own in enumerate(np.broadcast_to(coefficients, shape).tolist(), 1)
    ]
    return sugeno(
        list(map(Variable, sample.input_names, bounds(sample.inputs), terms)),
        list(map(Variable, sample.output_names, bounds(sample.targets), conclusions)),
        [Rule(tuple(row), (number,) * len(conclusions)) for number, row in enumerate(antecedents, 1)],
    )


def halves(region: Region, at: int, slope: float, centre: float) -> list[Region]:
    """The parts of a region below and above a value of one input."""
    old = region.get(at, ())
    rise = old[:2] if old and old[0] > 0 else ()
    fall = old[len(rise) :]
    return [region | {at: (*rise, -slope, centre)}, region | {at: (slope, centre, *fall)}]


def _word(params: tuple[float, ...]) -> int:
    """The position in `_WORDS` of the name for a term that falls, does both or rises."""
    if len(params) == 4:
        return 1
    return 2 if params[0] > 0 else 0


def region_system(sample: Sample, regions: list[Region], coefficients: Array | float = 0.0) -> FIS:
    """A Sugeno system with a rule for each region. `coefficients` are those of `assemble`."""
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


def regions_of(fis: FIS) -> list[Region]:
    """The regions from which `region_system` made this system."""
    if len(fis.rules) == 1:
        return [{}]
    return [
        {at: fis.inputs[at].terms[int(number) - 1].params for at, number in enumerate(rule.antecedent) if number}
        for rule in fis.rules
    ]


def linear_system(sample: Sample) -> FIS:
    """Ridge regression on the standardised inputs, with the penalty that has the least leave-one-out error."""
    from sklearn.linear_model import Ridge, RidgeCV  # slow to import

    standard = standardiser(sample.inputs)
    rows = (standard[:-1] @ sample.columns).T, sample.targets.T, sample.weights
    # The other modes square the matrix, which loses half the digits where inputs repeat each other.
    penalties = RidgeCV(len(sample) * _PENALTIES, gcv_mode="svd", alpha_per_target=True).fit(*rows).alpha_
    # RidgeCV's own coefficients lose most digits to a tiny penalty in scikit-learn 1.6.
    ridge = Ridge(penalties, solver="svd").fit(*rows)
    coefficients = np.column_stack([np.atleast_2d(ridge.coef_), ridge.intercept_]) @ standard
    return region_system(sample, [{}], coefficients[:, None])


def coefficients_of(line: FIS) -> Array:
    """The slopes and the constant of a system of one rule, as (outputs, inputs + 1)."""
    return np.array([output.terms[0].params for output in line.outputs])


def blended(fis: FIS, linear: FIS, weights: Array) -> FIS:
    """The system that is a blend of this one, which has a weight for each output, with the one-rule system.

    The shares of the rules with linear consequents must add up to 1. Constant consequents are added on top of those.
    """

    def blend(term: Term, line: Term, share: float) -> Term:
        origin = np.array(line.params if term.shape == "linear" else [0])
        return Term(term.name, term.shape, (origin + share * (term.params - origin)).tolist())

    return fis.replace(
        outputs=[
            Variable(own.name, own.range, [blend(term, line.terms[0], share) for term in own.terms])
            for own, line, share in zip(fis.outputs, linear.outputs, weights, strict=True)
        ]
    )


def _among(sample: Sample, seed: int) -> Sample:
    """Points among the data, whose targets mean nothing. Two in three are rows, and the others lie between two rows."""
    rng = np.random.default_rng(seed)
    points, others = (sample[own] for own in rng.integers(len(sample), size=(2, _POINTS)))
    points.columns[:] += rng.uniform(-1, 0.5, _POINTS).clip(0) * (others.columns - points.columns)
    return points


def _has_loose_slopes(inputs: Array) -> bool:
    """Whether the rows may leave some slopes open. Elsewhere shrinkage only adds bias."""
    varying = inputs[spreads(inputs) > 0]
    if len(varying) > _FEW_INPUTS:
        return True
    return len(varying) > 1 and np.linalg.eigvalsh(np.corrcoef(varying))[0] < _COLLINEAR


def shrunk(fis: FIS, linear: FIS, sample: Sample, seed: int) -> FIS:
    """The system with its consequents as near the linear model as they can be while it answers much as before.

    Where inputs go together, as a length and a width do, large slopes of opposite sign cancel on every known row. On a
    new row that breaks the pattern, as a mistyped one does, they would give a wild answer.
    """
    # Boosted rules are summed, and are constants beside one line.
    if len(fis.rules) == 1 or fis.defuzz_method != "wtaver" or not _has_loose_slopes(sample.inputs):
        return fis
    network, points, standard = Network(fis), _among(sample, seed), standardiser(sample.inputs)
    standard[-1] *= _LEVEL_UNIT
    shares = network.fire(network.start.premises, points).weightings[0].shares
    features = (shares[:, None] * (standard @ points.columns)).reshape(-1, _POINTS)
    # A step along each of these directions among the standardised consequents has this mean squared effect.
    effects, directions = np.linalg.eigh(features @ features.T / _POINTS)
    effects = effects.clip(0)
    # On many rows the parameters are known more closely, and a move stays within their standard error.
    leeway = min(_LEEWAY, math.sqrt(len(features) / len(sample)))
    allowed = leeway**2 * sample.mean(np.square(sample.errors(fis)[0]))
    spread, middle, consequents = spreads(sample.inputs), sample.columns.mean(axis=1), []
    for own, line, most in zip(network.start.consequents, coefficients_of(linear), allowed, strict=True):
        slopes, levels = (own - line)[:, :-1] * spread, (own - line) @ middle / _LEVEL_UNIT
        offsets = np.column_stack([slopes, levels]).ravel() @ directions
        moves = np.vstack([0 * offsets, _SHRINKAGES / (effects + _SHRINKAGES) * offsets])
        furthest = moves[np.square(moves) @ effects <= most][-1]
        consequents.append(own - (directions @ furthest).reshape(own.shape) @ standard)
    return network.system(network.start._replace(consequents=consequents))
