"""MATLAB's conventions, shared by its file formats: how saved values become a system, and what MATLAB lacks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

from fistool.errors import ModelError, excerpt, listing
from fistool.formats.vocabulary import FIS_NAMES, fuzzylite_term
from fistool.model import FIS, Term, Variable
from fistool.model.conditions import CompoundRule, has_compound, statements
from fistool.model.definition import BUILT_IN_NAMES, FUNCTION_NAME
from fistool.model.operators import OPERATORS
from fistool.model.sampling import Sampling
from fistool.model.shapes import EVERY_SHAPE, POLYLINE, SHAPES
from fistool.model.system import METHOD_FIELDS

#: MATLAB's names for a system's text settings, with the field of FIS that each one sets.
SYSTEM_FIELDS = {
    "Name": "name",
    "Type": "type",
    "AndMethod": "and_method",
    "OrMethod": "or_method",
    "ImpMethod": "imp_method",
    "AggMethod": "agg_method",
    "DefuzzMethod": "defuzz_method",
    "TypeReductionMethod": "type_reduction",
}

FOREIGN_SHAPES = frozenset([*EVERY_SHAPE.keys() - SHAPES, POLYLINE])


def shape_in_words(shape: str) -> str:
    return "point list" if shape == POLYLINE else f"shape {shape}"


def foreign_features(fis: FIS) -> dict[str, str]:
    """The system's features that MATLAB and Octave lack: each kind, with its first case in words."""
    found: dict[str, str] = {}
    for variable in fis.inputs + fis.outputs:
        name = excerpt(variable.name)
        if variable.clip:
            found.setdefault("clip", f"the clipping of {name} to its range")
        if variable.default is not None:
            found.setdefault("default", f"the default of {name}")
        for term in variable.terms:
            if term.shape in FOREIGN_SHAPES:
                found.setdefault("shape", f"the {shape_in_words(term.shape)} of term {excerpt(term.name)} of {name}")
            if term.height != 1:
                found.setdefault("height", f"the height of term {excerpt(term.name)} of {name}")
    if has_compound(fis.rules):
        found["compound"] = f"the compound condition of rule {list(map(type, fis.rules)).index(CompoundRule) + 1}"
    if fis.defuzz_method in ("leftmost", "rightmost", "mom_first", "cogs"):
        found["defuzzifier"] = f"the defuzzifier {fis.defuzz_method!r}"
    if fis.sampling:
        found["sampling"] = f"sampling at {fis.sampling}"
    return found


def _has_hedges(fis: FIS) -> bool:
    clauses = chain.from_iterable(
        (*(each.clause for each in statements(rule)), *rule.conclusions)
        if type(rule) is CompoundRule
        else rule.conditions + rule.conclusions
        for rule in fis.rules
    )
    return not {1}.issuperset(map(attrgetter("power"), filter(None, clauses)))


def unsupported_in_matlab(fis: FIS) -> Iterator[str]:
    """The reasons, if any, why MATLAB could not hold this system."""
    if foreign := foreign_features(fis):
        yield f"it has no place for {', '.join(foreign.values())}"
    if _has_hedges(fis):
        yield "hedges are Octave's extension"
    for method in dict.fromkeys([fis.and_method, fis.or_method, fis.imp_method, fis.agg_method]):
        if method in OPERATORS and not OPERATORS[method].in_matlab:
            yield f"the operator {excerpt(method)} is Octave's"
    if fis.defuzz_method == "centroid_integral":
        yield "the defuzzifier 'centroid_integral' is Octave's"


def unreadable_in_matlab(fis: FIS) -> Iterator[str]:
    """The reasons, if any, why MATLAB could not use this system's .fis file."""
    yield from unsupported_in_matlab(fis)
    terms = (term for variable in fis.inputs + fis.outputs for term in variable.terms)
    if names := [term.name for term in terms if "," in term.name or ":" in term.name]:
        yield f"its reader cuts a term's name at ',' and ':', as in {listing(names, 3)}"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@lru_cache(maxsize=256)
def function_name(name: str) -> str:
    """A built-in name in its usual spelling; a user's own as it is."""
    name = name.strip()
    return name.lower() if name.lower() in BUILT_IN_NAMES else name


def saved_term(
    name: str, shape: str, params: Any, input_count: int, lower_scale: Any = None, lower_lag: Any = None
) -> Term:
    """A term, without the zeros that older releases pad its parameters with."""
    shape = function_name(shape)
    if shape in FIS_NAMES and isinstance(params, tuple) and len(params) == 2:
        return fuzzylite_term(name, FIS_NAMES[shape], params)
    needed = {"constant": 1, "linear": input_count + 1}.get(shape)
    if shape in EVERY_SHAPE:
        needed = len(EVERY_SHAPE[shape].params)
    if needed and isinstance(params, (tuple, Iterable)):
        params = tuple(params)
        if not any(params[needed:]):
            params = params[:needed]
    return Term(name, shape, params, lower_scale, lower_lag)


def saved_system(
    fields: Mapping[str, str],
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    rules: Sequence[Any],
    sampling: Sampling | None = None,
    may_be_incomplete: bool = False,
) -> FIS:
    """A system from its text fields (named as in FIS). Names that are not built in are the user's functions."""
    for side, variables in (("input", inputs), ("output", outputs)):
        if not variables and not may_be_incomplete:
            raise ModelError(f"expected at least one {side}, found none", (f"{side}s",))
    kind = fields.get("type", "mamdani").strip().lower()
    defaults = ("min", "max", "min", "max", "wtaver" if kind == "sugeno" else "centroid")
    given = dict(zip(METHOD_FIELDS, defaults, strict=True)) | dict(fields)
    methods: dict[str, Any] = {key: function_name(given[key]) for key in given if key not in ("name", "type")}
    if kind == "sugeno" and methods["defuzz_method"] != "cogs":
        methods |= {"imp_method": "prod", "agg_method": "sum"}
    named = [*methods.values(), *(term.shape for variable in (*inputs, *outputs) for term in variable.terms)]
    return FIS(
        name=fields.get("name", "Untitled"),
        type=kind,
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        rules=tuple(rules),
        functions={name: None for name in named if name not in BUILT_IN_NAMES and FUNCTION_NAME.fullmatch(name)},
        sampling=sampling,
        **methods,
    )
