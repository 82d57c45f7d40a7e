"""`export`: a system as source files."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from fistool.codegen import c, latex, python
from fistool.codegen.request import MARK, Request
from fistool.engine.batch import NoRule, Options, OutOfRange
from fistool.engine.functions import require_built_in
from fistool.engine.pipeline import DEFAULT_SAMPLES
from fistool.errors import FistoolError, excerpt, listing, require_choice
from fistool.formats.atomic import PathLike, replacing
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
}


def exported_files(
    fis: System,
    path: PathLike,
    *,
    precision: Precision = "double",
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int = DEFAULT_SAMPLES,
) -> dict[str, str]:
    """What `export` would write, as {file name: text}, the file that `path` names first."""
    if not isinstance(path, str | os.PathLike):
        raise FistoolError(f"expected the path of a file to write, found {excerpt(path)}")
    path = Path(path)
    target = path.suffix.lower()
    if target not in TARGETS:
        advice = "; `write` makes a .fis file" if target == ".fis" else ""
        raise FistoolError(f"{path}: expected a name that ends in one of {listing(TARGETS)}{advice}")
    require_choice("precision", precision, get_args(Precision))
    if precision != "double" and target != ".c":
        raise FistoolError(f"{path}: only C has a choice of precision")
    if path.stem.lower() == "math" and target != ".tex":
        raise FistoolError(f"{path}: this name would hide the math library, which the code needs; choose another")
    require_system_or_tree(fis)
    require_built_in(fis)
    texts = TARGETS[target].files(Request(fis, Options(out_of_range, no_rule, samples), precision, path.stem))
    return {path.name if suffix == target else path.stem + suffix: text for suffix, text in texts.items()}


def export(
    fis: System,
    path: PathLike,
    *,
    precision: Precision = "double",
    out_of_range: OutOfRange = "warn",
    no_rule: NoRule = "midpoint",
    samples: int = DEFAULT_SAMPLES,
) -> list[Path]:
    """Write a system as C (.c, with its .h), Python (.py) or LaTeX (.tex), by the suffix. Returns the paths.

    precision: "double", or "float" for C on a small processor.
    out_of_range, no_rule, samples: as for `evaluate`. Exported code gives a status in place of a warning.
    """
    texts = exported_files(fis, path, precision=precision, out_of_range=out_of_range, no_rule=no_rule, samples=samples)
    files = {Path(path).with_name(name): text for name, text in texts.items()}
    for each in files:
        # tipper.py may well be the script that is running, and tipper.tex the paper.
        if each.is_file() and (old := each.read_bytes()) and MARK.encode() not in old:
            raise FistoolError(f"{each} is in the way, and fistool did not write it: move it, or use another name")
    with ExitStack() as drafts:
        for each, text in files.items():
            drafts.enter_context(replacing(each)).write(text.encode())
    return list(files)
