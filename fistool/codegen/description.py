"""From a system to its Program: the inputs' degrees, the rules' strengths, and the frame around the outputs."""

import ast
from collections.abc import Iterator

import numpy as np

from fistool.codegen.names import printable
from fistool.codegen.outputs import output_stage
from fistool.codegen.program import Program, lines, nest
from fistool.engine.batch import Options
from fistool.engine.firing import Firing
from fistool.engine.functions import user_defined
from fistool.engine.membership import TermBank
from fistool.engine.pipeline import Engine, engine_for
from fistool.errors import ModelError, listing
from fistool.model import FIS, Clause, formula
from fistool.model.operators import OPERATORS
from fistool.model.shapes import SHAPES
from fistool.model.system import require_system

#: Up to this many, each term has a line of code, which reads best. More go in tables, which compile faster.
_MOST_SPELLED_TERMS = 48


def describe(fis: FIS, options: Options, precision: str = "double") -> Program:
    """The computation that `evaluate` does with these options, for one row."""
    require_system(fis)
    if names := user_defined(fis):
        raise ModelError(
            f"the user-defined function {listing(names)} cannot be turned into code: put a built-in shape or method"
            " in its place, or use evaluate, which can call it"
        )
    engine = engine_for(fis, options.samples)
    program = Program(fis, options, precision)
    logs = engine.radial is not None  # one exp for each rule, not for each term
    checks, degrees, strength = (
        _checks(program),
        _degrees(program, engine, logs),
        _strength(program, engine.firing, logs),
    )
    stage = output_stage(program)
    each_output = f"for o in range({len(fis.outputs)}):"
    fallback = program.table("fallback", _fallbacks(fis, options), "Each output's value where no rule fires.")
    program.functions["infer"] = nest(
        "def infer(inputs, outputs):",
        checks,
        f"# The {'logarithm of the ' * logs}degree of each term.",
        degrees,
        "# The strength w of each rule, and what it adds to each output.",
        stage.start,
        nest(
            f"for r in range({len(fis.rules)}):",
            strength,
            nest("if w != 0.0:", nest(each_output, "k = CONSEQUENTS[r][o]", stage.conclude)),
        ),
        "# One number for each output.",
        nest(
            each_output,
            stage.finish,
            nest("if mass == 0.0:", "status |= NO_RULE", f"outputs[o] = {fallback}[o]"),
            nest("else:", f"outputs[o] = {stage.value}"),
        ),
        "return status",
    )
    return program


def _exponent(shape: str) -> str:
    """e, for a shape whose formula is exp(e)."""
    call = formula.parse(SHAPES[shape].formula)
    assert isinstance(call, ast.Call)
    return ast.unparse(call.args[0])


def _fallbacks(fis: FIS, options: Options) -> list[float]:
    if options.no_rule == "midpoint":
        return [variable.midpoint for variable in fis.outputs]
    return [np.nan if options.no_rule == "error" else float(options.no_rule)] * len(fis.outputs)


def _checks(program: Program) -> str:
    fis, policy = program.fis, program.options.out_of_range
    program.table("ranges", [each.range for each in fis.inputs], "Each input's range.", lambda: fis.input_names)
    return lines(
        "status = 0",
        "# Check the inputs.",
        f"x = [0.0] * {len(fis.inputs)}",
        nest(
            f"for i in range({len(fis.inputs)}):",
            """
            x[i] = inputs[i]
            if isnan(x[i]):
                status |= NAN_INPUT
            """,
            nest(
                "elif x[i] < RANGES[i][0] or x[i] > RANGES[i][1]:",
                "status |= OUT_OF_RANGE",
                "x[i] = RANGES[i][0] if x[i] < RANGES[i][0] else RANGES[i][1]" if policy == "clip" else "",
            ),
        ),
        nest(
            "if status:" if policy == "error" else "if status & NAN_INPUT:",
            nest(f"for o in range({len(fis.outputs)}):", "outputs[o] = nan"),
            "return status",
        ),
    )


def _degrees(program: Program, engine: Engine, logs: bool) -> str:
    """Fills `mu` with the degree of each of Firing's literals, or its logarithm."""
    terms, derived = engine.bank.count, engine.firing.derived
    code = []
    for bound, bank in zip(program.bounds, (engine.bank, engine.lower_bank), strict=False):
        assert bank is not None
        code += [f"mu{bound} = [0.0] * {terms + len(derived)}", *_terms(program, bank, bound, logs)]
        if 1.0 in derived:
            code += ["# An input that a rule leaves out.", f"mu{bound}[{terms + derived.index(1.0)}] = 1.0"]
    return lines(*code, *_modified_terms(program, engine))


def _terms(program: Program, bank: TermBank, bound: str, logs: bool) -> Iterator[str]:
    owned = [(variable, term) for variable in program.fis.inputs for term in variable.terms]
    labels = np.array([f"{variable.name} is {term.name}" for variable, term in owned], dtype=object)
    spelled = {}
    for group in bank.groups:
        shape, params = SHAPES[group.shape], bank.params[group.slots].T
        body = _exponent(shape.name) if logs else shape.formula
        function = program.function("log_" * logs + shape.name, ["x", *shape.params], body)
        if bank.count <= _MOST_SPELLED_TERMS:
            for row, at, own in zip(group.rows.tolist(), group.inputs.tolist(), params.tolist(), strict=True):
                call = f"{function}(x[{at}], {', '.join(map(repr, own))})"
                spelled[row] = f"# Term {row}: {printable(labels[row])}\nmu{bound}[{row}] = {call}"
            continue
        name, places = shape.name + bound, np.column_stack([group.rows, group.inputs])
        where = program.table(f"{name}_places", places, f"Each {shape.name} term's place in mu, and its input.")
        what = program.table(f"{name}_params", params, f"Its {', '.join(shape.params)}.", labels[group.rows].tolist)
        arguments = ", ".join(f"{what}[k][{at}]" for at in range(len(shape.params)))
        yield nest(
            f"for k in range({len(params)}):",
            f"mu{bound}[{where}[k][0]] = {function}(x[{where}[k][1]], {arguments})",
        )
    yield from (spelled[row] for row in sorted(spelled))
    if bound and set(scales := [term.lower_scale for _, term in owned]) - {1}:
        table = program.table("scales", scales, "The height of each term's lower function.")
        yield nest(f"for k in range({bank.count}):", f"mu{bound}[k] *= {table}[k]")


def _modified_terms(program: Program, engine: Engine) -> Iterator[str]:
    """Hedges and NOT. For type-2, NOT takes its degree from the opposite bound."""
    kinds: dict[tuple[bool, bool], dict[int, Clause]] = {}
    for place, literal in enumerate(engine.firing.derived, engine.bank.count):
        if isinstance(literal, Clause):
            kinds.setdefault((literal.negated, literal.power != 1), {})[place] = literal
    for (negated, hedged), clauses in kinds.items():
        name = "_".join(["negated"] * negated + ["hedged"] * hedged)
        pairs = [(place, each.term) for place, each in clauses.items()]
        table = program.table(name, pairs, "A modified term's place in mu, and that of the plain term.")
        degree = f"mu{{}}[{table}[k][1]]"
        if hedged:
            powers = program.table(f"{name}_powers", [each.power for each in clauses.values()], "Its hedge.")
            degree = f"pow({degree}, {powers}[k])"
        statement = f"mu{{}}[{table}[k][0]] = {'1.0 - ' * negated}{degree}"
        sources = program.bounds[::-1] if negated else program.bounds
        yield nest(f"for k in range({len(pairs)}):", *map(statement.format, program.bounds, sources))


def _strength(program: Program, firing: Firing, logs: bool) -> str:
    """Sets `w` for rule `r`."""
    fis, bounds = program.fis, program.bounds
    terms = sum(len(variable.terms) for variable in fis.inputs)
    left_out = [place for place, literal in enumerate(firing.derived, terms) if not isinstance(literal, Clause)]
    table, width, loops = np.zeros_like(firing.literal_of), 1, {}
    for role, chosen, method in (("and", ~firing.is_or, fis.and_method), ("or", firing.is_or, fis.or_method)):
        # As in the engine, an input that no rule of this connective uses takes no part.
        literals = firing.literal_of[chosen]
        used = ~np.isin(literals, left_out).all(axis=0)
        literals = literals[:, used] if used.any() else literals[:, :1]
        count = literals.shape[1]
        table[chosen, :count], width = literals, max(width, count)
        if count > 1 and logs:
            loops[role] = nest(f"for i in range(1, {count}):", "w += mu[ANTECEDENTS[r][i]]")
        elif count > 1:
            combine = program.function(f"{role}_method", "ab", OPERATORS[method].formula)
            loops[role] = nest(
                f"for i in range(1, {count}):",
                nest("if w == 0.0:", "break") if role == "and" else "",
                *(f"w{bound} = {combine}(w{bound}, mu{bound}[ANTECEDENTS[r][i]])" for bound in bounds),
            )
    program.table("antecedents", table[:, :width], "The places in mu that each rule combines.", fis.rule_texts)
    code = [f"w{bound} = mu{bound}[ANTECEDENTS[r][0]]" for bound in bounds]
    if loops and firing.is_or.any() and not firing.is_or.all():
        is_or = program.table("is_or", firing.is_or.astype(int), "1 for a rule joined by OR, 0 for AND.")
        heads = [f"if {is_or}[r] == {int(next(iter(loops)) == 'or')}:", "else:"]
        code += map(nest, heads, loops.values())
    else:
        code += loops.values()
    if logs:
        code.append("w = exp(w)")
    if (firing.weights != 1).any():
        weights = program.table("weights", firing.weights, "Each rule's weight.")
        code += [f"w{bound} *= {weights}[r]" for bound in bounds]
    return lines(*code)
