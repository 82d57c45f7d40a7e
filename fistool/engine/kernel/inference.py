"""Inference for one row, in ordinary Python: `infer_system(Member(...), inputs, outputs)` runs as it stands.

`s` holds one system's counts, choices and tables. `specialise` leaves out the branches that a system does not take,
and what remains is translated to C line by line. So this file keeps to:

- assignments, `if`, `while`, `return`, and `for` over a `range` or, written out in full, over a tuple in `s`;
- floats and ints, never mixed in one variable; `[0.0] * n` is the only way to make an array.

The docstrings and comments are printed in exported code.
"""

from collections.abc import Callable, Sequence
from math import exp, inf, isnan, log, nan

from fistool.engine.kernel.tables import Member, Members, Polylines, Sets, Terms
from fistool.model.operators import PEAK_MARGIN as _PEAK_MARGIN

#: The bits of the status; it is 0 when there is nothing to tell.
NO_RULE, OUT_OF_RANGE, NAN_INPUT = 1, 2, 4
STATUS_BITS = {"NO_RULE": NO_RULE, "OUT_OF_RANGE": OUT_OF_RANGE, "NAN_INPUT": NAN_INPUT}

#: Logarithms of strengths. If the strongest rule is above the first, a C float holds every strength that matters.
_LOG_SAFE = -20.0
#: About the least that a float holds, and the least that a double holds, below which `evaluate` finds no rule firing.
_LOG_LEAST_FLOAT, _LOG_LEAST_DOUBLE = -80.0, -745.1332191019412

#: An array that a function reads, and one that it writes.
Given = Sequence[float]
Filled = list[float]


def note(text: str) -> None:
    """Does nothing, but exported code has the text as a comment."""


def coded_input(s: Member | Members, i: int, value: float) -> float:
    """The value of input i, or the code of the category that it stands for. NaN stands for the category "missing"."""
    for position, code in s.gap_codes:
        if i == position and isnan(value):
            return code
    for position, number, code in s.number_codes:
        if i == position and value == number:
            return code
    return value


def reorderable(function: Callable[..., float]) -> Callable[..., float]:
    """Marks a function whose sums machine code may add in any order, which lets it take several terms at once."""
    return function


def infer_tree(tree: Members, inputs: Given, outputs: Filled) -> int:
    """Run the members, each after those that feed it."""
    status = 0
    signals = [0.0] * tree.signal_count
    for i in range(tree.input_count):
        signals[i] = coded_input(tree, i, inputs[i]) if tree.gap_codes or tree.number_codes else inputs[i]
        if isnan(signals[i]):
            status |= NAN_INPUT
    for s in tree.members:
        status |= run_member(s, signals)
    for o in range(tree.output_count):
        outputs[o] = signals[tree.exposed[o]]
    return status


def run_member(s: Member, signals: Filled) -> int:
    """Read one member's inputs from the signals, and store its outputs there."""
    inputs = [0.0] * s.input_count
    outputs = [0.0] * s.output_count
    for i in range(s.input_count):
        inputs[i] = signals[s.sources[i]]
    status = infer_system(s, inputs, outputs)
    for o in range(s.output_count):
        signals[s.results[o]] = outputs[o]
    return status & (NO_RULE | OUT_OF_RANGE)


def infer_system(s: Member, inputs: Given, outputs: Filled) -> int:
    """Fill in the outputs, and return the status."""
    status = 0
    x = [0.0] * s.input_count
    for i in range(s.input_count):
        x[i] = coded_input(s, i, inputs[i]) if s.gap_codes or s.number_codes else inputs[i]
        if isnan(x[i]):
            status |= NAN_INPUT
        elif x[i] < s.ranges[i][0] or x[i] > s.ranges[i][1]:
            if not s.has_clipped_inputs or s.is_clipped[i] == 0:
                status |= OUT_OF_RANGE
            if s.clips or (s.has_clipped_inputs and s.is_clipped[i] == 1):
                x[i] = s.ranges[i][0] if x[i] < s.ranges[i][0] else s.ranges[i][1]
    if status if s.refuses_outside else status & NAN_INPUT:
        for o in range(s.output_count):
            outputs[o] = nan
        return status
    mu = [0.0] * s.mu_count
    mu_lower = [0.0] * (s.mu_count if s.is_type2 else 0)
    fuzzify(s, s.upper_terms, x, mu)
    if s.is_type2:
        fuzzify(s, s.lower_terms, x, mu_lower)
    if s.modifiers:
        apply_modifiers(s, mu, mu_lower if s.is_type2 else mu)
        if s.is_type2:
            apply_modifiers(s, mu_lower, mu)
    if s.step_count:
        compound_conditions(s, mu, mu_lower)
    if s.shifts_logs:
        mu[s.literal_count] = log_shift(s, mu)
        if s.is_type2:
            mu_lower[s.literal_count] = mu[s.literal_count]
    # An output's mass stays 0 if no rule gives it a value.
    value = [0.0] * s.output_count
    mass = [0.0] * s.output_count
    if s.sums_consequents:
        sum_consequents(s, x, mu, value, mass)
    else:
        aggregate_and_defuzzify(s, x, mu, mu_lower, value, mass)
    for o in range(s.output_count):
        if mass[o] == 0.0:
            status |= NO_RULE
            outputs[o] = s.fallback[o] if s.fallback_is_finite else s.nonfinite_fallback
            for position, default in s.finite_fallbacks:
                if o == position:
                    outputs[o] = default
        else:
            outputs[o] = value[o] / mass[o] if s.is_weighted_mean else value[o]
            for position in s.clipped_outputs:
                if o == position:
                    outputs[o] = min(max(outputs[o], s.output_ranges[o][0]), s.output_ranges[o][1])
    return status


def fuzzify(s: Member, terms: Terms, x: Given, mu: Filled) -> None:
    """Store the degree of each term in mu; or its logarithm, if the shapes' names start with log."""
    for group in terms.groups:
        for k in group.members:
            if group.labels:
                note(group.labels[k])
            mu[group.places[k] if terms.is_mixed else k] = group.degree(x[group.inputs[k]], *group.params[k])
    for lines in terms.polylines:
        for k in range(lines.count):
            degree = interpolate(lines, x[lines.terms[k][1]], lines.terms[k][2], lines.terms[k][3])
            mu[lines.terms[k][0]] = log(degree) if s.uses_logs else degree
    if terms.is_scaled:
        for k in range(s.term_count):
            mu[k] = mu[k] + log(terms.scales[k]) if s.uses_logs else mu[k] * terms.scales[k]
    for place, fixed in s.left_out:
        # An input that a rule leaves out has no effect on it.
        mu[place] = fixed


def interpolate(lines: Polylines, x: float, first: int, last: int) -> float:
    """The degree of x on the line through the points from first to last."""
    if x > lines.points[last][0]:
        return lines.points[last][1]
    if x < lines.points[first][0]:
        return lines.points[first][1]
    above = last
    while first < above:
        j = first + (above - first) // 2
        if lines.points[j][0] < x:
            first = j + 1
        else:
            above = j
    degree = lines.points[above][1]
    if x < lines.points[above][0]:
        part = (x - lines.points[above - 1][0]) / (lines.points[above][0] - lines.points[above - 1][0])
        return lines.points[above - 1][1] * (1.0 - part) + degree * part
    # At an upright edge, the highest point counts.
    while above < last and lines.points[above + 1][0] == x:
        above += 1
        degree = max(lines.points[above][1], degree)
    return degree


def apply_modifiers(s: Member, mu: Filled, opposite: Given) -> None:
    """Store the degrees of the terms that have a hedge or a NOT."""
    for group in s.modifiers:
        for k in range(group.count):
            degree = opposite[group.terms[k]] if group.is_negated else mu[group.terms[k]]
            if group.is_hedged:
                degree = degree * group.powers[k] if s.uses_logs else pow(degree, group.powers[k])
            if group.is_negated:
                degree = log(max(1.0 - exp(degree), 0.0)) if s.uses_logs else 1.0 - degree
            mu[group.places[k]] = degree


def compound_conditions(s: Member, mu: Filled, mu_lower: Filled) -> None:
    """Store the degrees of the compound conditions, from the innermost brackets out."""
    for k in range(s.step_count):
        if s.is_type2 and s.steps[k][1] == 0:
            mu[s.steps[k][0]] = condition_step(s, mu_lower, k)
            mu_lower[s.steps[k][0]] = condition_step(s, mu, k)
        else:
            mu[s.steps[k][0]] = condition_step(s, mu, k)
            if s.is_type2:
                mu_lower[s.steps[k][0]] = condition_step(s, mu_lower, k)


def condition_step(s: Member, mu: Given, k: int) -> float:
    """The result of step k."""
    degree = mu[s.steps[k][2]]
    for code, modifier in s.step_modifiers:
        if s.steps[k][1] == code:
            return modifier(degree)
    for code, operator in s.step_operators:
        if s.steps[k][1] == code:
            return operator(degree, mu[s.steps[k][3]])
    return degree


def antecedent(s: Member, mu: Given, r: int) -> float:
    """The degree to which the condition of rule r holds."""
    w = mu[s.antecedents[r][0]]
    if s.or_count > 0 and (s.and_count == 0 or s.is_or[r] == 1):
        for i in range(1, s.or_count):
            w = s.or_method(w, mu[s.antecedents[r][i]])
        return w
    for i in range(1, s.and_count):
        if s.has_zeros and w == (-inf if s.uses_logs else 0.0):
            return w
        w = s.and_method(w, mu[s.antecedents[r][i]])
    return w


def log_shift(s: Member, mu: Given) -> float:
    """What to add to every rule's logarithm so that the strongest does not underflow. A mean stays the same."""
    strongest = -inf
    for r in range(s.rule_count):
        w = antecedent(s, mu, r)
        if s.is_weighted:
            w += log(s.weights[r])
        strongest = max(w, strongest)
        if strongest > _LOG_SAFE:
            return 0.0
    return _LOG_SAFE - strongest if strongest > _LOG_LEAST_DOUBLE else 0.0


def strength(s: Member, mu: Given, r: int, is_upper: bool) -> float:
    """How strongly rule r fires."""
    w = antecedent(s, mu, r)
    if not s.shifts_logs:
        if s.uses_logs:
            w = exp(w)
        return w * s.weights[r] if s.is_weighted else w
    if s.is_weighted:
        w += log(s.weights[r])
    if s.is_type2 and is_upper and w > _LOG_LEAST_DOUBLE:
        # However weak, a rule sets an end of the interval where no lower strength outweighs it.
        return exp(max(w + mu[s.literal_count], _LOG_LEAST_FLOAT))
    return exp(w + mu[s.literal_count])


def consequent(s: Member, x: Given, k: int) -> float:
    """The value of consequent k."""
    z = s.coefficients[k][s.slope_count]
    for i in range(s.slope_count):
        z += s.coefficients[k][i] * x[i]
    return z


def sum_consequents(s: Member, x: Given, mu: Given, weighted: Filled, total: Filled) -> None:
    """For each output, sum the rules' strengths, and their consequents weighted by them."""
    for r in range(s.rule_count):
        w = strength(s, mu, r, True)
        if w != 0.0:
            for o in range(s.output_count):
                k = s.consequents[r][o]
                share = pow(w, s.roots[k]) if s.has_roots else w
                total[o] += share
                weighted[o] += share * consequent(s, x, k)


def aggregate_and_defuzzify(s: Member, x: Given, mu: Given, mu_lower: Given, value: Filled, mass: Filled) -> None:
    """Give a value to each output that a rule reaches."""
    level = [0.0] * (s.consequent_count if s.merges_rules else 0)
    level_lower = [0.0] * (s.consequent_count if s.merges_rules and s.is_type2 else 0)
    if s.merges_rules:
        # Rules with the same consequent act as one, with a level of their joint strength.
        for r in range(s.rule_count):
            w = strength(s, mu, r, True)
            if w != 0.0:
                w_lower = strength(s, mu_lower, r, False) if s.is_type2 else 0.0
                for o in range(s.output_count):
                    k = s.consequents[r][o]
                    level[k] = s.agg_method(level[k], w)
                    if s.is_type2:
                        level_lower[k] = s.agg_method(level_lower[k], w_lower)
    for o in range(s.output_count):
        if s.defuzz_method == "cogs":
            for k in range(s.starts[o], s.term_stops[o]):
                mass[o] += level[k]
                value[o] += level[k] * consequent(s, x, k)
        elif s.is_sugeno:
            point = [0.0] * s.consequent_count
            count = order_consequents(s, x, o, point, level, level_lower)
            if count > 0:
                value[o] = type_reduce(s, point, level, level_lower, count)
                mass[o] = 1.0
        else:
            aggregate = [0.0] * s.samples
            aggregate_lower = [0.0] * (s.samples if s.is_type2 else 0)
            aggregate_sets(s, s.upper_sets, o, mu, level, aggregate)
            if s.is_type2:
                aggregate_sets(s, s.lower_sets, o, mu_lower, level_lower, aggregate_lower)
                sample = type_reduce(s, (), aggregate, aggregate_lower, s.samples)
            else:
                sample = defuzzify(s, o, aggregate)
            if not isnan(sample):
                part = sample / float(s.samples - 1)
                value[o] = s.sampled_ranges[o][0] * (1.0 - part) + s.sampled_ranges[o][1] * part
                mass[o] = 1.0


def aggregate_sets(s: Member, sets: Sets, o: int, mu: Given, level: Given, aggregate: Filled) -> None:
    """Aggregate all the sets that the rules imply for an output."""
    if s.merges_rules:
        for k in range(s.starts[o], s.starts[o + 1]):
            if level[k] != 0.0:
                add_implied_set(s, sets, k, level[k], aggregate)
    else:
        for r in range(s.rule_count):
            w = strength(s, mu, r, sets.is_upper)
            if w != 0.0:
                add_implied_set(s, sets, s.consequents[r][o], w, aggregate)


def add_implied_set(s: Member, sets: Sets, k: int, w: float, aggregate: Filled) -> None:
    """Add consequent k, implied by the strength w, to the aggregate set."""
    first = sets.spans[k][0]
    start = sets.spans[k][2]
    for n in range(sets.spans[k][1]):
        aggregate[first + n] = s.agg_method(aggregate[first + n], s.imp_method(sets.curves[start + n], w))


def defuzzify(s: Member, o: int, aggregate: Filled) -> float:
    """The output as a place among the samples, counting from 0, or NaN for an empty set."""
    peak = 0.0
    best = 0
    if s.picks_a_peak:
        for n in range(s.samples):
            j = s.preference[o][n]
            if aggregate[j] > peak:
                peak = aggregate[j]
                best = j
        return float(best) if peak != 0.0 else nan
    if s.defuzz_method == "bisector":
        for j in range(1, s.samples):
            aggregate[j] += aggregate[j - 1]
        area = aggregate[s.samples - 1]
        while aggregate[best] < area / 2.0:
            best += 1
        return float(best) if area != 0.0 else nan
    if s.defuzz_method == "mom" or s.defuzz_method == "mom_first":
        for j in range(s.samples):
            peak = max(aggregate[j], peak)
    if s.defuzz_method == "mom_first":
        if peak == 0.0:
            return nan
        while aggregate[best] <= max(peak - _PEAK_MARGIN, 0.0):
            best += 1
        last = best
        while last + 1 < s.samples and aggregate[last + 1] > max(peak - _PEAK_MARGIN, 0.0):
            last += 1
        return float(best + last) / 2.0
    if s.defuzz_method == "mom":
        for j in range(s.samples):
            aggregate[j] = 1.0 if aggregate[j] == peak and peak != 0.0 else 0.0
    if s.defuzz_method == "centroid_integral":
        aggregate[0] /= 2.0
        aggregate[s.samples - 1] /= 2.0
    return centroid(s, aggregate)


@reorderable
def centroid(s: Member, aggregate: Given) -> float:
    """The mean of the samples' places, weighted by their degrees."""
    area = 0.0
    moment = 0.0
    for j in range(s.samples):
        area += aggregate[j]
        moment += aggregate[j] * float(j)
    return moment / area if area != 0.0 else nan


def order_consequents(s: Member, x: Given, o: int, point: Filled, level: Filled, level_lower: Filled) -> int:
    """Put the output's consequents that fire at the front, in rising order by Shell's sort, and count them."""
    count = 0
    for k in range(s.starts[o], s.starts[o + 1]):
        if level[k] != 0.0:
            point[count] = consequent(s, x, k)
            level[count] = level[k]
            level_lower[count] = level_lower[k]
            count += 1
    gap = count
    while gap > 1:
        gap = (gap + 1) // 3
        for k in range(gap, count):
            j = k
            while j >= gap and point[j - gap] > point[j]:
                swap(point, j, j - gap)
                swap(level, j, j - gap)
                swap(level_lower, j, j - gap)
                j -= gap
    return count


def swap(values: Filled, i: int, j: int) -> None:
    kept = values[i]
    values[i] = values[j]
    values[j] = kept


def type_reduce(s: Member, point: Given, upper: Given, lower: Given, count: int) -> float:
    """The middle of the Karnik-Mendel interval for points in rising order, or NaN if none has weight."""
    base_mass = 0.0
    base_moment = 0.0
    for j in range(count):
        base_mass += lower[j]
        base_moment += lower[j] * (point[j] if s.is_sugeno else float(j))
    total = 0.0
    for end in range(2):
        # From one end, points take their upper weight for as long as that pulls the mean toward that end.
        mass = base_mass
        moment = base_moment
        step = 1 - 2 * end
        j = end * (count - 1)
        while j >= 0 and j < count:
            z = point[j] if s.is_sugeno else float(j)
            if mass != 0.0 and (z * mass > moment if end == 0 else z * mass < moment):
                break
            mass += upper[j] - lower[j]
            moment += (upper[j] - lower[j]) * z
            j += step
        total += moment / mass if mass != 0.0 else nan
    return total / 2.0
