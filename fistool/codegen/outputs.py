"""The last stage of a Program: from the rules' strengths to a number for each output."""

from typing import NamedTuple

import numpy as np

from fistool.codegen.program import Program, lines, nest
from fistool.engine.defuzzify import preference
from fistool.engine.mamdani import consequent_curve, sample_points
from fistool.engine.sugeno import consequents, term_coefficients
from fistool.model import Clause, clause
from fistool.model.operators import OPERATORS

_MIDDLE = "(left + right) / 2.0"
_BEST = "POINTS[o][best]"


class Stage(NamedTuple):
    """Code for four places in `infer`."""

    start: str  # before the rules
    conclude: str  # for a rule of strength w that gives output o its consequent k
    finish: str  # for output o; sets mass, which is 0 if there is no value
    value: str  # an expression, for where there is one


class _Consequent(NamedTuple):
    output: int
    rule: int  # the first that has it
    meaning: Clause | None


def output_stage(program: Program) -> Stage:
    fis = program.fis
    indices = np.array([rule.consequent for rule in fis.rules], dtype=float)
    distinct: list[_Consequent] = []
    numbers = np.empty(indices.shape, dtype=int)
    for output, column in enumerate(indices.T):
        used, rules, choice = np.unique(column, return_index=True, return_inverse=True)
        numbers[:, output] = len(distinct) + choice
        distinct += [_Consequent(output, rule, clause(index)) for index, rule in zip(used.tolist(), rules, strict=True)]
    program.table("consequents", numbers, "The consequent that each rule gives each output.")
    return (_mamdani if fis.type == "mamdani" else _sugeno)(program, distinct)


def _labels(program: Program, distinct: list[_Consequent]) -> list[str]:
    labels = []
    for at, (output, _, meaning) in enumerate(distinct):
        variable = program.fis.outputs[output]
        said = f"{'not ' * meaning.negated}{variable.terms[meaning.term].name}" if meaning else "left out"
        labels.append(f"{at}: {variable.name} is {said}")
    return labels


def _each_consequent(program: Program, distinct: list[_Consequent]) -> str:
    """The head of a loop over the consequents of output o."""
    starts = np.searchsorted([each.output for each in distinct], range(len(program.fis.outputs) + 1))
    table = program.table("starts", starts, "Where each output's consequents start.")
    return f"for k in range({table}[o], {table}[o + 1]):"


def _sugeno(program: Program, distinct: list[_Consequent]) -> Stage:
    fis, outputs = program.fis, range(len(program.fis.outputs))
    coefficients = [term_coefficients(fis, output) for output in outputs]
    numbers, powers = zip(*(consequents(fis, output) for output in outputs), strict=True)
    rows = np.array([coefficients[output][numbers[output][rule]] for output, rule, _ in distinct])
    slopes = len(fis.inputs) if rows[:, :-1].any() else 0
    about = "Each consequent's slope for each input, then its constant." if slopes else "Each consequent's value."
    program.table("coefficients", rows[:, -1 - slopes :], about, lambda: _labels(program, distinct))
    z = lines(
        f"z = COEFFICIENTS[k][{slopes}]",
        nest(f"for i in range({slopes}):", "z += COEFFICIENTS[k][i] * x[i]") if slopes else "",
    )
    if fis.is_type2:
        return _type2_sugeno(program, distinct, z)
    share, roots = "w", [powers[output][rule] for output, rule, _ in distinct]
    if set(roots) != {1}:
        share = f"pow(w, {program.table('roots', roots, 'The power of w for a hedged consequent.')}[k])"
    return Stage(
        f"total = [0.0] * {len(outputs)}\nweighted = [0.0] * {len(outputs)}",
        lines(z, f"total[o] += {share}", f"weighted[o] += {share} * z"),
        "mass = total[o]",
        "weighted[o] / mass" if fis.defuzz_method == "wtaver" else "weighted[o]",
    )


def _type2_sugeno(program: Program, distinct: list[_Consequent], z: str) -> Stage:
    arrays = ("level", "level_lower", "point")
    swaps = [f"z = {name}[j]\n{name}[j] = {name}[j - gap]\n{name}[j - gap] = z" for name in arrays]
    keep = "point[count] = z\nlevel[count] = level[k]\nlevel_lower[count] = level_lower[k]\ncount += 1"
    insert = nest("while j >= gap and point[j - gap] > point[j]:", *swaps, "j -= gap")
    finish = lines(
        "# Move the consequents that fire to the front, and order them by Shell's sort.",
        "count = 0",
        nest(_each_consequent(program, distinct), nest("if level[k] != 0.0:", z, keep)),
        "gap = count",
        nest("while gap > 1:", "gap = (gap + 1) // 3", nest("for k in range(gap, count):", "j = k", insert)),
        _type_reduction("count", "point[j]", "level[j]", "level_lower[j]"),
    )
    start = lines(*(f"{name} = [0.0] * {len(distinct)}" for name in arrays))
    return Stage(start, "level[k] += w\nlevel_lower[k] += w_lower", finish, _MIDDLE)


def _type_reduction(count: str | int, point: str, upper: str, lower: str) -> str:
    """Sets left and right as `type2.mean_bounds` does, from expressions for the j-th rising point and its weights."""

    def end(name: str, position: str, beats: str) -> str:
        sweep = f"""
            j = {position}
            found = n > 0 and mass != 0.0
            mass += {upper} - {lower}
            moment += ({upper} - {lower}) * {point}
            if mass != 0.0 and (not found or moment / mass {beats} {name}):
                {name} = moment / mass
            """
        return lines(f"{name} = 0.0\nmass = base_mass\nmoment = base_moment", nest(f"for n in range({count}):", sweep))

    return lines(
        "# The least and the greatest weighted mean: try every switch from the upper weights to the lower.",
        "base_mass = 0.0\nbase_moment = 0.0",
        nest(f"for j in range({count}):", f"base_mass += {lower}", f"base_moment += {lower} * {point}"),
        end("left", "n", "<"),
        end("right", f"{count} - 1 - n", ">"),
    )


def _mamdani(program: Program, distinct: list[_Consequent]) -> Stage:
    fis, samples, bounds = program.fis, program.options.samples, program.bounds
    program.reserve(len(fis.outputs) * samples)
    points = np.array([sample_points(variable, samples) for variable in fis.outputs])
    program.table("points", points, "The samples of each output's range.", lambda: fis.output_names)
    imply, join = OPERATORS[fis.imp_method], OPERATORS[fis.agg_method]
    program.function("imp_method", "ab", imply.formula)
    program.function("agg_method", "ab", join.formula)
    # Under max, and under prod with sum, rules that conclude the same set act as one.
    merges = join.ufunc is np.maximum or (imply.ufunc, join.ufunc) == (np.multiply, np.add)
    place = "j" if merges or len(points) == 1 else f"o * {samples} + j"

    def paint(bound: str, level: str) -> str:
        spans, curves = _curves(program, distinct, points, bound)
        cell = f"aggregate{bound}[{place}]"
        return lines(
            f"first = {spans}[k][0]\nstart = {spans}[k][2]",
            nest(
                f"for n in range({spans}[k][1]):",
                "j = first + n",
                f"{cell} = agg_method({cell}, imp_method({curves}[start + n], {level}))",
            ),
        )

    if fis.is_type2:
        reduce = _type_reduction(samples, "POINTS[o][j]", f"aggregate[{place}]", f"aggregate_lower[{place}]")
        value = _MIDDLE
    else:
        reduce, value = _defuzzification(program, points, f"aggregate[{place}]")
    if not merges:
        start = lines(*(f"aggregate{bound} = [0.0] * {points.size}" for bound in bounds))
        return Stage(start, lines(*(paint(bound, f"w{bound}") for bound in bounds)), reduce, value)
    painted = nest("if level[k] != 0.0:", *(paint(bound, f"level{bound}[k]") for bound in bounds))
    return Stage(
        lines(*(f"level{bound} = [0.0] * {len(distinct)}" for bound in bounds)),
        lines(*(f"level{bound}[k] = agg_method(level{bound}[k], w{bound})" for bound in bounds)),
        lines(
            *(f"aggregate{bound} = [0.0] * {samples}" for bound in bounds),
            nest(_each_consequent(program, distinct), painted),
            reduce,
        ),
        value,
    )


def _curves(program: Program, distinct: list[_Consequent], points: np.ndarray, bound: str) -> tuple[str, str]:
    """Tables of the consequents' degrees at the samples, without the zeros at either end."""
    spans, curves, start = [], [], 0
    for output, _, meaning in distinct:
        curve = consequent_curve(program.fis, output, meaning, points[output], bool(bound)) if meaning else np.zeros(1)
        above = np.flatnonzero(curve)
        first, last = (above[0], above[-1]) if len(above) else (0, -1)
        curves.append(curve[first : last + 1].copy())
        spans.append((first, len(curves[-1]), start))
        start += len(curves[-1])
        program.reserve(start)
    about = f"Each consequent's first sample above 0, their number, and where they start in CURVES{bound.upper()}."
    degrees = np.concatenate(curves) if start else [0.0]  # C has no empty array
    return (
        program.table(f"spans{bound}", spans, about, lambda: _labels(program, distinct)),
        program.table(f"curves{bound}", degrees, "The consequents' degrees at those samples."),
    )


def _defuzzification(program: Program, points: np.ndarray, degree: str) -> tuple[str, str]:
    """Stage's `finish` and `value`, from an expression for the aggregate at sample j."""
    method, samples = program.fis.defuzz_method, points.shape[1]
    each = f"for j in range({samples}):"

    def mean(weight: str) -> tuple[str, str]:
        sums = nest(each, f"weight = {weight}", "mass += weight", "moment += weight * POINTS[o][j]")
        return lines("mass = 0.0\nmoment = 0.0", sums), "moment / mass"

    if method == "centroid":
        return mean(degree)
    if method == "centroid_integral":
        return mean(f"{degree} * (0.5 if j == 0 or j == {samples - 1} else 1.0)")
    if method == "mom":
        peak = nest(each, f"peak = {program.helper('maximum')}({degree}, peak)")
        sums, value = mean(f"1.0 if {degree} == peak and peak != 0.0 else 0.0")
        return lines("peak = 0.0", peak, sums), value
    if method == "bisector":
        short = nest(
            f"for j in range({samples - 1}):", f"running += {degree}", "if running < mass / 2.0:\n    best += 1"
        )
        return lines("mass = 0.0", nest(each, f"mass += {degree}"), "running = 0.0\nbest = 0", short), _BEST
    order = [preference(method, row) for row in points]
    table = program.table("preference", order, f"Each output's samples in the order that {method} prefers them.")
    higher = nest(f"if {degree} > mass:", f"mass = {degree}", "best = j")
    search = nest(f"for n in range({samples}):", f"j = {table}[o][n]", higher)
    return lines("mass = 0.0\nbest = 0", search), _BEST
