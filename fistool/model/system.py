"""The fuzzy inference system: an immutable value, validated when built."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.model import description, rule_text
from fistool.model.following import followed, stay
from fistool.model.parts import Rule, Term, Variable, find, parts_of, require_name
from fistool.model.validation import validate
from fistool.model.wiring import Wiring

T = TypeVar("T")
Rules = Iterable[Rule | str] | Rule | str


class _Functions(Mapping[str, Callable[..., Any] | None]):
    """A mapping that cannot change and, unlike MappingProxyType, can be pickled."""

    def __init__(self, functions: Any) -> None:
        self._functions = dict(functions)

    def __getitem__(self, name: str) -> Callable[..., Any] | None:
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __repr__(self) -> str:
        return repr(self._functions)


class Unchanging:
    """A value that never changes, and so can keep what is worked out from it."""

    def derived(self, build: Callable[..., T], *arguments: Any) -> T:
        """`build(self, *arguments)`, worked out once."""
        cache = vars(self).setdefault("_derived", {})
        key = (build, *arguments)
        if key not in cache:
            cache[key] = build(self, *arguments)
        return cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_derived"}


@dataclass(frozen=True)
class FIS(Unchanging):
    """A Mamdani or Sugeno system. Build one with `mamdani` or `sugeno`, or `read` it."""

    name: str
    type: str
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    rules: tuple[Rule, ...]
    and_method: str
    or_method: str
    imp_method: str
    agg_method: str
    defuzz_method: str
    #: Set for an interval type-2 system, and for no other.
    type_reduction: str | None = None
    #: The user-defined functions that the system names; None where one is still to be supplied.
    functions: Mapping[str, Callable[..., Any] | None] = dataclasses.field(
        default_factory=dict, compare=False, repr=False
    )

    def __post_init__(self) -> None:
        require_name(self.name, "system")
        inputs = parts_of(Variable, self.inputs, "inputs")
        outputs = parts_of(Variable, self.outputs, "outputs")
        rules = rule_text.as_rules(self.rules, inputs, outputs)
        vars(self).update(inputs=inputs, outputs=outputs, rules=rules, functions=_Functions(self.functions))
        if self.type == "sugeno":
            # MATLAB ignores what a Sugeno file says here.
            vars(self).update(imp_method="prod", agg_method="sum")
        validate(self)

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.outputs)

    @property
    def is_type2(self) -> bool:
        return self.type_reduction is not None

    @property
    def systems(self) -> tuple["FIS"]:
        """The system as the only member of a tree, so that what takes a tree takes it too."""
        return (self,)

    @property
    def wiring(self) -> Wiring:
        return Wiring.alone(len(self.inputs), len(self.outputs))

    def with_systems(self, systems: Iterable["FIS"]) -> "FIS":
        (only,) = systems
        return only

    def replace(self, **changes: Any) -> "FIS":
        """A new system with these fields changed. Rules, unless given, follow the variables and terms that move."""
        inputs = parts_of(Variable, changes.get("inputs", self.inputs), "inputs")
        outputs = parts_of(Variable, changes.get("outputs", self.outputs), "outputs")
        if "rules" not in changes:
            rules = followed(self.rules, "antecedent", self.inputs, inputs)
            changes["rules"] = followed(rules, "consequent", self.outputs, outputs)
        shapes = (term.shape for output in outputs for term in output.terms)
        if not stay(self.inputs, inputs) and outputs == self.outputs and "linear" in shapes:
            raise ModelError("linear terms list their coefficients in the inputs' order: give outputs= to match")
        return _replaced(self, changes | {"inputs": inputs, "outputs": outputs})

    def with_rules(self, rules: Rules) -> "FIS":
        """A new system with these rules in place of the old: Rule values, text with a rule a line, or a rule matrix."""
        return self.replace(rules=rules)

    def with_variable(self, variable: str | int, /, **changes: Any) -> "FIS":
        """A new system with one variable's name, range or terms changed. Numbers count inputs first, from 1."""
        variables = [*self.inputs, *self.outputs]
        at = find(variable, self.input_names + self.output_names, "variable")
        variables[at] = _replaced(variables[at], changes)
        return self.replace(inputs=variables[: len(self.inputs)], outputs=variables[len(self.inputs) :])

    def with_term(self, variable: str | int, term: str | int, /, **changes: Any) -> "FIS":
        """A new system with one term's name, shape or params changed. Numbers count from 1."""
        at = find(variable, self.input_names + self.output_names, "variable")
        owner = (self.inputs + self.outputs)[at]
        terms: list[Term] = list(owner.terms)
        position = find(term, [each.name for each in terms], f"term of {excerpt(owner.name)}")
        terms[position] = _replaced(terms[position], changes)
        return self.with_variable(at + 1, terms=terms)

    def with_functions(self, **functions: Callable[..., Any]) -> "FIS":
        """A new system with Python functions for the user-defined names in it.

        A shape is f(x, params), an operator f(a, b) element by element, a defuzzifier f(points, degrees) for
        one row, a type reducer f(points, upper, lower) -> (left, right) for one row. All take arrays.
        """
        for name in functions.keys() - self.functions.keys():
            raise ModelError(f"the system names no function {name!r}; it names: {listing(self.functions)}")
        return self.replace(functions={**self.functions, **functions})

    def rule_texts(self, symbols: bool = False) -> list[str]:
        """Each rule in words, or in MATLAB's symbols, as `with_rules` reads it back."""
        return rule_text.rule_texts(self.rules, self.inputs, self.outputs, symbols)

    def __str__(self) -> str:
        return description.as_text(self)

    def _repr_html_(self) -> str:
        return description.as_html(self)


def _refuse_assignment(part: object, name: str, _: object) -> None:
    raise dataclasses.FrozenInstanceError(
        f"cannot set {name!r}, as a {type(part).__name__} never changes: fis.replace(...), fis.with_variable(...),"
        " fis.with_term(...) and fis.with_rules(...) give a new system"
    )


for _kind in FIS, Variable, Term, Rule:  # a frozen dataclass may not define this in its body
    _kind.__setattr__ = _refuse_assignment  # type: ignore[method-assign]


def _replaced(part: Any, changes: Mapping[str, Any]) -> Any:
    fields = [field.name for field in dataclasses.fields(part)]
    for name in changes.keys() - fields:
        kind = type(part).__name__
        raise ModelError(f"{kind} has no field {name!r}{suggestion(name, fields)}; it has {listing(fields)}")
    return dataclasses.replace(part, **changes)


def mamdani(inputs: Iterable[Variable], outputs: Iterable[Variable], rules: Rules = (), **fields: Any) -> FIS:
    """A Mamdani system with MATLAB's defaults: min, max, min, max, centroid. Keywords set fields of FIS."""
    return _build("mamdani", inputs, outputs, rules, ("min", "max", "min", "max", "centroid"), fields)


def sugeno(inputs: Iterable[Variable], outputs: Iterable[Variable], rules: Rules = (), **fields: Any) -> FIS:
    """A Sugeno system with MATLAB's defaults: prod, probor, wtaver. Keywords set fields of FIS."""
    return _build("sugeno", inputs, outputs, rules, ("prod", "probor", "prod", "sum", "wtaver"), fields)


METHOD_FIELDS = ("and_method", "or_method", "imp_method", "agg_method", "defuzz_method")


def _build(kind: str, inputs: Any, outputs: Any, rules: Any, methods: tuple[str, ...], fields: dict[str, Any]) -> FIS:
    inputs = parts_of(Variable, inputs, "inputs")
    type2 = any(term.lower_lag for variable in inputs for term in variable.terms)
    defaults: dict[str, Any] = dict(zip(METHOD_FIELDS, methods, strict=True))
    defaults |= {"name": "fis", "type_reduction": "karnikmendel" if type2 else None, "functions": {}}
    for name in fields.keys() - defaults.keys():
        raise ModelError(f"{kind}() has no option {name!r}{suggestion(name, defaults)}")
    return FIS(type=kind, inputs=inputs, outputs=outputs, rules=rules, **defaults | fields)


def require_system(fis: object) -> None:
    """Refuse what is given in place of a system, such as a path or a training result."""
    if not isinstance(fis, FIS):
        if hasattr(fis, "systems"):
            raise ModelError("expected a single fuzzy system, found a tree: take one out with tree.member(name)")
        if hasattr(fis, "fis"):
            raise ModelError(f"expected a fuzzy system, found a {type(fis).__name__}: use its .fis")
        found = " ".join(excerpt(fis).split())
        raise ModelError(f"expected a fuzzy system as the first argument, found {found}: fistool.read(path) gives one")
