"""A system's terms and rules, restated with only what another program can spell."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fistool.errors import ModelError, excerpt, listing
from fistool.formats.foreign.rewriting import degrees, places_on
from fistool.formats.foreign.shapes import point_list
from fistool.formats.written import Loss
from fistool.model import FIS, Array, Clause, Term, shapes
from fistool.model.conditions import (
    Compound,
    Condition,
    Statement,
    condition_of,
    joined,
    modified,
    rewritten,
)
from fistool.model.rule_edits import operator_names
from fistool.model.sampling import Sampling
from fistool.model.shapes import CONSEQUENTS
from fistool.model.system import require_complete


class Line(NamedTuple):
    """A rule whose operators are named, and whose conclusions are plain terms: (output, term)."""

    number: int
    condition: Condition
    conclusions: tuple[tuple[int, int], ...]
    weight: float


def operations_in(condition: Condition) -> frozenset[str]:
    """The names of the operators and hedges that a condition uses."""
    if not isinstance(condition, Compound):
        return frozenset()
    own = frozenset([condition.operation])
    return own.union(*map(operations_in, condition.parts)) if Compound in map(type, condition.parts) else own


class Sheet:
    """A type-1 system's `terms`, and its rules as `lines`, for a writer to print.

    A term that `can_spell` refuses, or a hedge that is not among `powers`, is replaced by a term of its own. Where that
    changes the answers, a Loss is added to `losses`.
    """

    def __init__(self, fis: FIS, can_spell: Callable[[Term], bool], powers: Collection[float], losses: list[Loss]):
        require_complete(fis)
        if fis.is_type2:
            raise ModelError("it has no type-2 terms: to_type1 keeps their upper functions")
        self._fis, self._powers, self._losses = fis, powers, losses
        self._variables = fis.inputs + fis.outputs
        if names := [term.shape for each in self._variables for term in each.terms if term.shape in fis.functions]:
            raise ModelError(f"it has no place for the user-defined function {listing(dict.fromkeys(names))}")
        #: For the inputs, and then the outputs.
        self.terms = [
            [term if can_spell(term) else self._traced(at, term.name, Clause(k)) for k, term in enumerate(each.terms)]
            for at, each in enumerate(self._variables)
        ]
        self._added: dict[tuple[int, Clause | float], int] = {}
        self.lines: list[Line] = []
        plain, operators = cache(self._plain), operator_names(fis)
        for number, rule in enumerate(fis.rules, 1):
            if (condition := condition_of(rule)) != 0.0:
                self._add_lines(number, rewritten(condition, plain, operators), rule.conclusions, rule.weight)

    def _traced(self, at: int, name: str, clause: Clause) -> Term:
        """A clause as a term of its own. An output's set matters only at its samples, so points hold it exactly."""
        variable, term = self._variables[at], self._variables[at].terms[clause.term]
        if term.shape in CONSEQUENTS:
            raise ModelError(f"it has no place for the {term.shape} term {excerpt(term.name)}")
        points = shapes.points_of(term.shape, term.params, term.height)
        if points and clause.power == 1 and not clause.negated:
            return Term(name, shapes.POLYLINE, [number for point in points for number in point])
        if at >= len(self._fis.inputs):
            x = (self._fis.sampling or Sampling()).points(*variable.range)
        elif term.shape == "gaussmf" and term.height == 1:
            return Term(name, "gaussmf", (term.params[0] / clause.power**0.5, term.params[1]))
        else:
            x = places_on(variable, term)
            what = f"the power {clause.power:g} on" if clause.power != 1 else f"the shape {term.shape} of"
            what = "the height of" if clause.power == 1 and term.height != 1 else what
            self._losses.append(Loss("other", f"{what} term {excerpt(term.name)} of {excerpt(variable.name)}"))
        y = degrees(term, x) ** clause.power
        return through_points(name, x, 1 - y if clause.negated else y)

    def _term_for(self, at: int, said: Clause | float) -> int:
        """The place of the term that stands for a clause, or for a fixed degree or value. It is added on first use."""
        if (at, said) not in self._added:
            if isinstance(said, Clause):
                name = "not_" * said.negated + self._variables[at].terms[said.term].name
                term = self._traced(at, name + f"_{said.power:g}" * (said.power != 1), said)
            elif at < len(self._fis.inputs):
                term = Term("always", shapes.POLYLINE, (self._variables[at].range[0], said))
            else:
                term = Term("left_out", "constant", said)
            self._added[at, said] = len(self.terms[at])
            self.terms[at].append(term)
        return self._added[at, said]

    def _plain(self, condition: Statement | float) -> Statement:
        """A statement that the format can spell, about an added term if need be."""
        if not isinstance(condition, Statement):
            return Statement(0, Clause(self._term_for(0, condition)))
        at, clause = condition
        if clause.power in self._powers:
            return condition
        return Statement(at, Clause(self._term_for(at, clause._replace(negated=False)), clause.negated))

    def _add_lines(self, number: int, condition: Condition, said: Sequence[Clause | None], weight: float) -> None:
        fis, shared = self._fis, []
        for output, clause in enumerate(said):
            at = len(fis.inputs) + output
            if clause is None:
                if fis.defuzz_method in (
                    "wtaver",
                    "wtsum",
                ):  # under these, a rule that leaves an output out counts as 0
                    shared.append((output, self._term_for(at, 0.0)))
            elif clause.power == 1 and not clause.negated:
                shared.append((output, clause.term))
            elif fis.type == "mamdani":
                shared.append((output, self._term_for(at, clause)))
            elif hedges := {0.5: ["very"], 2.0: ["somewhat"], 4.0: ["somewhat"] * 2}.get(clause.power):
                hedged = condition  # Octave takes a root of the strength
                for hedge in hedges:
                    hedged = Compound(hedge, (hedged,)) if 2 not in self._powers else modified(hedge, hedged)
                self.lines.append(Line(number, hedged, ((output, clause.term),), weight ** (1 / clause.power)))
            else:
                raise ModelError(f"it has no place for the power {clause.power:g} on the consequent of rule {number}")
        if shared:
            self.lines.append(Line(number, condition, tuple(shared), weight))

    def merge_by_term(self, operator: str) -> bool:
        """Join the rules of each term into one, unless their weights are in the way."""
        alike: dict[tuple[int, int], list[Line]] = {}
        for line in self.lines:
            for conclusion in line.conclusions:
                alike.setdefault(conclusion, []).append(line)
        if any(len(own) > 1 and any(line.weight != 1 for line in own) for own in alike.values()):
            return False
        self.lines = [
            own[0]._replace(condition=joined(operator, [line.condition for line in own]), conclusions=(conclusion,))
            for conclusion, own in alike.items()
        ]
        return True


def through_points(name: str, x: Array, y: Array) -> Term:
    return point_list(name, np.column_stack([x, np.clip(y, 0, 1)]).ravel().tolist())
