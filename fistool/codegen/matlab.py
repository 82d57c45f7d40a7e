"""A system or a tree as a MATLAB script that builds it, with every digit."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from fistool.codegen import ORIGIN, Request
from fistool.data.columns import distinct
from fistool.display import printable
from fistool.engine.arrays import user_defined
from fistool.engine.plan import plan_for
from fistool.errors import ModelError, excerpt, listing, warn
from fistool.formats.matlab_conventions import quoted, unsupported_in_matlab
from fistool.model import FIS, System, Tree, Variable
from fistool.model.categories import require_own_codes
from fistool.model.conditions import statements
from fistool.model.display import headline
from fistool.model.operators import OPERATORS
from fistool.model.shapes import SHAPES
from fistool.model.trees import all_ports
from fistool.model.values import number_text, vector_text
from fistool.model.wiring import Port

# A script must not have one of these names, as a file in the current folder hides MATLAB's own function.
_KEYWORDS = """
    break case catch classdef continue else elseif end for function global if otherwise parfor persistent return spmd
    switch try while
"""
#: What the script calls. These are refused in any letter case, as Windows does not tell such files apart.
_CALLED = """
    mamfis sugfis mamfistype2 sugfistype2 fistree addInput addOutput addMF addRule evalfis string native2unicode uint8
"""
_FUZZY_LOGIC_TOOLBOX = """
    addmf addrule addvar anfis anfisedit anfisOptions convertfis convertToStruct convertToSugeno convertToType1
    convertToType2 defuzz evalfisOptions evalmf fcm fcmOptions findcluster fismf fismftype2 fisrule fisvar fuzarith
    fuzzy fuzzyLogicDesigner genfis genfis1 genfis2 genfis3 genfisOptions gensurf gensurfOptions getfis
    getFISCodeGenerationData getTunableSettings getTunableValues mam2sug mf2mf mfedit neuroFuzzyDesigner newfis parsrule
    plotfis plotmf probor readfis removeInput removeMF removeOutput rmmf rmvar ruleedit ruleview setfis setTunable
    setTunableValues showfis showrule subclust surfview tunefis tunefisOptions update writeFIS writefis
"""
#: MATLAB has thousands of functions. These are the ones that other code calls, or that a model might be named after.
_COMMON = """
    abs all alpha angle ans any area axes axis balance bar beta box cat cd ceil cell char class clc clear clock close
    conv copy cos cross cumsum date demo det diag diff dir disp display doc dot double edit eig eps error eval
    exist exit exp eye false fft figure fill filter find fix flip floor flow format fprintf full gamma get gradient grid
    help hold home i image Inf inf input integral interp1 inv isa isempty isfield isnan j legend length light lighting
    line linspace load log logical lower magic material matlab max mean median membrane memory menu mesh min minus mod
    mode more NaN nan nargin nargout norm now num2str numel ones open path pause peaks pi plot plus poly power print
    prod profile quit rand randn rank real rem repmat reshape roots rose round run save script set sign sin single size
    sort split spring sprintf sqrt std stem strcmp struct sum summer surf surface system table tan text tic timer times
    title toc trace true type unique upper var ver version view warning which who winter zeros zoom
"""
_CONTROL = "bode c2d damp feedback impulse initial lqr lsim margin mpc pid place series sim simulink ss step tf zpk"

_FUNCTIONS = frozenset([*SHAPES, *f"{_FUZZY_LOGIC_TOOLBOX} {_COMMON} {_CONTROL}".split()])


def hidden_by(stem: str, system: System) -> str | None:
    """What a script of this name would hide, in words."""
    if stem in _KEYWORDS.split():
        return f"MATLAB's keyword {stem}"
    if stem in _FUNCTIONS or stem.casefold() in _CALLED.casefold().split():
        return f"MATLAB's function {stem}"
    if any(stem in user_defined(member) for member in system.systems):
        return f"your function {stem}, which the system needs"
    return None


#: By field, MATLAB's name for it.
_PROPERTIES = {
    "name": "Name",
    "and_method": "AndMethod",
    "or_method": "OrMethod",
    "imp_method": "ImplicationMethod",
    "agg_method": "AggregationMethod",
    "defuzz_method": "DefuzzificationMethod",
    "type_reduction": "TypeReductionMethod",
}


def require_evaluable(system: System) -> None:
    """Refuse what `evaluate` would, except that the user's own functions need only be on MATLAB's path."""
    for member in system.systems:
        stand_ins = dict.fromkeys(member.functions, lambda *_: None)  # a plan calls none of them
        plan_for(member.with_functions(**stand_ins))


def files(request: Request) -> dict[str, str]:
    system, stem = request.system, request.stem
    require_own_codes(system.inputs, "MATLAB")
    members = list(map(_with_matlab_operators, system.systems))
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", stem):
        warn(f"MATLAB will not run {stem}.m until its name is a Latin letter and then letters, digits or underscores")
    members = _with_usable_names(system, members)

    def handle(word: str) -> str:
        """A script may not have a variable of its own name."""
        return f"the_{word}" if word == stem else word

    result = handle("tree" if isinstance(system, Tree) else "fis")
    lines = [f"% {ORIGIN}", f"% Builds the variable {result}. It needs the Fuzzy Logic Toolbox."]
    lines += [f"% {printable(line)}" for line in request.gap_lines()]
    if isinstance(system, Tree):
        handles = [handle(f"fis{at}") for at in range(1, len(members) + 1)]
        for member, each in zip(members, handles, strict=True):
            lines += _system(member, each)
        lines += _wiring(system.with_systems(members), result, handles)
    else:
        lines += _system(members[0], result)
    return {".m": "\n".join([*lines, ""])}


def _with_matlab_operators(fis: FIS) -> FIS:
    """The system with MATLAB's own names for its operators. Refuses what MATLAB cannot hold."""
    own = {each.formula: name for name, each in OPERATORS.items() if each.in_matlab}
    methods = {field: getattr(fis, field) for field in ("and_method", "or_method", "imp_method", "agg_method")}
    fis = fis.replace(
        **{field: own.get(OPERATORS[name].formula, name) for field, name in methods.items() if name in OPERATORS}
    )
    reasons = list(unsupported_in_matlab(fis))
    if bare := [at for at, rule in enumerate(fis.rules, 1) if not statements(rule)]:
        reasons.append(f"a rule needs a condition, and there is none in rule {listing(bare)}")
    if reasons:
        raise ModelError(f"MATLAB cannot hold the system {excerpt(fis.name)}: {'; '.join(reasons)}")
    return fis


def _with_usable_names(system: System, members: list[FIS]) -> list[FIS]:
    """MATLAB finds variables and members by name, so each needs one of its own."""
    sources = {source for source, _ in system.connections} if isinstance(system, Tree) else set()
    changes: list[str] = []

    def renamed(parts: Sequence, fallback: str, reserved: Sequence[str] = ()) -> list:
        names = [each.name if each.name.strip() else f"{fallback}{at}" for at, each in enumerate(parts, 1)]
        pairs = list(zip(parts, distinct(names, reserved), strict=True))
        changes.extend(f"{excerpt(part.name)} is {excerpt(name)}" for part, name in pairs if name != part.name)
        return [part if name == part.name else dataclasses.replace(part, name=name) for part, name in pairs]

    usable = []
    for at, fis in enumerate(members):
        outputs = renamed(fis.outputs, "output")
        # A connection from a shared input could be taken for one from the output of that name.
        shared = {each.name for place, each in enumerate(fis.inputs) if Port(at, False, place) in sources}
        inputs = renamed(fis.inputs, "input", [each.name for each in outputs if each.name in shared])
        usable.append(fis.replace(inputs=inputs, outputs=outputs, rules=fis.rules))
    usable = renamed(usable, "fis")
    if changes:
        rest = f", and {len(changes) - 10:,} more are changed" if len(changes) > 10 else ""
        warn(f"MATLAB needs names that tell things apart, so in the script {', '.join(changes[:10])}{rest}")
    return usable


def _text(name: str) -> str:
    """The name as a MATLAB character vector. Unprintable characters are given by their bytes."""
    parts = []
    for is_printable, characters in groupby(name, str.isprintable):
        run = "".join(characters)
        parts.append(quoted(run) if is_printable else f"native2unicode(uint8({vector_text(run.encode())}), 'UTF-8')")
    if len(parts) > 1:
        return f"[{', '.join(parts)}]"
    return parts[0] if parts else "''"


def _system(fis: FIS, handle: str) -> Iterator[str]:
    kind = "mamfis" if fis.type == "mamdani" else "sugfis"
    if fis.is_type2:
        kind += "type2"
    fixed = ("imp_method", "agg_method") if fis.type == "sugeno" else ()
    settings = [
        f"'{word}', {_text(value)}"
        for field, word in _PROPERTIES.items()
        if field not in fixed and (value := getattr(fis, field)) is not None
    ]
    yield from ("", f"%% System {printable(headline(fis))}")
    if fis.functions:
        yield f"% These functions of your own must be on MATLAB's path: {printable(', '.join(fis.functions))}"
    yield f"{handle} = {kind}(" + ", ...\n    ".join(settings) + ");"
    for side, variables in (("Input", fis.inputs), ("Output", fis.outputs)):
        for position, variable in enumerate(variables, 1):
            yield from ("", *_variable(variable, handle, side, position))
    yield from ("", "% A row a rule: each input's and each output's term (0 for none, minus for NOT), the weight,")
    yield from ("% and 1 for AND or 2 for OR.", f"{handle} = addRule({handle}, [")
    yield from (f"    {vector_text(row)[1:-1]}" for row in fis.rule_matrix().tolist())
    yield "    ]);"


def _variable(variable: Variable, handle: str, side: str, position: int) -> Iterator[str]:
    name = _text(variable.name)
    yield f"{handle} = add{side}({handle}, {vector_text(variable.range)}, 'Name', {name});"
    for at, term in enumerate(variable.terms, 1):
        settings = f"'Name', {_text(term.name)}, 'VariableType', '{side.lower()}'"
        yield f"{handle} = addMF({handle}, {name}, {_text(term.shape)}, {vector_text(term.params)}, {settings});"
        if term.lower_scale and term.lower_lag:
            path, (left, right) = f"{handle}.{side}s({position}).MembershipFunctions({at})", term.lower_lag
            yield f"{path}.LowerScale = {number_text(term.lower_scale)};"
            yield f"{path}.LowerLag = {number_text(left) if left == right else vector_text(term.lower_lag)};"


def _wiring(tree: Tree, handle: str, members: list[str]) -> Iterator[str]:
    for is_output in (False, True):
        uses = Counter(map(tree.label, all_ports(tree.systems, is_output)))
        if repeated := [label for label, count in uses.items() if count > 1]:
            raise ModelError(f"MATLAB could not tell what {listing(repeated)} names: take the '/' out of a name")

    def strings(rows: Sequence[Sequence[Port]]) -> str:
        lines = "".join(f"    {', '.join(_text(tree.label(port)) for port in row)}\n" for row in rows)
        return f"string({{\n{lines}    }})" if rows else "[]"

    yield from ("", f"%% Tree {printable(headline(tree))}", "% A row a connection: the source, and the input it feeds.")
    yield f"{handle} = fistree([{', '.join(members)}], {strings(tree.connections)});"
    yield f"{handle}.Outputs = {strings([[port] for port in tree.exposed])};"
    yield from ("try", f"    {handle}.Name = {_text(tree.name)};")
    yield from ("catch", "    % A tree has no name before R2021b.", "end")
