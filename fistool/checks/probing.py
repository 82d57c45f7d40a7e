"""The input values worth trying, and which clauses hold at them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fistool.data.rows import Rows
from fistool.engine.arrays import Mask
from fistool.engine.batch import engine_for, evaluate_rows
from fistool.engine.options import Options
from fistool.errors import excerpt
from fistool.model import FIS, Array, Clause, Variable
from fistool.model.conditions import CompoundRule
from fistool.model.sampling import chosen_sampling

# What a check reports.


Severity = Literal["error", "warning", "note"]

#: Worst first. An error stops evaluation; a warning is probably a mistake; a note is worth knowing.
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """One thing that `check` found. `kind` names it, and `message` says it in words."""

    severity: Severity
    #: gap, dead-rule, duplicate-rule, conflicting-rules, unused-term, unused-input, missed-samples,
    #: zero-width-range, empty-name, duplicate-name, output-reach, matlab, unsettled or cannot-evaluate;
    #: in a tree also range-mismatch and unused-member; on the command line also unreadable and file.
    kind: str
    message: str
    #: The rules concerned, numbered from 1.
    rules: tuple[int, ...] = ()
    #: A row of inputs that shows it.
    example: tuple[float, ...] | None = None
    #: For output-reach and range-mismatch: the least and greatest value found.
    interval: tuple[float, float] | None = None
    #: In a tree, the member that it is about, to which `rules` and `example` then belong.
    member: str | None = None

    def __str__(self) -> str:
        place = "" if self.member is None else f" in {excerpt(self.member)}"
        return f"{self.severity} [{self.kind}]{place}: {self.message}"


def numbered(positions: Sequence[int]) -> tuple[str, tuple[int, ...]]:
    """Rules' positions as words, 'rules 1, 4', and as numbers."""
    numbers = tuple(int(at) + 1 for at in positions)
    rest = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"rule{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:10]))}{rest}", numbers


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
