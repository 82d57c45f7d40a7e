"""`generate`: a starting system from data, on a grid or on clusters, as MATLAB's genfis builds it.

`subclust` and `fcm` give the clusters alone.
Points are (columns, rows), and the centres of clusters are (clusters, columns).
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lstsq
from scipy.special import softmax

from fistool.data.frames import Frame, floats
from fistool.errors import DataError, FistoolError, counted, excerpt, require_choice, require_count, require_number
from fistool.learning import OPTIONS
from fistool.learning.assembly import assemble, bounds
from fistool.limits import MAX_CLUSTERS, MAX_EQUATIONS, MAX_RULES, MAX_SUBTRACTIVE_ROWS
from fistool.model import FIS, Array, Rule, Term, Variable, mamdani
from fistool.model.shapes import CONSEQUENTS, SHAPES, even_parameters
from fistool.training.sample import Sample, serial_blas, split, spreads

GRID_SHAPES = tuple(name for name, shape in SHAPES.items() if shape.grid)

_TILE = 128
#: Fuzzy c-means stops when the root mean square of the memberships' moves is below this.
_FCM_TOLERANCE = 1e-4
#: On more rows than this, it starts from the centres that it finds on a fifth of them.
_MANY_ROWS = 1000
#: No row may fire its strongest rule below exp(-this), since a product of degrees underflows at exp(-745).
_FAINTEST = 350


class Clusters(NamedTuple):
    """Both arrays are (clusters, columns), with the inputs before the outputs."""

    centres: Array
    widths: Array

    def of(self, columns: slice) -> "Clusters":
        return Clusters(self.centres[:, columns], self.widths[:, columns])

    def terms(self, side: str) -> list[list[Term]]:
        """Each column's Gaussians, whose names start with `side`."""
        return [
            [Term(f"{side}{at}cluster{number}", "gaussmf", params) for number, params in enumerate(own, 1)]
            for at, own in enumerate(np.stack([self.widths.T, self.centres.T], axis=-1).tolist(), 1)
        ]

    def log_strengths(self, columns: Array) -> Array:
        """(clusters, rows): the logarithm of the product of each cluster's Gaussians."""
        parts = zip(columns, self.centres.T[:, :, None], self.widths.T[:, :, None], strict=True)
        return -np.asarray(sum(np.square((column - centre) / width) for column, centre, width in parts)) / 2


def generate(
    X: Any,
    y: Any,
    *,
    method: str = "grid",
    type: str = "sugeno",
    terms: int | Sequence[int] | None = None,
    shape: str | Sequence[str] | None = None,
    consequent: str = "linear",
    radius: float | Sequence[float] | None = None,
    squash: float | None = None,
    accept: float | None = None,
    reject: float | None = None,
    clusters: int | None = None,
    exponent: float | None = None,
    seed: int = 0,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | str | None = None,
) -> FIS:
    """A Sugeno system for rows X and targets y, ready for `train`, with "linear" or "constant" consequents.

    method="grid": a rule for every combination of `terms` (2) of a `shape` ("gbellmf"), each for all the inputs or
        per input. The consequents are 0.
    method="subtractive": a rule per cluster, where `radius` (0.5) is a fraction of the range, for all the columns
        or per input and output. `squash` (1.25), `accept` (0.5) and `reject` (0.15) are MATLAB's.
    method="fcm": a rule for each of `clusters` (by default as many as "subtractive" finds), by fuzzy c-means
        with this `exponent` (2), from a random start.
    type="mamdani": with either way of clustering, a Mamdani system, whose outputs have a Gaussian for each cluster.
    """
    require_choice("method", method, OPTIONS)
    require_choice("consequent", consequent, CONSEQUENTS)
    require_choice("type", type, ("sugeno", "mamdani"))
    require_count("seed", seed, 0)
    if type == "mamdani" and method == "grid":
        raise FistoolError("a Mamdani system is generated from clusters: give the method 'fcm' or 'subtractive'")
    if type == "mamdani" and consequent != "linear":
        raise FistoolError("consequent is an option for Sugeno systems, but the type is 'mamdani'")
    given: dict[str, Any] = {"terms": terms, "shape": shape, "clusters": clusters, "exponent": exponent}
    given |= {"radius": radius, "squash": squash, "accept": accept, "reject": reject}
    given = {name: value for name, value in given.items() if value is not None}
    if misplaced := given.keys() - OPTIONS[method].keys():
        name = min(misplaced)
        owner = next(each for each, options in OPTIONS.items() if name in options)
        raise FistoolError(f"{name} is an option of the method {owner!r}, but the method is {method!r}")
    sample = Sample.new(X, y, input_names, output_names, least=2)
    options: dict[str, Any] = OPTIONS[method] | given
    if method == "grid":
        return _grid(sample, consequent, **options)
    with serial_blas(), np.errstate(all="ignore"):
        points = np.vstack([sample.inputs, sample.targets])
        found = _fcm(points, seed, **options) if method == "fcm" else _subtractive(points, **options)
        if type == "mamdani":
            return _mamdani_system(sample, found)
        return _sugeno_system(sample, found, consequent, is_shared=method == "fcm")


def _one_for_each(option: str, value: Any, count: int, what: str) -> list[Any]:
    values = [value] if isinstance(value, str) or not np.iterable(value) else list(value)
    if len(values) not in (1, count):
        raise FistoolError(f"{option}: expected one value, or one per {what} ({count}), found {excerpt(value)}")
    return values * (count // len(values))


def _grid(sample: Sample, consequent: str, terms: Any, shape: Any) -> FIS:
    width = len(sample.inputs)
    counts, shapes = _one_for_each("terms", terms, width, "input"), _one_for_each("shape", shape, width, "input")
    for count, name in zip(counts, shapes, strict=True):
        require_count("terms", count, 1)
        require_choice("shape", name, GRID_SHAPES)
    if (rules := math.prod(map(int, counts))) > MAX_RULES:
        size = f"{rules:,}" if rules < 10**15 else f"about 10^{math.log10(rules):.0f}"
        raise FistoolError(
            f"a grid over {counted(width, 'input')} would have {size} rules, past the limit of {MAX_RULES:,}",
            advice="use fewer terms, subtractive or fcm clustering, or {fistool.fit}, which chooses a small rule base",
        )
    partitions = []
    for at, ((low, high), count, name) in enumerate(zip(bounds(sample.inputs), counts, shapes, strict=True), 1):
        parameters = even_parameters(name, low, high, count)
        partitions.append([Term(f"in{at}mf{number}", name, own) for number, own in enumerate(parameters, 1)])
    cells = list(itertools.product(*(range(1, count + 1) for count in counts)))
    return assemble(sample, partitions, cells, consequent)


def subclust(
    X: Any, radius: Any = 0.5, *, squash: float = 1.25, accept: float = 0.5, reject: float = 0.15, scale: Any = None
) -> tuple[Array, Array]:
    """Subtractive clustering of X's rows, as in MATLAB: the centres as (clusters, columns), and each column's sigma.

    radius: a cluster's reach as a fraction of the range, for all the columns or for each.
    squash, accept, reject: the first three of MATLAB's Options.
    scale: MATLAB's DataScale: a row of each column's least value and a row of its greatest, in place of the data's.
    """
    points = _points(X)
    ends = bounds(points).T if scale is None else floats(scale, "scale")
    if ends.shape != (2, len(points)) or not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
        raise FistoolError(
            f"scale: expected {len(points)} least values, then as many greater ones, found {excerpt(scale)}"
        )
    with serial_blas():
        found = _subtractive(points.clip(*ends[:, :, None]), radius, squash, accept, reject, ends, "column")
    return found.centres, found.widths[0]


def fcm(
    X: Any,
    clusters: int | None = None,
    *,
    exponent: float = 2.0,
    iterations: int = 100,
    min_improvement: float | None = None,
    seed: int = 0,
) -> tuple[Array, Array]:
    """Fuzzy c-means of X's rows: the centres as (clusters, columns), and the memberships as (rows, clusters).

    clusters: by default, as many as `subclust` finds.
    exponent, iterations: MATLAB's Exponent and MaxNumIteration.
    min_improvement: stop, as MATLAB does, once the objective improves by less. That depends on the data's units, so
        by default it stops once the memberships no longer move.
    seed: for the random start.
    """
    points = _points(X)
    require_count("iterations", iterations)
    require_count("seed", seed, 0)
    with serial_blas():
        count = _cluster_count(points, clusters, exponent)
        if min_improvement is not None:
            require_number("min_improvement", min_improvement, 0)
            *_, objectives = fuzzy_c_means(points, count, exponent, seed, iterations, 1e-9)
            small = np.flatnonzero(np.abs(np.diff(objectives)) < min_improvement)
            iterations = int(small[0]) + 2 if small.size else iterations
        centres, memberships, _ = fuzzy_c_means(points, count, exponent, seed, iterations, 1e-9)
    return centres, memberships.T


def _points(X: Any) -> Array:
    rows = Frame.of(X, "X").matrix()
    if not len(rows):
        raise DataError("X: expected at least one row, found none")
    for row, column in np.argwhere(~np.isfinite(rows))[:1]:
        raise DataError(f"X, row {row + 1}, column {column + 1}: expected a finite number, found {rows[row, column]}")
    return rows.T


def _subtractive(
    points: Array,
    radius: Any,
    squash: float,
    accept: float,
    reject: float,
    ends: Array | None = None,
    what: str = "input and output",
) -> Clusters:
    radii = _one_for_each("radius", radius, len(points), what)
    for each in radii:
        require_number("radius", each, 1e-6)
    require_number("squash", squash, 0, above=True)
    require_number("accept", accept, 0, 1, above=True)
    require_number("reject", reject, 0, min(accept, 0.999))
    low, high = bounds(points).T if ends is None else ends
    reaches = np.array(radii) * (high - low)
    rows = subtractive_rows((points - low[:, None]) / reaches[:, None], squash, accept, reject)
    return Clusters(points.T[rows], np.tile(reaches / math.sqrt(8), (len(rows), 1)))


def _cluster_count(points: Array, clusters: int | None, exponent: float) -> int:
    """The number for fuzzy c-means, whose options are checked here."""
    require_number("exponent", exponent, 1, above=True)
    if clusters is None:
        clusters = len(_subtractive(points, **OPTIONS["subtractive"]).centres)
    require_count("clusters", clusters, 1)
    if clusters > min(rows := points.shape[1], MAX_CLUSTERS):
        raise FistoolError(
            f"clusters: expected no more than the {rows:,} rows, nor than {MAX_CLUSTERS:,}, found {clusters:,}"
        )
    return clusters


def _fcm(points: Array, seed: int, clusters: int | None, exponent: float) -> Clusters:
    centres, memberships, _ = fuzzy_c_means(points, _cluster_count(points, clusters, exponent), exponent, seed)
    spans, widths = np.ptp(bounds(points), axis=1), fcm_widths(points, centres, memberships)
    # The formula has no answer for a constant column, nor for a cluster that holds rows wholly.
    is_sound = (spreads(points) > 0) & (widths > 1e-9 * spans) & (widths < 1e3 * spans)
    return Clusters(centres, np.where(is_sound, widths, spans))


def _potentials(points: Array) -> Array:
    """Each point's sum of exp(-4 d^2) over all the points, a tile of pairs at a time.

    The squared distances come from one matrix product, which is faster than SciPy's `cdist`.
    """
    centred = points - points.mean(axis=1, keepdims=True)
    squares, ones = -4 * np.square(centred).sum(axis=0), np.ones(points.shape[1])
    left, right = np.vstack([8 * centred, squares, ones]).T.copy(), np.vstack([centred, ones, squares])
    potentials = np.zeros(len(left))
    for low in range(0, len(left), _TILE):
        for high in range(low, len(left), _TILE):
            tile = left[low : low + _TILE] @ right[:, high : high + _TILE]
            np.exp(tile, out=tile)
            potentials[low : low + _TILE] += tile @ ones[: tile.shape[1]]
            if high > low:
                potentials[high : high + _TILE] += ones[: len(tile)] @ tile
    return potentials


def subtractive_rows(points: Array, squash: float, accept: float, reject: float) -> list[int]:
    """The rows that are centres by Chiu's method, for points measured in radii."""
    if points.shape[1] > MAX_SUBTRACTIVE_ROWS:
        raise DataError(
            f"subtractive clustering compares every pair of rows, and {points.shape[1]:,} rows is past its limit of"
            f" {MAX_SUBTRACTIVE_ROWS:,}",
            advice="give it a sample of them, or use fcm clustering or {fistool.fit}",
        )
    potentials = _potentials(points)
    first, nearest = potentials.max(), np.full(len(potentials), np.inf)
    centres: list[int] = []
    while len(centres) <= MAX_CLUSTERS:
        ratios = potentials / first
        # Passing over a point for being too near a centre uses it up, so all that would be passed over drop out.
        eligible = np.where((ratios > reject) & ((ratios > accept) | (ratios + nearest >= 1)), ratios, 0)
        if not eligible.any():
            return centres
        # The first of those that tie, whatever rounding made of them.
        best = int(np.argmax(eligible >= eligible.max() * (1 - 1e-12)))
        centres.append(best)
        squares = np.square(points - points[:, best, None]).sum(axis=0)
        potentials = np.maximum(potentials - potentials[best] * np.exp(-4 * squares / squash**2), 0)
        nearest = np.minimum(nearest, np.sqrt(squares))
    cause = f"the data make more than {MAX_CLUSTERS:,} clusters"
    raise DataError(cause, advice="give a larger radius, or use {fistool.fit}")


def fuzzy_c_means(
    points: Array, clusters: int, exponent: float, seed: int, iterations: int = 100, tolerance: float = _FCM_TOLERANCE
) -> tuple[Array, Array, Array]:
    """The centres, each row's memberships as (clusters, rows), and the objective at each iteration."""
    from skfuzzy.cluster import cmeans, cmeans_predict  # slow to import

    # scikit-fuzzy's own seed would reset NumPy's global generator.
    rng, rows = np.random.default_rng(seed), points.shape[1]
    start = rng.random((clusters, rows))
    if rows > max(_MANY_ROWS, 100 * clusters):
        rough, *_ = fuzzy_c_means(points[:, rng.choice(rows, rows // 5, replace=False)], clusters, exponent, seed)
        start = cmeans_predict(points, rough, exponent, 0, 1, init=start)[0]
    least_move = tolerance * np.sqrt(start.size)
    centres, memberships, _, _, objectives, *_ = cmeans(points, clusters, exponent, least_move, iterations, init=start)
    return centres, memberships, objectives


def fcm_widths(points: Array, centres: Array, memberships: Array) -> Array:
    """(clusters, columns): the mean of the sigmas at which a Gaussian would give each row its membership."""
    reaches = np.sqrt(-2 * np.log(np.clip(memberships, 1e-300, 1 - 1e-16)))
    pairs = zip(centres, reaches, strict=True)
    return np.array([np.abs(points - centre[:, None]) @ (1 / reach) / len(reach) for centre, reach in pairs])


def _on_inputs(sample: Sample, clusters: Clusters) -> Clusters:
    """The clusters' part on the inputs, widened if some row would otherwise fire no rule."""
    own = clusters.of(slice(len(sample.inputs)))
    faintest = min(own.log_strengths(block.inputs).max(axis=0).min() for block in split(sample, len(own.centres)))
    return own._replace(widths=own.widths * math.sqrt(max(1, -faintest / _FAINTEST)))


def _mamdani_system(sample: Sample, clusters: Clusters) -> FIS:
    premises = _on_inputs(sample, clusters).terms("in")
    conclusions = clusters.of(slice(len(premises), None)).terms("out")
    numbers = range(1, len(clusters.centres) + 1)
    return mamdani(
        list(map(Variable, sample.input_names, bounds(sample.inputs), premises)),
        list(map(Variable, sample.output_names, bounds(sample.targets), conclusions)),
        [Rule((number,) * len(premises), (number,) * len(conclusions)) for number in numbers],
    )


def _sugeno_system(sample: Sample, clusters: Clusters, consequent: str, is_shared: bool) -> FIS:
    """Its consequents come from ordinary least squares. If `is_shared`, one fit to all the rows serves every rule."""
    count, width = len(clusters.centres), len(sample.inputs)
    unknowns = count * (width + 1)
    if unknowns * min(unknowns, len(sample)) > MAX_EQUATIONS**2:
        raise FistoolError(
            f"{count:,} clusters over {counted(width, 'input')} have too many parameters to solve for",
            advice="give a larger radius or fewer clusters, or use {fistool.fit}, which chooses a small rule base",
        )
    premises = _on_inputs(sample, clusters)
    # A lone cluster has the whole share of every row.
    fitted = Clusters(premises.centres[:1], premises.widths[:1]) if is_shared else premises
    coefficients = _consequents(sample, fitted, width + 1 if consequent == "linear" else 1)
    antecedents = [(number,) * width for number in range(1, count + 1)]
    return assemble(sample, premises.terms("in"), antecedents, consequent, "cluster", coefficients)


def _consequents(sample: Sample, premises: Clusters, parameters: int) -> Array:
    """(outputs, rules, parameters). QR sums up the rows a block at a time, so that memory does not grow with them."""
    unknowns = len(premises.centres) * parameters
    equations = np.empty((0, unknowns + len(sample.targets)))
    for block in split(sample, unknowns):
        shares = softmax(premises.log_strengths(block.inputs), axis=0)
        features = (shares[:, None] * block.columns[-parameters:]).reshape(unknowns, -1)
        equations = np.vstack([equations, np.vstack([features, block.targets]).T])
        if len(equations) > 2 * equations.shape[1]:
            equations = np.asarray(np.linalg.qr(equations, mode="r"))
    matrix, targets = equations[:, :unknowns], equations[:, unknowns:]
    # The columns are scaled alike, so that none is lost for its units.
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    solution = lstsq(matrix / norms, targets, np.finfo(float).eps * max(matrix.shape), lapack_driver="gelsy")[0]
    return (solution.T / norms).reshape(len(sample.targets), -1, parameters)
