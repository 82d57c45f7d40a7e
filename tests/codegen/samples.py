"""Systems for the tests of generated code."""

import itertools

import numpy as np

import fistool
from fistool import Rule, Term, Variable
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, S_NORMS, T_NORMS
from fistool.model.shapes import SHAPES

AWKWARD = [
    *("int", "2nd", "a*/b", "/* a", "a\\", "a??/", "??=", "low", "low", "Low", "", " ", "lambda", "None", "x", "nan"),
    *("status", "outputs", "infer", "float", "HIGH", "of range", "min", '"""', "'''", "#define", "coding: rot13"),
    *(
        "100%",
        "$x_1^2$",
        "\\end{document}",
        "{",
        "~&#",
        "[1]",
        "^^M",
        "Δθ",
        "скорость",
        "温度",
        "e\u0301",
        "a\u202eb\t",
    ),
]


def _terms(type2=False):
    """One of each shape, within [-1, 4]."""
    own = {"sigmf": (-3, 1.2), "smf": (0, 2.1), "zmf": (1, 3), "linsmf": (2, 3.3), "linzmf": (-0.5, 1)}
    lower = (0.8, (0.2, 0.4)) if type2 else ()
    return [
        Term(shape.name, shape.name, shape.grid(0.37 * at, 0.61, 3) if shape.grid else own[shape.name], *lower)
        for at, shape in enumerate(SHAPES.values())
        if shape.lower or not type2
    ]


def _with_shapes(kind, type2=False, shapes=slice(None), **methods):
    terms, rng = _terms(type2)[shapes], np.random.default_rng(0)
    inputs, count = [Variable(name, (-1, 4), terms) for name in "ab"], len(terms)
    if kind == "sugeno":
        terms = [Term(f"t{at}", "linear", rng.normal(size=3)) for at in range(count - 1)] + [Term("k", "constant", 2)]
    rules = [Rule((k, k % count + 1), (k, count + 1 - k), 1 - k / 20, 1 + (k % 4 == 0)) for k in range(1, count + 1)]
    rules += [Rule((-1, 0), (0, 2), 0.1), Rule((2.2, -3.05), (-1.2 if kind == "mamdani" else 1 if type2 else 1.2, 1))]
    outputs = [Variable("y", (-3, 4), terms), Variable("z", (0, 5), terms)]
    return getattr(fistool, kind)(inputs, outputs, rules, **methods)


def every_feature(later_shapes=slice(None)):
    """A few systems that have every shape, operator and method between them. The first has all the shapes."""
    norms, conorms = list(T_NORMS), list(S_NORMS)
    mamdani = [
        _with_shapes(
            "mamdani",
            shapes=later_shapes if at else slice(None),
            and_method=norms[at % len(norms)],
            or_method=conorms[at],
            imp_method=norms[at % len(norms)],
            agg_method=conorms[at],
            defuzz_method=method,
        )
        for at, method in zip(range(len(conorms)), itertools.cycle(MAMDANI_DEFUZZIFIERS))
    ]
    sugeno = [_with_shapes("sugeno", shapes=later_shapes, defuzz_method=method) for method in ("wtaver", "wtsum")]
    return [*mamdani, *sugeno, _with_shapes("mamdani", type2=True), _with_shapes("sugeno", type2=True)]


def foreign_features():
    """A few systems that have between them every feature that MATLAB lacks."""
    terms = [
        Term("cosine", "cosinemf", (0.5, 2.1)),
        Term("spike", "spikemf", (1, 3), height=0.7),
        Term("concave", "concavemf", (2, 3.1)),
        Term("arc", "arcmf", (1.3, -0.2)),
        Term("dome", "semiellipsemf", (1.1, 3.7)),
        Term("steps", "discretemf", (0, 0.2, 1, 0.9, 1, 0.4, 2.5, 1, 3, 0)),
        Term("line", "discretemf", (0, 0, 3, 0.8), height=0.5),
    ]
    inputs = [Variable("a", (-1, 4), terms, clip=True), Variable("b", (-1, 4), terms)]
    rules = """
        if a is cosine and (b is steps or not(b is dome and a is very arc)) then y is #1 and z is #6 (0.8)
        if a is steps and a is line or intensely(b is concave) then y is #6
        if max(prod(0.5, a is dome), seldom(b is arc)) then y is #1 and z is #5
        if a is spike and b is line then y is #7
    """
    levels = [Term(f"t{k}", "linear", (k - 3, 1, k)) for k in range(7)]
    sets, sums = (
        [Variable("y", (-3, 4), own, clip=True, default=-1), Variable("z", (0, 5), own, default="nan")]
        for own in (terms, levels)
    )
    return [
        fistool.mamdani(inputs, sets, rules, sampling=(60, "middles")),
        fistool.mamdani(inputs, sets[:1], "if a is spike or b is dome then y is #6", defuzz_method="mom_first"),
        fistool.sugeno(inputs, sums, rules, defuzz_method="cogs", agg_method="max"),
    ]


def grid(inputs, terms, kind="mamdani", lower=()):
    """A full grid of rules over triangles."""
    triangles = [Term(f"t{k}", "trimf", (k - 1, k, k + 1), *lower) for k in range(terms)]
    results = triangles if kind == "mamdani" else [Term(f"t{k}", "constant", k) for k in range(terms)]
    cells = itertools.product(range(1, terms + 1), repeat=inputs)
    return getattr(fistool, kind)(
        [Variable(f"x{at}", (0, terms - 1), triangles) for at in range(inputs)],
        [Variable("y", (0, terms - 1), results)],
        [Rule(cell, round(sum(cell) / inputs)) for cell in cells],
    )


def gap():
    """Gives 2 for x below 4, 8 above 6, and nothing between; the midpoint of the output's range is 10."""
    x = Variable("x", (0, 10), [("low", "trimf", (-4, 0, 4)), ("high", "trimf", (6, 10, 14))])
    y = Variable("y", (0, 20), [("little", "constant", 2), ("much", "linear", (1, -2))])
    return fistool.sugeno([x], [y], [Rule(1, 1), Rule(2, 2)])


def awkwardly_named(name="a*/b\\"):
    """Every awkward name, as an input, as an output and as a term of each."""
    count = len(AWKWARD)
    inputs = [Variable(each, (0, 1), [(each, "gaussmf", (1, at / count))]) for at, each in enumerate(AWKWARD)]
    outputs = [Variable(each, (0, 1), [(each, "constant", at / count)]) for at, each in enumerate(AWKWARD)]
    return fistool.sugeno(inputs, outputs, [Rule(row, row) for row in np.eye(count)], name=name)
