"""A plan as the kernel reads it: counts and choices, which shape the code, and tables, which are its data."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fistool import limits
from fistool.data.categories import input_categories
from fistool.display import printable
from fistool.engine.firing import TermBank, connectives, is_radial, literal_degrees, term_banks
from fistool.engine.options import Options
from fistool.engine.outputs import can_merge_rules, literal_coefficients, literal_roots, preference
from fistool.engine.plan import ConditionStep, Plan, Side, Structure
from fistool.errors import ModelError
from fistool.model import FIS, Array, Clause
from fistool.model.categories import MISSING, renumberings
from fistool.model.operators import CHOOSING_DEFUZZIFIERS, MODIFIERS, OPERATORS, Operator
from fistool.model.sampling import Sampling, chosen_sampling
from fistool.model.shapes import EVERY_SHAPE, POLYLINE, Shape, on_arrays, polyline_degrees

#: Up to this many, each term has a line of code, which reads and runs best. More go in tables, which compile faster.
_MOST_UNROLLED_TERMS = 48

#: What ends the names of the tables for the upper functions, and for a type-2 system's lower ones.
_BOUND_SUFFIXES = ("", "_lower")

_points = lru_cache(maxsize=32)(Sampling.points)


@dataclass(frozen=True, eq=False)
class KernelTable:
    """An array that generated code reads. `about` becomes its comment."""

    name: str
    values: np.ndarray  # one or two dimensions, of floats or of ints from 0
    about: str
    #: Gives a comment for each row, or none.
    labels: Callable[[], Sequence[str]] = list

    @property
    def holds_ints(self) -> bool:
        return self.values.dtype.kind != "f"

    def __getitem__(self, row: int) -> Any:
        return self.values[row]


class Formula(NamedTuple):
    """A function of floats from the table of shapes or of operators."""

    name: str
    arguments: tuple[str, ...]
    expression: str

    def __call__(self, *values: float) -> float:
        with np.errstate(all="ignore"):
            return float(on_arrays(self.expression, self.arguments)(*map(np.float64, values)))


class Group(NamedTuple):
    """The terms of one shape."""

    degree: Formula
    #: These four are either a range and tables, which make a loop, or tuples, which give each term a line of code.
    members: Sequence[int]
    places: Any
    inputs: Any
    params: Any
    labels: tuple[str, ...] = ()


class Polylines(NamedTuple):
    """The terms that are lists of points."""

    count: int  # type: ignore[assignment]
    terms: KernelTable
    points: KernelTable


class Terms(NamedTuple):
    """All the inputs' terms: their upper functions, or the lower ones of a type-2 system."""

    #: Ends the names of the functions that are made for them.
    suffix: str
    groups: tuple[Group, ...]
    #: Empty if no term is a list of points, and else one entry for all such terms.
    polylines: tuple[Polylines, ...]
    #: Whether there are several shapes, so that a term's place is not its position in its group.
    is_mixed: bool
    is_scaled: bool
    scales: Any


class Modifier(NamedTuple):
    """The terms that rules use with a NOT, with a hedge, or with both."""

    count: int  # type: ignore[assignment]
    is_negated: bool
    is_hedged: bool
    places: KernelTable
    terms: KernelTable
    powers: KernelTable


class Sets(NamedTuple):
    """The sampled consequents of all the Mamdani outputs: their upper functions, or their lower ones."""

    suffix: str
    is_upper: bool
    spans: KernelTable
    curves: KernelTable


def _log(degree: float) -> float:
    return math.log(degree) if degree else -math.inf


class Member:
    """One system, as the kernel reads it: the public attributes are those of `s` in inference.py.

    `real` is "double" or "float" for exported code, in which the numbers may be written out. It is None for machine
    code, which must serve any numbers. `suffix` ends the names of its tables, to tell a tree's members apart.
    """

    #: For a tree's member, the signals that it reads and those that it writes. `Members` sets them.
    sources: KernelTable
    results: KernelTable
    #: For a system that stands alone, as those of `Members`, which sets them.
    gap_codes: tuple[tuple[int, float], ...] = ()
    number_codes: tuple[tuple[int, float, float], ...] = ()

    def __init__(
        self, structure: Structure, numbers: Array, options: Options, real: str | None, suffix: str = ""
    ) -> None:
        self._fis = fis = structure.fis
        self._structure, self._options, self._is_exported, self.suffix = structure, options, real is not None, suffix
        self.is_sugeno, self.is_type2, self.defuzz_method = fis.type == "sugeno", fis.is_type2, fis.defuzz_method
        self.input_count, self.output_count, self.rule_count = len(fis.inputs), len(fis.outputs), len(fis.rules)
        self._sampling = chosen_sampling(fis.sampling, options.samples)
        self.samples, self.picks_a_peak = self._sampling.samples, self.defuzz_method in CHOOSING_DEFUZZIFIERS
        self.is_weighted_mean = self.defuzz_method in ("wtaver", "cogs") and not self.is_type2
        self.sums_consequents = self.defuzz_method in ("wtaver", "wtsum") and not self.is_type2
        self.clips, self.refuses_outside = options.out_of_range == "clip", options.out_of_range == "error"
        starts = np.cumsum([0, *(side.term_count + len(side.derived) for side in structure.outputs)])
        self._starts, self.consequent_count = starts[:-1], int(starts[-1])
        width = self.input_count + 1 if self.is_sugeno else self.samples * (2 if self.is_type2 else 1)
        if (size := self.consequent_count * width) > limits.MAX_TABLE_NUMBERS:
            raise ModelError(
                f"generated code would need tables of {size:,} numbers, past the limit of"
                f" {limits.MAX_TABLE_NUMBERS:,}: use fewer samples or output terms"
            )
        shapes = {group.shape for side in structure.outputs for group in side.groups}
        self.slope_count = self.input_count if "linear" in shapes else 0
        roots = np.concatenate(list(map(literal_roots, structure.outputs)))
        self.has_roots = self.is_sugeno and bool((roots != 1).any())
        self.roots = self._table("roots", roots, "The power of the strength for each consequent, which a hedge sets.")
        self.starts: Any = self._table("starts", starts, "Where each output's consequents start.")
        stops = self._starts + [side.term_count for side in structure.outputs]
        self.term_stops: Any = self._table("term_stops", stops, "Where each output's terms stop.")
        if self.output_count == 1:
            self.starts, self.term_stops = tuple(starts.tolist()), tuple(stops.tolist())

        # Logarithms save exponentials in a product of Gaussians, and keep tiny strengths within a float's reach.
        has_tails = [
            group.shape in EVERY_SHAPE and bool(EVERY_SHAPE[group.shape].log_formula)
            for group in structure.inputs.groups
        ]
        is_a_mean = self.defuzz_method != "wtsum" and not self.has_roots
        self.uses_logs = is_radial(structure) or (real == "float" and is_a_mean and any(has_tails))
        # Shifting the logarithms keeps the strongest rule from underflowing. An AVR's double is a float, too.
        self.shifts_logs = self.uses_logs and is_a_mean and (real == "float" or (real == "double" and self.is_sugeno))
        #: Whether a degree can be exactly 0, so that a rule can stop at it.
        self.has_zeros = not all(has_tails)
        #: Whether the array engine is the faster on many rows. The kernel wins only for a Mamdani or type-2 system
        #: whose shapes have no tails, since there it skips the many rules that do not fire.
        self.suits_array_engine = self.sums_consequents or any(has_tails)

        self._values = self.numbers(structure, numbers)
        self._describe_inputs(numbers)
        self._describe_steps()
        self._describe_rules()
        self._describe_outputs()

    def numbers(self, structure: Structure, numbers: Array) -> dict[str, np.ndarray]:
        """The tables that change with the numbers or with the rules' conclusions, by name."""
        fis, no_rule = self._fis, self._options.no_rule
        ranges, output_ranges = structure.limits(numbers)
        values = {"ranges": ranges, "output_ranges": output_ranges, "weights": numbers[structure.weights]}
        fixed = np.nan if isinstance(no_rule, str) else no_rule
        values["fallback"] = (
            structure.fallbacks(numbers) if no_rule == "midpoint" else np.full(len(fis.outputs), fixed, float)
        )
        values["consequents"] = np.concatenate([side.literal_of for side in structure.outputs], axis=1) + self._starts
        for bound, bank in zip(_BOUND_SUFFIXES, term_banks(fis, structure.inputs, numbers), strict=False):
            values |= {f"{group.shape}{bound}_params": bank.params[group.slots.T] for group in bank.groups}
            values |= _polyline_tables(bank)
            if bank.scales is not None:
                values["scales"] = bank.scales[:, 0]
        if self.is_sugeno:
            coefficients = [literal_coefficients(structure, side, numbers) for side in structure.outputs]
            values["coefficients"] = np.concatenate(coefficients)[:, -1 - self.slope_count :]
        else:
            points = [_points(self._sampling, low, high) for low, high in output_ranges.tolist()]
            if fis.sampling:
                values["sampled_ranges"] = np.array(points)[:, [0, -1]]
            curves = (
                _sampled_sets(fis, side, numbers, own) for side, own in zip(structure.outputs, points, strict=True)
            )
            for bound, own in zip(_BOUND_SUFFIXES, zip(*curves, strict=True), strict=False):
                values[f"spans{bound}"], values[f"curves{bound}"] = _set_spans(np.concatenate(own), self._is_exported)
            if self.picks_a_peak:
                values["preference"] = np.array([preference(self.defuzz_method, own) for own in points])
        return {name + self.suffix: each for name, each in values.items()}

    def _table(self, name: str, values: Any, about: str, labels: Callable[[], Sequence[str]] = list) -> KernelTable:
        return KernelTable(name + self.suffix, np.asarray(values), about, labels)

    def _number_table(self, name: str, about: str, labels: Callable[[], Sequence[str]] = list) -> KernelTable:
        """One of the tables that `numbers` makes. It is empty if this system has no use for it."""
        return self._table(name, self._values.get(name + self.suffix, ()), about, labels)

    def _formula(self, name: str, arguments: Sequence[str], entry: Shape | Operator, logs: bool = False) -> Formula:
        """The entry's formula. With `logs` it gives a logarithm, and an operator's operands are logarithms too."""
        if not logs:
            return Formula(name, tuple(arguments), entry.formula)
        plain = f"log({entry.formula})"
        expression = entry.log_formula or (plain if isinstance(entry, Shape) else _of_logarithms(plain))
        return Formula(f"log_{name}", tuple(arguments), expression)

    def _describe_inputs(self, numbers: Array) -> None:
        fis, side = self._fis, self._structure.inputs
        self.ranges = self._number_table("ranges", "Each input's range.", lambda: fis.input_names)
        clips = [int(variable.clip) for variable in fis.inputs]
        self.has_clipped_inputs = any(clips)
        self.is_clipped = self._table("is_clipped", clips, "1 for an input that is always moved into its range.")
        self.term_count, self.literal_count = side.term_count, side.term_count + len(side.derived)
        banks = term_banks(fis, side, numbers)
        #: The array mu holds each literal's degree, and then the shift of the logarithms if there is one.
        self.mu_count = self.literal_count + (1 if self.shifts_logs else 0)
        self.upper_terms, self.lower_terms = self._terms(banks[0], ""), self._terms(banks[-1], "_lower")
        derived = dict(enumerate(side.derived, side.term_count))
        fixed = _log if self.uses_logs else float
        self.left_out = tuple((place, fixed(each)) for place, each in derived.items() if isinstance(each, float))
        kinds: dict[tuple[bool, bool], dict[int, Clause]] = {}
        for place, literal in derived.items():
            if isinstance(literal, Clause):
                kinds.setdefault((literal.negated, literal.power != 1), {})[place] = literal
        self.modifiers = tuple(self._modifier(*kind, clauses) for kind, clauses in kinds.items())

    def _terms(self, bank: TermBank, bound: str) -> Terms:
        groups, is_unrolled = [], bank.count <= _MOST_UNROLLED_TERMS
        for group in (group for group in bank.groups if group.shape in EVERY_SHAPE):
            shape, name = EVERY_SHAPE[group.shape], group.shape + bound

            def labels(rows: Any = group.rows) -> list[str]:
                terms = [f"{variable.name} is {term.name}" for variable in self._fis.inputs for term in variable.terms]
                return [f"Term {row}: {terms[row]}" for row in rows]

            degree = self._formula(shape.name, ["x", *shape.params], shape, self.uses_logs)
            places = self._table(f"{name}_places", group.rows, f"The place in mu of each {shape.name} term.")
            inputs = self._table(f"{name}_inputs", group.inputs, f"The input of each {shape.name} term.")
            params = self._number_table(
                f"{name}_params", f"Each {shape.name} term's {', '.join(shape.params)}.", labels
            )
            members = range(len(group.rows))
            if is_unrolled:
                rows = tuple(map(tuple, params.values.tolist())) if self._is_exported else params
                fixed = tuple(members), tuple(group.rows.tolist()), tuple(group.inputs.tolist())
                groups.append(Group(degree, *fixed, rows, tuple(map(printable, labels())) if self._is_exported else ()))
            else:
                groups.append(Group(degree, members, places, inputs, params))
        is_scaled = bank.scales is not None and not (self._is_exported and (bank.scales == 1).all())
        about = "The height of each term's lower function." if self.is_type2 else "The height of each term."
        scales = self._number_table("scales", about)
        lists = self._number_table(
            "polylines", "Each point list's place in mu, its input, and its first and last point."
        )
        lines = Polylines(len(lists.values), lists, self._number_table("points", "Each point's value and degree."))
        return Terms(bound, tuple(groups), (lines,) if lines.count else (), len(bank.groups) > 1, is_scaled, scales)

    def _modifier(self, negated: bool, hedged: bool, clauses: dict[int, Clause]) -> Modifier:
        name = "_".join(word for word, holds in (("negated", negated), ("hedged", hedged)) if holds)
        places = self._table(f"{name}_places", list(clauses), "The place in mu of each modified term.")
        terms = self._table(f"{name}_terms", [each.term for each in clauses.values()], "The place of its plain term.")
        powers = self._table(f"{name}_powers", [each.power for each in clauses.values()], "The power of its hedge.")
        return Modifier(len(clauses), negated, hedged, places, terms, powers)

    def _describe_steps(self) -> None:
        """The operations of compound conditions, each with a code that counts them in the order of first use."""
        side, codes, rows = self._structure.inputs, {"not": 0}, []
        for place, step in enumerate(side.derived, side.term_count):
            if isinstance(step, ConditionStep):
                name = getattr(self._fis, f"{step.operation}_method", step.operation)
                rows.append((place, codes.setdefault(name, len(codes)), step.operands[0], step.operands[-1]))
        self.step_count, used = len(rows), {row[1] for row in rows}
        legend = ", ".join(f"{code} is {name}" for name, code in codes.items() if code in used)
        self.steps = self._table("steps", rows, f"Each step's place in mu, its operation ({legend}) and its operands.")

        def formulas(known: dict[str, Operator], arguments: str) -> tuple[tuple[int, Formula], ...]:
            return tuple(
                (code, self._formula(f"apply_{name}", arguments, known[name], self.uses_logs))
                for name, code in codes.items()
                if name in known and code in used
            )

        self.step_modifiers, self.step_operators = formulas(MODIFIERS, "a"), formulas(OPERATORS, "ab")

    def _describe_rules(self) -> None:
        fis, is_or = self._fis, self._structure.is_or
        table, counts = np.zeros_like(self._structure.inputs.literal_of), {False: 0, True: 0}
        for chosen, _, literals in connectives(self._structure):
            table[chosen, : literals.shape[1]] = literals
            counts[bool(is_or[chosen][0])] = literals.shape[1]
        self.and_count, self.or_count = counts.values()
        about = "The places in mu that each rule combines."
        self.antecedents = self._table("antecedents", table[:, : max(counts.values())], about, fis.rule_texts)
        self.is_or = self._table("is_or", is_or.astype(int), "1 for a rule joined by OR, 0 for AND.")
        self.weights = self._number_table("weights", "Each rule's weight.")
        self.is_weighted = not (self._is_exported and (self.weights.values == 1).all())
        self.consequents = self._number_table("consequents", "The consequent that each rule gives each output.")
        self.and_method = self._formula("and_method", "ab", OPERATORS[fis.and_method], self.uses_logs)
        self.or_method = self._formula("or_method", "ab", OPERATORS[fis.or_method], self.uses_logs)
        self.imp_method = self._formula("imp_method", "ab", OPERATORS[fis.imp_method])
        self.agg_method = self._formula("agg_method", "ab", OPERATORS[fis.agg_method])

    def _describe_outputs(self) -> None:
        def labels() -> list[str]:
            return [f"{at}: {text}" for at, text in enumerate(_consequent_texts(self._structure))]

        self.merges_rules = can_merge_rules(self._fis) or self.defuzz_method == "cogs"
        self.fallback = self._number_table("fallback", "Each output's value where no rule fires.")
        # Microsoft's compiler takes no NaN in a table. So if a fallback is not finite, the code does without the table:
        # it assigns that value, and then overwrites it for each output that has a finite one.
        fallbacks = self.fallback.values.tolist()
        self.nonfinite_fallback = next((each for each in fallbacks if not math.isfinite(each)), 0.0)
        self.fallback_is_finite = math.isfinite(self.nonfinite_fallback)
        finite = tuple((at, each) for at, each in enumerate(fallbacks) if math.isfinite(each))
        self.finite_fallbacks = () if self.fallback_is_finite else finite
        self.clipped_outputs = tuple(at for at, variable in enumerate(self._fis.outputs) if variable.clip)
        about = "slope for each input, then its constant" if self.slope_count else "value"
        self.coefficients = self._number_table("coefficients", f"Each consequent's {about}.", labels)
        self.output_ranges = self._number_table("output_ranges", "Each output's range.", lambda: self._fis.output_names)
        self.sampled_ranges = self.output_ranges
        if self._fis.sampling:
            self.sampled_ranges = self._number_table("sampled_ranges", "Each output's first and last sample.")
        self.preference = self._number_table(
            "preference", f"The samples in the order that {self.defuzz_method} prefers."
        )
        about = "Each consequent's first sample above 0, the number of such samples, and where their degrees start."
        self.upper_sets, self.lower_sets = (
            Sets(
                bound,
                not bound,
                self._number_table(f"spans{bound}", about, labels),
                self._number_table(f"curves{bound}", "The consequents' degrees at those samples."),
            )
            for bound in _BOUND_SUFFIXES
        )


def _of_logarithms(expression: str) -> str:
    """An operator's formula, for operands a and b that are given as logarithms."""
    return re.sub(r"\b([ab])\b", r"exp(\1)", expression)


def _consequent_texts(structure: Structure) -> Iterator[str]:
    for side in structure.outputs:
        (variable,) = side.variables
        for each in side.literals:
            if isinstance(each, Clause):
                yield f"{variable.name} is {'not ' if each.negated else ''}{variable.terms[each.term].name}"
            else:
                yield f"{variable.name} is left out"


class Members:
    """A plan's members in the order of evaluation, and their wiring."""

    def __init__(self, plan: Plan, options: Options, real: str | None = None) -> None:
        wiring, self.is_tree = plan.source.wiring, not isinstance(plan.source, FIS)
        self._by_position = [
            Member(structure, numbers, options, real, f"_{at + 1}" if self.is_tree else "")
            for at, (structure, numbers) in enumerate(plan.members)
        ]
        for at, member in enumerate(self._by_position):
            about = f"The signals that member {at + 1} reads."
            member.sources = KernelTable(f"sources{member.suffix}", np.array(wiring.sources[at]), about)
            member.results = KernelTable(
                f"results{member.suffix}", np.array(wiring.results(at)), "Those that it writes."
            )
        self.members = tuple(self._by_position[at] for at in wiring.order)
        self.input_count, self.output_count = wiring.input_count, len(wiring.outputs)
        self.signal_count = len(wiring.ports)
        self.exposed = KernelTable("exposed", np.array(wiring.outputs), "The signals that are the tree's outputs.")
        known = input_categories(plan.source).items()
        #: For categorical inputs, (position, code) for NaN, and (position, number, code) where those two differ.
        self.gap_codes = tuple((at, codes[MISSING]) for at, codes in known if MISSING in codes)
        self.number_codes = tuple((at, *pair) for at, codes in known for pair in renumberings(codes).items())
        if not self.is_tree:
            self.members[0].gap_codes, self.members[0].number_codes = self.gap_codes, self.number_codes

    def numbers(self, plan: Plan) -> Iterator[tuple[str, np.ndarray]]:
        """The tables that differ in a plan with other numbers or conclusions."""
        for member, (structure, numbers) in zip(self._by_position, plan.members, strict=True):
            yield from member.numbers(structure, numbers).items()


def _sampled_sets(fis: FIS, side: Side, numbers: Array, points: Array) -> list[Array]:
    """(literals, samples) for each bound. A formula takes all the terms of its shape at once."""
    bounds = []
    with np.errstate(all="ignore"):
        for bank in term_banks(fis, side, numbers):
            degrees = np.empty((bank.count, len(points)))
            for group in bank.groups:
                if group.shape == POLYLINE:
                    degrees[group.rows] = [polyline_degrees(points, own) for own in bank.params[group.slots.T]]
                    continue
                shape = EVERY_SHAPE[group.shape]
                degrees[group.rows] = on_arrays(shape.formula, ("x", *shape.params))(
                    points, *bank.params[group.slots, None]
                )
            bounds.append(degrees if bank.scales is None else degrees * bank.scales)
        return literal_degrees(side, bounds)


def _set_spans(curves: Array, trimmed: bool) -> tuple[np.ndarray, Array]:
    """Where each curve is above 0, and the curves end to end: `trimmed` to those spans, or whole and of one size."""
    above, samples = curves != 0, curves.shape[1]
    spans = np.empty((3, len(curves)), dtype=np.intp)
    spans[0] = first = above.argmax(axis=1)
    spans[1] = count = (samples - above[:, ::-1].argmax(axis=1) - first) * above.any(axis=1)
    if not trimmed:
        spans[2] = np.arange(0, curves.size, samples) + first
        return spans.T, curves.ravel()
    spans[2] = np.cumsum(count) - count
    kept = np.concatenate(
        [curve[start : start + size] for curve, start, size in zip(curves, first, count, strict=True)]
    )
    return spans.T, kept if len(kept) else np.zeros(1)  # C has no empty array


def _polyline_tables(bank: TermBank) -> dict[str, np.ndarray]:
    """The point lists' points end to end, and for each list its place, its input, and its first and last point."""
    terms: list[tuple[int, ...]] = []
    slots: list[int] = []
    for group in bank.groups:
        if group.shape == POLYLINE:
            for row, owner, own in zip(group.rows, group.inputs, group.slots.T, strict=True):
                terms.append((row, owner, len(slots) // 2, (len(slots) + len(own)) // 2 - 1))
                slots.extend(own)
    return {"polylines": np.array(terms), "points": bank.params[slots].reshape(-1, 2)} if terms else {}
