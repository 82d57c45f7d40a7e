"""`export`: a system as source files."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from fistool.codegen import c, latex, matlab, python
from fistool.codegen.request import MARK, Request
from fistool.engine.batch import NoRule, Options, OutOfRange
from fistool.engine.pipeline import DEFAULT_SAMPLES
from fistool.errors import FistoolError, excerpt, listing, require_choice
from fistool.formats.atomic import PathLike, replacing
from fistool.formats.registry import FORMATS
from fistool.model import System
from fistool.model.trees import require_system_or_tree

Precision = Literal["double", "float"]


class Target(NamedTuple):
    label: str
    #: Gives each file's text by its suffix.
    files: Callable[[Request], dict[str, str]]


#: By suffix.
TARGETS = {
    ".c": Target("C source and header", c.files),
    ".py": Target("Python module", python.files),
    ".tex": Target("LaTeX", latex.files),
    ".m": Target("MATLAB script", matlab.files),
}


class Export(NamedTuple):
    """What is ready to be written."""

    path: Path
    #: By file name, the one that `path` names first.
    texts: dict[str, str]
    #: What the command says about them.
    notes: list[str]

    def write(self) -> list[Path]:
        files = {self.path.with_name(name): text for name, text in self.texts.items()}
        for each in files:
            # tipper.py may well be the script that is running, and tipper.tex the paper.
            if each.is_file() and (old := each.read_bytes()) and MARK.encode() not in old:
                raise FistoolError(f"{each} is in the way, and fistool did not write it: move it, or use another name")
        with ExitStack() as drafts:
            for each, text in files.items():
                drafts.enter_context(replacing(each)).write(text.encode())
        return list(files)


def prepare(fis: System, path: PathLike, *, precision: Precision = "double", **evaluation: Any) -> Export:
    """Takes the arguments of `export`."""
    if not isinstance(path, str | os.PathLike):
        raise FistoolError(f"expected the path of a file to write, found {excerpt(path)}")
    path, options = Path(path), Options.of(evaluation)
    suffix = path.suffix.lower()
    if suffix not in TARGETS:
        advice = f"; `write` makes a {suffix} file" if suffix in FORMATS else ""
        raise FistoolError(f"{path}: expected a name that ends in one of {listing(TARGETS)}{advice}")
    require_choice("precision", precision, get_args(Precision))
    if precision != "double" and suffix != ".c":
        raise FistoolError(f"{path}: only C has a choice of precision")
    if suffix == ".m" and options != Options():
        raise FistoolError(f"{path}: a MATLAB system holds no options of evaluation; MATLAB's evalfisOptions has them")
    if path.stem.lower() == "math" and suffix in (".c", ".py"):
        raise FistoolError(f"{path}: this name would hide the math library, which the code needs; choose another")
    require_system_or_tree(fis)
    request = Request(fis, options, precision, path.stem)
    texts = TARGETS[suffix].files(request)
    named = {path.name if each == suffix else path.stem + each: text for each, text in texts.items()}
    return Export(path, named, request.notes)


def exported_files(fis: System, path: PathLike, **options: Any) -> dict[str, str]:
    """What `export` would write, as {file name: text}, the file that `path` names first."""
    return prepare(fis, path, **options).texts


def export(
    fis: System,
    path: PathLike,
    *,
    precision: Precision = "double",
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int = DEFAULT_SAMPLES,
) -> list[Path]:
    """Write a system or a tree as C (.c, with its .h), Python (.py), LaTeX (.tex) or MATLAB (.m). Returns the paths.

    precision: "double", or "float" for C on a small processor.
    out_of_range, no_rule, samples: as for `evaluate`. Exported code gives a status in place of a warning.
    """
    return prepare(fis, path, precision=precision, out_of_range=out_of_range, no_rule=no_rule, samples=samples).write()
