"""`write`: a system as a file of any format. Whatever would change its outputs is refused, or measured and reported."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fistool.checks.behaviour import critical_values
from fistool.data.rows import Rows
from fistool.engine.batch import engine_for, evaluate_rows
from fistool.engine.evaluation import diagnose
from fistool.engine.options import Options
from fistool.errors import FormatError, ModelError, excerpt, warn
from fistool.formats import files
from fistool.formats.fis import within_matlab
from fistool.formats.text_files import Limitation, PathLike, cannot_hold, serious
from fistool.model import FIS, Array, System
from fistool.model.controller import FuzzyPID
from fistool.model.trees import require_system_or_tree

_ROWS = 2000
#: The most rule evaluations that are spent on showing that some rule always fires.
_MAX_FIRINGS = 30_000_000


def always_fires(system: System) -> bool:
    """Whether it can be shown that some rule fires for every output, at all inputs within the ranges."""
    # Under another AND, such as a bounded difference, degrees above 0 may still give 0.
    if not isinstance(system, FIS) or not {system.and_method, system.imp_method} <= {"min", "prod"}:
        return False
    axes = [np.unique(critical_values(variable, 0)) for variable in system.inputs]
    if math.prod(map(len, axes)) * (len(system.rules) + 100) > _MAX_FIRINGS:
        return False
    try:
        rows = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
        return not diagnose(system, rows).no_rule.any()
    except ModelError:
        return False


class Difference(NamedTuple):
    """How far a rewritten system is from the original, for the output that moves most, in fractions of its range."""

    output: str
    most: float
    rms: float
    #: The rows on which only one of the two gives NaN.
    unmatched: int

    def __str__(self) -> str:
        rows, moved = f"{_ROWS:,} rows within the ranges", f"{100 * self.most:.2g}% of its range"
        words = f"on {rows}, {excerpt(self.output)} moves by up to {moved} (RMS {100 * self.rms:.2g}%)"
        if self.most < 1e-12:
            words = f"as fistool evaluates the result, no output moves on {rows}"
        return f"{words}, and {self.unmatched:,} rows have a value in only one of the two" if self.unmatched else words


def random_rows(system: System) -> Array:
    """The same rows at every call, drawn evenly from the ranges of the inputs."""
    low, high = np.array([variable.range for variable in system.inputs]).T
    return np.random.default_rng(0).uniform(low, high, (_ROWS, len(low)))


def _compare(system: System, before: Array, after: Array) -> Difference:
    gaps = np.nan_to_num(abs(after - before)) / [np.ptp(each.range) or 1.0 for each in system.outputs]
    worst, unmatched = int(gaps.max(axis=0).argmax()), (np.isnan(before) != np.isnan(after)).any(axis=1)
    own = gaps[:, worst]
    return Difference(system.output_names[worst], own.max(), np.sqrt(np.mean(own**2)), int(unmatched.sum()))


def difference(original: System, rewritten: System, names: Sequence[str] = ()) -> Difference:
    """Compare two systems on random rows.

    `names` are the original's inputs and outputs as `rewritten` calls them, if their order may differ there.
    """
    rows, count = random_rows(original), len(original.inputs)
    if not names:
        return _compare(original, _outputs(original, rows), _outputs(rewritten, rows))
    columns = [list(names).index(name) for name in rewritten.input_names]
    results = [rewritten.output_names.index(name) for name in names[count:]]
    return _compare(original, _outputs(original, rows), _outputs(rewritten, rows[:, columns])[:, results])


def _effect_of_weak_rules(fis: FIS) -> Difference:
    """What it would change if the rules that fuzzylite 6 ignores did not fire."""
    engine, parts = engine_for(fis), []
    for rows in np.array_split(random_rows(fis), 1 + min(_ROWS // 2, _ROWS * engine.width // 2**20)):
        columns = np.ascontiguousarray(rows.T)
        with np.errstate(all="ignore"):
            nodes = engine.firing.nodes(*engine.literals(columns))
            results = [
                np.where(mass == 0, fallback, values)
                for kept in (nodes, nodes * (nodes >= _WEAKEST))
                for stage, fallback in zip(engine.outputs, engine.fallbacks, strict=True)
                for values, mass in [stage.crisp(columns, kept)]
            ]
        parts.append(np.array(results).T)
    return _compare(fis, *np.hsplit(np.vstack(parts), 2))


def _outputs(system: System, rows: Array) -> Array:
    """The outputs for these rows, with no warnings."""
    options = Options(out_of_range="ignore")
    return evaluate_rows(system, Rows(system, rows), options)[0]


#: fuzzylite 6 ignores rules that are weaker than this.
_WEAKEST = 1e-6
#: A difference that is worth a warning, as a fraction of an output's range.
NOTABLE = 1e-3


def write(fis: System | FuzzyPID, path: PathLike, *, encoding: str = "utf-8", approximate: bool = False) -> None:
    """Write a system or a tree as .fis, .fistree, .fll or .fcl, or a controller as .fispid.

    A name without a suffix gets the usual one.
    What the format cannot hold is refused, unless `approximate` accepts the nearest that it can. A warning then says
    how far the outputs move, as it does where only the sampling differs. If anything fails, a file already at `path`
    stays as it was.
    """
    if not isinstance(fis, FuzzyPID):
        require_system_or_tree(fis)
    target, suffix = files.write_target(fis, path)
    files.write_text(text_in(suffix, fis, approximate=approximate, target=str(target)), target, encoding)


def text_in(suffix: str, system: Any, *, approximate: bool = False, target: str | None = None) -> str:
    """What `write` would put in a file with this suffix. `target` names the file in messages."""
    written = files.written_in(suffix, system, target)
    if limitations := _relevant(system, written.limitations):
        reread = partial(files.FORMATS[suffix].read, written.text, target or suffix)
        _refuse_or_report(system, reread, limitations, suffix, target, approximate, written.names)
    return written.text


def nearest_in_matlab(system: System, suffix: str, *, approximate: bool, target: str) -> System:
    """The system or tree with each member as a .fis file would hold it. Refuses and warns as `write` does."""
    members, limitations = [], []
    for member in system.systems:
        own: list[Limitation] = []
        members.append(within_matlab(member, own))
        limitations += _relevant(member, own)
    nearest = system.with_systems(members)
    if limitations:
        _refuse_or_report(system, lambda: nearest, limitations, suffix, target, approximate)
    return nearest


def _refuse_or_report(
    system: System,
    rewritten: Callable[[], System],
    limitations: list[Limitation],
    suffix: str,
    target: str | None,
    approximate: bool,
    names: Sequence[str] = (),
) -> None:
    if (refused := serious(limitations)) and not approximate:
        advice = f"a {files.EXACT} file holds all of it, or {{approximate:True}} accepts the nearest system"
        raise FormatError(cannot_hold(suffix, refused), target, advice=advice)

    try:
        outcome = str(difference(system, rewritten(), names))
    except ModelError as error:
        outcome = f"the outputs could not be compared: {error}"
    if any(each.kind == "clipping" for each in limitations):  # the comparison stays within the ranges, so cannot tell
        outcome += "; limit those values to their ranges wherever you use the file"
    warn(f"{cannot_hold(suffix, limitations)}; {outcome}")


def _relevant(system: System, limitations: Sequence[Limitation]) -> list[Limitation]:
    """The limitations that can change this system's outputs."""
    relevant = []
    for limitation in limitations:
        if limitation.kind == "faint":
            effects = (_effect_of_weak_rules(member) for member in system.systems if member.rules)
            if effect := next((each for each in effects if each.most > NOTABLE or each.unmatched), None):
                relevant.append(Limitation("other", f"{limitation.what} (without them, {effect})"))
        elif limitation.kind not in ("default", "nan") or not system.derived(always_fires):
            relevant.append(limitation)
    return relevant
