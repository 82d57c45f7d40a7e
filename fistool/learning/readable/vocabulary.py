"""The words of each input, and the conditions that rules may make of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.model import Array, Clause, Term, Variable

#: A peak's place is a rank from 0 to 1, which a table of this many steps turns into a value.
_STEPS = 12
#: How far a peak may stray from its even rank, and how near to the next it may come, as parts of the even spacing.
_STRAY, _NEAREST = 0.5, 0.25
#: A term that holds fewer rows is named in no rule.
_FEWEST_ROWS = 2
#: Of an input's categories, rules name only the commonest.
_MOST_NAMED = 40


def rank_table(column: Array) -> Array:
    """Values at even ranks. Counting each distinct value as well keeps the table rising where one value abounds."""
    ranks = np.linspace(0, 1, _STEPS + 1)
    return (np.quantile(column, ranks) + np.quantile(np.unique(column), ranks)) / 2


class Peaks:
    """The peaks of ordered terms, for several variables in a row. Each stays at ranks that make its word true."""

    def __init__(self, tables: Sequence[Array], counts: Sequence[int], nearest: float = _NEAREST) -> None:
        owners = np.repeat(np.arange(len(counts)), counts)
        position = np.concatenate([np.zeros(0), *map(np.arange, counts)])
        last = np.array(counts, dtype=float)[owners] - 1
        even, spacing = position / last, 1 / last
        inward = (position == 0) * 1.0 - (position == last)
        self.low = np.maximum(even - spacing * np.where(inward, 0.85, _STRAY), 0)
        self.high = np.minimum(even + spacing * np.where(inward, 0.85, _STRAY), 1)
        #: Where each peak starts, and toward which it is drawn.
        self.home = even + 0.2 * spacing * inward
        # With this taken off, lawful ranks never fall, not even from one variable to the next. So one pass orders all.
        self._slope = position * spacing * nearest - 2.0 * owners
        self._tables, self._starts = np.concatenate([np.zeros(0), *tables]), owners * (_STEPS + 1)

    def lawful(self, ranks: Array) -> Array:
        """The nearest ranks that are in order and within bounds."""
        level = ranks.clip(self.low, self.high) - self._slope
        ordered = (np.maximum.accumulate(level) + np.minimum.accumulate(level[::-1])[::-1]) / 2
        return (ordered + self._slope).clip(0, 1)

    def values(self, ranks: Array) -> tuple[Array, Array]:
        """Where the peaks lie, and how fast they move with their ranks."""
        step = np.minimum((ranks * _STEPS).astype(np.intp), _STEPS - 1)
        below = self._tables[self._starts + step]
        rise = self._tables[self._starts + step + 1] - below
        return below + rise * (ranks * _STEPS - step), rise * _STEPS


def rounded(peaks: Array) -> list[float]:
    """Each peak with as few digits as keep it within a thirtieth of the way to its neighbours."""
    gaps = np.diff(peaks)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    digits = np.ceil(-np.log10(nearest / 15))
    return [round(float(peak), int(count)) + 0.0 for peak, count in zip(peaks, digits, strict=True)]


def partition(name: str, span: tuple[float, float], words: Sequence[str], peaks: Sequence[float]) -> Variable:
    """Triangles between two shoulders that never end, so that the degrees sum to 1 everywhere."""
    terms = [Term(word, "trimf", peaks[at : at + 3]) for at, word in enumerate(words[1:-1])]
    return Variable(name, span, [Term(words[0], "linzmf", peaks[:2]), *terms, Term(words[-1], "linsmf", peaks[-2:])])


@dataclass(frozen=True)
class Scale:
    """An input whose words are known, and whose peaks are to be learnt."""

    name: str
    words: Sequence[str]
    table: Array


class Given(NamedTuple):
    """An input whose terms stay as they are."""

    variable: Variable
    #: The terms that rules may name, and (those terms, rows), their degrees.
    named: Sequence[int]
    degrees: Array
    #: Whether one of those terms holds at every value.
    is_complete: bool
    #: The terms that rules may put "not" before.
    negated: Sequence[int]


def category_words(variable: Variable, codes: Sequence[float], column: Array) -> Given:
    """An input of categories. Of just two, neither is negated, since that would only name the other."""
    counts = np.bincount(np.searchsorted(codes, column), minlength=len(codes))
    named = sorted(at for at in np.argsort(-counts, kind="stable")[:_MOST_NAMED].tolist() if counts[at] >= _FEWEST_ROWS)
    degrees = column == np.array(codes)[named, None]
    return Given(variable, named, degrees, len(named) == len(codes), () if len(named) == len(codes) == 2 else named)


class Condition(NamedTuple):
    input: int
    clause: Clause
    #: A bit for each of the input's terms under which the condition holds, and the same for all its terms.
    holds: int
    possible: int


class Conditions:
    """Every condition that a rule may have. The first, number 0, always holds, and pads short rules.

    A term's degree is one row of a basis less another. The basis has a row of zeros, a row of ones, the degrees of the
    given terms, and then a ramp from each peak to the next.
    """

    def __init__(self, vocabularies: Sequence[Scale | Given], columns: Array, rows: Indices) -> None:
        self.vocabularies, self.columns = vocabularies, columns.take(rows, axis=1)
        scales = [each for each in vocabularies if isinstance(each, Scale)]
        self.peaks = Peaks([each.table for each in scales], [len(each.words) for each in scales])
        given = [each.degrees[:, rows] for each in vocabularies if isinstance(each, Given)]
        self.fixed = np.vstack([np.zeros(len(rows), bool), np.ones(len(rows), bool), *given])
        self.all, ends, ramps = [Condition(-1, Clause(0), 1, 1)], [(1, 0)], list[tuple[int, int]]()
        fixed, peak = 2, 0
        for at, each in enumerate(vocabularies):
            if isinstance(each, Scale):
                count, first = len(each.words), len(self.fixed) + len(ramps)
                ramps += [(at, peak + step) for step in range(count - 1)]
                edges, peak = [1, *range(first, first + count - 1), 0], peak + count
                terms = {term: (edges[term], edges[term + 1]) for term in range(count)}
                # "Not medium" means low or high, which is two rules to a reader.
                negated: Sequence[int] = (0, count - 1) if count > 2 else ()
                possible = (1 << count) - 1
            else:
                terms = {term: (fixed + step, 0) for step, term in enumerate(each.named)}
                fixed += len(terms)
                negated = each.negated
                possible = (1 << (len(terms) + (not each.is_complete))) - 1
            for bit, (term, pair) in enumerate(terms.items()):
                for is_negated in (False, True) if term in negated else (False,):
                    holds = possible ^ (1 << bit) if is_negated else 1 << bit
                    self.all.append(Condition(at, Clause(term, is_negated), holds, possible))
                    ends.append(pair)
        #: For each condition, the row of the basis that it adds and the row that it takes off.
        self.plus, self.minus = np.array(ends).T
        self.negated = np.array([each.clause.negated for each in self.all])
        self.inputs = np.array([each.input for each in self.all])
        #: For each ramp, its input and the peak at its foot.
        self.ramp_inputs, self.ramp_feet = np.array(ramps, dtype=np.intp).reshape(-1, 2).T
        numbers = {(each.input, each.holds): at for at, each in enumerate(self.all)}
        #: Each condition's negation, or 0 if no rule may say it.
        self.opposites = [numbers.get((each.input, each.possible ^ each.holds), 0) for each in self.all]

    def ramps(self, which: Indices | slice, peaks: Array) -> Array:
        feet = self.ramp_feet[which]
        ramps = self.columns[self.ramp_inputs[which]] - peaks[feet, None]
        ramps /= (peaks[feet + 1] - peaks[feet])[:, None]
        return ramps.clip(0, 1, out=ramps)

    def degrees(self, ranks: Array) -> Array:
        """Every condition's degree, as (conditions, rows)."""
        basis = np.vstack([self.fixed, self.ramps(slice(None), self.peaks.values(ranks)[0])])
        degrees = basis[self.plus] - basis[self.minus]
        degrees[self.negated] = 1 - degrees[self.negated]
        return degrees

    def variables(self, ranks: Array) -> list[Variable]:
        peaks, variables = self.peaks.values(ranks)[0], []
        for each in self.vocabularies:
            if isinstance(each, Scale):
                own, peaks = peaks[: len(each.words)], peaks[len(each.words) :]
                variables.append(partition(each.name, (each.table[0], each.table[-1]), each.words, rounded(own)))
            else:
                variables.append(each.variable)
        return variables

    def cover(self, premises: Sequence[Sequence[int]]) -> bool:
        """Whether some rule fires at every point: wherever each input has any one of its terms."""
        return _cover([{self.all[at].input: self.all[at] for at in premise if at} for premise in premises])

    def implies(self, premise: Sequence[int], other: Sequence[int]) -> bool:
        """Whether `other` holds wherever `premise` does."""
        own = {self.all[at].input: self.all[at].holds for at in premise}
        wanted = (self.all[at] for at in other if at)
        return all(each.input in own and not own[each.input] & ~each.holds for each in wanted)


def _cover(rules: list[dict[int, Condition]]) -> bool:
    """Try each term of one input in turn, and ask the same of the rules that then remain."""
    if not all(rules):
        return True
    # If an input has a term under which no condition on it holds, the rules that name it cannot be counted on.
    reach: dict[int, int] = {}
    for rule in rules:
        for at, each in rule.items():
            reach[at] = reach.get(at, each.possible) & ~each.holds
    useful = [rule for rule in rules if not any(reach[at] for at in rule)]
    if len(useful) < len(rules) or not rules:
        return bool(useful) and _cover(useful)
    at, first = next(iter(min(rules, key=len).items()))
    branches = {
        tuple(at not in rule or bool(rule[at].holds >> bit & 1) for rule in rules)
        for bit in range(first.possible.bit_length())
    }
    rests = [{other: each for other, each in rule.items() if other != at} for rule in rules]
    return all(_cover([rest for rest, holds in zip(rests, branch, strict=True) if holds]) for branch in branches)
