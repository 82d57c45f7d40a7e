"""Hypothesis strategies for valid systems."""

from hypothesis import strategies as st

import fistool
from fistool import Rule, Term, Variable
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, S_NORMS, T_NORMS
from fistool.model.parts import UNPRINTABLE
from fistool.model.shapes import SHAPES, Role

_AWKWARD = ["", "a", "A", "is", "very low", "low", "a'b", "''", "a':'b", 'a"b', "#1", "(1)", "a,b", "x=1;", "%", "é"]
any_names = st.sampled_from(_AWKWARD) | st.text(max_size=8).filter(lambda name: not UNPRINTABLE.search(name))
any_numbers = st.floats(-1e300, 1e300)
#: Eighths, so that corners coincide with each other and with inputs.
tame_numbers = st.integers(-40, 40).map(lambda number: number / 8)


@st.composite
def shaped_terms(draw, names=any_names, numbers=tame_numbers, type2=False):
    shape = draw(st.sampled_from([each for each in SHAPES.values() if each.lower or not type2]))
    values = {
        name: draw(numbers.filter(bool) if role is Role.WIDTH else numbers) for name, role in shape.params.items()
    }
    for run in map(str.split, shape.ordered):
        values.update(zip(run, sorted(values[name] for name in run), strict=True))
    lags = st.sampled_from([0, 0.2, 0.5])
    lower = (draw(st.sampled_from([1, 0.6])), (draw(lags), draw(lags))) if type2 else ()
    return Term(draw(names), shape.name, values.values(), *lower)


def _consequents(names, numbers, inputs):
    linear = st.builds(Term, names, st.just("linear"), st.tuples(*[numbers] * (inputs + 1)))
    return linear | st.builds(Term, names, st.just("constant"), numbers)


def _variables(names, numbers, terms, most):
    ranges = st.lists(numbers, min_size=2, max_size=2, unique=True).map(sorted)
    variable = st.builds(Variable, names, ranges, st.lists(terms, min_size=1, max_size=3))
    return st.lists(variable, min_size=1, max_size=most)


def _indices(variables, negated, hedged):
    def index(variable):
        count = len(variable.terms)
        plain = st.integers(-count if negated else 0, count)
        hedges = st.sampled_from([0, 0, 0, 0.05, 0.2, 0.15] if hedged else [0])
        return st.builds(lambda k, hedge: k and round(k + (hedge if k > 0 else -hedge), 2), plain, hedges)

    return st.tuples(*map(index, variables))


@st.composite
def systems(draw, kind=None, type2=None, names=any_names, numbers=tame_numbers, hedges=True):
    """Any system that evaluates: every shape, operator and method, with NOT, OR, weights and unused variables."""
    kind = kind or draw(st.sampled_from(["mamdani", "sugeno"]))
    type2 = draw(st.sampled_from([False, False, True])) if type2 is None else type2
    mamdani = kind == "mamdani"
    shaped = shaped_terms(names, numbers, type2)
    inputs = draw(_variables(names, numbers, shaped, 3))
    outputs = draw(_variables(names, numbers, shaped if mamdani else _consequents(names, numbers, len(inputs)), 2))
    rule = st.builds(
        Rule,
        _indices(inputs, True, hedges),
        _indices(outputs, mamdani, hedges and (mamdani or not type2)),
        st.sampled_from([1, 1, 1, 0.5, 0.3, 0]),
        st.sampled_from([1, 1, 2]),
    )
    defuzzifiers = list(MAMDANI_DEFUZZIFIERS) if mamdani else ["wtaver", "wtsum"]
    norms, conorms = (st.sampled_from(list(table)[: 2 if type2 else None]) for table in (T_NORMS, S_NORMS))
    return getattr(fistool, kind)(
        inputs,
        outputs,
        draw(st.lists(rule, min_size=1, max_size=8)),
        name=draw(names),
        and_method=draw(norms),
        or_method=draw(conorms),
        imp_method=draw(norms),
        agg_method=draw(conorms),
        defuzz_method=draw(st.sampled_from(defuzzifiers[: 1 if type2 else None])),
    )
