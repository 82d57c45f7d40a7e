"""A script's variables, and what becomes of them where it cannot be followed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import filter as matching
from pathlib import PureWindowsPath

from fistool.errors import excerpt
from fistool.formats.script.functions import FUNCTIONS, SEVERAL_OUTPUTS
from fistool.formats.script.syntax import Call, Node, Script, parts_within, summary
from fistool.formats.script.toolbox import CALLS, SYSTEM_CALLS, has_rules, is_system
from fistool.formats.script.values import EMPTY, Record, Unknown, Value

Held = Value | Unknown
_EVERY_NAME = "*"

#: The calls that need a complete system.
TAKE_SYSTEM = {"evalfis", "gensurf", "surfview", "ruleview", "convertToSugeno", "mam2sug", "getTunableSettings"}
#: The calls that show a system to be finished, by being given it, or for `USE_ALL` by finding it in the workspace.
USE = {*TAKE_SYSTEM, "assignin"}
USE_ALL = {"sim", "anfis", "tunefis"}
SAVE = {"writeFIS", "writefis"}
#: They run text or another file, which may do anything to the variables.
RUN_CODE = {"eval", "evalc", "evalin", "assignin", "run", "source", "keyboard", "uiopen", "uiload"}
#: They only draw, print or set MATLAB's state, and are taken not to fail.
DISPLAY = frozenset(
    """addpath anfisedit axes axis bar bdclose beep box camlight cla clc clear clearvars clf close colorbar colormap
    commandwindow datacursormode datetick diary dir disp display drawnow echo figure format fprintf fuzzy
    fuzzyLogicDesigner gca gcf grid hold home legend lighting ls mesh mfedit more neuroFuzzyDesigner nexttile
    open_system pan pause pkg plot plot3 plotfis plotmf plotrule pwd rng rotate3d ruleedit scatter set sgrid
    sgtitle shading shg showfis showrule simulink snapnow stairs stem subplot surf text tic tiledlayout title toc
    ver view waitforbuttonpress warning who whos workspace xlabel xlim xline ylabel ylim yline zgrid zlabel
    zoom""".split()  # noqa: SIM905
)
_SHOW_SYSTEM = {"fuzzy", "fuzzyLogicDesigner", "mfedit", "plotfis", "plotmf", "ruleedit", "showfis", "showrule"}
#: What is given to these, or only calculated with, is data and no system.
_TAKE_DATA = DISPLAY.union(FUNCTIONS, SEVERAL_OUTPUTS) - _SHOW_SYSTEM
#: Known to be functions, and to assign no variable. Any other name that stands alone may be a script.
HARMLESS = DISPLAY.union(
    USE, SAVE, FUNCTIONS, SEVERAL_OUTPUTS, CALLS, ["error", "exist", "rand", "randn", "readfis", "save"]
)


def systems_in(name: str, value: Held, seen: set[int] | None = None) -> Iterator[tuple[str, Record | Unknown]]:
    """The systems in a value, known or not, each named as MATLAB would reach it, as in results.best or models{2}."""
    seen = set() if seen is None else seen
    if isinstance(value, Unknown):
        if value.stop:
            yield name, value
    elif value.kind in ("cell", "struct") and id(value) not in seen:
        seen.add(id(value))
        for number, item in enumerate(value.items, 1):
            place = f"{name}({number})" if value.size > 1 else name
            if value.kind == "cell":
                yield from systems_in(f"{name}{{{number}}}", item, seen)
            elif is_system(item):
                yield place, item
            elif item.kind == "struct":
                for key, inner in item.fields.items():
                    yield from systems_in(f"{place}.{key}", inner, seen)


def first_system(values: Iterable[Held]) -> Record | Unknown | None:
    return next((system for value in values for _, system in systems_in("", value)), None)


def as_system(unknown: Unknown, line: int, source: Record | Unknown | None) -> Unknown:
    """The unknown as a system that could not be followed from this line on, and that is made from `source`."""
    if unknown.stop:
        return unknown
    if isinstance(source, Unknown):
        return source
    return unknown.but(stop=line, system=source or unknown.system)


def in_place_of(old: Held | None, new: Held, line: int) -> Held:
    """An unknown that replaces a system stands for a system."""
    source = first_system([old]) if isinstance(new, Unknown) and old is not None else None
    return as_system(new, line, source) if source and isinstance(new, Unknown) else new


def finish(values: Iterable[Held]) -> None:
    """Note that the script has put these systems to use. One without rules is still being built."""
    for value in values:
        for _, system in systems_in("", value):
            if isinstance(system, Record) and has_rules(system):
                system.is_finished = True


@dataclass
class Notes:
    """What all the scopes of one pass through a script share."""

    script: Script
    #: What the user gave and the script has not yet asked for. Each value stands in for one unknown only.
    supplied: dict[str, Value]
    #: The systems that the script writes to files, by the file's name, and those that it drops, by the variable's.
    saved: dict[str, Held] = field(default_factory=dict)
    dropped: dict[str, Record | Unknown] = field(default_factory=dict)
    #: What `readfis` would surely find, by the path as the script writes it.
    files: dict[PureWindowsPath, Held] = field(default_factory=dict)
    #: By variable, the line of a `load` that is taken not to replace its system.
    loads: dict[str, int] = field(default_factory=dict)
    #: The variables that any function, here or in another file, could declare global as well.
    global_names: set[str] = field(default_factory=set)

    def save(self, system: Held, path: PureWindowsPath | None, line: int) -> None:
        """Note a call of writeFIS. A path that is not known may be that of any file."""
        if isinstance(system, Unknown):
            system = as_system(system, system.line or line, None)
        elif isinstance(record := first_system([system]), Record):
            record.is_finished = True
        self.saved[path.name if path else f"line {line}"] = system
        self.files = self.files | {path: system} if path else {}


class Scope:
    """The variables of a script, or of one call of a function. `parameters` are those of the function."""

    def __init__(self, notes: Notes, variables: dict[str, Held], parameters: Sequence[str] = ()) -> None:
        self._notes, self.variables, self._parameters = notes, variables, parameters
        #: Set once a line may have made variables whose names are not known.
        self.doubt: Unknown | None = None
        #: By variable, what another file's function made of a system, until the script treats that as data.
        self.possible_systems: dict[str, Unknown] = {}

    def value_of(self, name: str) -> Held | None:
        """None if there is no such variable. A supplied value takes the place of one that is missing or unknown."""
        found = self.variables.get(name)
        if not isinstance(found, Value) and name in self._notes.supplied:
            found = self.variables[name] = self._notes.supplied.pop(name)
        if found is None and name in self._parameters:
            return Unknown("it is an argument of the function", name=name)
        if isinstance(found, Unknown) and (found.is_call or not found.name) and not found.stop:
            return found.but(name=name, is_call=False)
        return found

    def drop(self, name: str) -> None:
        self._notes.dropped |= dict(systems_in(name, self.variables.pop(name, EMPTY)))

    def _forget(self, names: Iterable[str], unknown: Unknown, line: int) -> None:
        for name in list(names):
            self.variables[name] = in_place_of(self.variables.get(name), unknown, line)

    def forget_all(self, unknown: Unknown) -> None:
        self._forget(self.variables, unknown, unknown.line)
        self.doubt = unknown

    def skip(self, node: Node, doubt: Unknown) -> None:
        """Forget what a statement that may or may not run could set."""
        line, calls, assigned = summary(node)
        self.apply_side_effects(node, doubt)
        self._forget(assigned, doubt, line)
        if any(call.name in SAVE or call.name in self._notes.script.functions for call in calls):
            self._notes.files.clear()
        is_copy = node.data == "assignment" and node.children[1].data == "name"
        is_new = assigned and not first_system([self.variables[assigned[0]]])
        if is_new and any(self._may_give_system(call.name, is_copy) for call in calls):
            self.variables[assigned[0]] = as_system(doubt, line, None)
        for call in calls:
            given = (self.variables.get(each.children[0], EMPTY) for each in call.arguments if each.data == "name")
            is_known = call.name in HARMLESS or call.name in self.variables or call.name in self._notes.script.functions
            if not is_known and first_system(given):
                cause = f"fistool does not follow this call of {excerpt(call.name)}"
                self.possible_systems |= dict.fromkeys(assigned, Unknown(cause, line))

    def _may_give_system(self, name: str, is_copy: bool) -> bool:
        if function := self._notes.script.functions.get(name):
            summaries = (summary(node) for node, _ in parts_within(function.body))
            calls = (call for each in summaries if set(each.assigned) & set(function.outputs) for call in each.calls)
            return any(call.name in SYSTEM_CALLS for call in calls)
        return name in SYSTEM_CALLS or bool(is_copy and first_system([self.variables.get(name, EMPTY)]))

    def apply_side_effects(self, node: Node, doubt: Unknown | None = None) -> None:
        """What a statement does to variables that it does not assign. With a doubt, it may not run."""
        line, calls, assigned = summary(node)
        called = (call.name for call in calls if call.arguments and call.name not in self.variables)
        if self.possible_systems and _TAKE_DATA.issuperset(called):
            for name in {call.name for call in calls}.difference(assigned):
                self.possible_systems.pop(name, None)
        for call in calls:
            names: set[str] = set()
            if call.name in self.variables or call.name in self._notes.supplied or call.name in self._parameters:
                names = self._changed_through_variable(call.name, is_command=node.data == "command")
            elif call.name in self._notes.script.functions:
                names = self._changed_by_function(call.name, set())
            elif call.name in ("clear", "clearvars"):
                self._clear(call, line, doubt)
            elif call.name == "load" and call.is_statement:
                self._load(call, line)
            elif call.name == "save" and not doubt:
                finish(value for name, value in self.variables.items() if name in call.words[1:] or not call.words[1:])
            else:
                names = self._changed_by_other(call)
            if names:
                unknown = Unknown(f"fistool does not follow {excerpt(call.name)}, which may change variables", line)
                self.forget_all(unknown) if _EVERY_NAME in names else self._forget(names, unknown, line)

    def _changed_through_variable(self, name: str, is_command: bool) -> set[str]:
        if is_command:  # as in `fis .Name = 'a'`, which can be read in two ways
            return {name}
        value = self.variables.get(name)
        if not (isinstance(value, Value) and value.kind == "function"):
            return set()
        functions = self._notes.script.functions
        return self._notes.global_names.union(*(self._changed_by_function(each, set()) for each in functions))

    def _changed_by_function(self, name: str, seen: set[str]) -> set[str]:
        """The variables that a function could change behind its caller's back."""
        function, global_names = self._notes.script.functions.get(name), self._notes.global_names
        if function is None or name in seen:
            return set() if function or name in HARMLESS else global_names
        seen.add(name)
        summaries = [summary(node) for node, _ in parts_within(function.body)]
        assigned = {variable for each in summaries for variable in each.assigned}
        names = assigned - {*function.parameters, *function.outputs} if function.is_nested else set()
        variables = {*assigned, *function.parameters, *global_names}
        for call in (call for each in summaries for call in each.calls):
            if call.name in ("evalin", "assignin") or (function.is_nested and call.name in RUN_CODE):
                names |= _set_by_code(call)
            elif call.name == "global":
                names |= assigned.intersection(call.words)
            elif call.name not in variables:
                names |= self._changed_by_function(call.name, seen)
        return names

    def _changed_by_other(self, call: Call) -> set[str]:
        """For a name that is neither a variable nor a function of the file."""
        global_names = self._notes.global_names
        if call.name in ("global", "persistent", "syms"):
            names = set(filter(None, call.words))
            global_names.update(names if call.name == "global" else ())
            return names
        if call.name in RUN_CODE:
            is_copy = call.name == "assignin" and [each.children for each in call.arguments[2:]] == [call.words[1:2]]
            return set() if is_copy else _set_by_code(call)
        if call.name in HARMLESS or call.name.startswith("!"):
            return set()
        if call.is_statement and (not call.words or call.name == "feval"):  # it may be a script
            return {_EVERY_NAME}
        finish(self.variables[name] for name in global_names & self.variables.keys())
        return global_names

    def _load(self, call: Call, line: int) -> None:
        """Forget what the file may hold. It cannot edit a system, so those stay unless they are named."""
        unknown = Unknown("`load` may set it, and fistool opens no other file", line)
        names = [word or _EVERY_NAME for word in call.words[1:] if not (word or "").startswith("-")]
        if not names or not all(map(str.isidentifier, names)):
            kept = [name for name, value in self.variables.items() if first_system([value])]
            self._notes.loads |= dict.fromkeys(kept, line)
            names, self.doubt = list(self.variables.keys() - kept), unknown
        self._forget(names, unknown, line)

    def _clear(self, call: Call, line: int, doubt: Unknown | None) -> None:
        words = [word or _EVERY_NAME for word in call.words]
        split = words.index("-except") if "-except" in words else len(words)
        is_all = not split or not {"all", "variables", "classes", "-regexp"}.isdisjoint(words)
        cleared, spared = (
            {name for pattern in patterns for name in matching(self.variables, pattern)}
            for patterns in ([_EVERY_NAME] if is_all else words[:split], ["nargin", *words[split + 1 :]])
        )
        if doubt or None in call.words or "-regexp" in words:
            self._forget(cleared - spared, doubt or Unknown("`clear` may remove it", line), line)
            return
        for name in sorted(cleared - spared):
            self.drop(name)
        if is_all and split == len(words):
            self.doubt = None


def _set_by_code(call: Call) -> set[str]:
    """The variables that one of RUN_CODE could set. evalin that only fetches a variable sets none."""
    name = call.words[1] if len(call.words) > 1 and call.name in ("evalin", "assignin") else None
    if not (name and name.isidentifier()) or (call.name == "evalin" and call.is_statement):
        return {_EVERY_NAME}
    return {name} if call.name == "assignin" else set()
