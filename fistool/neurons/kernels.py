"""The learning rules and the loops around them, compiled. A unit's weights end with its bias."""

import math
from functools import partial

import numpy as np

from fistool.errors import FistoolError
from fistool.model import Array

try:
    from fistool.engine.kernel.cache import cached_njit
except ImportError as error:
    raise FistoolError(
        f"the neurons need Numba, which could not be imported ({error})",
        advice="on a Mac with an Intel processor, use Python 3.13 or older",
    ) from error

#: The rows of `columns`, which describes each input and, last, the target. Sums are taken from ORIGIN, the first
#: value seen, so that a large offset costs no digits. Learning sees (value - CENTRE) * GAIN.
ORIGIN, LOW, HIGH, COUNT, SUM, SQUARES, CENTRE, GAIN = range(8)

#: In place of a rate: choose one for each pattern.
AUTOMATIC = 0.0

#: An error this many times the largest target means that training has diverged.
DIVERGED = 100.0

#: Rule II tries to flip only the units whose net is this near 0.
NEAR = 0.5

#: How fast the automatic rate falls with the count of steps, in the long run.
_DECAY = 0.02


_compiled = partial(cached_njit, error_model="numpy")
_inlined = partial(_compiled, inline="always")


@_inlined
def net(w: Array, x: Array) -> float:
    """b + w @ x, as two sums, since each addition has to wait for the one before it."""
    n = len(x)
    even = w[n]
    odd = w[n - 1] * x[n - 1] if n % 2 else 0.0
    for i in range(n // 2):
        even += w[2 * i] * x[2 * i]
        odd += w[2 * i + 1] * x[2 * i + 1]
    return even + odd


@_inlined
def sign(value: float) -> float:
    return 1.0 if value >= 0 else -1.0


@_inlined
def delta_rule(w: Array, x: Array, t: float, rate: float) -> float:
    """w += rate (t - net) x. Returns the error, t - net."""
    error = t - net(w, x)
    step = rate * error
    for i in range(len(x)):
        w[i] += step * x[i]
    w[len(x)] += step
    return error


@_compiled
def rule_one(hidden: Array, nets: Array, x: Array, t: float, rate: float) -> None:
    """To turn the OR on, push the unit nearest 0 toward +1; to turn it off, push every unit that is on toward -1."""
    if t > 0:
        delta_rule(hidden[np.argmax(nets)], x, 1.0, rate)
    else:
        for j in range(len(nets)):
            if nets[j] >= 0:
                delta_rule(hidden[j], x, -1.0, rate)


@_compiled
def rule_two(hidden: Array, output: Array, nets: Array, z: Array, x: Array, t: float, rate: float) -> None:
    """Flip units near 0, nearest first, until the output is right; a flip that helps stays, and its unit is pushed."""
    while sign(net(output, z)) != t:
        j = 0
        for other in range(len(nets)):  # np.argsort would allocate for each pattern, and takes seconds to compile
            if abs(nets[other]) < abs(nets[j]):
                j = other
        if not abs(nets[j]) <= NEAR:
            break
        nets[j] = np.inf  # so that the unit is tried only once
        if output[j] * z[j] * t < 0:  # the unit votes against the target
            z[j] = -z[j]
            delta_rule(hidden[j], x, z[j], rate)


@_inlined
def _squared_norm(x: Array) -> float:
    """|x|^2, counting the bias's input of 1."""
    total = 1.0
    for i in range(len(x)):
        total += x[i] * x[i]
    return total


@_inlined
def _automatic_rate(length: float, steps: int) -> float:
    """It never overshoots, being at most 1 / |x|^2, and falls so that noise averages out."""
    return 1 / (length + math.sqrt(steps) + steps * _DECAY)


@_inlined
def _weighted(rate: float, length: float, weight: float) -> float:
    """The rate times a pattern's weight. As with copies of the pattern, a large weight levels off, at 1 / |x|^2."""
    return rate if weight == 1 else rate * weight / (1 + max(weight - 1, 0) * min(rate * length, 1))


@_inlined
def _rate(given: float, x: Array, steps: int, weight: float) -> float:
    length = _squared_norm(x)
    return _weighted(_automatic_rate(length, steps) if given == AUTOMATIC else given, length, weight)


@_inlined
def _accumulate(columns: Array, values: Array, rows: int) -> None:
    """Add a few rows, laid end to end, to the extremes and the sums."""
    origin, lows, highs, sums, squares = columns[ORIGIN], columns[LOW], columns[HIGH], columns[SUM], columns[SQUARES]
    for i in range(len(origin)):
        low, high, total, square = lows[i], highs[i], sums[i], squares[i]
        for k in range(rows):
            value = values[np.uintp(k * len(origin) + i)]  # unsigned, which spares a test for a negative index
            shift = value - origin[i]
            low, high, total, square = min(low, value), max(high, value), total + shift, square + shift * shift
        lows[i], highs[i], sums[i], squares[i] = low, high, total, square


@_compiled
def accumulate_rows(columns: Array, X: Array) -> None:
    """Add rows to the extremes and the sums, four at a time while they last."""
    values, width, whole = X.reshape(-1), X.shape[1], len(X) - len(X) % 4
    for k in range(0, whole, 4):
        _accumulate(columns, values[k * width :], 4)
    for k in range(whole, len(X)):
        _accumulate(columns, values[k * width :], 1)


@_compiled
def standardise(columns: Array) -> None:
    """Set CENTRE and GAIN from the sums. A column that varies by rounding alone gets no gain."""
    for i in range(columns.shape[1]):
        shift = columns[SUM, i] / columns[COUNT, i]
        variance = columns[SQUARES, i] / columns[COUNT, i] - shift * shift
        columns[CENTRE, i] = columns[ORIGIN, i] + shift
        columns[GAIN, i] = 1 / math.sqrt(variance) if variance > (1e-14 * columns[CENTRE, i]) ** 2 else 0.0


@_inlined
def _scaled(columns: Array, i: int, value: float) -> float:
    return (value - columns[CENTRE, i]) * columns[GAIN, i]


@_inlined
def _automatic_step(w: Array, columns: Array, x: Array, t: float, steps: int, scaled: Array, weight: float) -> float:
    length = 1.0
    for i in range(len(x)):
        scaled[i] = value = _scaled(columns, i, x[i])
        length += value * value
    return delta_rule(w, scaled, _scaled(columns, len(x), t), _weighted(_automatic_rate(length, steps), length, weight))


@_inlined
def _record(record: Array, k: int, w: Array) -> None:
    if len(record):
        for i in range(len(w)):
            record[k, i] = w[i]


@_compiled
def adaline_epoch(
    w: Array, columns: Array, X: Array, t: Array, weights: Array, rate: float, steps: int, record: Array
) -> tuple[float, float, float]:
    """One pass: its mean squared error, the largest change of a weight, and the error left on the last pattern.

    `weights` are those of the patterns, and `record` takes w after each pattern. Either may be empty.
    """
    before, scaled, squares = w.copy(), np.empty(X.shape[1]), 0.0
    if rate == AUTOMATIC:
        for k in range(len(X)):
            weight = weights[k] if len(weights) else 1.0
            squares += weight * _automatic_step(w, columns, X[k], t[k], steps + k, scaled, weight) ** 2
            _record(record, k, w)
    else:
        for k in range(len(X)):
            weight = weights[k] if len(weights) else 1.0
            squares += weight * delta_rule(w, X[k], t[k], rate if weight == 1 else _rate(rate, X[k], 0, weight)) ** 2
            _record(record, k, w)
    change = 0.0
    for i in range(len(w)):
        change = max(change, abs(w[i] - before[i]))
    return squares / len(X), change, 0.0 if rate == AUTOMATIC else t[-1] - net(w, X[-1])


@_compiled
def adaline_row(w: Array, columns: Array, x: Array, t: float, rate: float, scaling: bool, steps: int) -> float:
    """Learn from one row, and return its error. NaN means that nothing changed, since the row needs full checks."""
    last = len(w) - 1
    if len(x) != last or not steps or not _squared_norm(x) + t * t < 1e200:
        return np.nan
    if rate != AUTOMATIC:
        left = (t - net(w, x)) * (1 - rate * _squared_norm(x))
        if abs(left) > DIVERGED * max(abs(t), -columns[LOW, last], columns[HIGH, last]):
            return np.nan
    row = np.empty(last + 1)
    for i in range(last + 1):
        row[i] = x[i] if i < last else t
        columns[COUNT, i] += 1
    _accumulate(columns, row, 1)
    if rate != AUTOMATIC:
        return delta_rule(w, x, t, rate)
    if scaling:
        standardise(columns)
    error = _automatic_step(w, columns, x, t, steps, row[:last], 1.0)
    return error / columns[GAIN, last] if columns[GAIN, last] else 0.0


@_inlined
def _forward(hidden: Array, output: Array, x: Array, nets: Array, z: Array) -> float:
    for j in range(len(hidden)):
        nets[j] = net(hidden[j], x)
        z[j] = sign(nets[j])
    return net(output, z)


@_compiled
def madaline_nets(hidden: Array, output: Array, X: Array) -> Array:
    """For each row the hidden units' nets and, last, the output unit's."""
    nets, z = np.empty((len(X), len(output))), np.empty(len(hidden))
    for k in range(len(X)):
        nets[k, -1] = _forward(hidden, output, X[k], nets[k], z)
    return nets


@_compiled
def madaline_epoch(
    hidden: Array, output: Array, X: Array, t: Array, weights: Array, rule: int, rate: float, steps: int
) -> int:
    """One pass. Returns how many patterns were answered wrongly, and so learned from."""
    nets, z, wrong = np.empty(len(hidden)), np.empty(len(hidden)), 0
    for k in range(len(X)):
        x, weight = X[k], weights[k] if len(weights) else 1.0
        if sign(_forward(hidden, output, x, nets, z)) == t[k]:
            continue
        push = _rate(rate, x, steps + wrong, weight)
        if rule == 1:
            rule_one(hidden, nets, x, t[k], push)
        else:
            # A full push on every trial flip undoes too much of what the unit knew.
            rule_two(hidden, output, nets, z, x, t[k], push / 2 if rate == AUTOMATIC else push)
            if sign(net(output, z)) != t[k]:
                delta_rule(output, z, t[k], _rate(rate, z, steps + wrong, weight))
        wrong += 1
    return wrong
