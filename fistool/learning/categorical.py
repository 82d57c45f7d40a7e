"""How `fit` takes columns of categories, although its rules are linear in their inputs.

The codes are spaced as the categories' effects on the target are, so one coefficient gives each its own offset.
A category that is a number keeps that as its code, so that MATLAB and exported code read its column as we do.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fistool import limits
from fistool.data.categories import Codes
from fistool.data.columns import distinct
from fistool.errors import DataError, excerpt
from fistool.learning.cross_validation import Fold, Holdout
from fistool.model import FIS, Array, Rule, Variable
from fistool.model.categories import categories, category_input, number_in
from fistool.model.category_layout import DECIMALS, LARGEST_CODE
from fistool.training.result import TrainingResult
from fistool.training.sample import Sample, standardiser, target_units

#: Codes lie this far apart on average, and at the least.
_MEAN_GAP, _LEAST_GAP = 10, 0.1
#: A category with fewer rows is given no effect: its code would carry its own targets into the held-out rows.
_FEWEST_ROWS = 3
#: Two codes fit any two effects as they are.
_FEWEST_TO_SPACE = 3
#: The effects of each input are fitted in turn, and that is repeated so many times.
_SWEEPS = 8
#: On so many folds the effects are measured again, to estimate how much they leak into the held-out error.
_FOLDS = 10
_BOOLEANS = {"False": 0.0, "True": 1.0}


def _shrunk_means(groups: np.ndarray, residuals: Array, count: int) -> Array:
    """Each group's mean, drawn toward 0 by as much of it as chance accounts for."""
    sizes = np.bincount(groups, minlength=count)
    means = np.bincount(groups, residuals, count) / np.maximum(sizes, 1)
    noise = np.square(residuals - means[groups]).sum() / max(len(groups) - count, 1)
    spread = max(sizes @ np.square(means) - (count - 1) * noise, 0) / len(groups)
    return means * (sizes >= _FEWEST_ROWS) * sizes * spread / (sizes * spread + noise + 1e-300)


class _CategoryEffects(NamedTuple):
    """What each category adds to a linear model of the other inputs. Several targets count as their main component."""

    #: By input: each row's category, and each category's effect.
    groups: dict[int, np.ndarray]
    effects: dict[int, Array]
    residuals: Array
    #: How far each target moves with the component.
    loadings: Array

    def leakage(self, folds: list[Fold], is_placed: Mapping[int, np.ndarray]) -> Array:
        """For each target, the squared error that held-out rows are spared because their own targets set the codes.

        `is_placed` says, by input, which categories have such a code.
        """
        spared = []
        for kept, held in folds:
            unseen = self.residuals[held].copy()
            for at, own in self.groups.items():
                if len(effects := self.effects[at]) >= _FEWEST_TO_SPACE:
                    others = (self.residuals + effects[own])[kept]
                    gains = effects - _shrunk_means(own[kept], others - others.mean(), len(effects))
                    unseen += (gains * is_placed[at])[own[held]]
            spared.append(unseen**2 - self.residuals[held] ** 2)
        return max(np.concatenate(spared).mean(), 0) * self.loadings**2


def _effects(sample: Sample, known: Mapping[int, Codes]) -> _CategoryEffects:
    targets = (sample.targets - sample.targets.mean(axis=1, keepdims=True)) / target_units(sample)[:, None]
    component = np.linalg.eigh(targets @ targets.T)[1][:, -1]
    residuals = component @ targets
    residuals *= np.sign(residuals @ targets[0]) or 1
    plain = np.delete(standardiser(sample.inputs) @ sample.columns, list(known), axis=0)
    solver = np.linalg.inv(plain @ plain.T + np.eye(len(plain)))
    groups = {at: np.searchsorted(list(codes.values()), sample.inputs[at]) for at, codes in known.items()}
    effects = {at: np.zeros(len(codes)) for at, codes in known.items()}
    for _ in range(_SWEEPS):
        residuals -= solver @ (plain @ residuals) @ plain
        for at, own in groups.items():
            residuals += effects[at][own]
            effects[at] = _shrunk_means(own, residuals - residuals.mean(), len(effects[at]))
            residuals -= effects[at][own]
    return _CategoryEffects(groups, effects, residuals, component * target_units(sample))


def _with_leakage(result: TrainingResult, spared: Array) -> TrainingResult:
    """The result with its held-out errors scaled up by the squared error that leakage spared them."""
    errors = np.array(result.held_out_errors)
    squares = np.mean(errors**2, axis=1)
    errors *= np.sqrt(1 + spared / np.maximum(squares, 1e-300))[:, None]
    held_out, baseline = (
        math.sqrt((each or 0) ** 2 + spared.mean()) for each in (result.held_out_rmse, result.baseline_rmse)
    )
    return replace(
        result, held_out_rmse=held_out, baseline_rmse=baseline, held_out_errors=tuple(map(tuple, errors.tolist()))
    )


def _is_worded(codes: Codes) -> np.ndarray:
    """Which categories are free to take any code, since it is not their name."""
    return np.array([number_in(label) != code for label, code in codes.items()])


def _spaced(codes: Codes, effects: Array, rows: np.ndarray) -> Codes:
    """Codes in the order of the effects, but for the numbers. `rows` counts each category's."""
    is_worded = _is_worded(codes)
    if len(codes) < _FEWEST_TO_SPACE or not np.ptp(effects) or not is_worded.any():
        return codes
    if np.count_nonzero(~is_worded) > 1:
        return _among_numbers(codes, effects, rows)
    order = np.argsort(effects, kind="stable")
    gaps = np.maximum(np.diff(effects[order]) * (_MEAN_GAP * (len(codes) - 1) / np.ptp(effects)), _LEAST_GAP)
    places = np.empty(len(codes))
    places[order] = np.cumsum([0, *gaps]).round(2)
    # A lone number fixes where the codes lie. Without one, they start at the first plain code.
    anchor = np.argmin(is_worded)
    first = list(codes.values())[anchor] - (0 if is_worded.all() else places[anchor])
    return {label: round(float(first + place), DECIMALS) for label, place in zip(codes, places, strict=True)}


def _among_numbers(codes: Codes, effects: Array, rows: np.ndarray) -> Codes:
    """Each word, such as `missing`, goes where the line through the numbers' effects has its effect."""
    is_worded = _is_worded(codes)
    numbers, weights = np.array(list(codes.values()))[~is_worded], rows[~is_worded] + 1
    centre, level = np.average(numbers, weights=weights), np.average(effects[~is_worded], weights=weights)
    slope = (weights * (numbers - centre)) @ effects[~is_worded] / (weights @ np.square(numbers - centre))
    reach = np.ptp(numbers) * len(codes)  # a line that is nearly level would send a word far away
    found = {label: code for (label, code), is_word in zip(codes.items(), is_worded, strict=True) if not is_word}
    for label, effect in zip(codes, effects, strict=True):
        if label not in found:
            place = centre + np.clip((effect - level) / (slope or 1e-100), -reach, reach)
            # Halfway between tenths, so that a number which new rows bring is unlikely to be this code.
            code = round(float(np.clip(place, -LARGEST_CODE, LARGEST_CODE)), 1) + _LEAST_GAP / 2
            while any(abs(code - other) < _LEAST_GAP / 4 for other in found.values()):
                code += _LEAST_GAP
            found[label] = round(code, 2)
    return found


def _with_terms(fis: FIS, variables: Mapping[int, Variable]) -> FIS:
    """The system with these categorical inputs. The terms that its rules name follow, as fuzzy sets of categories."""
    inputs, rows = list(fis.inputs), [list(rule.conditions) for rule in fis.rules]
    for at, variable in variables.items():
        codes, sets = categories(variable), inputs[at].terms
        used = sorted({clause.term for row in rows if (clause := row[at])})
        names = distinct([sets[term].name for term in used], list(codes))
        kept = [replace(sets[term], name=name) for term, name in zip(used, names, strict=True)]
        inputs[at] = replace(variable, terms=(*variable.terms, *kept))
        for row in rows:
            if clause := row[at]:
                row[at] = clause._replace(term=len(codes) + used.index(clause.term))
    rules = [
        Rule(row, rule.conclusions, rule.weight, rule.connective) for row, rule in zip(rows, fis.rules, strict=True)
    ]
    return fis.replace(inputs=inputs, rules=rules)


def _require_few_categories(name: str, count: int, rows: int) -> None:
    if count > min(limits.MAX_CATEGORIES, max(rows // 2, 10)):
        raise DataError(
            f"{excerpt(name)} has {count:,} categories in {rows:,} rows (the limit is {limits.MAX_CATEGORIES:,}, and"
            " two rows for each): if it names the rows, leave it out",
            advice="if it holds dates, also give {ordered=True}",
        )


class CategoryEncoder:
    """Gives the categories of a sample's inputs new codes, which are spaced by their effects on the target."""

    def __init__(self, sample: Sample) -> None:
        for at, codes in sample.categories.items():
            _require_few_categories(sample.input_names[at], len(codes), len(sample))
        # A column of Booleans may hold only one of them here, as a rare dummy does, and the other in new rows.
        known = {at: _BOOLEANS if own.keys() <= _BOOLEANS.keys() else own for at, own in sample.categories.items()}
        self._effects = _effects(sample, known)
        self._is_placed = {at: _is_worded(codes) for at, codes in known.items()}
        spaced = {
            at: _spaced(known[at], effects, np.bincount(self._effects.groups[at], minlength=len(effects)))
            for at, effects in self._effects.effects.items()
        }
        self._variables = {at: category_input(sample.input_names[at], codes) for at, codes in spaced.items()}
        #: The same rows, with the new codes.
        self.sample = sample.recoded(spaced)

    def finished(self, result: TrainingResult[FIS], held: Holdout | Sample) -> TrainingResult[FIS]:
        """The result with a term for each category, and with held-out errors that are corrected for leakage."""
        if isinstance(held, Holdout):
            result = _with_leakage(result, self._effects.leakage(held.folds(_FOLDS), self._is_placed))
        return replace(result, fis=_with_terms(result.fis, self._variables))
