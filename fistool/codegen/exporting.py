"""`export` and the table of its targets. To add one, write a function from a Request to file texts, and list it."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from fistool.codegen import MARK, Request, c, latex, lookup_export, matlab, python
from fistool.codegen.controller import with_controller
from fistool.codegen.lookup_table import Lookup, tabulate
from fistool.engine.options import NoRule, Options, OutOfRange
from fistool.errors import FistoolError, counted, excerpt, listing, require_choice, warn
from fistool.exchange.writing import nearest_in_matlab
from fistool.formats.files import FORMATS
from fistool.formats.text_files import PathLike, replacing
from fistool.model import System
from fistool.model.controller import FuzzyPID
from fistool.model.sampling import DEFAULT_SAMPLES
from fistool.model.trees import require_system_or_tree

Precision = Literal["double", "float", "int16"]


class Target(NamedTuple):
    label: str
    #: Gives each file's text by its suffix.
    files: Callable[[Request], dict[str, str]]
    #: Whether a file with these bytes is an earlier export, which may be replaced.
    is_ours: Callable[[bytes, System], bool] = lambda old, _: MARK.encode() in old


#: By suffix.
TARGETS = {
    ".c": Target("C source and header", c.files),
    ".py": Target("Python module", python.files),
    ".tex": Target("LaTeX", latex.files),
    ".m": Target("MATLAB commands", matlab.files),
}
#: The targets when a size or a tolerance asks for a lookup table.
TABLE_TARGETS = {
    ".c": Target("Lookup table in C", lookup_export.c_files),
    ".csv": Target("Lookup table", lookup_export.csv_files, lookup_export.is_ours),
}


class Export(NamedTuple):
    """The finished texts of an export, ready to be written."""

    path: Path
    target: Target
    request: Request
    #: By file name, the one that `path` names first.
    texts: dict[str, str]

    def write(self) -> list[Path]:
        files = {self.path.with_name(name): text for name, text in self.texts.items()}
        for each in files:
            # tipper.py may well be the script that is running, and tipper.tex the paper.
            if each.is_file() and (old := each.read_bytes()) and not self.target.is_ours(old, self.request.system):
                raise FistoolError(f"{each} is in the way, and fistool did not write it: move it, or use another name")
        with ExitStack() as drafts:
            for each, text in files.items():
                drafts.enter_context(replacing(each)).write(text.encode())
        return list(files)


def _target(path: Path, precision: str, is_table: bool) -> Target:
    suffix, targets = path.suffix.lower(), TABLE_TARGETS if is_table else TARGETS
    if precision != "double" and suffix != ".c":
        raise FistoolError(f"{path}: only C has a choice of precision")
    if not is_table and (precision == "int16" or suffix in TABLE_TARGETS.keys() - TARGETS):
        what = "int16" if precision == "int16" else f"a {suffix} file"
        raise FistoolError(
            f"{path}: {what} is for a lookup table", advice="give its size, as {table:17}, or {tolerance}"
        )
    if suffix not in targets:
        advice = f"; `write` makes a {suffix} file" if suffix in FORMATS else ""
        context = "for a lookup table, " if is_table else ""
        raise FistoolError(f"{path}: {context}expected a name that ends in one of {listing(targets)}{advice}")
    return targets[suffix]


def _hidden_by(stem: str, suffix: str, system: System) -> str | None:
    """What a file of this name would hide from the language that it is written in."""
    if suffix == ".m":
        return matlab.hidden_by(stem, system)
    return "the math library, which the code needs" if stem.lower() == "math" and suffix in (".c", ".py") else None


def harmless_stem(stem: str, suffix: str, system: System) -> str:
    """A stem that `prepare` takes, for when the user does not name the file."""
    return f"fis_{stem}" if _hidden_by(stem, suffix, system) else stem


def _tell_of_gaps(request: Request, takes_options: bool) -> None:
    request.notes.extend(f"Gap: {each.message}." for each in request.gaps if each.severity == "note")
    if unplanned := [each.message for each in request.gaps if each.severity == "warning"]:
        more = f" (and {counted(len(unplanned) - 1, 'more output')} with a gap)" if len(unplanned) > 1 else ""
        advice = "add a rule, or choose a safe value with {no_rule}" if takes_options else "add a rule"
        warn(f"the system has a gap: {unplanned[0]}{more}", advice=advice)


def _controller_options(controller: FuzzyPID, path: Path, precision: str, given: Options) -> Options:
    """The options with which its system is exported, which are those that it was simulated with."""
    if path.suffix.lower() != ".c" or precision == "int16":
        raise FistoolError(
            f"{path}: a controller is exported as C, in double or float; its system alone takes any form"
        )
    if given != Options():
        raise FistoolError(f"{path}: a controller takes no options of evaluation, as it must answer as it was tuned")
    return Options(**controller.options)


def prepare(
    fis: System | FuzzyPID,
    path: PathLike,
    *,
    precision: Precision = "double",
    table: Any = None,
    tolerance: Any = None,
    approximate: bool = False,
    **evaluation: Any,
) -> Export:
    """Takes the arguments of `export`."""
    if not isinstance(path, str | os.PathLike):
        raise FistoolError(f"expected the path of a file to write, found {excerpt(path)}")
    path, options = Path(path), Options.of(evaluation)
    suffix = path.suffix.lower()
    require_choice("precision", precision, get_args(Precision))
    is_table = table is not None or tolerance is not None
    target = _target(path, precision, is_table)
    if suffix == ".m" and options not in (Options(), Options(samples=DEFAULT_SAMPLES)):
        raise FistoolError(f"{path}: a MATLAB system holds no options of evaluation; MATLAB's evalfisOptions has them")
    if approximate and suffix != ".m":
        raise FistoolError(f"{path}: exported code holds every feature", advice="leave out {approximate}")
    controller = None
    if isinstance(fis, FuzzyPID):
        controller, options = fis, _controller_options(fis, path, precision, options)
        fis = controller.fis
    require_system_or_tree(fis)
    if hidden := _hidden_by(path.stem, suffix, fis):
        raise FistoolError(f"{path}: this name would hide {hidden}; choose another, such as fis_{path.name}")
    if suffix == ".m":
        matlab.require_evaluable(fis)
        fis = nearest_in_matlab(fis, suffix, approximate=approximate, target=str(path))
    request = Request(fis, options, precision, path.stem, table, tolerance)
    texts = target.files(request)
    if controller:
        texts = with_controller(controller, request, texts)
    if not (is_table and request.lookup.gaps.any()):  # such a table has said so itself, and what it holds there
        _tell_of_gaps(request, takes_options=suffix != ".m" and not controller)
    named = {path.name if each == suffix else path.stem + each: text for each, text in texts.items()}
    return Export(path, target, request, named)


def export(
    fis: System | FuzzyPID,
    path: PathLike,
    *,
    precision: Precision = "double",
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int | None = None,
    table: int | Sequence[int] | None = None,
    tolerance: float | str | None = None,
    approximate: bool = False,
) -> list[Path]:
    """Write a system or a tree as C (.c, with its .h), Python (.py), LaTeX (.tex) or MATLAB (.m). Returns the paths.

    A controller is written as C, with a state, a reset and a step function.

    precision: "double", or "float" for C on a small processor; for a lookup table in C also "int16".
    out_of_range, no_rule, samples: as for `evaluate`. Exported code gives a status in place of a warning,
        so the export itself warns of inputs at which no rule fires, unless a value has been chosen for them.
    table: write a lookup table, as .c or .csv, with this many points an input, or with a count for each input.
    tolerance: in place of `table`, the worst error to allow, as a part of each output's range: 0.01 or "1%".
    approximate: for .m, accept the nearest system that MATLAB can hold, as `write` does for a .fis file.
    """
    evaluation = {"out_of_range": out_of_range, "no_rule": no_rule, "samples": samples}
    return prepare(
        fis, path, precision=precision, table=table, tolerance=tolerance, approximate=approximate, **evaluation
    ).write()


def lookup_table(
    fis: System,
    table: int | Sequence[int] | None = None,
    *,
    tolerance: float | str | None = None,
    precision: Precision = "double",
    **options: Any,
) -> Lookup:
    """The table that `export` writes with these arguments: its `.points`, `.values` and `.errors`."""
    require_choice("precision", precision, get_args(Precision))
    return tabulate(fis, Options.of(options), precision, table, tolerance)
