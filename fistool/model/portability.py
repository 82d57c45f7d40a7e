"""What in a valid system MATLAB would not take."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from fistool.errors import excerpt, listing
from fistool.model.conditions import CompoundRule, has_compound, statements
from fistool.model.operators import OPERATORS
from fistool.model.shapes import EVERY_SHAPE, POLYLINE, SHAPES
from fistool.model.system import FIS

FOREIGN_SHAPES = frozenset([*EVERY_SHAPE.keys() - SHAPES, POLYLINE])


def shape_in_words(shape: str) -> str:
    return "point list" if shape == POLYLINE else f"shape {shape}"


def foreign_features(fis: FIS) -> dict[str, str]:
    """What the system has from programs other than MATLAB and Octave: each kind, with its first case in words."""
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


def unreadable_in_matlab(fis: FIS) -> Iterator[str]:
    """Why MATLAB could not use this system's .fis file."""
    if foreign := foreign_features(fis):
        yield f"it has no place for {', '.join(foreign.values())}"
    if _has_hedges(fis):
        yield "hedges are Octave's extension"
    for method in dict.fromkeys([fis.and_method, fis.or_method, fis.imp_method, fis.agg_method]):
        if method in OPERATORS and not OPERATORS[method].in_matlab:
            yield f"the operator {excerpt(method)} is Octave's"
    if fis.defuzz_method == "centroid_integral":
        yield "the defuzzifier 'centroid_integral' is Octave's"
    terms = (term for variable in fis.inputs + fis.outputs for term in variable.terms)
    if names := [term.name for term in terms if "," in term.name or ":" in term.name]:
        yield f"its reader cuts a term's name at ',' and ':', as in {listing(names, 3)}"
