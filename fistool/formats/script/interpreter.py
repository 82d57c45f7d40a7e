"""Following a script's statements as far as they can be worked out. Nothing outside the text is ever reached.

What cannot be worked out is an `Unknown`. Code that may or may not run is *skipped*: all that it could set is unknown.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from fistool import limits
from fistool.errors import FormatError, excerpt
from fistool.formats.script import toolbox, values
from fistool.formats.script.functions import FUNCTIONS, SEVERAL_OUTPUTS
from fistool.formats.script.scope import (
    DISPLAY,
    HARMLESS,
    RUN_CODE,
    SAVE,
    TAKE_SYSTEM,
    USE,
    USE_ALL,
    Held,
    Notes,
    Scope,
    as_system,
    finish,
    first_system,
    in_place_of,
    systems_in,
)
from fistool.formats.script.syntax import (
    Function,
    Node,
    Script,
    parts_within,
    split_target,
    summary,
    targets,
    unquoted,
)
from fistool.formats.script.values import EMPTY, Record, Unknown, Value, char, known, numeric, objects, scalar

#: A loop that takes more steps is skipped, unless a system turns out to need it. Most such loops are simulations.
_SHORT_LOOP = 2_000
#: A step is about the work of a plain statement. A store by an index counts for more, as does a toolbox call in a loop.
_INDEX_STEPS, _TOOLBOX_STEPS = 3, 8
_MAX_CALL_DEPTH = 20


class _Jump(Exception):
    """A return, break or continue, or an error. With a `doubt`, it may or may not happen."""

    def __init__(self, kind: str, doubt: Unknown | None = None) -> None:
        self.kind, self.doubt = kind, doubt


class _Lambda(NamedTuple):
    parameters: list[str]
    body: Node
    variables: dict[str, Held]


class Interpreter:
    """One pass through a script. `long_loops` has the lines of the loops to follow to their end."""

    def __init__(self, script: Script, supplied: dict[str, Value], long_loops: set[int], steps: int) -> None:
        self._script, self._long_loops = script, long_loops
        self.notes = Notes(script, dict(supplied))
        self.scope = Scope(self.notes, {}, script.main.parameters)
        self.steps = steps
        #: `_unfollowed` counts the calls and operations that could not be worked out, any of which may fail in MATLAB.
        self._line = self._depth = self._unfollowed = 0
        #: The line of the outermost loop that is running, and the step at which it is cut short.
        self._loop: tuple[int, float] | None = None
        #: The lengths that `end` stands for, innermost last.
        self._ends: list[Value] = []

    def run(self) -> None:
        main = self._script.main
        given = [number for number, name in enumerate(main.parameters, 1) if name in self.notes.supplied]
        self.scope.variables["nargin"] = numeric(max(given, default=0))
        try:
            self._run(main.body)
        except _Jump as jump:
            if jump.kind == "error" and jump.doubt:
                missing = (name for name in main.parameters if name not in self.scope.variables | self.notes.supplied)
                unknown = jump.doubt.but(name=next(missing, ""))
                self.scope.forget_all(unknown)
                self.notes.dropped = {"error": as_system(unknown, unknown.line, None)}
        for name in main.outputs:
            result = self.scope.variables.get(name)
            if isinstance(result, Unknown) and result.system and not result.stop:  # it may be the system, edited
                self.notes.saved[name], result.system.is_finished = as_system(result, result.line, None), True

    def _count(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.MAX_SCRIPT_STEPS:
            raise FormatError(f"the script is past the limit of {limits.MAX_SCRIPT_STEPS:,} steps", line=self._line)

    # Statements

    def _run(self, statements: list[Node]) -> None:
        for at, node in enumerate(statements):
            try:
                self._line = summary(node).line
                self._count(1)
                self.scope.apply_side_effects(node)
                getattr(self, f"_run_{node.data}")(node, *node.children)
            except _Jump as jump:
                if jump.doubt and jump.kind != "error":
                    jump.kind = "return" if self._skip(statements[at + 1 :], jump.doubt) == "return" else jump.kind
                raise

    def _run_assignment(self, node: Node, left: Node, right: Node) -> None:
        places = targets(node)
        results = self._attempt(right, len(places))
        if len(results) < len(places):
            cause = "fistool does not work out as many results as there are names before '='"
            failure = results[0] if results and isinstance(results[0], Unknown) else self._unknown(cause)
            results = [failure, *[failure.as_plain()] * len(places)]
        is_deletion = right.data == "matrix" and len(right.children) == 1
        for place, result in zip(places, results, strict=False):
            base, steps = split_target(place)
            if base.data == "name":
                self._assign(str(base.children[0]), steps, None if is_deletion and place.data == "index" else result)
            elif base.data != "unused":
                raise FormatError("expected a variable before '='", line=self._line)
        if places and isinstance(first := results[0], Unknown) and first.system and not first.stop:
            self.scope.possible_systems |= dict.fromkeys(summary(node).assigned, first)

    def _assign(self, name: str, steps: list[Node], value: Held | None) -> None:
        variables = self.scope.variables
        try:
            old = self.scope.value_of(name) if steps else variables.get(name)
            if old is None:
                old = self.scope.doubt if steps and self.scope.doubt else EMPTY
            new = self._guarded(self._stored, old, steps, value, what="this assignment")
        except Unknown as unknown:
            new = self._holding(in_place_of(variables.get(name), unknown, self._line), value)
        if not steps and not first_system([new]):
            self.scope.drop(name)
        if not steps and isinstance(new, Value):
            self.scope.possible_systems.pop(name, None)
        variables[name] = new

    def _holding(self, container: Held, value: Held | None) -> Held:
        """An unknown container stands for a system once it is given one that no variable holds."""
        if any(value is each for each in self.scope.variables.values()):
            return container
        return in_place_of(value, container, self._line)

    def _stored(self, old: Held, steps: list[Node], value: Held | None) -> Held:
        """What `old` becomes when `value` is put at the end of the steps. None deletes."""
        if not steps:
            return in_place_of(old, value or EMPTY, self._line)
        if isinstance(old, Unknown):
            return self._holding(old, value)
        step, *rest = steps
        self._count(old.size // (50 if old.kind == "struct" else 5000))
        if step.data == "field":
            (record,) = toolbox.records(old) or [Record("struct", {})]
            name = self._field_name(step.children[1])
            inner = self._stored(toolbox.property_of(record, name, EMPTY), rest, value)
            return objects("struct", [toolbox.with_property(record, name, inner, self._line)])
        self._count(_INDEX_STEPS)
        subscripts = self._subscripts(old, step.children[1:])
        if value is None and not rest:
            return values.deleted(old, subscripts)
        inner = values.indexed(old, subscripts) if values.is_within(old, subscripts) else EMPTY
        if step.data == "content":
            if any(each.size != 1 for each in subscripts):
                raise Unknown("fistool does not follow an assignment to several cells")
            (content,) = inner.items or [EMPTY]
            return values.assigned(old, subscripts, objects("cell", [self._stored(content, rest, value)]))
        return values.assigned(old, subscripts, known(self._stored(inner, rest, value)))

    def _run_expression(self, node: Node, value: Node) -> None:
        self._attempt(value, 0)
        self.scope.variables.pop("ans", None)

    def _run_command(self, node: Node, _: Any) -> None:
        (call,) = summary(node).calls
        with suppress(Unknown):
            self._guarded(self._call, call.name, [char(word or "") for word in call.words], 0)

    def _run_jump(self, node: Node, kind: str) -> None:
        raise _Jump(kind)

    def _run_if(self, node: Node, _: Any, *parts: Any) -> None:
        self._choose(node, parts[:-1], values.is_true)

    def _run_switch(self, node: Node, _: Any, subject: Node, *parts: Any) -> None:
        self.scope.apply_side_effects(subject)
        wanted, *_ = self._attempt(subject) or [EMPTY]

        def key(value: Value) -> str | float:
            return values.text(value) if value.kind in ("char", "string") else scalar(value)

        def matches(case: Value) -> bool:
            return key(known(wanted)) in [key(known(each)) for each in (case.items if case.kind == "cell" else [case])]

        self._choose(node, parts[:-1], matches)

    def _choose(self, node: Node, parts: Sequence[Any], holds: Callable[[Value], bool]) -> None:
        """The parts are conditions and blocks in turn, and last the block for when none holds, or None."""
        for at in range(0, len(parts) - 1, 2):
            try:
                is_chosen = holds(self._condition(parts[at]))
            except Unknown as unknown:
                return self._pass_over([each for each in parts[at + 1 :] if each], unknown)
            if is_chosen:
                return self._run(parts[at + 1].children)
        return self._run(parts[-1].children if parts[-1] else [])

    def _condition(self, node: Node) -> Value:
        self._line = summary(node).line or self._line
        self.scope.apply_side_effects(node)
        return self._value(node)

    def _run_for(self, node: Node, _: Any, name: str, over: Node, body: Node, __: Any) -> None:
        def turns() -> Iterator[None]:
            columns = self._condition(over)
            self._assign(name, [], EMPTY)
            if not columns.size and columns.data.shape[1]:
                raise Unknown("fistool does not follow a loop over empty columns")
            for column in columns.data.reshape(values.extents(columns, 2), order="F").T:
                self.scope.variables[name] = Value(columns.kind, column[:, None])
                yield None

        self._repeat(node, turns(), body)

    def _run_while(self, node: Node, _: Any, condition: Node, body: Node, __: Any) -> None:
        self._repeat(node, iter(lambda: values.is_true(self._condition(condition)), False), body)

    def _repeat(self, node: Node, turns: Iterator[object], body: Node) -> None:
        outer, line = self._loop, self._line
        self._loop = first_line, last_step = outer or (line, self.steps + _SHORT_LOOP)
        try:
            for _ in turns:
                self._count(1)
                if self.steps > last_step and first_line not in self._long_loops:
                    cause = f"a loop takes the script past the limit of {limits.MAX_SCRIPT_STEPS:,} steps"
                    raise Unknown(cause, first_line, is_long_loop=True)
                try:
                    self._run(body.children)
                except _Jump as jump:
                    if jump.doubt and jump.kind != "error":  # the turns that remain may or may not be taken
                        self._pass_over([node], jump.doubt)
                    if jump.kind in ("return", "error"):
                        raise
                    if jump.kind == "break" or jump.doubt:
                        break
        except Unknown as unknown:
            self._pass_over([node], unknown)
        finally:
            self._loop = outer

    def _run_try(self, node: Node, _: Any, body: Node, handler: Node | None, __: Any) -> None:
        """A statement that is not followed may fail, and then the rest gives way to the handler."""
        for at, statement in enumerate(body.children):
            unfollowed, before = self._unfollowed, dict(self.scope.variables)
            try:
                self._run([statement])
            except _Jump as jump:
                if jump.kind != "error" and not jump.doubt and self._unfollowed == unfollowed:
                    raise
                self._unfollowed += 1
            if self._unfollowed > unfollowed:
                self.scope.variables = before
                doubt = Unknown("fistool cannot tell whether this fails inside `try`", summary(statement).line)
                return self._pass_over([*body.children[at:], *filter(None, [handler])], doubt)
        return None

    # What is not followed

    def _unknown(self, cause: str) -> Unknown:
        return Unknown(cause, self._line)

    def _pass_over(self, statements: list[Node], doubt: Unknown) -> None:
        """Skip code that may or may not run, and if it may jump, whatever it would jump over."""
        doubt = doubt.as_plain().but(line=doubt.line if doubt.line or doubt.name else self._line)
        jump = self._skip(statements, doubt)
        self._unfollowed += 1
        # Until there is a system, a return can only mean that the script builds none.
        is_harmless = not (self._depth or first_system(self.scope.variables.values()))
        if jump and not (jump == "return" and is_harmless):
            raise _Jump(jump, doubt)

    def _skip(self, statements: list[Node], doubt: Unknown) -> str | None:
        """Forget all that they could set. The result is the farthest jump by which they could be left."""
        jumps = set()
        for node, in_loop in parts_within(statements):
            self._count(1)
            self.scope.skip(node, doubt)
            if node.data == "jump" and (node.children[0] == "return" or not in_loop):
                jumps.add(str(node.children[0]))
        return "return" if "return" in jumps else min(jumps, default=None)

    # Expressions

    def _guarded(self, function: Callable[..., Any], *arguments: Any, what: str = "this expression") -> Any:
        """What NumPy cannot do, or a function was not written for, is unknown."""
        try:
            return function(*arguments)
        except FormatError:
            raise
        except Unknown as unknown:
            if not unknown.line and not unknown.name:
                unknown.line = self._line
                self._unfollowed += 1
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError):
            self._unfollowed += 1
            raise self._unknown(f"fistool cannot work out {what}") from None

    def _values(self, node: Node, count: int = 1) -> list[Held]:
        """An expression gives several values, or none, if it is a call or a list such as c{:}."""
        found = self._guarded(getattr(self, f"_{node.data}"), count, *node.children)
        if isinstance(found, Value):
            if found.size > 100:
                self._count(found.size // (100 if found.data.dtype == object else 2000))
            return [found]
        return found

    def _attempt(self, node: Node, count: int = 1) -> list[Held]:
        try:
            return self._values(node, count)
        except Unknown as unknown:
            self._unfollowed += count > 0
            return [unknown]

    def _value(self, node: Node) -> Value:
        """An operand, a subscript or a condition. What is worked out from a system is no system."""
        if len(found := self._attempt(node)) != 1:
            raise self._unknown(f"expected one value, found {len(found)}")
        if isinstance(found[0], Unknown):
            raise found[0].as_plain()
        return found[0]

    def _list(self, nodes: Sequence[Node], is_counted: bool = True) -> list[Held]:
        """The values between commas. Some may be unknown, but not their number, if that `is_counted`."""
        may_be_several = ("content", "field") if is_counted else ()
        found = [(self._values if node.data in may_be_several else self._attempt)(node) for node in nodes]
        return [each for part in found for each in part]

    def _number(self, count: int, token: str) -> Value:
        return numeric(float(token))

    def _numbers(self, count: int, token: str) -> Value:
        rows = [row for line in re.split("[;\n]", token[1:-1]) if (row := line.replace(",", " ").split())]
        if len(set(map(len, rows))) > 1:
            raise Unknown("the rows of a matrix differ in length")
        return numeric(np.array(rows, float))

    def _text(self, count: int, token: str) -> Value:
        return char(unquoted(token)) if token[0] == "'" else objects("string", [unquoted(token)])

    def _handle(self, count: int, token: str) -> Value:
        return objects("function", [token[1:].strip()])

    def _lambda(self, count: int, head: str, body: Node) -> Value:
        return objects("function", [_Lambda(re.findall(r"[\w~]+", head), body, dict(self.scope.variables))])

    def _last(self, count: int, _: Any) -> Value:
        return self._ends[-1]

    def _all(self, count: int) -> Value:
        return values.ALL

    def _unused(self, count: int, _: Any) -> Value:
        raise Unknown("expected a value after '~'")

    def _option(self, count: int, name: str, value: Node) -> list[Held]:
        return [char(name), self._value(value)]

    def _matrix(self, count: int, _: Any, *rows: Node) -> Value:
        return values.joined([values.joined(list(map(known, self._list(row.children))), 1) for row in rows], 0)

    def _cell(self, count: int, _: Any, *rows: Node) -> Value:
        cells = [objects("cell", self._list(row.children)) for row in rows]
        return values.joined(cells or [Value("cell", EMPTY.data.astype(object))], 0)

    def _range(self, count: int, *nodes: Node) -> Value:
        start, *step, stop = (scalar(self._value(node)) for node in nodes)
        return values.colon(start, step[0] if step else 1, stop)

    def _binary(self, count: int, left: Node, operator: str, right: Node) -> Value:
        return values.operate(str(operator), self._value(left), self._value(right))

    def _short_circuit(self, count: int, left: Node, operator: str, right: Node) -> Value:
        first = bool(scalar(self._value(left)))
        return numeric(first if first == (operator == "||") else bool(scalar(self._value(right))))

    def _unary(self, count: int, operator: str, operand: Node) -> Value:
        data = values.numbers(self._value(operand))
        return numeric(-data if operator == "-" else data if operator == "+" else data == 0)

    def _transpose(self, count: int, operand: Node, _: Any) -> Value:
        return values.transposed(self._value(operand))

    def _name(self, count: int, name: str) -> list[Held]:
        found = self.scope.value_of(str(name))
        return self._call(str(name), None, count) if found is None else [known(found)]

    def _subscripts(self, value: Value, nodes: Sequence[Node]) -> list[Value]:
        subscripts: list[Value] = []
        for node, length in zip(nodes, values.extents(value, len(nodes)), strict=True):
            self._ends.append(numeric(length))
            try:
                subscripts.append(self._value(node))
            finally:
                self._ends.pop()
        return subscripts

    def _index(self, count: int, base: Node, *nodes: Node) -> Value | list[Held]:
        if base.data == "name" and self.scope.value_of(name := str(base.children[0])) is None:
            return self._call(name, self._list(nodes, is_counted=name in self._script.functions), count)
        # A call may be written as a method, as in fis.addInput(...).
        if base.data == "field" and (name := self._field_name(base.children[1])) in toolbox.SYSTEM_CALLS:
            return self._call(name, self._list([base.children[0], *nodes], is_counted=False), count)
        value = self._value(base)
        if value.kind != "function":
            return values.indexed(value, self._subscripts(value, nodes)) if nodes else value
        (function,) = value.items
        if isinstance(function, str):
            return self._call(function, self._list(nodes), count)
        arguments = dict(zip(function.parameters, self._list(nodes), strict=True))
        return self._within(
            Scope(self.notes, function.variables | arguments), lambda: self._values(function.body, count)
        )

    def _content(self, count: int, base: Node, *nodes: Node) -> list[Held]:
        value = self._value(base)
        found = values.indexed(value, self._subscripts(value, nodes))
        if value.kind not in ("cell", "string"):
            raise Unknown(f"expected a cell before braces, found a {value.kind}")
        return found.items if value.kind == "cell" else list(map(char, found.items))

    def _field_name(self, name: Any) -> str:
        """From the token of `.name`, or from the expression in `.(name)`."""
        return name[1:].strip() if isinstance(name, str) else values.text(self._value(name))

    def _field(self, count: int, base: Node, name: Any) -> list[Held]:
        records, field = toolbox.records(self._value(base)), self._field_name(name)
        return [toolbox.property_of(record, field) for record in records]

    # Calls

    def _call(self, name: str, given: list[Held] | None, count: int) -> list[Held]:
        """`given` is None for a bare name, which may also be a variable that is missing."""
        arguments, function = given or [], self._script.functions.get(name)
        if function and not function.is_nested:
            return self._call_local(function, arguments, count)
        if name == "error" and arguments and not function:
            raise _Jump("error", self._unknown("the script stops with an error"))
        finish(arguments if name in USE else self.scope.variables.values() if name in USE_ALL else ())
        try:
            if function or not (name in FUNCTIONS or name in SEVERAL_OUTPUTS or name in toolbox.CALLS):
                return self._call_other(name, given)
            return self._guarded(self._call_known, name, list(map(known, arguments)), count, what=f"this {name}")
        except Unknown as unknown:
            source = first_system([*arguments, *(self.scope.variables.values() if name in USE_ALL else ())])
            if name in toolbox.SYSTEM_CALLS:
                made = as_system(unknown if source is None else unknown.as_plain(), self._line, source)
                raise made.but(system=None) if name == "fistree" else made from None
            if name in HARMLESS or not isinstance(source, Record):
                raise unknown.as_plain() from None
            # Another file's function is given a system. If that has no rules yet, the result is surely a system too.
            raise unknown.but(name="", stop=0 if toolbox.has_rules(source) else self._line, system=source) from None

    def _call_known(self, name: str, arguments: list[Value], count: int) -> list[Held]:
        if name in SEVERAL_OUTPUTS:
            return [*SEVERAL_OUTPUTS[name](max(count, 1), *arguments)[: max(count, 1)]]
        if name in FUNCTIONS:
            return [FUNCTIONS[name](*arguments)]
        made = toolbox.CALLS[name](self._line, *arguments)
        self._count(sum(each.size for each in arguments) // 20 + (_TOOLBOX_STEPS if self._loop else 1))
        return [objects("struct", made if isinstance(made, list) else [made])]

    def _call_other(self, name: str, given: list[Held] | None) -> list[Held]:
        """A call that is not followed. Most give an unknown, but some tell which systems the script cares for."""
        arguments = given or []
        texts = [each for each in arguments if isinstance(each, Value) and each.kind in ("char", "string")]
        words = [word for each in texts for word in values.texts(each)]
        path = PureWindowsPath(f"{words[0].removesuffix('.fis')}.fis") if words else None
        if name == "readfis" and path in self.notes.files:
            return [self.notes.files[path]]
        if name == "persistent" and not self._depth:  # the function is called once
            self.scope.variables |= dict.fromkeys(words, EMPTY)
        if name == "exist" and words[1:] == ["var"] and not self.scope.doubt:
            found = self.notes.supplied.get(words[0], self.scope.variables.get(words[0]))
            return [numeric(found is not None and known(found) is found)]
        if name in SAVE and arguments:
            self.notes.save(arguments[0], path, self._line)
        for each in arguments if name in TAKE_SYSTEM else ():
            if isinstance(each, Unknown) and each.system:  # so another file's function made a system of a system
                self.notes.saved[each.name or f"line {self._line}"] = as_system(each, each.line, None)
        self._unfollowed += name not in DISPLAY
        if name in HARMLESS or name in RUN_CODE or name in toolbox.SYSTEM_CALLS or name in ("load", "input"):
            raise self._unknown(f"fistool does not run {excerpt(name)}")
        if given is None:
            raise (self.scope.doubt or self._unknown("nothing in the script sets it")).but(name=name)
        cause = f"{excerpt(name)} is neither a variable of the script nor a function that fistool follows"
        raise Unknown(cause, self._line, name, is_call=True)

    def _within(self, scope: Scope, work: Callable[[], Any]) -> Any:
        if self._depth >= _MAX_CALL_DEPTH:
            raise Unknown(f"calls are nested past the limit of {_MAX_CALL_DEPTH} levels")
        self._count(1)
        outer = self.scope, self._line
        self.scope, self._depth = scope, self._depth + 1
        try:
            return work()
        finally:
            (self.scope, self._line), self._depth = outer, self._depth - 1

    def _call_local(self, function: Function, arguments: list[Held], count: int) -> list[Held]:
        is_variadic = "varargin" in function.parameters or "varargout" in function.outputs
        if len(arguments) > len(function.parameters) or is_variadic:
            raise Unknown("fistool does not follow a call with more arguments than names for them")
        variables = dict(zip(function.parameters, arguments, strict=False))
        variables |= {"nargin": numeric(len(arguments)), "nargout": numeric(count)}

        def results() -> list[Held]:
            try:
                self._run(function.body)
            except _Jump as jump:
                if jump.kind == "error":
                    raise
            found = self.scope.variables
            self.notes.dropped |= {place: each for name in found for place, each in systems_in(name, found[name])}
            missing = self.scope.doubt or self._unknown("the function does not set its output")
            return [self.scope.value_of(name) or missing for name in function.outputs[: max(count, 1)]]

        return self._within(Scope(self.notes, variables, function.parameters), results)
