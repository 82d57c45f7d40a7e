"""Where MATLAB would refuse a system, and where its answer is not known for certain."""

from collections.abc import Iterator

import numpy as np

from fistool.checks.finding import Finding, numbered
from fistool.errors import excerpt, listing
from fistool.model import FIS, Term, Variable
from fistool.model.portability import foreign_features, unreadable_in_matlab
from fistool.model.shapes import SHAPES


def _terms(fis: FIS) -> Iterator[tuple[Variable, Term]]:
    return ((variable, term) for variable in fis.inputs + fis.outputs for term in variable.terms)


def refusals(fis: FIS) -> Iterator[Finding]:
    """What MATLAB, or an older release of it, would not read or train."""
    if foreign := foreign_features(fis):  # it was not made for MATLAB, so nothing here is a fault
        yield Finding("note", "matlab", f"MATLAB has no place for {', '.join(foreign.values())}")
        return
    for reason in unreadable_in_matlab(fis):
        yield Finding("warning", "matlab", f"MATLAB will not read this system: {reason}")
    if empty := [at for at, rule in enumerate(fis.rules) if not any(rule.antecedent)]:
        words, numbers = numbered(empty)
        yield Finding("warning", "matlab", f"MATLAB probably refuses {words}, in which no input is used", numbers)
    if names := [term.name for _, term in _terms(fis) if term.shape == "trapmf" and term.params[1] > term.params[2]]:
        yield Finding("warning", "matlab", f"older MATLAB releases refuse a trapmf with b > c: {listing(names)}")
    if names := [name for name in fis.output_names if "Name" in name or "=" in name]:
        yield Finding("note", "matlab", f"older MATLAB releases drop 'Name' and '=' from the output {listing(names)}")
    if newer := sorted({term.shape for _, term in _terms(fis)} & {"linsmf", "linzmf"}):
        yield Finding("note", "matlab", f"MATLAB before R2022a has no {listing(newer)}")
    if fis.type == "sugeno" and fis.rules and (reasons := list(_untrainable(fis))):
        message = f"MATLAB evaluates this system, but its anfis would refuse to train it: it has {', '.join(reasons)}"
        yield Finding("note", "matlab", message)


def _untrainable(fis: FIS) -> Iterator[str]:
    concluded = [rule.consequent[0] for rule in fis.rules]
    obstacles = {
        "several outputs": len(fis.outputs) > 1,
        "type-2 terms": fis.is_type2,
        "wtsum": fis.defuzz_method == "wtsum",
        "both constant and linear consequents": len({term.shape for term in fis.outputs[0].terms}) > 1,
        "rules without a consequent of their own": len(set(concluded) - {0}) < len(concluded),
        "rule weights": any(rule.weight != 1 for rule in fis.rules),
    }
    return (obstacle for obstacle, present in obstacles.items() if present)


def _dips_below_zero(variable: Variable, term: Term) -> bool:
    x, sigmoid = np.linspace(*variable.range, 1001), SHAPES["sigmf"].degrees
    with np.errstate(over="ignore"):
        return bool((sigmoid(x, *term.params[:2]) - sigmoid(x, *term.params[2:]) < -1e-12).any())


def _has_inferred_lower(term: Term) -> bool:
    return term.shape != "trimf" and (term.shape != "gaussmf" or len(set(term.lower_lag or ())) > 1)


def unsettled(fis: FIS) -> Iterator[Finding]:
    """The features for which no numbers from MATLAB confirm fistool's answer."""

    def note(message: str, rules: tuple[int, ...] = ()) -> Finding:
        return Finding("note", "unsettled", f"MATLAB may differ here: {message}", rules)

    if foreign_features(fis):
        return
    if names := [term.name for owner, term in _terms(fis) if term.shape == "dsigmf" and _dips_below_zero(owner, term)]:
        yield note(f"the difference in the dsigmf {listing(names)} is negative in places, and its size is used")
    for at, variable in enumerate(fis.outputs):
        name = excerpt(variable.name)
        if fis.defuzz_method in ("som", "lom") and variable.range[0] < 0:
            yield note(f"{name} can be negative, and {fis.defuzz_method} chooses by absolute value, not by sign")
        silent = [position for position, rule in enumerate(fis.rules) if not rule.consequent[at]]
        if fis.defuzz_method == "wtaver" and silent:
            words, numbers = numbered(silent)
            yield note(f"{name} has no consequent in {words}, which counts as the value 0 in the mean", numbers)
    type2_terms = [term for _, term in _terms(fis) if term.lower_lag]
    if inferred := [term.name for term in type2_terms if _has_inferred_lower(term)]:
        yield note(
            f"the lower membership function of {listing(inferred, 5)} is inferred from MATLAB's numbers for trimf,"
            " and for gaussmf with equal lags"
        )
    if wide := [term.name for term in type2_terms if term.shape == "gaussmf" and min(term.lower_lag or ()) < 0.01]:
        yield note(
            f"with a lag under 0.01, MATLAB saves a lower bell for {listing(wide, 5)} that is wider than the upper one;"
            " fistool makes it as wide as the upper one"
        )
    negating = [at for at, rule in enumerate(fis.rules) if min(rule.antecedent + rule.consequent) < 0]
    if fis.is_type2 and negating:
        words, numbers = numbered(negating)
        yield note(f"NOT in {words} turns a type-2 degree [lower, upper] into [1 - upper, 1 - lower]", numbers)
