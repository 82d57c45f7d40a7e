"""Inputs for which no rule gives an output a value."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np

from fistool.checks.finding import Finding, numbered
from fistool.checks.probing import ROUNDINGS, Probe, rounded, spread
from fistool.engine.arrays import Mask
from fistool.engine.batch import member_blocks
from fistool.engine.options import NoRule, Options
from fistool.engine.pipeline import pipeline_for
from fistool.errors import excerpt
from fistool.model import Array, System, Tree, Variable
from fistool.model.values import number_text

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
