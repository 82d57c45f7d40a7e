"""The system that a MATLAB script would build, worked out without running anything."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fistool.errors import FistoolError, FormatError, excerpt, listing, suggestion, warn
from fistool.formats.script import toolbox
from fistool.formats.script.interpreter import Interpreter
from fistool.formats.script.scope import systems_in
from fistool.formats.script.syntax import Script, parse
from fistool.formats.script.values import Record, Unknown, Value, char, known, numeric, objects, texts
from fistool.model import System

Found = dict[str, Record | Unknown]


def loads(text: str, source: str, variable: str | None = None, values: Mapping[str, Any] | None = None) -> System:
    if not isinstance(values, Mapping | None):
        raise FormatError(f"values: expected a dict of names and values, found {excerpt(values)}", source)
    supplied = {name: _as_value(name, value) for name, value in (values or {}).items()}
    try:
        script = parse(text, source)
        run = _follow(script, supplied)
        return _chosen(script, run, variable, source, set(supplied))
    except RecursionError:
        raise FormatError("an expression is too long to work out; split it", source) from None
    except FormatError as error:
        raise FormatError(error.cause, source, error.line, advice=error.advice) from None


def system_names(text: str, source: str) -> list[str]:
    """What `variable` can choose among."""
    return list(_every_system(_follow(parse(text, source), {})))


def values_from(assignments: Sequence[str]) -> dict[str, Any]:
    """`values` from texts such as "gains=[1 0.5]", which are written as in MATLAB."""
    found: dict[str, Any] = {}
    for assignment in assignments:
        name, _, written = (part.strip() for part in assignment.partition("="))
        given: Any = None
        with suppress(FormatError, KeyError, RecursionError, Unknown):
            value = known(_follow(parse(f"value = ({written});", ""), {}).scope.variables["value"])
            if value.kind in ("number", "logical"):
                given = value.data.item() if value.size == 1 else value.data.tolist()
            else:
                given = texts(value)[0] if len(texts(value)) == 1 else texts(value)
        if given is None or not name.isidentifier() or name in found:
            expected = """each name once, with a value as in MATLAB, such as k=2, "x=[1 2]" or "mode='fast'\""""
            raise FistoolError(f"expected {expected}, found {excerpt(assignment)}")
        found[name] = given
    return found


def _as_value(name: str, given: Any) -> Value:
    if isinstance(given, str):
        return char(given)
    if isinstance(given, Mapping):
        return objects("struct", [Record("struct", {key: _as_value(name, each) for key, each in given.items()})])
    if isinstance(given, list | tuple) and given and all(isinstance(each, str) for each in given):
        return objects("string", given)
    try:
        array = np.asarray(given)
        return numeric(array if array.dtype == bool else array.astype(float, casting="same_kind"))
    except (TypeError, ValueError):
        expected = "a number, a list or a matrix of numbers, text, a list of texts, or a dict for a struct"
        raise FistoolError(f"the value of {excerpt(name)}: expected {expected}, found {excerpt(given)}") from None


def _follow(script: Script, supplied: dict[str, Value]) -> Interpreter:
    """Long loops are skipped at first. The script is followed again for each one that a system turns out to need."""
    long_loops: set[int] = set()
    last = None
    while True:
        run = Interpreter(script, supplied, long_loops, last.steps if last else 0)
        try:
            with np.errstate(all="ignore", invalid="raise"):  # so that a complex result is unknown, and not NaN
                run.run()
        except FormatError:
            if last is None:
                raise
            return last
        unknowns = [each for each in _every_system(run).values() if isinstance(each, Unknown)]
        needed = {each.line for each in unknowns if each.is_long_loop} - long_loops
        if not needed:
            return run
        long_loops, last = long_loops | needed, run


def _named(values: Mapping[str, Value | Unknown]) -> Found:
    return {place: system for name, value in values.items() for place, system in systems_in(name, value)}


def _every_system(run: Interpreter) -> Found:
    return run.notes.dropped | _named(run.notes.saved) | _named(run.scope.variables)


def _history(system: Record | Unknown) -> Iterator[Record]:
    """The system, if it is known, and the finished systems that it was made from, the latest first."""
    record = system if isinstance(system, Record) else system.system
    while record:
        if record is system or record.is_finished:
            yield record
        record = record.earlier


def _results(script: Script, run: Interpreter) -> Found:
    """The systems that the script is there to make, without the steps toward them, such as a tree's members."""
    variables, saved = run.scope.variables, _named(run.notes.saved)
    found = _named({name: variables[name] for name in script.main.outputs if name in variables})
    if not found:
        found = _named(variables)
        known = {each for system in found.values() for each in _history(system)}
        found = (found | {name: each for name, each in saved.items() if each not in known}) or run.notes.dropped
    trees = [each for system in found.values() for each in _history(system) if each.kind == "tree"]
    members = {member.fields.get("origin", member) for tree in trees for member in tree.fields["members"].items}
    written = {each.fields.get("origin", each) for each in saved.values() if isinstance(each, Record)}

    def is_step(system: Record | Unknown) -> bool:
        if isinstance(system, Unknown):
            return False
        origin = system.fields.get("origin", system)
        is_unused_copy = origin in written and not any(each.is_finished for each in _history(system))
        return origin in members or is_unused_copy or toolbox.is_blank(system)

    return {name: each for name, each in found.items() if not is_step(each)} or found


def _cause(unknown: Unknown, given: set[str]) -> FormatError:
    line = unknown.stop or unknown.line
    cause = unknown.cause if unknown.line in (0, line) else f"in line {unknown.line}, {unknown.cause}"
    if unknown.name and not unknown.is_call:
        cause = f"the system needs {excerpt(unknown.name)}, which is unknown: {cause}"
    elif cause != unknown.cause:
        cause = f"the system depends on line {unknown.line}, where {unknown.cause}"
    can_be_given = unknown.name and unknown.name not in given
    return FormatError(cause, line=line, advice="give its value with {values}" if can_be_given else "")


def _outcome(system: Record | Unknown, given: set[str]) -> tuple[System | None, FormatError | None]:
    """The system, or else the last finished one that it was made from, or None; and why it is not the system itself."""
    fault = _cause(system, given) if isinstance(system, Unknown) else None
    for record in _history(system):
        try:
            return toolbox.built(record), fault
        except Unknown as unknown:
            fault = fault or _cause(unknown, given)
        except FormatError as error:
            return None, fault or error
    return None, fault


def _chosen(script: Script, run: Interpreter, variable: str | None, source: str, given: set[str]) -> System:
    found = _results(script, run) if variable is None else _every_system(run)
    if not found:
        raise FormatError("expected a script that builds a fuzzy system, with a call such as mamfis, sugfis or newfis")
    if variable is not None:
        if variable not in found:
            hint = suggestion(variable, found)
            raise FormatError(f"no fuzzy system is called {excerpt(variable)}{hint}; found {listing(found, 30)}")
        found = {variable: found[variable]}
    outcomes = {name: _outcome(system, given) for name, system in found.items()}
    (system, fault), *others = outcomes.values()
    if any(other != system for other, _ in others):
        raise FormatError(f"found more than one fuzzy system, {listing(found, 30)}", advice="choose with {variable}")
    if system is None:
        raise fault or FormatError("the system cannot be worked out")
    faults = [each for _, each in outcomes.values() if each]
    if run.notes.supplied and not faults:
        raise FormatError(
            f"the script does not lack a value for {listing(run.notes.supplied)}: it sets its own, or uses none"
        )
    for each in faults[:1]:
        stopped = f"reading stopped at line {each.line}, so this is the system as the script had last saved or used it"
        warn(f"{source}: {stopped}. In that line, {each.cause}", advice=each.advice)
    left = [(name, call) for name, call in run.scope.possible_systems.items() if name in run.scope.variables]
    if left and not (faults or variable or found.keys() & script.main.outputs):
        name, call = left[0]
        stopped = f"reading stopped at line {call.line} for {excerpt(name)}, which may be a changed copy of this system"
        warn(f"{source}: {stopped}. In that line, {call.cause}", advice="copy that function to the end of the script")
    for name, line in run.notes.loads.items():
        if name in found:
            warn(f"{source}, line {line}: the file that is loaded here is taken not to replace {excerpt(name)}")
    return system
