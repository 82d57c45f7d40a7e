"""The rules' conclusions as numbers to search."""

import dataclasses
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fistool.engine.plan import Plan, Structure
from fistool.model import Array, Clause
from fistool.training.space.coverage import missed_terms
from fistool.training.space.freezing import Freezer, prefix
from fistool.training.space.symmetry import Mirror
from fistool.training.space.term_edges import Axis


class _Choice(NamedTuple):
    name: str
    member: int
    output: int
    rule: int
    #: The terms to choose from, the lowest first.
    terms: list[int]


class Conclusions:
    """Each is a term's place in its output's order, from 1. A conclusion with a NOT or a hedge stays as it is."""

    def __init__(self, plan: Plan, axes: list[Axis], freezer: Freezer, mirror: Mirror | None, samples: int) -> None:
        self._plan, self._mirror, self._choices, values = plan, mirror, [], []
        for axis in axes:
            if not axis.is_output:
                continue
            member, output, fis = axis.member, axis.position, plan.structures[axis.member].fis
            missed = missed_terms(plan, member, samples)[output]  # to conclude one of these would open a gap
            terms = [term for term in range(len(axis.outlines)) if term not in missed]
            terms.sort(key=lambda term: axis.outlines[term].centre)
            part = axis.variable.name
            frozen = [freezer.holds_rule(member, rule, part, "conclusions") for rule in range(len(fis.rules))]
            for at, rule in enumerate(fis.rules):
                said, image = rule.conclusions[output], mirror.rules[member][at] if mirror else at
                is_plain = said and said == Clause(said.term) and said.term in terms and len(terms) > 1
                if said and is_plain and not (frozen[at] or frozen[image] or (mirror and image <= at)):
                    self._choices.append(
                        _Choice(f"{prefix(plan, member)}rule{at + 1}.{part}", member, output, at, terms)
                    )
                    values.append(terms.index(said.term) + 1.0)
        self.names, self.values = [each.name for each in self._choices], np.array(values)
        # Rounding then gives every term an equal share of the interval.
        self.lower = np.full(len(values), 0.501)
        self.upper = np.array([len(each.terms) + 0.499 for each in self._choices])
        self._structures = lru_cache(maxsize=64)(self._structures_for)
        self._rule = lru_cache(maxsize=4096)(lambda rule, conclusions: rule.replace(consequent=conclusions))

    def structures(self, places: Array) -> tuple[Structure, ...]:
        return self._structures(tuple(np.rint(places).astype(int).tolist()))

    def _structures_for(self, places: tuple[int, ...]) -> tuple[Structure, ...]:
        changes: dict[int, list[tuple[int, int, int]]] = {}
        for (_, member, output, rule, terms), place, start in zip(self._choices, places, self.values, strict=True):
            if place != start:
                changes.setdefault(member, []).append((rule, output, terms[place - 1]))
                if mirror := self._mirror:
                    opposite = mirror.conclusions[member][output][terms[place - 1]]
                    changes[member].append((mirror.rules[member][rule], output, opposite))
        structures = enumerate(self._plan.structures)
        return tuple(self._concluding(own, changes[at]) if at in changes else own for at, own in structures)

    def _concluding(self, structure: Structure, changes: list[tuple[int, int, int]]) -> Structure:
        rules = list(structure.fis.rules)
        sides = [dataclasses.replace(side, literal_of=side.literal_of.copy()) for side in structure.outputs]
        for rule, output, term in changes:
            said = rules[rule].conclusions
            rules[rule] = self._rule(rules[rule], (*said[:output], Clause(term), *said[output + 1 :]))
            sides[output].literal_of[rule] = term
        return dataclasses.replace(structure, fis=structure.fis.with_rules(rules), outputs=tuple(sides))
