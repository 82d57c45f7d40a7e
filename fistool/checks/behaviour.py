"""Inputs for which no rule gives an output a value."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np

from fistool.checks.structure import Finding, numbered
from fistool.data.rows import Rows
from fistool.engine.arrays import Mask
from fistool.engine.batch import engine_for, evaluate_rows, member_blocks, pipeline_for
from fistool.engine.options import NoRule, Options
from fistool.engine.plan import upstream
from fistool.errors import excerpt
from fistool.model import FIS, Array, Clause, System, Tree, Variable
from fistool.model.conditions import CompoundRule
from fistool.model.operators import CHOOSING_DEFUZZIFIERS
from fistool.model.sampling import chosen_sampling
from fistool.model.trees import port_variable
from fistool.model.values import number_text, vector_text
from fistool.model.wiring import Port

# The input values worth trying, and which clauses hold at them.


_EVEN_POINTS = 21
_MOST_CORNERS = 2_000
#: The trial rows times the rules or the terms, whichever are more.
_PROBE_CELLS = 2**22
#: How often a search for an extreme narrows.
_REFINEMENTS = 8
#: The digits that an example is tried with, until it shows what it should.
ROUNDINGS = (2, 3, 4, 6, 17)


def telling_values(variable: Variable, even_points: int = _EVEN_POINTS) -> Array:
    """Every corner in range, and a value between each two: no term starts or ends anywhere else.

    The values between come first, since they make better examples.
    """
    low, high = variable.range
    corners = {value for term in variable.terms for value in term.corners if low < value < high}
    edges = np.unique([low, high, *sorted(corners)[:: 1 + len(corners) // _MOST_CORNERS]])
    return np.concatenate([edges[:-1] / 2 + edges[1:] / 2, edges, np.linspace(low, high, even_points)])


def spread(variables: Sequence[Variable], count: int, rng: np.random.Generator) -> Array:
    """Rows all over the variables' ranges, half of them on telling values."""
    telling = np.column_stack([rng.choice(telling_values(variable), count // 2) for variable in variables])
    low, high = np.array([variable.range for variable in variables]).T
    return np.vstack([rng.uniform(low, high, telling.shape), telling])


def rounded(rows: Array, digits: int) -> Array:
    return np.reshape([float(f"{value:.{digits}g}") for value in rows.ravel().tolist()], rows.shape)


def climb(
    measure: Callable[[Array], Array],
    rows: Array,
    heights: Array,
    bounds: tuple[Array, Array],
    tries: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """For several searches at once, the highest row and its height, by trying rows ever closer around the best so far.

    `heights` is (searches, rows), and `measure` gives (searches, tries) from (searches, tries, inputs).
    """
    (low, high), searches = bounds, np.arange(len(heights))
    heights = np.fmax(heights, -np.inf)
    best, top = rows[heights.argmax(axis=1)], heights.max(axis=1)
    for shrink in 0.4 ** np.arange(1, _REFINEMENTS + 1):
        steps = rng.normal(size=(len(best), tries, len(low))) * shrink * (high - low)
        near = np.clip(best[:, None] + steps, low, high)
        tried = np.fmax(measure(near), -np.inf)  # NaN loses to any number
        better = tried.max(axis=1) > top
        best[better], top[better] = near[searches, tried.argmax(axis=1)][better], tried.max(axis=1)[better]
    return best, top


def _has_no_dips(fis: FIS, at: int) -> bool:
    """Whether an input's clauses are all Gaussian hills, which hold throughout a range if they hold at its ends.

    Clustering gives each rule hills of its own, and to try them all at every peak takes the square of their number.
    """
    clauses = (rule.conditions[at] for rule in fis.rules if not isinstance(rule, CompoundRule))
    is_gaussian = all(term.shape == "gaussmf" for term in fis.inputs[at].terms)
    return is_gaussian and not any(clause and clause.negated for clause in clauses)


def _with_one_output(fis: FIS, at: int) -> FIS:
    rules = [rule.replace(consequent=[rule.conclusions[at]]) for rule in fis.rules]
    return fis.replace(outputs=[fis.outputs[at]], rules=rules)


class Probe:
    """Evaluates a system, and says which of its clauses hold where. Raises for one that cannot be evaluated."""

    def __init__(self, fis: FIS, samples: int | None) -> None:
        self.fis, self.samples = fis, chosen_sampling(fis.sampling, samples).samples
        self._options = Options("ignore", "nan", samples)
        engine = engine_for(fis, samples)
        self.is_or, self.weights = engine.firing.is_or, engine.firing.weights
        #: The rules whose conditions do not come apart by input. Of these, `holds` says nothing.
        self.is_compound = np.array([isinstance(rule, CompoundRule) for rule in fis.rules])
        self.low, self.high = engine.low[:, 0], engine.high[:, 0]
        #: As many rows as can be tried quickly.
        self.affordable = int(np.clip(_PROBE_CELLS // max(engine.width, engine.bank.count), 256, 4096))
        self._engine = engine
        at_both_ends = self._holds(np.column_stack([self.low, self.high]))[engine.firing.literal_of]
        self.values = [
            np.linspace(*variable.range, _EVEN_POINTS)
            if at_both_ends[:, at].all() and _has_no_dips(fis, at)
            else telling_values(variable)
            for at, variable in enumerate(fis.inputs)
        ]
        # Every input goes through its values at once, the shorter lists more than once.
        holds = self._holds(np.array([np.resize(values, max(map(len, self.values))) for values in self.values]))
        #: Per input, (values, rules): whether the rule's clause has a degree above 0, or is left out of an AND.
        self.holds = [
            np.ascontiguousarray(holds[literals, : len(values)].T)
            for literals, values in zip(engine.firing.literal_of.T, self.values, strict=True)
        ]

    def _holds(self, columns: Array) -> Mask:
        """Whether each literal has a degree above 0, as (literals, rows). `columns` is (inputs, rows)."""
        with np.errstate(all="ignore"):
            return self._engine.literals(columns)[0] > 0

    def fires(self, row: Array) -> Mask:
        """Whether each rule fires at one row."""
        with np.errstate(all="ignore"):
            return self._engine.firing.strengths(self._engine.literals(row[:, None])[0])[:, 0] > 0

    def misses_samples(self, output: int, meaning: Clause | None) -> bool:
        """Whether a Mamdani rule's conclusion is 0 at every sample point."""
        if self.fis.type == "sugeno" or meaning is None or meaning.negated:
            return False
        return not self._engine.outputs[output].aggregators[0].curves[meaning.term].any()

    def outputs(self, rows: Array) -> Array:
        """(rows, outputs), NaN where no rule gives a value."""
        return evaluate_rows(self.fis, Rows(self.fis, rows), self._options)[0]

    def output(self, rows: Array, at: int) -> Array:
        """One column of `outputs`, without the cost of the others."""
        fis = self.fis.derived(_with_one_output, at) if len(self.fis.outputs) > 1 else self.fis
        return evaluate_rows(fis, Rows(fis, rows), self._options)[0][:, 0]


def dead_rules(probe: Probe) -> Iterator[Finding]:
    fis = probe.fis
    possible = np.array([holds.any(axis=0) for holds in probe.holds])
    can_hold = np.where(probe.is_or, possible.any(axis=0), possible.all(axis=0))
    causes = {
        "a weight of 0": probe.weights == 0,
        "a condition that is 0 everywhere in the input ranges": ~(can_hold | probe.is_compound),
        "no consequent": np.array([fis.type == "mamdani" and not any(rule.conclusions) for rule in fis.rules]),
    }
    for cause, dead in causes.items():
        if dead.any():
            words, numbers = numbered(np.flatnonzero(dead).tolist())
            yield Finding("warning", "dead-rule", f"{words} can never have an effect, having {cause}", numbers)


# What the outputs can reach.


def missed_samples(probe: Probe) -> Iterator[Finding]:
    """The terms of a Mamdani output that fall between its sample points, or outside its range."""
    fis, samples = probe.fis, probe.samples
    for at, variable in enumerate(fis.outputs if fis.type == "mamdani" else ()):
        users_of = defaultdict(list)
        for position, rule in enumerate(fis.rules):
            if (meaning := rule.conclusions[at]) and not meaning.negated:
                users_of[meaning.term].append(position)
        for position, term in enumerate(variable.terms):
            if probe.misses_samples(at, Clause(position)):
                users = users_of[position]
                words, numbers = numbered(users)
                message = (
                    f"term {excerpt(term.name)} of {excerpt(variable.name)} is 0 at all {samples} sample points of"
                    f" {vector_text(variable.range)}: widen or move it"
                ) + (f", or {words} can have no effect on this output" if users else "")
                yield Finding("warning", "missed-samples", message, numbers)


def _extremes(probe: Probe, rows: Array, values: Array, output: int, rng: np.random.Generator) -> list[float]:
    """The least and the greatest value of an output. The two searches share each pass through the system."""
    signs = np.array([[-1], [1]])

    def measure(near: Array) -> Array:
        return signs * probe.output(near.reshape(-1, near.shape[2]), output).reshape(2, -1)

    _, tops = climb(measure, rows, signs * values, (probe.low, probe.high), probe.affordable // 32, rng)
    return (signs[:, 0] * tops).tolist()


def _reason(fis: FIS) -> str:
    """Why an output does not span just its range."""
    if fis.defuzz_method == "wtsum":
        return "the weighted sum of the consequents takes no account of the range"
    if fis.type == "sugeno":
        return "the output is a mean of the consequents, whatever the range says"
    if fis.defuzz_method in ("mom", "mom_first", *CHOOSING_DEFUZZIFIERS):
        return "the output lies on the peak of the strongest term"
    return (
        f"the {fis.defuzz_method} lies inside the area of the terms that fire, and only their part within the range"
        " counts; widen the range and the outer terms to reach further"
    )


def reach(probe: Probe, rows: Array, outputs: Array, rng: np.random.Generator) -> Iterator[Finding]:
    for at, variable in enumerate(probe.fis.outputs):
        if np.isnan(outputs[:, at]).all():
            continue
        least, greatest = _extremes(probe, rows, outputs[:, at], at, rng)
        low, high = variable.range
        name = excerpt(variable.name)
        message = f"{name} reaches about {least:.4g} to {greatest:.4g}, and its range is {low:g} to {high:g}"
        if max(abs(least - low), abs(greatest - high)) > (high - low) / 100:
            message += f": {_reason(probe.fis)}"
        yield Finding("note", "output-reach", message, interval=(least, greatest))


# What only shows when a tree's members work together.


_TRIAL_ROWS = 2048
#: A value may pass the end of a range by this part of its width, which is rounding.
_ROUNDING = 1e-9


def unused_members(tree: Tree) -> Iterator[Finding]:
    ports = (tree.wiring.ports[signal] for signal in upstream(tree.wiring, tree.wiring.outputs))
    used = {port.member for port in ports if port.is_output}
    for at, member in enumerate(tree.systems):
        if at not in used:
            message = "no output of the tree depends on this member, so it has no effect"
            yield Finding("warning", "unused-member", message, member=member.name)


class _Search:
    """The least and the greatest value found for some signals, over the ranges of the tree's inputs."""

    def __init__(self, tree: Tree, signals: list[int], samples: int | None) -> None:
        self._pipeline = pipeline_for(tree, samples)
        self._options = Options("ignore", "midpoint", samples)
        self._low, self._high = np.array([variable.range for variable in tree.inputs]).T
        rng, self._place = np.random.default_rng(0), {signal: at for at, signal in enumerate(signals)}
        # Each signal is searched twice, downwards and upwards. All searches share each pass through the tree.
        self._signals, self._signs = np.repeat(signals, 2), np.tile([-1, 1], len(signals))
        rows = spread(tree.inputs, _TRIAL_ROWS, rng)
        heights = self._signs[:, None] * self._all_signals(rows)[self._signals]
        tries = max(1, _TRIAL_ROWS // len(self._signals))
        self._rows, best = climb(self._heights, rows, heights, (self._low, self._high), tries, rng)
        self.ends = dict(zip(signals, (self._signs * best).reshape(-1, 2).tolist(), strict=True))
        self._ends_by_digits: dict[int, tuple[Array, Array]] = {}

    def _all_signals(self, rows: Array) -> Array:
        """Every signal's value at each row, as (signals, rows)."""
        blocks = member_blocks(self._pipeline, rows.T, 0, self._options)
        return np.vstack([rows.T, *(blocks[member][1].middles for member in sorted(blocks))])

    def _heights(self, rows: Array) -> Array:
        """What each search maximises, at rows of its own: (searches, tries) from (searches, tries, inputs)."""
        flat, signals = rows.reshape(-1, rows.shape[2]), np.repeat(self._signals, rows.shape[1])
        values = np.empty(len(flat))
        for start in range(0, len(flat), _TRIAL_ROWS):
            span = slice(start, start + _TRIAL_ROWS)
            values[span] = self._all_signals(flat[span])[signals[span], np.arange(len(flat[span]))]
        return self._signs[:, None] * values.reshape(rows.shape[:2])

    def example(self, signal: int, end: int, bound: float) -> tuple[Array, float]:
        """A row, in few digits, at which the signal passes a lower bound (end 0) or an upper one, and its value."""
        at = 2 * self._place[signal] + end
        for digits in ROUNDINGS:
            if digits not in self._ends_by_digits:
                rows = np.clip(rounded(self._rows, digits), self._low, self._high)
                self._ends_by_digits[digits] = rows, self._signs * self._heights(rows[:, None])[:, 0]
            rows, values = self._ends_by_digits[digits]
            if self._signs[at] * (values[at] - bound) > 0:
                break
        return rows[at], float(values[at])


def _beyond_range(tree: Tree, search: _Search, signal: int, target: Port) -> Iterator[Finding]:
    (low, high), (least, greatest) = port_variable(tree.systems, target).range, search.ends[signal]
    margin = _ROUNDING * (high - low)
    if not max(low - least, greatest - high) > margin:
        return
    end = int(greatest - high >= low - least)
    row, value = search.example(signal, end, (low - margin, high + margin)[end])
    causes = sorted(each for each in upstream(tree.wiring, [signal]) if each < len(row))
    place = ", ".join(f"{tree.inputs[at].name}={number_text(float(row[at]))}" for at in causes)
    source, name = tree.wiring.ports[signal], excerpt(tree.label(target))
    message = (
        f"{excerpt(tree.label(source))} reaches about {least:.4g} to {greatest:.4g}, and"
        f" {'feeds' if source.is_output else 'is shared with'} {name}, whose range is {vector_text((low, high))}:"
        f" it is {value:.6g} at {place}"
    )
    yield Finding("warning", "range-mismatch", message, example=tuple(row.tolist()), interval=(least, greatest))


def ranges(tree: Tree, samples: int | None) -> Iterator[Finding]:
    """Where a connection carries a value out of its input's range, and what the tree's later outputs reach."""
    if not tree.connections:
        return
    wiring = tree.wiring
    carried = {target: wiring.sources[target.member][target.variable] for _, target in tree.connections}
    search = _Search(tree, sorted({*carried.values(), *wiring.outputs}), samples)
    for target, signal in carried.items():
        yield from _beyond_range(tree, search, signal, target)
    for variable, signal in zip(tree.outputs, wiring.outputs, strict=True):
        if any(wiring.ports[source].is_output for source in wiring.sources[wiring.ports[signal].member]):
            least, greatest = search.ends[signal]
            message = f"in the whole tree, {excerpt(variable.name)} reaches about {least:.4g} to {greatest:.4g}"
            yield Finding("note", "output-reach", message, interval=(least, greatest))


#: Covering is a hard problem in general, so the search gives up after this many steps.
_MOST_STEPS = 300_000
_TREE_ROWS = 1024


class _SearchTooLong(Exception):
    """A gap could be neither found nor ruled out."""


def _bits(mask: Mask) -> int:
    """A set of rules as one integer, which is quick to intersect and to compare."""
    return int.from_bytes(np.packbits(mask).tobytes())


def _thinnest(values: Array, holds: Mask) -> dict[int, float]:
    """Values by the set of rules that hold there, without those where the same rules hold and more besides."""
    first: dict[int, float] = {}
    for value, row in zip(values.tolist(), holds, strict=True):
        first.setdefault(_bits(row), value)
    kept: dict[int, float] = {}
    for holding in sorted(first, key=int.bit_count):
        if not any(fewer & holding == fewer for fewer in kept):
            kept[holding] = first[holding]
    return kept


def _uncovered(probe: Probe, counted: Mask) -> list[float] | None:
    """A row at which none of the counted rules fires. Chooses one input at a time, keeping the AND rules left."""
    choices = []
    for values, holds in zip(probe.values, probe.holds, strict=True):
        # One clause is enough to fire an OR rule, so a gap can only lie where none holds.
        free = ~(holds & (counted & probe.is_or)).any(axis=1)
        choices.append(_thinnest(values[free], holds[free] & (counted & ~probe.is_or)))
    if not all(choices):
        return None
    # unconditional[k] has the rules that hold whatever the values of input k and the later ones are.
    unconditional = [-1]
    for holdings in reversed(choices):
        unconditional.insert(0, reduce(and_, holdings, unconditional[0]))

    pending: list[tuple[int, list[float]]] = [(_bits(counted & ~probe.is_or), [])]
    seen, steps = set(), 0
    while pending:
        alive, row = pending.pop()
        if alive & unconditional[len(row)]:
            continue
        if len(row) == len(choices):
            return row
        steps += len(choices[len(row)])
        if steps > _MOST_STEPS:
            raise _SearchTooLong
        for holding, value in reversed(choices[len(row)].items()):
            if (state := (len(row), hash((alive & holding).to_bytes(len(counted) // 8 + 1)))) not in seen:
                seen.add(state)
                pending.append((alive & holding, [*row, value]))
    return None


def _rounded(probe: Probe, row: Array, output: int) -> Array:
    """The same gap in the fewest digits that still show it."""
    rows = np.array([rounded(row, digits) for digits in ROUNDINGS])
    inside = ((rows >= probe.low) & (rows <= probe.high)).all(axis=1)
    return rows[np.argmax(inside & np.isnan(probe.output(rows, output)))]


def _place(system: System, row: Iterable[float]) -> str:
    return ", ".join(map("{}={}".format, system.input_names, map(number_text, row)))


def _gap(where: str, variable: Variable, no_rule: NoRule, example: tuple[float, ...]) -> Finding:
    """A gap is only a note if someone has chosen what the output is there."""
    value = f"{'the midpoint' if variable.default is None else 'its default'} {variable.fallback:g}"
    if no_rule != "midpoint":
        value = "NaN" if isinstance(no_rule, str) else number_text(no_rule)
    is_chosen = no_rule != "midpoint" or isinstance(variable.default, float)
    return Finding("note" if is_chosen else "warning", "gap", f"{where}, so it is {value} there", example=example)


def gaps(probe: Probe, rows: Array, outputs: Array, no_rule: NoRule = "midpoint") -> Iterator[Finding]:
    """For each output, a row at which it gets no value, if there is one.

    The trial `rows` and their `outputs` catch what the search cannot: strengths that round to 0, and terms that miss
    every sample.
    """
    fis = probe.fis
    counts_all = fis.defuzz_method in ("wtaver", "wtsum")
    for at, variable in enumerate(fis.outputs):
        name = excerpt(variable.name)
        concludes = np.array([counts_all or rule.conclusions[at] is not None for rule in fis.rules])
        empty = np.isnan(outputs[:, at])
        examples = rows[empty][:1]
        try:
            if not len(examples) and (found := _uncovered(probe, concludes & (probe.weights > 0) & ~probe.is_compound)):
                examples = np.array([found])
                if probe.is_compound.any() and not np.isnan(probe.output(examples, at)[0]):
                    raise _SearchTooLong  # a compound rule fills this gap, and there may be others
        except _SearchTooLong:
            message = f"there are too many cases to rule out a gap for {name}; {len(rows):,} trial rows found none"
            yield Finding("note", "gap", message)
        if len(examples) and np.isnan(probe.output(examples, at)[0]):
            example = tuple(_rounded(probe, examples[0], at).tolist())
            share = empty[: len(rows) // 2].mean()
            extent = f" (and over about {share:.0%} of the input space)" if share >= 0.01 else ""
            fired = np.flatnonzero(probe.fires(np.array(example)) & concludes).tolist()
            cause = f"no rule fires for {name}"
            if fired and all(probe.misses_samples(at, fis.rules[rule].conclusions[at]) for rule in fired):
                cause = f"the term of {name} misses every sample in each rule that fires ({numbered(fired)[0]})"
            yield _gap(f"{cause} at {_place(fis, example)}{extent}", variable, no_rule, example)


def every_gap(system: System, options: Options) -> Iterator[Finding]:
    """The gaps of a system or of a tree, when it is evaluated with these options."""
    if isinstance(system, Tree):
        yield from _tree_gaps(system, options)
        return
    probe = Probe(system, options.samples)
    rows = spread(system.inputs, probe.affordable, np.random.default_rng(0))
    yield from gaps(probe, rows, probe.outputs(rows), options.no_rule)


def _tree_gaps(tree: Tree, options: Options) -> Iterator[Finding]:
    """Trial rows go through the whole tree, since one member may carry another out of its ranges.

    A member in which they meet no gap is searched alone.
    """
    rows = spread(tree.inputs, _TREE_ROWS, np.random.default_rng(0))
    low, high = np.array([variable.range for variable in tree.inputs]).T
    rows = np.clip(rounded(rows, 4), low, high)  # for short examples
    lenient = Options("clip" if options.out_of_range == "clip" else "ignore", "midpoint", options.samples)
    for at, (_, block) in member_blocks(pipeline_for(tree, options.samples), rows.T, 0, lenient).items():
        member = tree.systems[at]
        if block.unfired is None or not block.unfired.any():
            for each in every_gap(member, options):
                yield replace(each, message=f"if the tree takes {excerpt(member.name)} that far, {each.message}")
            continue
        for variable, unfired in zip(member.outputs, block.unfired, strict=True):
            if unfired.any():
                example, name = tuple(rows[unfired][0].tolist()), excerpt(f"{member.name}/{variable.name}")
                yield _gap(f"no rule fires for {name} at {_place(tree, example)}", variable, options.no_rule, example)
