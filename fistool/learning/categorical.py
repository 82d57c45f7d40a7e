"""How `fit` takes columns of categories, although its rules are linear in their inputs.

The codes are spaced as the categories' effects on the target are, so one coefficient gives each its own offset.
Each fold measures those effects on its own kept rows, so that no held-out target shapes its own code.

A category that is a number keeps that as its code in the finished system, so that MATLAB and exported code read its
column as we do. Where there are many, they are spaced for the fit, and each then gets its own copy of the rules.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fistool import limits
from fistool.data.categories import Codes, class_positions
from fistool.data.columns import distinct
from fistool.engine.firing import membership
from fistool.errors import DataError, excerpt, warn
from fistool.learning import DEFAULT_MAX_RULES
from fistool.model import FIS, Array, Rule, Term, Variable
from fistool.model.categories import categories, category_input, number_in
from fistool.model.category_layout import DECIMALS, LARGEST_CODE
from fistool.training.sample import Sample, standardiser, target_units

#: Codes lie this far apart on average, and at the least.
_MEAN_GAP, _LEAST_GAP = 10, 0.1
#: A few rules can tell so many numbers apart as they stand.
_FEW_NUMBERS = 5
#: No rule is copied more often than this.
_MOST_COPIES = 1_000
#: Two codes fit any two effects as they are.
_FEWEST_TO_SPACE = 3
#: The effects of each input are fitted in turn, and that is repeated so many times.
_SWEEPS = 8
_BOOLEANS = {"False": 0.0, "True": 1.0}


def _shrunk_means(groups: np.ndarray, residuals: Array, weights: Array, count: int) -> Array:
    """Each group's mean, drawn toward 0 by as much of it as chance accounts for. All are 0 if they would not help."""
    totals, rows = np.bincount(groups, weights, count) + 1e-100, len(groups)
    means = np.bincount(groups, weights * residuals, count) / totals
    sizes = totals**2 / (np.bincount(groups, weights**2, count) + 1e-100)  # as so many rows of equal weight
    present = len(np.unique(groups))
    noise = np.average(np.square(residuals - means[groups]), weights=weights) * rows / max(rows - present, 1)
    spread = max(sizes @ np.square(means) - (present - 1) * noise, 0) / sizes.sum()
    factors = sizes * spread / (sizes * spread + noise + 1e-300)
    # Mallows's Cp. The slope on the codes would undo the shrinkage, and so blow up effects that are mostly chance.
    helps = factors @ (sizes * np.square(means)) > 2 * noise * factors.sum() * (1 - 1 / present)
    return means * factors * helps


def _effects(sample: Sample) -> dict[int, Array]:
    """What each category adds to a linear model of the other inputs. Several targets count as their main component."""
    targets = (sample.targets - sample.mean(sample.targets)[:, None]) / target_units(sample)[:, None]
    residuals, weights = np.linalg.eigh(targets @ targets.T)[1][:, -1] @ targets, sample.row_weights
    residuals *= np.sign(residuals @ targets[0]) or 1
    plain = np.delete(standardiser(sample.inputs) @ sample.columns, list(sample.categories), axis=0)
    solver = np.linalg.solve(plain * weights @ plain.T + np.eye(len(plain)), plain * weights)
    groups = {at: class_positions(sample.inputs[at], codes) for at, codes in sample.categories.items()}
    effects = {at: np.zeros(len(codes)) for at, codes in sample.categories.items()}
    for _ in range(_SWEEPS):
        residuals -= solver @ residuals @ plain
        for at, own in groups.items():
            residuals += effects[at][own]
            effects[at] = _shrunk_means(own, residuals - sample.mean(residuals), weights, len(effects[at]))
            residuals -= effects[at][own]
    return effects


def _is_worded(codes: Codes) -> np.ndarray:
    """Which categories are free to take any code, since it is not their name."""
    return np.array([number_in(label) != code for label, code in codes.items()])


def _spaced(codes: Codes, effects: Array, is_worded: np.ndarray, values: Array) -> Codes:
    """Codes in the order of the effects, but for the numbers. `values` are the rows' present codes."""
    if len(codes) < _FEWEST_TO_SPACE or not np.ptp(effects) or not is_worded.any():
        return codes
    if np.count_nonzero(~is_worded) > 1:
        return _among_numbers(codes, effects, np.bincount(class_positions(values, codes), minlength=len(codes)))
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


def _per_category(fis: FIS, at: int, codes: Codes, variable: Variable) -> FIS:
    """The same system with this input in place of one that had the `codes`, by a copy of each rule for each category.

    A copy's weight is the category's membership of the old term, and its constant takes in the category's effect.
    """
    places, rules = np.array([codes[label] for label in categories(variable)]), list[Rule]()
    consequents: list[list[Term]] = [[] for _ in fis.outputs]
    for rule in fis.rules:
        clause = rule.conditions[at] if len(fis.rules) > 1 else None
        conditions = list(rule.antecedent) if len(fis.rules) > 1 else [0.0] * len(fis.inputs)
        memberships = membership(fis, fis.inputs[at].terms[clause.term], places) if clause else np.ones(len(places))
        terms = [output.terms[int(number) - 1] for output, number in zip(fis.outputs, rule.consequent, strict=True)]
        copies = list(zip(range(1, len(places) + 1), places, memberships, strict=True))
        if not clause and terms[0].shape == "constant":  # the input has no part in this rule
            copies = [(0, 0.0, 1.0)]
        for number, code, degree in copies:
            for own, term in zip(consequents, terms, strict=True):
                params = list(term.params)
                if term.shape == "linear":
                    params[at], params[-1] = 0, params[-1] + params[at] * code
                own.append(Term(f"mf{len(own) + 1}", term.shape, params))
            conditions[at] = number
            rules.append(Rule(conditions, [len(rules) + 1] * len(terms), rule.weight * degree))
    outputs = [replace(output, terms=tuple(own)) for output, own in zip(fis.outputs, consequents, strict=True)]
    return fis.replace(inputs=[*fis.inputs[:at], variable, *fis.inputs[at + 1 :]], outputs=outputs, rules=rules)


def _require_few_categories(name: str, count: int, rows: int) -> None:
    if count > min(limits.MAX_CATEGORIES, max(rows // 2, 10)):
        raise DataError(
            f"{excerpt(name)} has {count:,} categories in {rows:,} rows (the limit is {limits.MAX_CATEGORIES:,}, and"
            " two rows for each): if it names the rows, leave it out",
            advice="if it holds dates, also give {ordered=True}",
        )


def _warn_of_plain_numbers(name: str, needed: int) -> None:
    other = f", or give at least {{max_rules:{needed}}}" if needed <= _MOST_COPIES else ""
    warn(
        f"{excerpt(name)} is taken as a quantity, since an effect for each of its numbers would need {needed:,} rules",
        advice=f"put a letter before each number{other}",
    )


class CategoryEncoder:
    """Gives the categories of a sample's inputs new codes, which are spaced by their effects on the target."""

    def __init__(self, sample: Sample, max_rules: int | None) -> None:
        for at, codes in sample.categories.items():
            _require_few_categories(sample.input_names[at], len(codes), len(sample))
        # A column of Booleans may hold only one of them here, as a rare dummy does, and the other in new rows.
        known = {at: _BOOLEANS if own.keys() <= _BOOLEANS.keys() else own for at, own in sample.categories.items()}
        sample = sample.recoded(known)
        self._plain, effects = known, _effects(sample)
        self._is_worded = {at: _is_worded(codes) for at, codes in known.items()}
        #: The inputs whose numbers each get a copy of the rules. The greatest effects come first, while there is room.
        self._copied, copies = [], 1
        for at in sorted(known, key=lambda at: -effects[at].std()):
            if np.count_nonzero(~self._is_worded[at]) <= _FEW_NUMBERS or not effects[at].any():
                continue
            if (needed := copies * len(known[at])) <= min(max_rules or _MOST_COPIES, _MOST_COPIES):
                self._copied.append(at)
                self._is_worded[at][:], copies = True, needed
            else:
                _warn_of_plain_numbers(sample.input_names[at], needed)
        #: The most rules that there may be before they are copied.
        self.max_rules = min(max_rules, limits.MAX_RULES) // copies if max_rules else DEFAULT_MAX_RULES
        #: The same rows, with the new codes.
        self.sample = sample.recoded(spaced := self._codes(sample))
        final = spaced | {at: known[at] for at in self._copied}
        self._variables = {at: category_input(sample.input_names[at], own) for at, own in final.items()}

    def _codes(self, rows: Sample) -> dict[int, Codes]:
        """The codes that these rows call for. The rows have plain codes."""
        effects = _effects(rows)
        return {at: _spaced(own, effects[at], self._is_worded[at], rows.inputs[at]) for at, own in self._plain.items()}

    def fold(self, kept: Sample, held: Sample) -> tuple[Sample, Sample]:
        """The rows of a fold, with the codes that its kept rows call for."""
        codes = self._codes(kept.recoded(self._plain))
        for at, own in codes.items():
            if self._is_worded[at].all():  # the same span, so that a fold's rules are a start for those of all the rows
                old, new = list(own.values()), list(self.sample.categories[at].values())
                codes[at] = dict(zip(own, np.interp(old, [min(old), max(old)], [min(new), max(new)]), strict=True))
        return kept.recoded(codes), held.recoded(codes)

    def finished(self, fis: FIS) -> FIS:
        """The system with a term for each category."""
        for at in self._copied:
            fis = _per_category(fis, at, self.sample.categories[at], self._variables[at])
        return _with_terms(fis, {at: own for at, own in self._variables.items() if at not in self._copied})
