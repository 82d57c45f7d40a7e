"""A system as other programs state it: each output has its own methods, and each rule its own operators."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt, warn
from fistool.model import Clause, Term, Variable
from fistool.model.categories import as_laid_out
from fistool.model.conditions import (
    Condition,
    joined,
    within_limits,
)
from fistool.model.sampling import Sampling


@contextmanager
def at_line(source: str | None, line: int | None) -> Iterator[None]:
    """Turn a ModelError within the block into a FormatError that names this file and line."""
    try:
        yield
    except ModelError as error:
        raise FormatError(str(error), source, line) from None


def require_few(variables: int, rules: int, source: str | None) -> None:
    """Refuse a file that is too large, before each rule becomes a row with a place for every variable."""
    for what, count, limit in (
        ("variables", variables, limits.MAX_FOREIGN_VARIABLES),
        ("rules", rules, limits.MAX_RULES),
        ("rules times variables", rules * variables, limits.MAX_FOREIGN_RULE_CELLS),
    ):
        if count > limit:
            raise FormatError(f"{count:,} {what} is past the limit of {limit:,}", source)


@dataclass(eq=False)
class Signal:
    """An input or an output, with the settings that a file gives it."""

    name: str
    line: int | None
    is_output: bool
    terms: list[Term] = field(default_factory=list)
    range: tuple[float, float] = (-math.inf, math.inf)
    #: The places that the terms reach, which make the range if the file gives none.
    reach: list[float] = field(default_factory=list)
    clip: bool = False
    is_enabled: bool = True
    default: float | str | None = None
    method: str | None = None
    aggregation: str | None = None
    sampling: Sampling | None = None

    def variable(self) -> Variable:
        low, high = self.range
        reach = [each for each in (*self.reach, low, high) if math.isfinite(each)] or [0, 1]
        low, high = low if math.isfinite(low) else min(reach), high if math.isfinite(high) else max(reach)
        if self.clip and math.isfinite(self.range[0]) != math.isfinite(self.range[1]):
            raise ModelError(f"{excerpt(self.name)} is locked to a range with one end, and clipping needs two")
        clip = self.clip and math.isfinite(self.range[0])
        default = min(max(self.default, low), high) if clip and isinstance(self.default, float) else self.default
        return as_laid_out(Variable(self.name, (low, high), self.terms, clip=clip, default=default), self.is_output)


class Conclusion(NamedTuple):
    """What one rule says of one output. The condition names its operators, and counts its inputs among the signals."""

    rule: int
    line: int | None
    condition: Condition
    output: Signal
    clause: Clause
    weight: float
    implication: str | None


@dataclass
class Draft:
    """What a reader has gathered. `assembly` makes a system of it."""

    name: str
    source: str | None
    signals: list[Signal] = field(default_factory=list)
    conclusions: list[Conclusion] = field(default_factory=list)
    #: The operators that the file declares for AND and OR, which hold where the rules use none.
    declared: list[str] = field(default_factory=list)

    def warn(self, cause: str, line: int | None) -> None:
        warn(str(FormatError(cause, self.source, line)))

    def activation(self, output: Signal, term: int, operator: str) -> Condition:
        """How strongly the rules so far conclude a term."""
        earlier = [each for each in self.conclusions if each.output is output and each.clause.term == term]
        parts = [
            each.condition if each.weight == 1 else joined("prod", [each.weight, each.condition]) for each in earlier
        ]
        return within_limits(joined(operator, parts)) if parts else 0.0
