"""`to_sugeno`."""

from dataclasses import replace

from fistool.engine.mamdani import consequent_curve, sample_points
from fistool.engine.pipeline import DEFAULT_SAMPLES
from fistool.errors import ModelError, excerpt, listing, warn
from fistool.model import FIS, Clause, Term, clause
from fistool.model.system import require_system


def _centroid(fis: FIS, output: int, meaning: Clause) -> float:
    variable = fis.outputs[output]
    points = sample_points(variable, DEFAULT_SAMPLES)
    degrees = consequent_curve(fis, output, meaning, points)
    return float(points @ degrees / degrees.sum()) if degrees.any() else variable.midpoint


def to_sugeno(fis: FIS) -> FIS:
    """A Mamdani system as a Sugeno one that can be trained, as MATLAB's convertToSugeno makes it.

    Each output term becomes a constant: its centroid. A negated or hedged conclusion gets a constant of its own.
    A Sugeno system is returned as it is.
    """
    require_system(fis)
    if fis.type == "sugeno":
        return fis
    if fis.is_type2:
        raise ModelError(f"{excerpt(fis.name)} is a type-2 system, and only type-1 systems can be converted to Sugeno")
    said = list(zip(*(rule.consequent for rule in fis.rules), strict=True))
    if left_out := [name for name, column in zip(fis.output_names, said, strict=False) if 0 in column]:
        warn(
            f"some rules say nothing of {listing(left_out)}. In a Sugeno system they count as the value 0,"
            " and pull the output toward it: give each rule every output, or make a system for each output"
        )
    outputs, columns = [], []
    for at, variable in enumerate(fis.outputs):
        meanings = [clause(rule.consequent[at]) for rule in fis.rules]
        plain = [Clause(term) for term in range(len(variable.terms))]
        numbers = {meaning: number for number, meaning in enumerate(dict.fromkeys(filter(None, plain + meanings)), 1)}
        terms = [Term(_name(variable.terms[each.term], each), "constant", _centroid(fis, at, each)) for each in numbers]
        outputs.append(replace(variable, terms=tuple(terms)))
        columns.append([numbers[meaning] if meaning else 0 for meaning in meanings])
    rules = [rule.replace(consequent=row) for rule, row in zip(fis.rules, zip(*columns, strict=True), strict=True)]
    return fis.replace(type="sugeno", outputs=outputs, rules=rules, defuzz_method="wtaver")


def _name(term: Term, meaning: Clause) -> str:
    return ("not_" if meaning.negated else "") + term.name + (f"_{meaning.power:g}" if meaning.power != 1 else "")
