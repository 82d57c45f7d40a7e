"""The rules' conclusions as numbers to search."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Indices
from fistool.engine.plan import Plan, Structure
from fistool.model import Array, Clause
from fistool.training.space.coverage import missed_terms
from fistool.training.space.freezing import Freezer, prefix
from fistool.training.space.symmetry import Mirror
from fistool.training.space.term_edges import Axis


class _Choices(NamedTuple):
    """The conclusions that are searched for one output."""

    member: int
    output: int
    rules: Indices
    #: The terms to choose from, the lowest first.
    terms: Indices
    #: Where these conclusions stand among all that are searched.
    entries: slice


class Conclusions:
    """Each is a term's place in its output's order, from 1. A conclusion with a NOT or a hedge stays as it is."""

    def __init__(self, plan: Plan, axes: list[Axis], freezer: Freezer, mirror: Mirror | None) -> None:
        self._mirror = mirror
        self._structures = plan.structures
        self._choices: list[_Choices] = []
        self.names: list[str] = []
        #: The member that each entry belongs to.
        self.members: list[int] = []
        values: list[float] = []
        upper: list[float] = []
        for axis in (each for each in axes if each.is_output):
            missed = missed_terms(plan, axis.member)[axis.position]  # to conclude one of these would open a gap
            terms = [term for term in range(len(axis.outlines)) if term not in missed]
            terms.sort(key=lambda term: axis.outlines[term].centre)
            places = self._free_places(axis, terms, freezer)
            rules, entries = np.array(list(places), dtype=np.intp), slice(len(values), len(values) + len(places))
            self._choices.append(_Choices(axis.member, axis.position, rules, np.array(terms, dtype=np.intp), entries))
            self.names += (f"{prefix(plan, axis.member)}rule{at + 1}.{axis.variable.name}" for at in places)
            self.members += [axis.member] * len(places)
            values += places.values()
            upper += [len(terms) + 0.499] * len(places)
        # With these bounds, rounding gives every term an equal share of the interval.
        self.values, self.lower, self.upper = np.array(values, float), np.full(len(values), 0.501), np.array(upper)

    def _free_places(self, axis: Axis, terms: list[int], freezer: Freezer) -> dict[int, int]:
        """For each rule whose conclusion is searched, its term's place. Of two opposite rules, the first leads."""
        rules, mirror = self._structures[axis.member].fis.rules, self._mirror
        frozen = [freezer.holds_rule(axis.member, at, axis.variable.name, "conclusions") for at in range(len(rules))]
        place_of = {Clause(term): place for place, term in enumerate(terms, 1)} if len(terms) > 1 else {}
        places = {}
        for at, rule in enumerate(rules):
            said, image = rule.conclusions[axis.position], mirror.rules[axis.member][at] if mirror else at
            if said in place_of and not (frozen[at] or frozen[image] or (mirror and image <= at)):
                places[at] = place_of[said]
        return places

    def structures(self, places: Array) -> tuple[Structure, ...]:
        """The plan's structures, with the conclusions that these places round to."""
        structures, ranks = list(self._structures), np.rint(places).astype(np.intp) - 1
        for member, output, rules, terms, entries in self._choices:
            sides, chosen = list(structures[member].outputs), terms[ranks[entries]]
            literal_of = sides[output].literal_of.copy()
            literal_of[rules, 0] = chosen
            if mirror := self._mirror:
                literal_of[mirror.rules[member][rules], 0] = mirror.conclusions[member][output][chosen]
            sides[output] = replace(sides[output], literal_of=literal_of)
            structures[member] = replace(structures[member], outputs=tuple(sides))
        return tuple(structures)
