"""A script's variables, and what becomes of them where it cannot be followed."""

from collections.abc import Iterable, Iterator
from fnmatch import filter as matching

from fistool.formats.script.syntax import Call
from fistool.formats.script.toolbox import has_rules, is_system
from fistool.formats.script.values import Record, Unknown, Value

Held = Value | Unknown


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
                for field, inner in item.fields.items():
                    yield from systems_in(f"{place}.{field}", inner, seen)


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


class Workspace:
    """The variables of a script, or of one call of a function."""

    def __init__(self, variables: dict[str, Held]) -> None:
        self.variables = variables
        #: Set once a line may have made variables whose names are not known.
        self.doubt: Unknown | None = None

    def forget(self, names: Iterable[str], unknown: Unknown, line: int) -> None:
        for name in list(names):
            self.variables[name] = in_place_of(self.variables.get(name), unknown, line)

    def forget_all(self, unknown: Unknown) -> None:
        self.forget(self.variables, unknown, unknown.line)
        self.doubt = unknown

    def load(self, call: Call, line: int) -> list[str]:
        """Forget what the file may hold. It cannot edit a system, so those stay, and their names are returned."""
        unknown = Unknown("`load` may set it, and fistool opens no other file", line)
        names = [word for word in call.words[1:] if not (word or "").startswith("-")]
        if names and all(name and name.isidentifier() for name in names):
            self.forget(map(str, names), unknown, line)
            return []
        kept = [name for name, value in self.variables.items() if first_system([value])]
        self.forget(self.variables.keys() - kept, unknown, line)
        self.doubt = unknown
        return kept

    def cleared_by(self, call: Call) -> list[str]:
        words = [word or "*" for word in call.words]
        split = words.index("-except") if "-except" in words else len(words)
        patterns = words[:split] if split and not {"all", "variables", "classes", "-regexp"} & set(words) else ["*"]
        names, spared = (
            {name for pattern in part for name in matching(self.variables, pattern)}
            for part in (patterns, words[split + 1 :])
        )
        return sorted(names - spared)
