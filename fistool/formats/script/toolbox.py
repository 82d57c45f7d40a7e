"""The Fuzzy Logic Toolbox's calls and properties, old and new, on records; and the system that a record stands for."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fistool import limits
from fistool.errors import FistoolError, FormatError, ModelError, excerpt, listing
from fistool.formats.matlab_conventions import function_name, saved_system, saved_term
from fistool.formats.script.values import (
    EMPTY,
    Record,
    Unknown,
    Value,
    char,
    joined,
    known,
    numbers,
    numeric,
    objects,
    require_size,
    scalar,
    text,
    texts,
    whole,
)
from fistool.model import FIS, Rule, System, Term, Variable, tree
from fistool.model.rule_reader import RuleReader
from fistool.model.shapes import CONSEQUENTS
from fistool.model.system import METHOD_FIELDS


def _string(name: str) -> Value:
    return objects("string", [name])


def _single(record: Record) -> Value:
    return objects("struct", [record])


_METHODS = {"mamdani": "min max min max centroid", "sugeno": "prod probor prod sum wtaver"}
#: By kind of record: each field, with the names that the old structs and the objects have for it, in lower case.
_PROPERTIES = {
    "system": {
        "name": "name",
        "type": "type fistype",
        "and_method": "andmethod",
        "or_method": "ormethod",
        "imp_method": "impmethod implicationmethod",
        "agg_method": "aggmethod aggregationmethod",
        "defuzz_method": "defuzzmethod defuzzificationmethod",
        "type_reduction": "typereductionmethod",
        "inputs": "input inputs",
        "outputs": "output outputs",
        "rules": "rule rules",
        "unchecked": "disablestructuralchecks",
    },
    "variable": {"name": "name", "range": "range", "terms": "mf membershipfunctions"},
    "term": {
        "name": "name",
        "shape": "type",
        "params": "params parameters upperparameters",
        "lower_scale": "lowerscale",
        "lower_lag": "lowerlag",
    },
    "rule": {key: key for key in ("antecedent", "consequent", "weight", "connection", "description")},
    "tree": {"name": "name", "members": "fis", "outputs": "outputs", "unchecked": "disablestructuralchecks"},
}
_FIELDS = {
    kind: {name: field for field, names in fields.items() for name in names.split()}
    for kind, fields in _PROPERTIES.items()
}
#: The fields that hold parts, and the parts' kind.
_PARTS = {
    "system": {"inputs": "variable", "outputs": "variable", "rules": "rule"},
    "variable": {"terms": "term"},
    "tree": {"members": "system"},
}
_DEFAULTS = {
    "system": {"name": _string("fis"), "inputs": EMPTY, "outputs": EMPTY, "rules": EMPTY},
    "variable": {"name": _string("var"), "range": numeric([0, 1]), "terms": EMPTY},
    "term": {"name": _string("mf"), "shape": _string("trimf"), "params": numeric([0, 0.5, 1])},
    "rule": {"weight": numeric(1), "connection": numeric(1)},
}


def is_system(record: Record) -> bool:
    """Old scripts may fill in a plain struct, without `newfis`."""
    return record.kind in ("system", "tree") or (
        record.kind == "struct" and record.fields.keys() >= {"type", "input", "output"}
    )


def _field(record: Record, name: str) -> str:
    if record.kind != "struct" and name.lower() not in _FIELDS[record.kind]:
        raise Unknown(f"fistool does not follow the property {excerpt(name)} of a {record.kind}")
    return name if record.kind == "struct" else _FIELDS[record.kind][name.lower()]


def property_of(record: Record, name: str, default: Value | None = None) -> Value | Unknown:
    return record.fields.get(_field(record, name), default or Unknown(f"the field {excerpt(name)} is not set"))


def with_property(record: Record, name: str, value: Value | Unknown, line: int) -> Record:
    field = _field(record, name)
    if record.kind == "struct":
        return Record("struct", record.fields | {field: value}, line, earlier=record.changed(line).earlier)
    if "description" in record.fields and field != "description":
        raise Unknown("fistool does not follow a change to a rule that is given as text and is in no system yet")
    fields: dict[str, Any] = {field: known(value)}
    if part := _PARTS.get(record.kind, {}).get(field):
        fields[field] = objects("struct", [_as_kind(part, each, line) for each in records(fields[field])])
    if field == "shape" and _shape(fields[field]) != _shape(record.fields[field]):
        fields["params"] = Unknown("MATLAB converts a term's parameters when its type changes; set them next", line)
    changed = record.changed(line, **fields)
    if record.kind == "system" and field == "rules":
        return _with_rules_read(changed)
    return _with_rules_kept(record, changed, field) if record.kind == "system" and part else changed


def records(value: Value) -> list[Record]:
    if value.size and value.kind != "struct":
        raise Unknown(f"expected a struct, a system or a part of one, found a {value.kind}")
    return value.items


def _as_kind(kind: str, record: Record, line: int) -> Record:
    """A plain struct becomes a part when it is put into a system, and takes the defaults for what it lacks."""
    if record.kind == kind:
        return record
    if record.kind != "struct" or (kind == "system" and not is_system(record)):
        raise Unknown(f"expected a {kind}, found a {record.kind}")
    made = Record(kind, dict(_DEFAULTS[kind]), line)
    for name in sorted(record.fields, key=lambda name: (name.lower() != "type", name == "rule")):
        made = with_property(made, name, record.fields[name], record.line or line)
    made.earlier = record.changed(line).earlier
    return made


def _only(kind: str, value: Value, line: int) -> Record:
    if len(found := records(value)) != 1:
        raise Unknown(f"expected one {kind}, found {len(found)}")
    return _as_kind(kind, found[0], line)


def _shape(value: Value) -> str:
    """From text, or from a handle such as @trimf."""
    is_handle = value.kind == "function" and isinstance(value.items[0], str)
    return function_name(value.items[0] if is_handle else text(value))


def _parts(record: Record, field: str) -> list[Record]:
    return record.fields[field].items


def _name(record: Record) -> str:
    return text(record.fields["name"]) if record.fields["name"].size else ""


def _with_rules_kept(old: Record, new: Record, side: str) -> Record:
    """The rules leave a new variable out. What MATLAB does to them when a variable or a term goes is not followed."""
    if not old.fields["rules"].size:
        return new
    before, after = ([each.fields["terms"].size for each in _parts(system, side)] for system in (old, new))
    if len(after) < len(before) or any(now < then for then, now in zip(before, after, strict=False)):
        raise Unknown("fistool does not follow the removal of a variable or a term from a system that has rules")
    if len(after) == len(before):
        return new
    field, zeros = "antecedent" if side == "inputs" else "consequent", numeric([0] * (len(after) - len(before)))
    rules = [
        rule.changed(rule.line, **{field: joined([rule.fields.get(field, EMPTY), zeros], 1)})
        for rule in _parts(old, "rules")
    ]
    return new.changed(new.line, rules=objects("struct", rules))


def _with_rules_read(system: Record) -> Record:
    """A rule's description is read at once, since variables and terms may be renamed later."""
    rules = _parts(system, "rules")
    described = [at for at, rule in enumerate(rules) if "description" in rule.fields]
    sentences = objects("cell", (rules[at].fields["description"] for at in described))
    for at, rule in zip(described, _rules(system, sentences, system.line), strict=True):
        rules[at] = rule
    return system.changed(system.line, rules=objects("struct", rules))


def _rule(row: Sequence[float], input_count: int, line: int) -> Record:
    parts = row[:input_count], row[input_count:-2], row[-2], row[-1]
    return Record("rule", dict(zip(_PROPERTIES["rule"], map(numeric, parts), strict=False)), line)


def _rules(system: Record, given: Value, line: int) -> list[Record]:
    """From a rule matrix, from sentences, or from fisrule objects."""
    if given.kind == "struct" or not given.size:
        return _parts(with_property(system, "rules", given, line), "rules") if given.size else []
    inputs, outputs = _parts(system, "inputs"), _parts(system, "outputs")
    if given.kind == "number":
        rows = given.data.tolist()
    else:
        reader = RuleReader(list(map(_names_only, inputs)), list(map(_names_only, outputs)))
        rows = [_row(reader, sentence.strip()) for sentence in texts(given)]
    if len(rows) + system.fields["rules"].size > limits.MAX_RULES:
        raise Unknown(f"the rules are past the limit of {limits.MAX_RULES:,}")
    if wrong := {len(row) for row in rows} - {len(inputs) + len(outputs) + 2}:
        raise Unknown(
            f"expected {len(inputs) + len(outputs) + 2} numbers a rule, for each input, each output, the weight and"
            f" the connective, found {min(wrong)}"
        )
    return [_rule(row, len(inputs), line) for row in rows]


def _names_only(variable: Record) -> Variable:
    return Variable(_name(variable), (0, 1), [(_name(term), "constant", 0) for term in _parts(variable, "terms")])


def _row(reader: RuleReader, sentence: str) -> list[float]:
    if re.fullmatch(r"[-\d\s]+,[-\d\s]+\([\d.\s]+\)\s*:\s*[12]", sentence):  # as in a .fis file
        return list(map(float, re.findall(r"[-\d.]+", sentence)))
    try:
        rule = reader.read(sentence)
        return [*rule.antecedent, *rule.consequent, rule.weight, rule.connective]
    except FistoolError as error:
        raise Unknown(f"in the rule {excerpt(sentence, 90)}, {getattr(error, 'cause', error.message)}") from None


def _options(arguments: Sequence[Value], names: str) -> dict[str, Value]:
    """Name-value pairs, by their full names in lower case. As in MATLAB, the start of a name is enough."""
    options, choices = {}, names.split()
    for name, value in zip(arguments[::2], arguments[1::2], strict=True):
        given = text(name).lower()
        matches = [given] if given in choices else [each for each in choices if each.startswith(given)]
        if len(matches) != 1:
            raise Unknown(f"fistool does not follow the option {excerpt(text(name))}")
        options[matches[0]] = value
    return options


def _with_options(record: Record, options: dict[str, Value]) -> Record:
    for name, value in options.items():
        record = with_property(record, name, value, record.line)
    return record


_METHOD_OPTIONS = "andmethod ormethod implicationmethod aggregationmethod defuzzificationmethod"


def _new_system(kind: str, is_type2: bool, line: int, *arguments: Value) -> Record:
    counts = "numinputs numinputmfs numoutputs numoutputmfs mftype addrules"
    options = _options(arguments, f"name type {_METHOD_OPTIONS} typereductionmethod disablestructuralchecks {counts}")
    if text(options.pop("type", char(kind))).lower() != kind:
        raise Unknown(f"this call makes a {kind} system, so it takes no other type")
    methods = dict(zip(METHOD_FIELDS, map(_string, _METHODS[kind].split()), strict=True))
    # All the systems that are made from this one share its `origin`.
    system = Record("system", _DEFAULTS["system"] | methods | {"type": _string(kind), "origin": object()}, line)
    system = _to_type2(line, _single(system)) if is_type2 else system
    shape = options.pop("mftype", _string("trimf"))
    for side in ("input", "output"):
        count, terms = whole(options.pop(f"num{side}s", numeric(0))), options.pop(f"num{side}mfs", numeric(3))
        require_size(count, whole(terms), 100)
        own_shape = () if (kind, side) == ("sugeno", "output") else (char("MFType"), shape)
        for _ in range(count):
            system = _add_variable(side, line, _single(system), char("NumMFs"), terms, *own_shape)
    has_rules = text(options.pop("addrules", _string("allcombinations"))).lower() != "none"
    inputs, outputs = _parts(system, "inputs"), _parts(system, "outputs")
    if has_rules and inputs and outputs:
        choices = [range(1, each.fields["terms"].size + 1) for each in inputs]
        require_size(*map(len, choices), len(inputs) + len(outputs) + 2)
        rows = [(*row[::-1], *[1] * len(outputs), 1, 1) for row in itertools.product(*choices[::-1])]
        system = _add_rules(line, _single(system), numeric(rows))
    return _with_options(system, options)


def _newfis(line: int, name: Value, *arguments: Value) -> Record:
    if arguments and text(arguments[0]).lower().strip() in _METHODS:
        options = dict(zip(["fistype", *_METHOD_OPTIONS.split()][: len(arguments)], arguments, strict=True))
    else:
        options = _options(arguments, f"fistype {_METHOD_OPTIONS}")
    kind = text(options.pop("fistype", char("mamdani"))).lower().strip()
    given = {key: value for key, value in options.items() if value.size}
    return _with_options(_new_system(kind, False, line), {"name": name} | given)


def _to_type2(line: int, system: Value) -> Record:
    return _only("system", system, line).changed(line, type_reduction=_string("karnikmendel"))


def _even_terms(variable: Record, count: int, shape: str, line: int) -> Iterator[Record]:
    """What NumMFs makes. Each triangle reaches five sixths of the way to its neighbours' peaks."""
    require_size(count, 100)
    low, high = numbers(variable.fields["range"]).flat
    reach = (high - low) / max(count - 1, 1) / 1.2
    for number, centre in enumerate(np.linspace(low, high, count), 1):
        by_shape = {
            "trimf": [centre - reach, centre, centre + reach],
            "gaussmf": [reach / 2 / math.sqrt(2 * math.log(2)), centre],  # as wide at half height
            "constant": [centre],
        }
        params: Value | Unknown = Unknown(f"fistool does not know the parameters of {count} default {shape}", line)
        if shape in by_shape and count > 1:
            params = numeric(by_shape[shape])
        yield Record("term", {"name": _string(f"mf{number}"), "shape": _string(shape), "params": params}, line)


def _fisvar(line: int, *arguments: Value, names: str = "name") -> tuple[Record, dict[str, Value]]:
    """The variable, and the options that are not its properties."""
    bounds = arguments[: len(arguments) % 2]
    options = _options(arguments[len(bounds) :], names)
    own = {"range": bounds[0]} if bounds else {}
    own |= {"name": options.pop("name")} if "name" in options else {}
    return _with_options(Record("variable", _DEFAULTS["variable"], line), own), options


def _add_variable(side: str, line: int, given: Value, *arguments: Value) -> Record:
    system, at = _only("system", given, line), len(arguments) % 2
    others = _parts(system, f"{side}s")
    named = (*arguments[:at], char("Name"), _string(f"{side}{len(others) + 1}"), *arguments[at:])
    variable, options = _fisvar(line, *named, names="name nummfs mftype")
    is_consequent = side == "output" and text(system.fields["type"]).lower() == "sugeno"
    shape = _shape(options.get("mftype", char("constant" if is_consequent else "trimf")))
    terms = _even_terms(variable, whole(options["nummfs"]), shape, line) if "nummfs" in options else []
    variable = variable.changed(line, terms=objects("struct", terms))
    return with_property(system, side, objects("struct", [*others, variable]), line)


def _side(value: Value) -> str:
    if (side := text(value).lower()) not in ("input", "output"):
        raise Unknown(f"expected 'input' or 'output', found {excerpt(side)}")
    return side


def _addvar(line: int, system: Value, side: Value, name: Value, bounds: Value) -> Record:
    return _add_variable(_side(side), line, system, bounds, char("Name"), name)


def _fismf(line: int, *arguments: Value) -> Record:
    has_shape = len(arguments) > 1 and arguments[1].kind == "number" and "lower" not in _shape(arguments[0]).lower()
    given = dict(zip(("type", "params"), arguments[: 2 * has_shape], strict=False))
    options = _options(arguments[len(given) :], "name lowerscale lowerlag")
    return _with_options(Record("term", _DEFAULTS["term"], line), given | options)


def _with_term(line: int, variable: Record, *arguments: Value) -> Record:
    term = _fismf(line, *arguments)
    if term.fields["name"] is _DEFAULTS["term"]["name"]:
        term = term.changed(line, name=_string(f"mf{variable.fields['terms'].size + 1}"))
    return variable.changed(line, terms=joined([variable.fields["terms"], _single(term)], 1))


def _with_part(owner: Record, name: str, number: Value, edit: Callable[[Record], Record], line: int) -> Record:
    parts = _parts(owner, field := _field(owner, name))
    if not 1 <= whole(number) <= len(parts):
        raise Unknown(f"there is no {name} number {whole(number)}")
    parts[whole(number) - 1] = edit(parts[whole(number) - 1])
    return owner.changed(line, **{field: objects("struct", parts)})


def _addmf(line: int, system: Value, side: Value, number: Value, name: Value, shape: Value, params: Value) -> Record:
    def grown(variable: Record) -> Record:
        return _with_term(line, variable, shape, params, char("Name"), name)

    return _with_part(_only("system", system, line), _side(side), number, grown, line)


def _add_term(line: int, owner: Value, *arguments: Value) -> Record:
    if [each.kind for each in records(owner)] == ["variable"]:
        return _with_term(line, owner.items[0], *arguments)
    system, (name, shape, params, *pairs) = _only("system", owner, line), arguments
    options = _options(pairs, "name variabletype lowerscale lowerlag")
    sides = [_side(options.pop("variabletype"))] if "variabletype" in options else ["input", "output"]
    variables = [(side, at, _name(each)) for side in sides for at, each in enumerate(_parts(system, f"{side}s"), 1)]
    if len(found := [each for each in variables if each[2] == text(name)]) != 1:
        names = listing(each[2] for each in variables)
        raise Unknown(f"expected one variable called {excerpt(text(name))} among {names}")
    rest = [each for key, value in options.items() for each in (char(key), value)]
    side, at, _ = found[0]
    return _with_part(system, side, numeric(at), lambda old: _with_term(line, old, shape, params, *rest), line)


def _add_rules(line: int, given: Value, rules: Value) -> Record:
    system = _only("system", given, line)
    added = objects("struct", _rules(system, rules, line))
    return system.changed(line, rules=joined([system.fields["rules"], added], 1))


def _parsrule(line: int, given: Value, sentences: Value, style: Value | None = None) -> Record:
    """It replaces the rules. Their style shows in the text."""
    return _add_rules(line, _single(_only("system", given, line).changed(line, rules=EMPTY)), sentences)


def _fisrule(line: int, given: Value, input_count: Value | None = None) -> list[Record]:
    if input_count is not None:
        return [_rule(row, whole(input_count), line) for row in numbers(given).tolist()]
    return [Record("rule", {"description": _string(each)}, line) for each in texts(given)]


def _setfis(line: int, given: Value, *path: Value) -> Record:
    """The path is a property and its value, after a side and a number, and 'mf' and a number, if need be."""

    def edited(record: Record, name: Value, value: Value, *rest: Value) -> Record:
        if rest:
            return _with_part(record, text(name), value, lambda part: edited(part, *rest), line)
        return with_property(record, text(name), value, line)

    return edited(_only("system", given, line), *path)


def _fistree(line: int, members: Value, connections: Value, *arguments: Value) -> Record:
    made = with_property(Record("tree", {"name": _string("fistree")}, line), "fis", members, line)
    if connections.size and connections.data.shape[1] != 2:
        raise Unknown("expected two names in each row of a tree's connections")
    ends = texts(connections) if connections.size else []
    sources, inputs = ends[: len(ends) // 2], ends[len(ends) // 2 :]
    outputs = [f"{_name(fis)}/{_name(each)}" for fis in _parts(made, "members") for each in _parts(fis, "outputs")]
    exposed = Value("string", objects("string", (each for each in outputs if each not in sources)).data.T)
    made = made.changed(line, connections=list(zip(sources, inputs, strict=True)), outputs=exposed)
    return _with_options(made, _options(arguments, "name disablestructuralchecks"))


#: Each takes the line and the call's arguments, and gives a record or a list of them.
CALLS: dict[str, Callable[..., Record | list[Record]]] = {
    "mamfis": partial(_new_system, "mamdani", False),
    "sugfis": partial(_new_system, "sugeno", False),
    "mamfistype2": partial(_new_system, "mamdani", True),
    "sugfistype2": partial(_new_system, "sugeno", True),
    "convertToType2": _to_type2,
    "addInput": partial(_add_variable, "input"),
    "addOutput": partial(_add_variable, "output"),
    "addMF": _add_term,
    "addRule": _add_rules,
    "fistree": _fistree,
    "newfis": _newfis,
    "addvar": _addvar,
    "addmf": _addmf,
    "addrule": _add_rules,
    "parsrule": _parsrule,
    "setfis": _setfis,
    "fisvar": lambda line, *arguments: _fisvar(line, *arguments)[0],
    "fismf": _fismf,
    "fismftype2": _fismf,
    "fisrule": _fisrule,
    "update": lambda line, rules, system: _rules(_only("system", system, line), rules, line),
}
#: The calls whose result is a system, whether fistool follows them or not.
SYSTEM_CALLS = frozenset(CALLS.keys() - {"fisvar", "fismf", "fismftype2", "fisrule", "update"}).union(
    ["removeInput", "removeOutput", "removeMF", "rmvar", "rmmf", "convertToType1", "convertToSugeno", "mam2sug"],
    ["genfis", "genfis1", "genfis2", "genfis3", "anfis", "tunefis", "setTunableValues", "convertfis"],
)


@contextmanager
def _at(record: Record) -> Iterator[None]:
    """Gives a fault the line where this part was last changed."""
    try:
        yield
    except ModelError as error:
        raise FormatError(error.message, line=record.line) from None
    except Unknown as unknown:
        raise unknown.but(line=unknown.line or record.line) from None


def _floats(record: Record, field: str) -> list[float] | None:
    return numbers(known(record.fields[field])).ravel("F").tolist() if field in record.fields else None


def _built_term(term: Record, system: Record) -> Term:
    with _at(term):
        shape, scale = _shape(term.fields["shape"]), _floats(term, "lower_scale")
        if "type_reduction" in system.fields and shape not in CONSEQUENTS:
            scale = scale or [1]
        params, input_count = _floats(term, "params"), system.fields["inputs"].size
        return saved_term(_name(term), shape, params, input_count, scale, _floats(term, "lower_lag"))


def _built_variable(variable: Record, system: Record) -> Variable:
    terms = [_built_term(each, system) for each in _parts(variable, "terms")]
    with _at(variable):
        return Variable(_name(variable), _floats(variable, "range") or (), terms)


def _built_rule(rule: Record) -> Rule:
    with _at(rule):
        weight, connective = (scalar(rule.fields[field]) for field in ("weight", "connection"))
        return Rule(_floats(rule, "antecedent") or (), _floats(rule, "consequent") or (), weight, connective)


def _built_system(system: Record) -> FIS:
    inputs, outputs = (
        [_built_variable(each, system) for each in _parts(system, side)] for side in ("inputs", "outputs")
    )
    rules = list(map(_built_rule, _parts(system, "rules")))
    named = system.fields.keys() & {"type", "type_reduction", *METHOD_FIELDS}
    try:
        fields = {"name": _name(system)} | {field: _shape(system.fields[field]) for field in named}
        return saved_system(fields, inputs, outputs, rules)
    except ModelError as error:
        culprit = system
        for field, at in zip((*error.place[:1], "terms"), error.place[1:], strict=False):
            culprit = _parts(culprit, str(field))[int(at)]
        raise FormatError(error.message, line=culprit.line) from None


def built(record: Record) -> System:
    """Raises a FormatError that names the line, or an Unknown."""
    with _at(record):
        if record.kind != "tree":
            return _built_system(_as_kind("system", record, record.line))
        members = list(map(_built_system, _parts(record, "members")))
        return tree(members, record.fields["connections"], texts(record.fields["outputs"]), name=_name(record))


def has_rules(record: Record) -> bool:
    rules = record.fields.get("rules", record.fields.get("rule"))
    return record.kind == "tree" or (isinstance(rules, Value) and rules.size > 0)


def is_blank(system: Record) -> bool:
    """Whether it lacks inputs or outputs, as the first of a chain of variables does."""
    sides = ("inputs", "outputs")
    return system.kind == "system" and not all(system.fields[each].size for each in sides)
