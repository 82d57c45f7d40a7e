"""Symmetric controllers, in which mirroring every input about the middle of its range mirrors every output too.

`mirror_of` pairs each term, rule and number with its mirror *image*, so that tuning can move the two together.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.engine.plan import Plan, plan_for
from fistool.errors import ModelError, excerpt
from fistool.model import FIS, Array, System, Variable
from fistool.model.clauses import Clauses
from fistool.model.conditions import has_compound
from fistool.model.operators import CHOOSING_DEFUZZIFIERS
from fistool.training.space.terms import SAME_PLACE, Outline, VariableAxis, axes_of, weight_slots

_OPPOSITES = {"smf": "zmf", "zmf": "smf", "linsmf": "linzmf", "linzmf": "linsmf"}
#: How closely numbers that are not places must agree.
_ALIKE = 2e-3

#: A slot, its image, and the sign with which that follows it.
_Pairs = list[tuple[int, int, float]]


class Mirror(NamedTuple):
    """The mirror images of a symmetric system's numbers, rules and output terms."""

    #: For each slot, the one that follows it, and with which sign. One that is its own negative cannot move.
    image: Indices
    signs: Array
    #: For each member: every rule's image, and for each output every term's.
    rules: list[Indices]
    conclusions: list[list[Indices]]


class AsymmetryError(ModelError):
    """A system is to be kept symmetric, but is not so to begin with."""


def _asymmetry(fis: FIS, cause: str) -> AsymmetryError:
    return AsymmetryError(
        f"{excerpt(fis.name)} is not symmetric about the middle of its ranges: {cause}",
        advice="make it so, or leave out {symmetric:True}",
    )


def _line_pairs(fis: FIS, axis: VariableAxis, one: Outline, other: Outline) -> _Pairs | None:
    """Consequents mirror each other if they have the same slopes, and opposite heights at the centre."""
    if one.term.shape != other.term.shape:
        return None
    slopes = [np.array(each.term.params[:-1]) for each in (one, other)]
    ranges = np.array([each.range for each in fis.inputs])[: len(slopes[0])]
    heights = one.centre + other.centre + (slopes[0] + slopes[1]) @ ranges.mean(axis=1)
    mismatch = abs(heights / 2 - axis.variable.midpoint) + np.abs(slopes[0] - slopes[1]) @ np.ptp(ranges, axis=1)
    signs = [1.0] * len(ranges) + [-1.0]
    return list(zip(one.slots, other.slots, signs, strict=True)) if mismatch <= SAME_PLACE * axis.span else None


def _pairs(fis: FIS, axis: VariableAxis, one: Outline, other: Outline, numbers: Array) -> _Pairs | None:
    """The pairs of slots that mirror each other in two terms, or None if the terms are not mirror images."""
    if axis.is_output and fis.type == "sugeno":
        return _line_pairs(fis, axis, one, other)
    mirrored_shape = _OPPOSITES.get(one.term.shape, one.term.shape)
    if not one.edges or one.term.height != other.term.height or other.term.shape != mirrored_shape:
        return None
    places: list[tuple[int, int]] = []
    sizes: list[tuple[int, int]] = []
    if one.lower and other.lower:
        scale, left_lag, right_lag = other.lower
        sizes += zip(one.lower, (scale, right_lag, left_lag), strict=True)
    for side, edge in one.edges.items():
        if (facing := other.edges.get(-side)) is None:
            return None
        if axis.is_shoulder(one, side) and axis.is_shoulder(other, -side):
            continue  # these stay where they are, outside the range
        places += [(a, b) for a, b in zip(edge[:2], facing[:2], strict=True) if a is not None and b is not None]
        if edge.width is not None and facing.width is not None:
            sizes.append((edge.width, facing.width))
    if one.term.shape == "gbellmf":
        sizes.append((one.slots[1], other.slots[1]))
    if not all(_is_middle(numbers[a] / 2 + numbers[b] / 2, axis.variable, SAME_PLACE / 2) for a, b in places):
        return None
    if any(abs(abs(numbers[a]) - abs(numbers[b])) > _ALIKE * abs(numbers[a]) for a, b in sizes):
        return None
    return [(a, b, -1.0) for a, b in places] + [(a, b, -1.0 if numbers[a] * numbers[b] < 0 else 1.0) for a, b in sizes]


def _term_images(fis: FIS, axis: VariableAxis, numbers: Array, known: dict[int, int]) -> tuple[list[int], _Pairs]:
    """Each term's image: the one that is `known`, or else the first that fits."""
    images, pairs, outlines = dict(known), [], axis.outlines
    for at, outline in enumerate(outlines):
        candidates = [images[at]] if at in images else (each for each in range(len(outlines)) if each not in images)
        for other in candidates:
            if (found := _pairs(fis, axis, outline, outlines[other], numbers)) is not None:
                images[at], images[other] = other, at
                pairs += found
                break
        else:
            whose = f"the term {excerpt(outline.term.name)} of {excerpt(axis.variable.name)}"
            if at in known:
                facing = excerpt(outlines[known[at]].term.name)
                raise _asymmetry(fis, f"opposite rules conclude {whose} and {facing}, which is not its mirror image")
            raise _asymmetry(fis, f"{whose} has no mirror image")
    return [images[at] for at in range(len(outlines))], pairs


def _rule_images(fis: FIS, terms: list[list[int]]) -> list[int]:
    """Each rule's image, given that of each input's terms."""

    def mirrored(clauses: Clauses) -> Clauses:
        return tuple(each and each._replace(term=own[each.term]) for each, own in zip(clauses, terms, strict=True))

    alike: defaultdict[tuple, list[int]] = defaultdict(list)
    for at, rule in enumerate(fis.rules):
        alike[rule.conditions, rule.connective].append(at)
    images = []
    for at, rule in enumerate(fis.rules):
        own, facing = alike[rule.conditions, rule.connective], alike[mirrored(rule.conditions), rule.connective]
        if len(own) != len(facing) or abs(fis.rules[facing[own.index(at)]].weight - rule.weight) > _ALIKE:
            raise _asymmetry(fis, f"rule {at + 1} has no mirror image of the same weight")
        images.append(facing[own.index(at)])
    return images


def _opposed_terms(fis: FIS, rules: list[int], output: int) -> dict[int, int]:
    """The terms that opposite rules conclude."""
    opposed: dict[int, int] = {}
    for at, other in enumerate(rules):
        own, facing = (fis.rules[each].conclusions[output] for each in (at, other))
        if not (own or facing):
            continue
        if not (own and facing and own[1:] == facing[1:] and opposed.setdefault(own.term, facing.term) == facing.term):
            raise _asymmetry(
                fis, f"rules {at + 1} and {other + 1} have opposite conditions, but their conclusions are not opposite"
            )
    return opposed


def _is_middle(place: float, variable: Variable, tolerance: float = SAME_PLACE) -> bool:
    return abs(place - variable.midpoint) <= tolerance * (variable.range[1] - variable.range[0])


def _require_centred_feeds(system: System, member: int) -> None:
    """In a tree, a member is at rest when the tree is only if what feeds it has the same middle."""
    fis, wiring = system.systems[member], system.wiring
    for variable, signal in zip(fis.inputs, wiring.sources[member], strict=True):
        port = wiring.ports[signal]
        feeder = system.systems[port.member]
        source = (feeder.outputs if port.is_output else feeder.inputs)[port.variable]
        if not _is_middle(source.midpoint, variable):
            fed_by = excerpt(f"{feeder.name}/{source.name}")
            raise _asymmetry(fis, f"{excerpt(variable.name)} is fed by {fed_by}, whose range has another middle")


def mirror_of(plan: Plan, axes: list[VariableAxis]) -> Mirror:
    """The mirror images in a plan. Raises AsymmetryError, naming the cause, unless every member is symmetric."""
    mirror = Mirror(np.arange(len(plan.numbers)), np.ones(len(plan.numbers)), [], [])
    for member, structure in enumerate(plan.structures):
        fis, weights = structure.fis, weight_slots(plan, member)
        own = [axis for axis in axes if axis.member == member]
        if fis.defuzz_method in (*CHOOSING_DEFUZZIFIERS, "mom_first"):
            raise _asymmetry(fis, f"{fis.defuzz_method} favours one side")
        if fis.defuzz_method == "wtsum" and not all(_is_middle(0, each) for each in fis.outputs):
            raise _asymmetry(fis, "wtsum is odd only about 0, which is not the middle of its output's range")
        _require_centred_feeds(plan.source, member)
        if has_compound(fis.rules):
            raise _asymmetry(fis, "compound conditions are not compared, so write each as several plain rules")
        inputs = [_term_images(fis, axis, plan.numbers, {}) for axis in own if not axis.is_output]
        rules = _rule_images(fis, [images for images, _ in inputs])
        outputs = [
            _term_images(fis, axis, plan.numbers, _opposed_terms(fis, rules, axis.position))
            for axis in own
            if axis.is_output
        ]
        pairs = [pair for _, found in inputs + outputs for pair in found]
        for slot, image, sign in pairs + [(weights[at], weights[other], 1.0) for at, other in enumerate(rules)]:
            mirror.image[slot], mirror.signs[slot] = image, sign
        mirror.rules.append(np.array(rules))
        mirror.conclusions.append([np.array(images, dtype=np.intp) for images, _ in outputs])
    return mirror


def is_symmetric(system: System) -> bool:
    plan = plan_for(system)
    try:
        mirror_of(plan, axes_of(plan))
    except AsymmetryError:
        return False
    return True


def lost_symmetry(start: System, tuned: System, option: str) -> str:
    """A line for the summary, if tuning made a symmetric controller asymmetric. All-zero consequents do not count."""
    is_blank = not any(any(term.params) for output in start.outputs for term in output.terms)
    if not is_blank and is_symmetric(start) and not is_symmetric(tuned):
        return f"the start was symmetric and the result is not, so it may push at rest; {option} prevents that"
    return ""
