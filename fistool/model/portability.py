"""What in a valid system MATLAB would not take."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from fistool.errors import excerpt, listing
from fistool.model.operators import OPERATORS
from fistool.model.system import FIS


def has_hedges(fis: FIS) -> bool:
    clauses = chain.from_iterable(rule.conditions + rule.conclusions for rule in fis.rules)
    return bool(set(map(attrgetter("power"), filter(None, clauses))) - {1})


def unreadable_in_matlab(fis: FIS) -> Iterator[str]:
    """Why MATLAB could not use this system's .fis file."""
    if has_hedges(fis):
        yield "hedges are Octave's extension"
    for method in dict.fromkeys([fis.and_method, fis.or_method, fis.imp_method, fis.agg_method]):
        if method in OPERATORS and not OPERATORS[method].in_matlab:
            yield f"the operator {excerpt(method)} is Octave's"
    if fis.defuzz_method == "centroid_integral":
        yield "the defuzzifier 'centroid_integral' is Octave's"
    terms = (term for variable in fis.inputs + fis.outputs for term in variable.terms)
    if names := [term.name for term in terms if "," in term.name or ":" in term.name]:
        yield f"its reader cuts a term's name at ',' and ':', as in {listing(names, 3)}"
