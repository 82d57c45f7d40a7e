"""`generate`: a starting system from data, as MATLAB's genfis builds it."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.errors import FistoolError, counted, excerpt, require_choice, require_count, require_number
from fistool.learning.assembly import assemble, bounds
from fistool.learning.cluster_rules import Clusters, mamdani_system, sugeno_system
from fistool.learning.clustering import fcm_widths, fuzzy_c_means, subtractive_rows
from fistool.learning.defaults import OPTIONS
from fistool.limits import MAX_CLUSTERS, MAX_RULES
from fistool.model import FIS, Term
from fistool.model.shapes import CONSEQUENTS, SHAPES
from fistool.training.row_sums import serial_blas
from fistool.training.training_data import Sample, spreads
from fistool.training.user_data import new_sample

GRID_SHAPES = tuple(name for name, shape in SHAPES.items() if shape.grid)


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
    given = {"terms": terms, "shape": shape, "radius": radius, "squash": squash, "accept": accept, "reject": reject}
    given = {
        name: value
        for name, value in (given | {"clusters": clusters, "exponent": exponent}).items()
        if value is not None
    }
    for name in sorted(given.keys() - OPTIONS[method].keys()):
        owner = next(each for each, options in OPTIONS.items() if name in options)
        raise FistoolError(f"{name} is an option of the method {owner!r}, but the method is {method!r}")
    sample = new_sample(X, y, input_names, output_names, least=2)
    options: dict[str, Any] = OPTIONS[method] | given
    if method == "grid":
        return _grid(sample, consequent, **options)
    with serial_blas(), np.errstate(all="ignore"):
        found = _fcm(sample, seed, **options) if method == "fcm" else _subtractive(sample, **options)
        if type == "mamdani":
            return mamdani_system(sample, found)
        return sugeno_system(sample, found, consequent, is_shared=method == "fcm")


def generate_as_implied(X: Any, y: Any, structure: dict[str, Any], **others: Any) -> FIS:
    """`generate`, by the method under the key "generate", or else by the one whose options are given."""
    implied = next((name for name, own in OPTIONS.items() if own.keys() & structure.keys()), "grid")
    options: dict[str, Any] = {"generate": implied} | structure
    return generate(X, y, method=options.pop("generate"), **options, **others)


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
        centres = np.linspace(low, high, count) if count > 1 else [(low + high) / 2]
        half, slope, place = (high - low) / max(2 * (count - 1), 1), 10 * count / (high - low), SHAPES[name].grid
        assert place
        partitions.append([Term(f"in{at}mf{k}", name, place(c, half, slope)) for k, c in enumerate(centres, 1)])
    cells = list(itertools.product(*(range(1, count + 1) for count in counts)))
    return assemble(sample, partitions, cells, consequent)


def _subtractive(sample: Sample, radius: Any, squash: float, accept: float, reject: float) -> Clusters:
    points = np.vstack([sample.inputs, sample.targets])
    radii = _one_for_each("radius", radius, len(points), "input and output")
    for each in radii:
        require_number("radius", each, 1e-6)
    require_number("squash", squash, 0, above=True)
    require_number("accept", accept, 0, 1, above=True)
    require_number("reject", reject, 0, min(accept, 0.999))
    low, high = bounds(points).T
    reaches = np.array(radii) * (high - low)
    rows = subtractive_rows((points - low[:, None]) / reaches[:, None], squash, accept, reject)
    return Clusters(points.T[rows], np.tile(reaches / math.sqrt(8), (len(rows), 1)))


def _fcm(sample: Sample, seed: int, clusters: int | None, exponent: float) -> Clusters:
    require_number("exponent", exponent, 1, above=True)
    if clusters is None:
        clusters = len(_subtractive(sample, **OPTIONS["subtractive"]).centres)
    require_count("clusters", clusters, 1)
    if clusters > min(len(sample), MAX_CLUSTERS):
        raise FistoolError(
            f"clusters: expected no more than the {len(sample):,} rows, nor than {MAX_CLUSTERS:,}, found {clusters:,}"
        )
    points = np.vstack([sample.inputs, sample.targets])
    centres, memberships = fuzzy_c_means(points, clusters, exponent, seed)
    spans, widths = np.ptp(bounds(points), axis=1), fcm_widths(points, centres, memberships)
    # The formula has no answer for a constant column, nor for a cluster that holds rows wholly.
    is_sound = (spreads(points) > 0) & (widths > 1e-9 * spans) & (widths < 1e3 * spans)
    return Clusters(centres, np.where(is_sound, widths, spans))
