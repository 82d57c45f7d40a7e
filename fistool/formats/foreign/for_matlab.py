"""A system from another program, stated with MATLAB's features alone."""

from dataclasses import replace

import numpy as np

from fistool.errors import excerpt
from fistool.formats.foreign.assembly import weighs_every_rule
from fistool.formats.foreign.rewriting import degrees, places_on, without_clipping
from fistool.formats.foreign.shapes import point_list
from fistool.formats.written import Loss
from fistool.model import FIS, Array, Term, Variable, shapes
from fistool.model.portability import FOREIGN_SHAPES, shape_in_words
from fistool.model.shapes import SHAPES, on_arrays


def for_matlab(fis: FIS, losses: list[Loss]) -> FIS:
    fis = without_clipping(fis.with_plain_rules(), losses, _is_matlabs)
    inputs, outputs = ([_variable(each, losses) for each in side] for side in (fis.inputs, fis.outputs))
    if fis.sampling:
        losses.append(Loss("sampling", f"sampling at {fis.sampling}"))
    method = _defuzzifier(fis, losses)
    return fis.replace(inputs=inputs, outputs=outputs, rules=fis.rules, defuzz_method=method, sampling=None)


def _is_matlabs(term: Term) -> bool:
    return term.shape not in FOREIGN_SHAPES and term.height == 1


def _defuzzifier(fis: FIS, losses: list[Loss]) -> str:
    """The nearest of MATLAB's defuzzifiers. Its som and lom go by magnitude, so the outputs' signs matter."""
    method, signs = fis.defuzz_method, {np.sign(end) for each in fis.outputs for end in each.range}
    if method in ("leftmost", "rightmost"):
        nearest, is_exact = "som" if (method == "leftmost") == (1 in signs) else "lom", not signs >= {-1, 1}
    elif method == "cogs":
        nearest, is_exact = "wtaver", weighs_every_rule(fis.rules, fis.agg_method)
    elif method == "mom_first":
        nearest, is_exact = "mom", False
    else:
        return method
    if not is_exact:
        meaning = f" (singletons accumulated by {fis.agg_method})" * (method == "cogs")
        losses.append(Loss("other", f"the defuzzifier {method!r}{meaning}"))
    return nearest


def _variable(variable: Variable, losses: list[Loss]) -> Variable:
    name, terms = excerpt(variable.name), []
    if variable.default not in (None, variable.midpoint):
        what = f"the default {variable.fallback:g} of {name}, which takes its midpoint where no rule fires"
        losses.append(Loss("nan" if variable.default == "nan" else "default", what))
    for term in variable.terms:
        if term.shape == shapes.POLYLINE:
            term = point_list(term.name, term.params, term.height)
        label = f"term {excerpt(term.name)} of {name}"
        if term.shape in FOREIGN_SHAPES:
            losses.append(Loss("other", f"the {shape_in_words(term.shape)} of {label}"))
            term = _nearest(variable, term)
        elif term.height != 1:
            losses.append(Loss("other", f"the height of {label}"))
            term = replace(term, height=1.0)
        terms.append(term)
    return replace(variable, terms=tuple(terms), default=None)


@np.errstate(all="ignore")
def _nearest(variable: Variable, term: Term) -> Term:
    """The term of one of MATLAB's shapes with the least squared difference over the range."""
    from scipy.optimize import leastsq  # slow to import

    x = places_on(variable, term)
    x = np.resize(x, max(len(x), 4))  # a range with no width has one place, and the fit needs one for each parameter
    y, step = degrees(term, x), np.ptp(x) / len(x) or 1.0
    (a, d), (b, c) = (x[y >= part * y.max()][[0, -1]] for part in (0.05, 0.95))
    starts = {
        "trapmf": (a - step, b, c, d + step),
        "gaussmf": ((d - a + step) / 5, (b + c) / 2),
        "gauss2mf": ((b - a + step) / 2, b, (d - c + step) / 2, c),
        "gbellmf": ((c + d - a - b + step) / 4, 2, (b + c) / 2),
        "sigmf": (6 / (b - a + step), (a + b) / 2) if y[-1] > y[0] else (-6 / (d - c + step), (c + d) / 2),
        "pimf": (a - step, b, c, d + step),
    }

    def misfit(params: Array, name: str) -> Array:
        found = on_arrays(SHAPES[name].formula, ("x", *SHAPES[name].params))(x, *params)
        return np.where(np.isnan(found), 0, found) - y

    tried = [(name, np.array(start, float)) for name, start in starts.items()]
    tried += [(name, leastsq(misfit, start, (name,), full_output=True, maxfev=150)[0]) for name, start in tried]
    valid = [
        (name, params)
        for name, params in tried
        if np.isfinite(params).all() and not SHAPES[name].fault(params.tolist())
    ]
    name, params = min(valid, key=lambda each: np.square(misfit(each[1], each[0])).sum())
    return Term(term.name, name, params)
