"""The checks that evaluate a system: gaps, rules that cannot fire, and the values that each output reaches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial, reduce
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

_EVEN_POINTS = 21
_MOST_CORNERS = 2_000
#: The most trial rows times rules or terms, whichever are more.
_TRIAL_CELLS = 2**22
_TREE_TRIAL_ROWS = 2048
#: The step size in each round of the search for an extreme, as a part of each input's range.
_STEP_SIZES = 0.4 ** np.arange(1, 9)
#: An example is shown with the first of these numbers of digits at which it still holds.
_DIGITS = (2, 3, 4, 6, 17)
#: Deciding whether rules cover a space is NP-hard, so the search for a gap gives up after this many steps.
_MOST_STEPS = 300_000


def critical_values(variable: Variable, even_points: int = _EVEN_POINTS) -> Array:
    """Every corner of a term within the range, a value between each two corners, and some evenly spaced values.

    The values between come first, since they make better examples.
    """
    low, high = variable.range
    corners = {value for term in variable.terms for value in term.corners if low < value < high}
    edges = np.unique([low, high, *sorted(corners)[:: 1 + len(corners) // _MOST_CORNERS]])
    return np.concatenate([edges[:-1] / 2 + edges[1:] / 2, edges, np.linspace(low, high, even_points)])


def trial_rows(system: System, count: int, rng: np.random.Generator) -> Array:
    """Random rows within the inputs' ranges. The first half are uniform, and the rest lie on critical values."""
    critical = np.column_stack([rng.choice(critical_values(variable), count // 2) for variable in system.inputs])
    return np.vstack([rng.uniform(*_bounds(system), critical.shape), critical])


def _bounds(system: System) -> tuple[Array, Array]:
    low, high = np.array([variable.range for variable in system.inputs]).T
    return low, high


def _rounded(rows: Array, digits: int) -> Array:
    return np.reshape([float(f"{value:.{digits}g}") for value in rows.ravel().tolist()], rows.shape)


def maximise(
    function: Callable[[Array], Array],
    rows: Array,
    values: Array,
    bounds: tuple[Array, Array],
    step_sizes: Iterable[Array],
    rng: np.random.Generator,
    *,
    tries: int,
    parents: int = 1,
) -> tuple[Array, Array]:
    """The row at which each column of `function(rows)` is greatest, and its value there, by a local random search.

    The search starts from `rows`, whose `values` are known. Each round keeps the best `parents` rows of each column,
    and takes `tries` random steps from each. `step_sizes` has the steps' size along each input, for each round.
    """
    values = np.fmax(values, -np.inf)  # NaN loses to any number
    for step_size in step_sizes:
        best = np.unique(np.argpartition(values, -parents, axis=0)[-parents:])
        near = np.repeat(rows[best], tries, axis=0)
        # Some inputs stay as they are, since a maximum often lies on an edge.
        steps = rng.normal(size=near.shape) * (rng.random(near.shape) < 0.7)
        near = np.clip(near + steps * step_size, *bounds)
        rows = np.vstack([rows[best], near])
        values = np.vstack([values[best], np.fmax(function(near), -np.inf)])
    return rows[values.argmax(axis=0)], values.max(axis=0)


def _extremes(
    system: System, function: Callable[[Array], Array], rows: Array, values: Array, rng: np.random.Generator, tries: int
) -> tuple[Array, Array]:
    """Where each column of `function` is least and greatest, (2, columns, inputs), and those values, (2, columns)."""

    def both_signs(found: Array) -> Array:
        return np.hstack([-found, found])

    low, high = _bounds(system)
    step_sizes = np.outer(_STEP_SIZES, high - low)
    rows, values = maximise(
        lambda near: both_signs(function(near)), rows, both_signs(values), (low, high), step_sizes, rng, tries=tries
    )
    return rows.reshape(2, -1, len(low)), values.reshape(2, -1) * [[-1], [1]]


def _is_unimodal(fis: FIS, at: int) -> bool:
    """Whether an input's clauses are all plain Gaussians, which hold throughout a range if they hold at its ends.

    Clustering gives each rule terms of its own, and trying them all at every peak would take quadratic time.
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
        #: The rules with a compound condition, for which `holds` has no meaning.
        self.is_compound = np.array([isinstance(rule, CompoundRule) for rule in fis.rules])
        #: As many rows as can be tried quickly.
        self.trial_count = int(np.clip(_TRIAL_CELLS // max(engine.width, engine.bank.count), 256, 4096))
        self._engine = engine
        at_both_ends = self._holds(np.column_stack(_bounds(fis)))[engine.firing.literal_of]
        #: Per input, the values to try.
        self.values = [
            np.linspace(*variable.range, _EVEN_POINTS)
            if at_both_ends[:, at].all() and _is_unimodal(fis, at)
            else critical_values(variable)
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

    def misses_samples(self, output: int, clause: Clause | None) -> bool:
        """Whether a Mamdani rule's conclusion is 0 at every sample point."""
        if self.fis.type == "sugeno" or clause is None or clause.negated:
            return False
        return not self._engine.outputs[output].aggregators[0].curves[clause.term].any()

    def outputs(self, rows: Array) -> Array:
        """(rows, outputs), NaN where no rule gives a value."""
        return evaluate_rows(self.fis, Rows(self.fis, rows), self._options)[0]

    def output(self, rows: Array, at: int) -> Array:
        """One column of `outputs`, as (rows, 1), without the cost of the others."""
        fis = self.fis.derived(_with_one_output, at) if len(self.fis.outputs) > 1 else self.fis
        return evaluate_rows(fis, Rows(fis, rows), self._options)[0]


def dead_rules(probe: Probe) -> Iterator[Finding]:
    """The rules that can never change an output."""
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


def missed_samples(probe: Probe) -> Iterator[Finding]:
    """The terms of a Mamdani output that fall between its sample points, or outside its range."""
    fis, samples = probe.fis, probe.samples
    for at, variable in enumerate(fis.outputs):
        users_of = defaultdict(list)
        for position, rule in enumerate(fis.rules):
            if (clause := rule.conclusions[at]) and not clause.negated:
                users_of[clause.term].append(position)
        for position, term in enumerate(variable.terms):
            if probe.misses_samples(at, Clause(position)):
                users = users_of[position]
                words, numbers = numbered(users)
                message = (
                    f"term {excerpt(term.name)} of {excerpt(variable.name)} is 0 at all {samples} sample points of"
                    f" {vector_text(variable.range)}: widen or move it"
                )
                if users:
                    message += f", or {words} can have no effect on this output"
                yield Finding("warning", "missed-samples", message, numbers)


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


def output_reach(probe: Probe, rows: Array, outputs: Array, rng: np.random.Generator) -> Iterator[Finding]:
    """The least and the greatest value that a search from the trial rows finds for each output."""
    for at, variable in enumerate(probe.fis.outputs):
        if np.isnan(outputs[:, at]).all():
            continue
        _, ends = _extremes(probe.fis, partial(probe.output, at=at), rows, outputs[:, [at]], rng, len(rows) // 32)
        least, greatest = ends[:, 0].tolist()
        low, high = variable.range
        name = excerpt(variable.name)
        message = f"{name} reaches about {least:.4g} to {greatest:.4g}, and its range is {low:g} to {high:g}"
        if max(abs(least - low), abs(greatest - high)) > (high - low) / 100:
            message += f": {_reason(probe.fis)}"
        yield Finding("note", "output-reach", message, interval=(least, greatest))


def tree_ranges(tree: Tree, samples: int | None) -> Iterator[Finding]:
    """Where a connection carries a value out of its input's range, and what the tree's later outputs reach."""
    if not tree.connections:
        return
    wiring, pipeline = tree.wiring, pipeline_for(tree, samples)
    carried = {target: wiring.sources[target.member][target.variable] for _, target in tree.connections}
    signals = sorted({*carried.values(), *wiring.outputs})

    def signal_values(rows: Array) -> Array:
        blocks = member_blocks(pipeline, rows.T, 0, Options("ignore", "midpoint", samples))
        return np.vstack([rows.T, *(blocks[member][1].middles for member in sorted(blocks))])[signals].T

    rng = np.random.default_rng(0)
    rows, tries = trial_rows(tree, _TREE_TRIAL_ROWS, rng), max(1, _TREE_TRIAL_ROWS // (2 * len(signals)))
    extreme_rows, ends = _extremes(tree, signal_values, rows, signal_values(rows), rng, tries)

    @cache
    def examples(side: int, digits: int) -> tuple[Array, Array]:
        """The rounded row at which each signal is least (side 0) or greatest, and the signal's value there."""
        rounded = np.clip(_rounded(extreme_rows[side], digits), *_bounds(tree))
        return rounded, signal_values(rounded).diagonal().copy()

    for target, signal in carried.items():
        column = signals.index(signal)
        (low, high), (least, greatest) = port_variable(tree.systems, target).range, ends[:, column].tolist()
        rounding = 1e-9 * (high - low)
        if not max(low - least, greatest - high) > rounding:
            continue
        side = int(greatest - high >= low - least)
        for digits in _DIGITS:
            row, value = (each[column] for each in examples(side, digits))
            if (value - high if side else low - value) > rounding:
                break
        causes = sorted(each for each in upstream(wiring, [signal]) if each < len(row))
        place = ", ".join(f"{tree.inputs[at].name}={number_text(float(row[at]))}" for at in causes)
        source, name = wiring.ports[signal], excerpt(tree.label(target))
        message = (
            f"{excerpt(tree.label(source))} reaches about {least:.4g} to {greatest:.4g}, and"
            f" {'feeds' if source.is_output else 'is shared with'} {name}, whose range is {vector_text((low, high))}:"
            f" it is {value:.6g} at {place}"
        )
        yield Finding("warning", "range-mismatch", message, example=tuple(row.tolist()), interval=(least, greatest))
    for variable, signal in zip(tree.outputs, wiring.outputs, strict=True):
        if any(wiring.ports[source].is_output for source in wiring.sources[wiring.ports[signal].member]):
            least, greatest = ends[:, signals.index(signal)].tolist()
            message = f"in the whole tree, {excerpt(variable.name)} reaches about {least:.4g} to {greatest:.4g}"
            yield Finding("note", "output-reach", message, interval=(least, greatest))


class _SearchTooLong(Exception):
    """A gap could be neither found nor ruled out."""


def _bits(mask: Mask) -> int:
    """A set of rules as one integer, which is quick to intersect and to compare."""
    return int.from_bytes(np.packbits(mask).tobytes())


def _minimal_rule_sets(values: Array, holds: Mask) -> dict[int, float]:
    """A value for each set of rules that hold together. Supersets are left out, since a gap is no likelier there."""
    first: dict[int, float] = {}
    for value, row in zip(values.tolist(), holds, strict=True):
        first.setdefault(_bits(row), value)
    kept: dict[int, float] = {}
    for holding in sorted(first, key=int.bit_count):
        if not any(fewer & holding == fewer for fewer in kept):
            kept[holding] = first[holding]
    return kept


def _find_gap(probe: Probe, counted: Mask) -> list[float] | None:
    """A row at which none of the counted rules fires, by a depth-first search that fixes one input at a time."""
    choices = []
    for values, holds in zip(probe.values, probe.holds, strict=True):
        # One clause is enough to fire an OR rule, so a gap can only lie where none holds.
        free = ~(holds & (counted & probe.is_or)).any(axis=1)
        choices.append(_minimal_rule_sets(values[free], holds[free] & (counted & ~probe.is_or)))
    if not all(choices):
        return None
    # unconditional[k] has the rules that hold whatever the values of input k and the later ones are.
    unconditional = [-1]
    for holdings in reversed(choices):
        unconditional.insert(0, reduce(and_, holdings, unconditional[0]))

    pending: list[tuple[int, list[float]]] = [(_bits(counted & ~probe.is_or), [])]
    seen, steps = set(), 0
    while pending:
        may_fire, row = pending.pop()
        if may_fire & unconditional[len(row)]:
            continue
        if len(row) == len(choices):
            return row
        steps += len(choices[len(row)])
        if steps > _MOST_STEPS:
            raise _SearchTooLong
        for holding, value in reversed(choices[len(row)].items()):
            if (state := (len(row), hash((may_fire & holding).to_bytes(len(counted) // 8 + 1)))) not in seen:
                seen.add(state)
                pending.append((may_fire & holding, [*row, value]))
    return None


def _shortest_example(probe: Probe, row: Array, output: int) -> Array:
    """A row in a gap, rounded to the fewest digits that keep it there."""
    rows, (low, high) = np.array([_rounded(row, digits) for digits in _DIGITS]), _bounds(probe.fis)
    inside = ((rows >= low) & (rows <= high)).all(axis=1)
    return rows[np.argmax(inside & np.isnan(probe.output(rows, output)[:, 0]))]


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
            if not len(examples) and (found := _find_gap(probe, concludes & (probe.weights > 0) & ~probe.is_compound)):
                examples = np.array([found])
                if probe.is_compound.any() and not np.isnan(probe.output(examples, at).item()):
                    raise _SearchTooLong  # a compound rule fills this gap, and there may be others
        except _SearchTooLong:
            message = f"there are too many cases to rule out a gap for {name}; {len(rows):,} trial rows found none"
            yield Finding("note", "gap", message)
        if len(examples) and np.isnan(probe.output(examples, at).item()):
            example = tuple(_shortest_example(probe, examples[0], at).tolist())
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
    rows = trial_rows(system, probe.trial_count, np.random.default_rng(0))
    yield from gaps(probe, rows, probe.outputs(rows), options.no_rule)


def _tree_gaps(tree: Tree, options: Options) -> Iterator[Finding]:
    """The gaps that trial rows meet in the whole tree, where one member may carry another out of its ranges.

    A member in which they meet no gap is searched alone.
    """
    rows = trial_rows(tree, _TREE_TRIAL_ROWS // 2, np.random.default_rng(0))
    rows = np.clip(_rounded(rows, 4), *_bounds(tree))  # for short examples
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
