"""Hypothesis strategies for valid systems."""

from dataclasses import replace
from functools import cache

from hypothesis import strategies as st

import fistool
from fistool import Rule, Term, Variable
from fistool.model.clauses import Clause
from fistool.model.conditions import Statement, joined, modified, rule_with
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, MODIFIERS, S_NORMS, T_NORMS
from fistool.model.shapes import EVERY_SHAPE, SHAPES, Role
from fistool.model.values import UNPRINTABLE

_FOREIGN_DEFUZZIFIERS = ["leftmost", "rightmost", "mom_first"]
_AWKWARD = ["", "a", "A", "is", "very low", "low", "a'b", "''", "a':'b", 'a"b', "#1", "(1)", "a,b", "x=1;", "%", "é"]
any_names = st.sampled_from(_AWKWARD) | st.text(max_size=8).filter(lambda name: not UNPRINTABLE.search(name))
any_numbers = st.floats(-1e300, 1e300)
#: Eighths, so that corners coincide with each other and with inputs.
tame_numbers = st.integers(-40, 40).map(lambda number: number / 8)


@st.composite
def shaped_terms(draw, names=any_names, numbers=tame_numbers, type2=False, shapes=SHAPES):
    shape = draw(st.sampled_from([each for each in shapes.values() if each.lower or not type2]))
    values = {
        name: draw(numbers.filter(bool) if role is Role.WIDTH else numbers) for name, role in shape.params.items()
    }
    for run in map(str.split, shape.ordered):
        values.update(zip(run, sorted(values[name] for name in run), strict=True))
    lags = st.sampled_from([0, 0.2, 0.5])
    lower = (draw(st.sampled_from([1, 0.6])), (draw(lags), draw(lags))) if type2 else ()
    return Term(draw(names), shape.name, values.values(), *lower)


# Hypothesis examines every strategy that is new to it, so these are kept.
@cache
def _consequents(names, numbers, inputs):
    linear = st.builds(Term, names, st.just("linear"), st.tuples(*[numbers] * (inputs + 1)))
    return linear | st.builds(Term, names, st.just("constant"), numbers)


@cache
def _variables(names, numbers, terms, most):
    ranges = st.lists(numbers, min_size=2, max_size=2, unique=True).map(sorted)
    variable = st.builds(Variable, names, ranges, st.lists(terms, min_size=1, max_size=3))
    return st.lists(variable, min_size=1, max_size=most)


@cache
def _index(count, negated, hedged):
    plain = st.integers(-count if negated else 0, count)
    hedges = st.sampled_from([0, 0, 0, 0.05, 0.2, 0.15] if hedged else [0])
    return st.builds(lambda k, hedge: k and round(k + (hedge if k > 0 else -hedge), 2), plain, hedges)


def _indices(variables, negated, hedged):
    return st.tuples(*(_index(len(each.terms), negated, hedged) for each in variables))


_shaped = cache(shaped_terms)


@st.composite
def systems(draw, kind=None, type2=None, names=any_names, numbers=tame_numbers, hedges=True):
    """Any system that evaluates: every shape, operator and method, with NOT, OR, weights and unused variables."""
    kind = kind or draw(st.sampled_from(["mamdani", "sugeno"]))
    type2 = draw(st.sampled_from([False, False, True])) if type2 is None else type2
    mamdani = kind == "mamdani"
    shaped = _shaped(names, numbers, type2)
    inputs = draw(_variables(names, numbers, shaped, 3))
    outputs = draw(_variables(names, numbers, shaped if mamdani else _consequents(names, numbers, len(inputs)), 2))
    rule = st.builds(
        Rule,
        _indices(inputs, True, hedges),
        _indices(outputs, mamdani, hedges and (mamdani or not type2)),
        st.sampled_from([1, 1, 1, 0.5, 0.3, 0]),
        st.sampled_from([1, 1, 2]),
    )
    defuzzifiers = (
        [each for each in MAMDANI_DEFUZZIFIERS if each not in _FOREIGN_DEFUZZIFIERS] if mamdani else ["wtaver", "wtsum"]
    )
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


@st.composite
def foreign_terms(draw):
    """A type-1 term of any shape or a point list, perhaps with a height."""
    points = st.lists(st.tuples(tame_numbers, st.sampled_from([0, 0.25, 0.5, 1])), min_size=1, max_size=6)
    lists = points.map(lambda own: Term("t", "discretemf", sum(sorted(own, key=lambda point: point[0]), ())))
    term = draw(lists | shaped_terms(shapes=EVERY_SHAPE))
    return replace(term, height=draw(st.sampled_from([1, 1, 0.5])))


def conditions(inputs, operators=("and", "or", "and", "or", "prod", "max"), modifiers=tuple(MODIFIERS)):
    def about(at):
        terms = st.integers(0, len(inputs[at].terms) - 1)
        return st.builds(Statement, st.just(at), st.builds(Clause, terms, st.booleans(), st.sampled_from([1.0, 2.0])))

    def around(parts):
        joins = st.builds(joined, st.sampled_from(operators), st.lists(parts, min_size=2, max_size=3))
        return joins | st.builds(modified, st.sampled_from(modifiers), parts)

    return st.recursive(st.one_of(*map(about, range(len(inputs)))), around, max_leaves=5)


@st.composite
def foreign_systems(draw, names=any_names, type2=None):
    """Any system that evaluates, with the features that come from other programs than MATLAB."""
    fis = draw(systems(names=names, hedges=False, type2=type2))

    def varied(variable, is_output):
        terms = variable.terms
        if not fis.is_type2 and not (is_output and fis.type == "sugeno"):
            terms = [replace(draw(foreign_terms()), name=term.name) for term in terms]
        default = draw(st.sampled_from([None, "nan", -9.5])) if is_output else None
        return replace(variable, terms=terms, default=default, clip=not fis.is_type2 and draw(st.booleans()))

    condition = conditions(fis.inputs) | conditions(fis.inputs).map(lambda part: joined("prod", [0.5, part]))
    rules = [
        rule_with(draw(condition), rule.conclusions, rule.weight, len(fis.inputs)) if draw(st.booleans()) else rule
        for rule in fis.rules
    ]
    methods = _FOREIGN_DEFUZZIFIERS if fis.type == "mamdani" else ["cogs"]
    return fis.replace(
        inputs=[varied(each, False) for each in fis.inputs],
        outputs=[varied(each, True) for each in fis.outputs],
        rules=rules,
        or_method="probor" if fis.or_method == "sum" else fis.or_method,  # degrees <= 1
        agg_method=draw(st.sampled_from(["max", "sum", "bounded_sum"])) if fis.type == "sugeno" else fis.agg_method,
        defuzz_method=draw(st.sampled_from([fis.defuzz_method] * 2 + methods * (not fis.is_type2))),
        sampling=draw(st.sampled_from([None, 30, (40, "middles"), (25, "starts")])),
    )
