"""Keeping the rules' lines from steep slopes that the rows do not call for.

Where inputs go together, as a length and a width do, large slopes of opposite sign cancel on every known row. On a new
row that breaks the pattern, as a mistyped one does, they no longer cancel, and the answer is wild.
"""

import math

import numpy as np

from fistool.learning.linear import coefficients_of
from fistool.model import FIS, Array
from fistool.training.network import Network
from fistool.training.training_data import Sample, spreads, standardiser

#: Among the rows, answers may move by this share of the training RMSE, which adds up to about 3 % to that error.
_LEEWAY = 0.25
#: With so few inputs the rows fix every slope, unless a blend of standardised inputs has less variance than this.
_FEW_INPUTS, _THIN = 3, 0.05
#: The move is measured on so many points: more than the consequents of an output have parameters.
_POINTS = 2000
#: A rule's level at the middle of the data is counted in units this large, so that it is left nearly free.
_LEVEL_UNIT = 10
#: The pulls toward the line that are tried. Stronger ones would also flatten slopes that the rows do call for.
_PENALTIES = np.logspace(-12, -3, 46)[:, None]


def _has_loose_slopes(inputs: Array) -> bool:
    varying = inputs[spreads(inputs) > 0]
    return len(varying) > _FEW_INPUTS or (len(varying) > 1 and np.linalg.eigvalsh(np.corrcoef(varying))[0] < _THIN)


def _among(sample: Sample, seed: int) -> Sample:
    """Points among the data, whose targets mean nothing. Two in three are rows, and the others lie between two rows."""
    rng = np.random.default_rng(seed)
    points, others = (sample[own] for own in rng.integers(len(sample), size=(2, _POINTS)))
    points.columns[:] += rng.uniform(-1, 0.5, _POINTS).clip(0) * (others.columns - points.columns)
    return points


def tamed(fis: FIS, linear: FIS, sample: Sample, seed: int) -> FIS:
    """The system with its consequents as near the linear model as they can be while it answers much as before."""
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
    allowed = leeway**2 * np.square(sample.errors(fis)[0]).mean(axis=1)
    spread, middle, consequents = spreads(sample.inputs), sample.columns.mean(axis=1), []
    for own, line, most in zip(network.start.consequents, coefficients_of(linear), allowed, strict=True):
        slopes, levels = (own - line)[:, :-1] * spread, (own - line) @ middle / _LEVEL_UNIT
        offsets = np.column_stack([slopes, levels]).ravel() @ directions
        moves = np.vstack([0 * offsets, _PENALTIES / (effects + _PENALTIES) * offsets])
        furthest = moves[np.square(moves) @ effects <= most][-1]
        consequents.append(own - (directions @ furthest).reshape(own.shape) @ standard)
    return network.system(network.start._replace(consequents=consequents))
