"""The problem that `learn` solves: the checked rows, each input's terms, and the conditions that rules may have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fistool.data.categories import coded, coded_numbers, holds_categories
from fistool.data.columns import find_columns
from fistool.data.frames import Frame
from fistool.engine.arrays import Indices
from fistool.engine.evaluation import strengths
from fistool.errors import DataError, FistoolError, ModelError, excerpt, listing, suggestion
from fistool.model import FIS, Array, Clause, Rule, Term, Variable, sugeno
from fistool.model.categories import MISSING, categories, category_input, class_output, number_in
from fistool.model.shapes import level_names
from fistool.model.system import require_complete
from fistool.training.sample import Sample

#: A peak's place is a rank from 0 to 1, which a table of this many steps turns into a value.
_STEPS = 12
#: How far a peak may stray from its even rank, and how near to the next it may come, as parts of the even spacing.
_STRAY, _NEAREST = 0.5, 0.25
#: A term that holds fewer rows is named in no rule.
_FEWEST_ROWS = 2
#: Of an input's categories, rules name only the commonest.
_MOST_NAMED = 40
_MOST_TERMS = 15
#: A class is rare if it has under half its even share of the rows, and under this share, which is the least that one
#: of three words can cover.
_RARE = 1 / 8

#: What the user gave for one variable: None, the names of its terms, or a Variable.
TermSpec = list[str] | Variable | None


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
        inward = np.select([position == 0, position == last], [1, -1])
        self.low = np.maximum(even - spacing * np.where(inward, 0.85, _STRAY), 0)
        self.high = np.minimum(even + spacing * np.where(inward, 0.85, _STRAY), 1)
        #: Where each peak starts, and toward which it is drawn.
        self.start = even + 0.2 * spacing * inward
        # With this taken off, valid ranks never fall, not even from one variable to the next. So one pass orders all.
        self._slope = position * spacing * nearest - 2.0 * owners
        self._tables, self._starts = np.concatenate([np.zeros(0), *tables]), owners * (_STEPS + 1)

    def projected(self, ranks: Array) -> Array:
        """The nearest ranks that are in order and within bounds."""
        level = ranks.clip(self.low, self.high) - self._slope
        ordered = (np.maximum.accumulate(level) + np.minimum.accumulate(level[::-1])[::-1]) / 2
        return (ordered + self._slope).clip(0, 1)

    def values(self, ranks: Array) -> tuple[Array, Array]:
        """Where the peaks lie, and their derivatives by their ranks."""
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
class LearntTerms:
    """An input whose words are known, and whose peaks are to be learnt."""

    name: str
    words: Sequence[str]
    table: Array


class FixedTerms(NamedTuple):
    """An input whose terms stay as they are."""

    variable: Variable
    #: The terms that rules may name, and (those terms, rows), their degrees.
    named: Sequence[int]
    degrees: Array
    #: Whether one of those terms holds at every value.
    is_complete: bool
    #: The terms that rules may put "not" before.
    negated: Sequence[int]


#: The terms of every input.
Vocabulary = list[LearntTerms | FixedTerms]


def _category_terms(variable: Variable, codes: Sequence[float], column: Array) -> FixedTerms:
    """An input of categories. Of just two, neither is negated, since that would only name the other."""
    counts = np.bincount(np.searchsorted(codes, column), minlength=len(codes))
    named = sorted(at for at in np.argsort(-counts, kind="stable")[:_MOST_NAMED].tolist() if counts[at] >= _FEWEST_ROWS)
    degrees = column == np.array(codes)[named, None]
    return FixedTerms(
        variable, named, degrees, len(named) == len(codes), () if len(named) == len(codes) == 2 else named
    )


class Condition(NamedTuple):
    """One input is, or is not, one of its terms."""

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

    def __init__(self, vocabulary: Vocabulary, columns: Array, rows: Indices) -> None:
        self.vocabulary, self.columns = vocabulary, columns.take(rows, axis=1)
        scales = [each for each in vocabulary if isinstance(each, LearntTerms)]
        self.peaks = Peaks([each.table for each in scales], [len(each.words) for each in scales])
        given = [each.degrees[:, rows] for each in vocabulary if isinstance(each, FixedTerms)]
        self.fixed = np.vstack([np.zeros(len(rows), bool), np.ones(len(rows), bool), *given])
        self.all, ends, ramps = [Condition(-1, Clause(0), 1, 1)], [(1, 0)], list[tuple[int, int]]()
        fixed, peak = 2, 0
        for at, each in enumerate(vocabulary):
            if isinstance(each, LearntTerms):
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
                # A further bit stands for the values at which none of the terms holds.
                possible = (1 << (len(terms) if each.is_complete else len(terms) + 1)) - 1
            for bit, (term, pair) in enumerate(terms.items()):
                self.all.append(Condition(at, Clause(term), 1 << bit, possible))
                ends.append(pair)
                if term in negated:
                    self.all.append(Condition(at, Clause(term, True), possible ^ (1 << bit), possible))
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
        for each in self.vocabulary:
            if isinstance(each, LearntTerms):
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


def _term_spec(name: str, given: Any, column: Array) -> TermSpec:
    label = f"terms of {excerpt(name)}"
    if given is None:
        return None
    if isinstance(given, Variable):
        return replace(given, name=name)
    is_count = isinstance(given, Integral) and not isinstance(given, bool)
    if not is_count and (isinstance(given, str) or not isinstance(given, Iterable)):
        raise FistoolError(
            f"{label}: expected a count, a list of words or of terms, or a Variable, found {excerpt(given)}"
        )
    items = [] if is_count else list(given)
    if items and not all(isinstance(each, str) for each in items):
        return Variable(name, (column.min(), column.max()), items)
    count = int(given) if is_count else len(items)
    if not 2 <= count <= _MOST_TERMS or len(set(items)) < len(items):
        raise FistoolError(f"{label}: expected from 2 to {_MOST_TERMS} different terms, found {excerpt(given)}")
    return items or level_names(count)


def _by_variable(terms: Any) -> Mapping[str, Any] | None:
    """The terms by their variable's name, unless they are meant for every input."""
    terms = [terms] if isinstance(terms, Variable) else terms
    if isinstance(terms, list | tuple) and terms and all(isinstance(each, Variable) for each in terms):
        return {each.name: each for each in terms}
    return terms if isinstance(terms, Mapping) else None


def _term_specs(terms: Any, names: Sequence[str], columns: Sequence[Array]) -> list[TermSpec]:
    """What the option `terms` says of each input, and then of the output."""
    if (named := _by_variable(terms)) is None:
        return [*(_term_spec(name, terms, column) for name, column in zip(names[:-1], columns, strict=False)), None]
    found: list[TermSpec] = [None] * len(names)
    for (name, given), at in zip(named.items(), find_columns(list(named), names), strict=True):
        if at is None:
            raise DataError(
                f"terms: no column is called {excerpt(name)}{suggestion(name, names)}; found {listing(names)}"
            )
        found[at] = _term_spec(names[at], given, columns[at])
    return found


def term_degrees(variable: Variable, values: Array, functions: Mapping[str, Any]) -> Array:
    """Each term's degree at each value, as (terms, values)."""
    if any(term.lower_lag for term in variable.terms):
        raise ModelError(f"{excerpt(variable.name)} has type-2 terms: learn the rules with fistool.to_type1(fis)")
    rules = [Rule([number], [1]) for number in range(1, len(variable.terms) + 1)]
    probe = sugeno([variable], [Variable("", (0, 1), [Term("", "constant", 0)])], rules, functions=functions)
    return strengths(probe, values[:, None], out_of_range="ignore").T


def _fixed_terms(variable: Variable, column: Array, functions: Mapping[str, Any]) -> FixedTerms:
    """Terms that do not move. Rules may negate only the outer ones, and neither of two that sum to 1."""
    count, degrees = len(variable.terms), term_degrees(variable, column, functions)
    # Where terms only touch, the gap is at one of their corners.
    corners = np.clip([each for term in variable.terms for each in term.params], *variable.range)
    everywhere = term_degrees(variable, np.append(np.linspace(*variable.range, 201), corners), functions)
    is_complete = min(everywhere.max(axis=0).min(), degrees.max(axis=0).min()) > 1e-6
    is_pair = count == 2 and is_complete and np.allclose(degrees.sum(axis=0), 1)
    places = degrees @ column / (degrees.sum(axis=1) + 1e-300)
    outermost = sorted(np.flatnonzero(degrees.any(axis=1)).tolist(), key=places.__getitem__)
    return FixedTerms(variable, range(count), degrees, is_complete, () if is_pair else outermost[:1] + outermost[-1:])


def _default_words(inputs: int, class_sizes: np.ndarray) -> list[list[str]]:
    """The lists of words to try for an input of which nothing is said. A target of numbers has no `class_sizes`.

    The first is low, medium and high, unless the inputs are too few to tell the classes apart with three words each.
    A rare class may fill too little of any such word for a rule about it to be true, so then five are tried as well.
    """
    count = next((count for count in (3, 5) if count**inputs >= len(class_sizes)), 7)
    is_rare = count == 3 and (class_sizes < class_sizes.sum() / max(1 / _RARE, 2 * len(class_sizes))).any()
    return [level_names(3), level_names(5)] if is_rare else [level_names(count)]


def _input_terms(
    name: str,
    column: Array,
    codes: Mapping[str, float],
    spec: TermSpec,
    default: list[str],
    functions: Mapping[str, Any],
) -> LearntTerms | FixedTerms:
    """One input's terms. `codes` are those of its categories, and `default` are its words if the user gave none."""
    if isinstance(spec, Variable) and (own := categories(spec)):
        return _category_terms(spec, list(own.values()), column)
    values = np.unique(column)
    if isinstance(spec, Variable) and spec.terms:
        return _fixed_terms(spec, column, functions)
    if isinstance(spec, Variable) or np.ptp(values) <= 1e-12 * abs(values[0]):
        unused = spec if isinstance(spec, Variable) else Variable(name, values[[0, -1]])
        return FixedTerms(unused, [], np.zeros((0, len(column)), bool), False, ())
    if codes:
        return _category_terms(category_input(name, codes), sorted(codes.values()), column)
    words = spec or default
    if len(words) > len(values) and words == level_names(len(words)):
        words = ["no", "yes"] if values.tolist() == [0, 1] else level_names(len(values))
    if len(words) != len(values):
        return LearntTerms(name, words, rank_table(column))
    return _fixed_terms(partition(name, (values[0], values[-1]), words, values.tolist()), column, functions)


@dataclass(frozen=True)
class LearningProblem:
    sample: Sample
    #: The rules are sought once with each of these, and the best are kept.
    vocabularies: list[Vocabulary]
    #: For classes, their variable; the sample's targets are then its codes.
    classes: Variable | None
    #: What the user said of the output's terms.
    output: TermSpec
    #: The user's system, if only its rules are to be learnt.
    start: FIS | None


def _recoded(values: Array, codes: Mapping[str, float], variable: Variable) -> Array:
    """A column of numbers, or of these codes, as a variable that has its own terms takes it."""
    own = categories(variable)
    if own and not codes:
        found = coded_numbers(values, own)
        coded(values[~np.isin(found, list(own.values()))], own, variable.name)  # names the first that is unknown
        return found
    if own:
        return coded(list(codes), own, variable.name)[np.searchsorted(list(codes.values()), values)]
    if words := [label for label, code in codes.items() if number_in(label) != code]:
        raise DataError(f"the terms of {excerpt(variable.name)} are for numbers, but its column holds {listing(words)}")
    return values


def _vocabularies(sample: Sample, specs: Sequence[TermSpec], functions: Mapping[str, Any]) -> list[Vocabulary]:
    sizes = np.unique(sample.targets, return_counts=True)[1] if sample.classes else np.zeros(0)
    inputs, vocabularies = list(enumerate(zip(sample.input_names, sample.inputs, strict=True))), []
    for default in _default_words(len(inputs), sizes):
        vocabulary = [
            _input_terms(name, own, sample.categories.get(at, {}), specs[at], default, functions)
            for at, (name, own) in inputs
        ]
        vocabularies.append(vocabulary)
        if not any(isinstance(each, LearntTerms) and not spec for each, spec in zip(vocabulary, specs, strict=False)):
            break  # no input takes the default words, so others would change nothing
    return vocabularies


def problem_of(X: Any, y: Any, terms: Any, task: str | None, input_names: Any, output_name: Any) -> LearningProblem:
    """Check the arguments of `learn`, and choose each input's terms."""
    y, start = Frame.of(y, "y"), terms if isinstance(terms, FIS) else None
    if start is not None:
        if input_names is not None or output_name is not None:
            raise FistoolError("the system in terms has its own names, so leave out input_names and output_names")
        _require_learnable(start)
        input_names, output_name = start.input_names, start.output_names
        X = Frame.of(X, "X").select(input_names)
        if task is None:
            has_classes = categories(start.outputs[0]) or holds_categories(y.columns()[0], output_name[0])
            task = "classification" if has_classes else "regression"
    if y.width > 1:
        raise DataError("y: expected one column, found several; learn the rules for each target in turn")
    sample = Sample.new(X, y, input_names, output_name, least=2, categorical=True, task=task)
    names, classes = [*sample.input_names, *sample.output_names], None
    if sample.classes:
        if len(sample.classes[0]) < 2:
            raise DataError(f"expected two classes or more, found one class: {listing(sample.classes[0])}")
        has_own = start is not None and categories(start.outputs[0])
        classes = start.outputs[0] if start and has_own else class_output(names[-1], sample.classes[0])
        sample = sample.recoded(classes={0: categories(classes)})
    if np.ptp(sample.targets) <= 1e-12 * abs(sample.targets[0, 0]):
        raise DataError(f"{excerpt(names[-1])} is {sample.targets[0, 0]:g} in every row, so there is nothing to learn")
    specs = [*start.inputs, *start.outputs] if start else _term_specs(terms, names, [*sample.inputs, *sample.targets])
    for at, (column, spec) in enumerate(zip(sample.inputs, specs, strict=False)):
        if isinstance(spec, Variable):
            column[:] = _recoded(column, sample.categories.get(at, {}), spec)
            if np.isnan(column).any():
                raise DataError(f"{excerpt(spec.name)} has gaps, and no category {MISSING!r}; drop those rows")
    vocabularies = _vocabularies(sample, specs, start.functions if start else {})
    return LearningProblem(sample, vocabularies, classes, specs[-1], start)


def _require_learnable(fis: FIS) -> None:
    require_complete(fis)
    if fis.is_type2 or len(fis.outputs) > 1:
        found = "a type-2 system: convert it with fistool.to_type1" if fis.is_type2 else f"{len(fis.outputs)} outputs"
        raise ModelError(f"terms: expected a type-1 system with one output, found {found}")
