"""Inputs for which no rule gives an output a value."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np

from fistool.checks.probing import ROUNDINGS, Finding, Probe, climb, numbered, rounded, spread
from fistool.engine.arrays import Mask
from fistool.engine.batch import member_blocks, pipeline_for
from fistool.engine.options import NoRule, Options
from fistool.engine.plan import upstream
from fistool.errors import excerpt
from fistool.model import FIS, Array, Clause, System, Tree, Variable
from fistool.model.operators import CHOOSING_DEFUZZIFIERS
from fistool.model.trees import port_variable
from fistool.model.values import number_text, vector_text
from fistool.model.wiring import Port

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
