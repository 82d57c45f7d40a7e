"""The problem that `learn` solves: the checked rows, each input's terms, and the conditions that rules may have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fistool.data.categories import NO_LABEL, Labels, class_positions, coded, coded_numbers, holds_categories
from fistool.data.columns import distinct, find_columns
from fistool.data.frames import Frame, floats, require_paired
from fistool.engine.arrays import Indices, Mask
from fistool.engine.evaluation import strengths
from fistool.errors import DataError, FistoolError, GapError, ModelError, counted, excerpt, listing, suggestion, warn
from fistool.model import FIS, Array, Clause, Rule, Term, Variable, sugeno
from fistool.model.categories import MISSING, categories, category_input, class_output, label_of, number_in, plain_codes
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

    def __init__(self, tables: Sequence[Array], counts: Sequence[int]) -> None:
        owners = np.repeat(np.arange(len(counts)), counts)
        position = np.concatenate([np.zeros(0), *map(np.arange, counts)])
        last = np.array(counts, dtype=float)[owners] - 1
        even, spacing = position / last, 1 / last
        inward = np.select([position == 0, position == last], [1, -1])
        self.low = np.maximum(even - spacing * np.where(inward, 0.85, _STRAY), 0)
        self.high = np.minimum(even + spacing * np.where(inward, 0.85, _STRAY), 1)
        #: Where each peak starts, and toward which it is drawn.
        self.start = even + 0.2 * spacing * inward
        #: The ranks that make the outer words as narrow as they may be.
        self.outermost = np.select([even < 0.5, even > 0.5], [self.low, self.high], 0.5)
        # With this taken off, valid ranks never fall, not even from one variable to the next. So one pass orders all.
        self._slope = position * spacing * _NEAREST - 2.0 * owners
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


def rounded(peaks: Array, further_digits: int = 0) -> list[float]:
    """Each peak with as few digits as keep it within a thirtieth of the way to its neighbours, and so many more."""
    gaps = np.diff(peaks)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    digits = np.ceil(-np.log10(nearest / 15)) + further_digits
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
    degrees: Array | Mask
    #: A bit for each case that the input can be in, and for each of those terms the bits under which it holds.
    possible: int
    holds: Sequence[int]
    #: The terms that rules may put "not" before.
    negated: Sequence[int]


#: The terms of every input.
Vocabulary = list[LearntTerms | FixedTerms]


def _category_terms(variable: Variable, column: Array) -> FixedTerms:
    """An input of categories, and of any sets of them. No term is negated if that would only name another."""
    codes = np.array(list(categories(variable).values()))
    places, members = np.searchsorted(codes, column), term_degrees(variable, codes, {})
    counts = np.bincount(places, minlength=len(codes))
    named = sorted(at for at in np.argsort(-counts, kind="stable")[:_MOST_NAMED].tolist() if counts[at] >= _FEWEST_ROWS)
    sets = [at for at in range(len(codes), len(members)) if np.isin(members[at], [0, 1]).all()]
    negated = (
        [] if len(named) == len(codes) == 2 else [at for at in named if not sets or variable.terms[at].name == MISSING]
    )
    holds = [sum(1 << bit for bit in np.flatnonzero(members[at] >= 0.5).tolist()) for at in named + sets]
    degrees = (members[named + sets] >= 0.5)[:, places]
    return FixedTerms(variable, named + sets, degrees, (1 << len(codes)) - 1, holds, negated)


def _ordered_input(name: str, order: Sequence[str], has_gaps: bool) -> Variable:
    """An input of categories, with a further term for each run of them that starts at the first or ends at the last."""
    order = [label for label in order if label != MISSING]
    codes = plain_codes([*order, MISSING] if has_gaps else order)
    variable, edges = category_input(name, codes), [min(codes.values()) - 1, *codes.values(), max(codes.values()) + 1]
    cuts = np.unique(np.linspace(1, len(order) - 1, _MOST_NAMED).round().astype(int)).tolist()
    runs = [run for cut in cuts for run in (order[:cut], order[cut:]) if 1 < len(run) < len(order)]
    terms = []
    for run, label in zip(runs, distinct([f"{run[0]} to {run[-1]}" for run in runs], list(codes)), strict=True):
        first, last = (edges.index(end(codes[each] for each in run)) for end in (min, max))
        if last - first + 1 == len(run):  # a number keeps its own code, which may lie out of order
            terms.append(Term(label, "trapmf", [edges[first - 1], edges[first], edges[last], edges[last + 1]]))
    return replace(variable, terms=(*variable.terms, *terms))


class Condition(NamedTuple):
    """One input is, or is not, one of its terms."""

    input: int
    clause: Clause
    #: A bit for each of the input's words or categories under which the condition holds, and the same for all.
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
                possible, holds = (1 << count) - 1, [1 << term for term in terms]
            else:
                terms = {term: (fixed + step, 0) for step, term in enumerate(each.named)}
                fixed += len(terms)
                negated, possible, holds = each.negated, each.possible, list(each.holds)
            for bits, (term, pair) in zip(holds, terms.items(), strict=True):
                self.all.append(Condition(at, Clause(term), bits, possible))
                ends.append(pair)
                if term in negated:
                    self.all.append(Condition(at, Clause(term, True), possible ^ bits, possible))
                    ends.append(pair)
        #: For each condition, the row of the basis that it adds and the row that it takes off.
        self.plus, self.minus = np.array(ends).T
        self.negated = np.array([each.clause.negated for each in self.all])
        self.inputs = np.array([each.input for each in self.all])
        #: For each ramp, its input and the peak at its foot.
        self.ramp_inputs, self.ramp_feet = np.array(ramps, dtype=np.intp).reshape(-1, 2).T
        numbers = {(each.input, each.holds): at for at, each in enumerate(self.all)}
        opposites = [numbers.get((each.input, each.possible ^ each.holds), 0) for each in self.all]
        #: Sets of conditions that divide an input among them: one and its opposite, or all the input's terms.
        self.divisions = [[at, opposite] for at, opposite in enumerate(opposites) if at < opposite]
        for at, possible in {each.input: each.possible for each in self.all[1:]}.items():
            singles = [numbers.get((at, 1 << bit), 0) for bit in range(possible.bit_length())]
            if len(singles) > 2 and all(singles):
                self.divisions.append(singles)

    def ramps(self, which: Indices | slice, peaks: Array) -> Array:
        feet = self.ramp_feet[which]
        ramps = self.columns[self.ramp_inputs[which]] - peaks[feet, None]
        ramps /= (peaks[feet + 1] - peaks[feet])[:, None]
        return ramps.clip(0, 1, out=ramps)

    def degrees(self, peaks: Array) -> Array:
        """Every condition's degree, as (conditions, rows)."""
        basis = np.vstack([self.fixed, self.ramps(slice(None), peaks)])
        degrees = basis[self.plus] - basis[self.minus]
        degrees[self.negated] = 1 - degrees[self.negated]
        return degrees

    def rounded_peaks(self, ranks: Array, further_digits: int) -> Array:
        counts = [len(each.words) for each in self.vocabulary if isinstance(each, LearntTerms)]
        by_input = np.split(self.peaks.values(ranks)[0], np.cumsum(counts, dtype=int))[:-1]
        return np.array([peak for own in by_input for peak in rounded(own, further_digits)])

    def variables(self, peaks: Array) -> list[Variable]:
        variables = []
        for each in self.vocabulary:
            if isinstance(each, LearntTerms):
                own, peaks = peaks[: len(each.words)].tolist(), peaks[len(each.words) :]
                variables.append(partition(each.name, (each.table[0], each.table[-1]), each.words, own))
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
    # A further bit stands for the values at which none of the terms holds.
    possible, holds = (1 << (count if is_complete else count + 1)) - 1, [1 << term for term in range(count)]
    return FixedTerms(
        variable, range(count), degrees, possible, holds, () if is_pair else outermost[:1] + outermost[-1:]
    )


def _default_words(inputs: int, class_sizes: np.ndarray) -> list[list[str]]:
    """The lists of words to try for an input of which nothing is said. A target of numbers has no `class_sizes`.

    The first is low, medium and high, unless the inputs are too few to tell the classes apart with three words each.
    A rare class, or a target's extremes, may fill too little of such a word for a true rule, so five are tried as well.
    """
    count = next((count for count in (3, 5) if count**inputs >= len(class_sizes)), 7)
    has_rare = not len(class_sizes) or class_sizes.min() < class_sizes.sum() / max(1 / _RARE, 2 * len(class_sizes))
    return [level_names(3), level_names(5)] if count == 3 and has_rare else [level_names(count)]


def _input_terms(
    name: str,
    column: Array,
    codes: Mapping[str, float],
    spec: TermSpec,
    default: list[str],
    functions: Mapping[str, Any],
) -> LearntTerms | FixedTerms:
    """One input's terms. `codes` are those of its categories, and `default` are its words if the user gave none."""
    if isinstance(spec, Variable) and categories(spec):
        return _category_terms(spec, column)
    values = np.unique(column)
    if isinstance(spec, Variable) and spec.terms:
        return _fixed_terms(spec, column, functions)
    if isinstance(spec, Variable) or np.ptp(values) <= 1e-12 * abs(values[0]):
        unused = spec if isinstance(spec, Variable) else Variable(name, values[[0, -1]])
        return FixedTerms(unused, [], np.zeros((0, len(column)), bool), 1, (), ())
    if codes:
        return _category_terms(category_input(name, codes), column)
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
    #: The positions of the inputs that were given a term for each run of their ordered categories.
    ordered: Sequence[int]
    #: How much each row counts, by its own weight and by its class's.
    weights: Array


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


def _complete_rows(X: Frame, y: Frame, weights: Any) -> tuple[Frame, Frame, Any]:
    """The rows that have a target and all their numbers. A gap among categories is a category, and stays."""
    require_paired({"X": X, "y": y, "sample_weight": weights})
    rows, target = X.shape[0], y.columns()[0]
    if len(target) != rows or np.shape(weights) not in ((), (rows,)):
        return X, y, weights  # the dataset says what is wrong
    is_kept = (
        Labels.of(target).positions != NO_LABEL if holds_categories(target, "y") else np.isfinite(floats(target, "y"))
    )
    for at, (column, heading) in enumerate(zip(X.columns(), X.headings, strict=True)):
        if not holds_categories(column, name := f"input{at + 1}" if heading is None else str(heading)):
            is_kept &= np.isfinite(floats(column, name))
    if not is_kept.all():
        count, first = counted(rows - int(is_kept.sum()), "row"), is_kept.argmin()
        warn(f"left out {count} with a missing or infinite value, the first in row {first} (counting from 0)")
    return X.take(is_kept), y.take(is_kept), np.asarray(weights)[is_kept] if np.ndim(weights) else weights


def _row_weights(sample: Sample, class_weight: Any) -> Array:
    """Each row's weight times that of its class, which `class_weight` gives as it does in scikit-learn."""
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    if class_weight is None:
        return weights
    if not sample.classes:
        name = excerpt(sample.output_names[0])
        raise FistoolError(
            f"class_weight is for classes, but {name} is taken as numbers", advice="give {task:classification}"
        )
    codes = sample.classes[0]
    classes = class_positions(sample.targets[0], codes)
    if isinstance(class_weight, str) and class_weight == "balanced":
        return weights / np.bincount(classes, weights)[classes]
    if not isinstance(class_weight, Mapping) or not all(
        isinstance(each, Real) and 0 < float(each) < np.inf for each in class_weight.values()
    ):
        raise FistoolError(
            f"class_weight: expected 'balanced', or a number above 0 for each class, found {excerpt(class_weight)}"
        )
    factors = np.ones(len(codes))
    factors[class_positions(coded(list(class_weight), codes, sample.output_names[0]), codes)] = [*class_weight.values()]
    return weights * factors[classes]


def _category_orders(sample: Sample, X: Frame, specs: Sequence[TermSpec], is_named: bool) -> dict[int, list[str]]:
    """The order of each input's categories, where the option `terms` or a pandas column gives one."""
    orders, columns = {}, X.columns()
    for at in sample.categories:
        spec, dtype = specs[at], columns[at].dtype
        if is_named and isinstance(spec, list):
            orders[at] = list(map(label_of, spec))
        elif getattr(dtype, "ordered", False) and not isinstance(spec, Variable):
            orders[at] = list(map(label_of, dtype.categories))
    return orders


def problem_of(
    X: Any,
    y: Any,
    terms: Any,
    task: str | None,
    input_names: Any,
    output_name: Any,
    *,
    sample_weight: Any,
    class_weight: Any,
    missing: str,
) -> LearningProblem:
    """Check the arguments of `learn`, and choose each input's terms."""
    X, y, start = Frame.of(X, "X"), Frame.of(y, "y"), terms if isinstance(terms, FIS) else None
    if start is not None:
        if input_names is not None or output_name is not None:
            raise FistoolError("the system in terms has its own names, so leave out input_names and output_names")
        _require_learnable(start)
        input_names, output_name = start.input_names, start.output_names
        X = X.select(input_names)
        if task is None:
            has_classes = categories(start.outputs[0]) or holds_categories(y.columns()[0], output_name[0])
            task = "classification" if has_classes else "regression"
    if y.width > 1:
        raise DataError("y: expected one column, found several; learn the rules for each target in turn")
    if missing == "drop":
        X, y, sample_weight = _complete_rows(X, y, sample_weight)
    try:
        sample = Sample.new(X, y, input_names, output_name, least=2, categorical=True, task=task, weights=sample_weight)
    except GapError as error:
        error.advice = "{fistool.learn} leaves them out if you give {missing:drop}"
        raise
    weights = _row_weights(sample, class_weight)
    names, classes = [*sample.input_names, *sample.output_names], None
    if sample.classes:
        if len(present := [label for label, code in sample.classes[0].items() if code in sample.targets]) < 2:
            raise DataError(f"expected two classes or more, found one class: {listing(present)}")
        has_own = start is not None and categories(start.outputs[0])
        classes = start.outputs[0] if start and has_own else class_output(names[-1], sample.classes[0])
        sample = sample.recoded(classes={0: categories(classes)})
    if np.ptp(sample.targets) <= 1e-12 * abs(sample.targets[0, 0]):
        raise DataError(f"{excerpt(names[-1])} is {sample.targets[0, 0]:g} in every row, so there is nothing to learn")
    specs = [*start.inputs, *start.outputs] if start else _term_specs(terms, names, [*sample.inputs, *sample.targets])
    orders = _category_orders(sample, X, specs, _by_variable(terms) is not None)
    for at, order in orders.items():
        specs[at] = _ordered_input(names[at], order, MISSING in sample.categories[at])
    for at, (column, spec) in enumerate(zip(sample.inputs, specs, strict=False)):
        if isinstance(spec, Variable):
            column[:] = _recoded(column, sample.categories.get(at, {}), spec)
            if np.isnan(column).any():
                raise DataError(f"{excerpt(spec.name)} has gaps, and no category {MISSING!r}; drop those rows")
    vocabularies = _vocabularies(sample, specs, start.functions if start else {})
    return LearningProblem(sample, vocabularies, classes, specs[-1], start, list(orders), weights)


def _require_learnable(fis: FIS) -> None:
    require_complete(fis)
    if fis.is_type2 or len(fis.outputs) > 1:
        found = "a type-2 system: convert it with fistool.to_type1" if fis.is_type2 else f"{len(fis.outputs)} outputs"
        raise ModelError(f"terms: expected a type-1 system with one output, found {found}")
