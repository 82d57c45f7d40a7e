"""`explain`: every intermediate value for one row, as fields, as plain data and as text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from fistool.data.categories import class_positions, input_categories, output_classes
from fistool.data.columns import distinct
from fistool.data.rows import as_rows
from fistool.display import Block, Displayable, Section, TextTable
from fistool.engine.arrays import CACHED_CELLS
from fistool.engine.batch import Engine, checked_inputs, engine_for, evaluate_rows, member_blocks, pipeline_for
from fistool.engine.options import Options
from fistool.engine.outputs import consequent_values, literal_coefficients, literal_roots
from fistool.engine.plan import plan_for
from fistool.errors import DataError, counted, excerpt
from fistool.model import FIS, Array, System, Tree
from fistool.model.display import rule_texts


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Displayable):
    """Why a system answers as it does. For type-2, plain fields hold upper bounds and `lower_` fields the rest."""

    fis: FIS
    #: (inputs,) and (outputs,).
    inputs: Array
    outputs: Array
    #: Per input, the degree of each term.
    degrees: tuple[Array, ...]
    #: (rules,): firing strengths, weights included.
    strengths: Array
    #: (rules, outputs): each rule's part of the total strength (Sugeno, classes) or of the implied areas (Mamdani).
    shares: Array
    #: Sugeno, (rules, outputs): the value of each rule's consequent.
    rule_outputs: Array | None = None
    #: Mamdani, (outputs, samples): the sample points, and the aggregate set on them.
    points: Array | None = None
    aggregates: Array | None = None
    lower_degrees: tuple[Array, ...] | None = None
    lower_strengths: Array | None = None
    lower_aggregates: Array | None = None
    #: Type-2, (outputs, 2): the ends of the reduced interval.
    intervals: Array | None = None

    @property
    def fired(self) -> list[int]:
        """The positions, from 0, of the rules that fire, strongest first."""
        order = np.argsort(-self.strengths, kind="stable")
        return order[: np.count_nonzero(self.strengths > 0)].tolist()

    @property
    def classes(self) -> dict[str, str | None]:
        """By name, for each output of classes: the class that won."""
        return {each["name"]: each["class"] for each in self.as_dict()["outputs"] if "class" in each}

    def _vote(self, output: int, codes: Mapping[str, float]) -> dict[str, Any]:
        """The class, each class's share, and the numbers of the rules for it and against it."""
        winner = None
        if self.shares[:, output].any():
            winner = [*codes, None][int(class_positions(self.outputs[output], codes))]
        vote: dict[str, Any] = {"class": winner, "shares": dict.fromkeys(codes, 0.0), "for": [], "against": []}
        for at in self.fired:
            if clause := self.fis.rules[at].conclusions[output]:
                name = self.fis.outputs[output].terms[clause.term].name
                share = 0.0 if clause.negated else float(self.shares[at, output])
                vote["shares"][name] = vote["shares"].get(name, 0.0) + share
                vote["for" if (name == winner) != clause.negated else "against"].append(at + 1)
        return vote

    def implied(self, rule: int, output: int = 0, lower: bool = False) -> Array | None:
        """The set that a Mamdani rule contributes, on `points[output]`; None if it says nothing of the output."""
        if self.fis.rules[rule].conclusions[output] is None or self.points is None:
            return None
        lower = lower and self.lower_strengths is not None
        strengths: Any = self.lower_strengths if lower else self.strengths
        aggregator = engine_for(self.fis, self.points.shape[1]).outputs[output].aggregators[lower]
        with np.errstate(all="ignore"):
            return aggregator.implied([rule], strengths[[rule]])[0]

    def as_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON, with the rules that fire strongest first."""
        fis, fired = self.fis, self.fired
        names = distinct(fis.output_names)
        inputs = []
        for at, variable in enumerate(fis.inputs):
            terms = [
                {"name": term.name, "degree": float(self.degrees[at][position])}
                | ({"lower_degree": float(self.lower_degrees[at][position])} if self.lower_degrees else {})
                for position, term in enumerate(variable.terms)
            ]
            inputs.append({"name": variable.name, "value": float(self.inputs[at]), "terms": terms})
            for label, code in input_categories(fis).get(at, {}).items():
                if code == self.inputs[at]:
                    inputs[-1]["category"] = label
        rules = []
        texts = rule_texts([fis.rules[at] for at in fired], fis.inputs, fis.outputs)
        for at, text in zip(fired, texts, strict=True):
            rule = {"number": at + 1, "text": text, "strength": float(self.strengths[at])}
            if self.lower_strengths is not None:
                rule["lower_strength"] = float(self.lower_strengths[at])
            rule["shares"] = dict(zip(names, self.shares[at].tolist(), strict=True))
            if self.rule_outputs is not None:
                rule["values"] = dict(zip(names, self.rule_outputs[at].tolist(), strict=True))
            rules.append(rule)
        outputs = [
            {"name": name, "value": float(self.outputs[at]), "fired": bool(self.shares[:, at].any())}
            | ({} if self.intervals is None else {"interval": self.intervals[at].tolist()})
            for at, name in enumerate(names)
        ]
        for at, codes in output_classes(fis).items():
            outputs[at] |= self._vote(at, codes)
        return {"inputs": inputs, "rules": rules, "outputs": outputs}

    def _page(self) -> list[Block]:
        data = self.as_dict()
        inputs = []
        for each in data["inputs"]:
            degrees = ", ".join(f"{term['name']} {_bounds(term, 'degree')}" for term in each["terms"])
            value = each["category"] if "category" in each else f"{each['value']:.6g}: {degrees}"
            inputs.append(f"{each['name']} = {value}")
        fired = f"{len(data['rules']):,} of {counted(len(self.strengths), 'rule')} fired"
        rules = _rule_table(data["rules"], data["outputs"])._replace(heading=fired) if data["rules"] else fired
        outputs = [f"{each['name']} = {_answer(each)}{self._note(at)}" for at, each in enumerate(data["outputs"])]
        return ["\n".join(inputs), rules, "\n".join(outputs)]

    def _note(self, output: int) -> str:
        """Why an output has no value from the rules, or else its type-2 interval, to follow the value."""
        if np.isnan(self.inputs).any():
            return " (an input is missing)"
        if self.shares[:, output].any():
            return "" if self.intervals is None else " (the middle of {:.6g} to {:.6g})".format(*self.intervals[output])
        if self.points is not None and any(self.fis.rules[rule].conclusions[output] for rule in self.fired):
            return " (the term of each rule that fires misses every sample)"
        return " (no rule gives it a value)"


def _rule_table(rules: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> TextTable:
    """The rules that fire. If the only output is a class, those that vote for it come first."""
    is_vote = len(outputs) == 1 and outputs[0].get("class")
    supporters = set(outputs[0]["for"]) if is_vote else set()
    rules = sorted(rules, key=lambda rule: rule["number"] not in supporters)
    columns = [
        ["rule", *(str(rule["number"]) for rule in rules)],
        ["strength", *(_bounds(rule, "strength") for rule in rules)],
        ["share", *(" / ".join(f"{share:.1%}" for share in rule["shares"].values()) for rule in rules)],
    ]
    if "values" in rules[0]:
        columns.append(["value", *(" / ".join(f"{each:.6g}" for each in rule["values"].values()) for rule in rules)])
    if is_vote:
        columns.append(["", *("for" if rule["number"] in supporters else "against" for rule in rules)])
    columns.append(["", *(rule["text"] for rule in rules)])
    return TextTable(list(zip(*columns, strict=True)), left=[len(columns) - 1])


def _answer(output: dict[str, Any]) -> str:
    if not output.get("class"):
        return f"{output['value']:.6g}"
    shares = sorted(output["shares"].items(), key=lambda each: -each[1])
    return f"{output['class']} ({', '.join(f'{name} {share:.1%}' for name, share in shares if share)})"


def _bounds(entry: dict[str, Any], key: str) -> str:
    lower = entry.get(f"lower_{key}")
    return f"{entry[key]:.4g}" if lower is None else f"[{lower:.4g} {entry[key]:.4g}]"


@dataclass(frozen=True, eq=False, repr=False)
class TreeExplanation(Displayable):
    """Why a tree answers as it does."""

    tree: Tree
    #: The tree's own, (inputs,) and (outputs,).
    inputs: Array
    outputs: Array
    #: Each member's explanation by its name, in the order of evaluation.
    members: dict[str, Explanation]

    def as_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON. Each input of a member has the `source` of its value."""
        tree, wiring = self.tree, self.tree.wiring
        members: dict[int, dict[str, Any]] = {}
        for at, (name, explanation) in zip(wiring.order, self.members.items(), strict=True):
            members[at] = {"name": name} | explanation.as_dict()
            for entry, signal in zip(members[at]["inputs"], wiring.sources[at], strict=True):
                port = wiring.ports[signal]
                entry["source"] = tree.label(port) if port.is_output else tree.inputs[signal].name
        return {
            "inputs": [
                {"name": name, "value": value}
                for name, value in zip(tree.input_names, self.inputs.tolist(), strict=True)
            ],
            "members": list(members.values()),
            "outputs": [
                members[port.member]["outputs"][port.variable] | {"name": name}
                for name, port in zip(tree.output_names, tree.exposed, strict=True)
            ],
        }

    def _page(self) -> list[Block]:
        data, parts = self.as_dict(), []
        for member, explanation in zip(data["members"], self.members.values(), strict=True):
            fed = [
                f"{each['name']} from {each['source']}" for each in member["inputs"] if each["source"] != each["name"]
            ]
            sources = f" ({', '.join(fed)})" if fed else ""
            parts.append(Section(f"Member {member['name']}{sources}", explanation._page()))
        answers = (f"{each['name']} = {_answer(each)}" for each in data["outputs"])
        return [*parts, Section("Outputs of the tree", ["\n".join(answers)])]


@overload
def explain(fis: FIS, inputs: Any, **options: Any) -> Explanation: ...
@overload
def explain(fis: Tree, inputs: Any, **options: Any) -> TreeExplanation: ...
def explain(fis: System, inputs: Any, **options: Any) -> Explanation | TreeExplanation:
    """The degrees, firing strengths and each rule's share for one row. Takes `evaluate`'s options.

    A tree is explained member by member.
    """
    chosen = Options.of(options)
    pipeline, rows = pipeline_for(fis, chosen.samples), as_rows(fis, inputs)
    if rows.count != 1:
        raise DataError(f"explain takes one row, found {rows.count:,}")
    column = rows.columns(slice(0, 1))
    for name, value in zip(fis.input_names, column[:, 0], strict=True):
        if np.isnan(value):
            raise DataError(f"{excerpt(name)} is missing (NaN), so the outputs are NaN and no rule is tried")
    (ends,), counts = evaluate_rows(fis, rows, chosen, interval=True)
    counts.warn(chosen, "the explanation shows how")
    if isinstance(fis, FIS):
        return _explained(pipeline.engines[0], column, ends, chosen)
    members = {
        fis.systems[at].name: _explained(pipeline.engines[at], own, block.values[:, :, 0].T, chosen)
        for at, (own, block) in member_blocks(pipeline, column, 0, chosen).items()
    }
    return TreeExplanation(fis, column[:, 0], ends.mean(axis=1), members)


def _explained(engine: Engine, column: Array, ends: Array, options: Options) -> Explanation:
    """Run one system's stages on its inputs (inputs, 1), and keep what each gives. `ends` is (outputs, ends)."""
    fis = engine.structure.fis
    column, missing, _ = checked_inputs(engine, column, 0, options)
    # With no_rule="nan", one member can leave the next without an input. Then no rule of that one is tried.
    missing = np.zeros(column.shape, dtype=bool) if missing is None else missing
    shown = np.where(missing, np.nan, column)
    fields: dict[str, Any] = {"intervals": ends} if fis.is_type2 else {}
    splits = np.cumsum([len(variable.terms) for variable in fis.inputs])
    with np.errstate(all="ignore"):
        for bound, literals in enumerate(engine.literals(column)):
            prefix = "lower_" if bound else ""
            by_input = zip(missing, np.split(literals[:, 0], splits), strict=False)
            fields[f"{prefix}degrees"] = tuple(np.where(absent, np.nan, degrees) for absent, degrees in by_input)
            if missing.any():
                literals = np.zeros_like(literals)
            fields[f"{prefix}strengths"] = engine.firing.strengths(literals)[:, 0]
            if fis.type == "mamdani":
                nodes = engine.firing.nodes(literals)
                sets = [stage.aggregators[bound].aggregate(nodes)[:, 0] for stage in engine.outputs]
                fields[f"{prefix}aggregates"] = np.array(sets)
        if fis.type == "mamdani":
            fields["points"] = np.array([stage.points for stage in engine.outputs])
            parts = _implied_areas(engine, fields["strengths"])
        else:
            fields["rule_outputs"], parts = _sugeno_parts(fis, fields["strengths"], shown)
        for at in output_classes(fis):  # the highest class wins, whatever its area, which the range may cut
            parts[:, at] = np.where(parts[:, at] > 0, fields["strengths"], 0)
        if fis.defuzz_method == "cogs":
            nodes = engine.firing.nodes(literals)
            parts = np.column_stack([stage.parts(nodes, fields["strengths"]) for stage in engine.outputs])
        shares = np.nan_to_num(parts / parts.sum(axis=0))
    return Explanation(fis, shown[:, 0], ends.mean(axis=1), shares=shares, **fields)


def _consequents(fis: FIS) -> list[tuple[Array, Array]]:
    """For each output: every rule's coefficients, and the power of its strength."""
    ((structure, numbers),) = plan_for(fis).members
    return [
        (literal_coefficients(structure, side, numbers)[rules], literal_roots(side)[rules])
        for side in structure.outputs
        for rules in side.literal_of.T
    ]


def _sugeno_parts(fis: FIS, strengths: Array, column: Array) -> tuple[Array, Array]:
    """Each rule's value and its weight in the mean, both (rules, outputs)."""
    values = [consequent_values(coefficients, column) for coefficients, _ in fis.derived(_consequents)]
    return np.hstack(values), np.column_stack([strengths**roots for _, roots in fis.derived(_consequents)])


def _implied_areas(engine: Engine, strengths: Array) -> Array:
    areas = np.zeros((len(strengths), len(engine.outputs)))
    fired = np.flatnonzero(strengths)
    for area, stage in zip(areas.T, engine.outputs, strict=True):
        for some in np.array_split(fired, 1 + len(fired) * stage.width // CACHED_CELLS):
            area[some] = stage.aggregators[0].implied(some, strengths[some]).sum(axis=1)
    return areas
