"""The files that the designer hands to the browser."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

import fistool
from fistool.codegen.exporting import TARGETS, harmless_stem, prepare
from fistool.designer.code import FILE
from fistool.designer.data import Upload
from fistool.designer.session import ignoring_warnings
from fistool.designer.state import State
from fistool.errors import FistoolError
from fistool.exchange.writing import text_in
from fistool.formats.files import FORMATS, suffixes_for
from fistool.formats.matlab_conventions import foreign_features
from fistool.model import System

SCRIPT = "script"
#: The classes that a script may name, by the module that it imports them from.
_MODULES = {
    "fistool": ("Rule", "Term", "Variable"),
    "fistool.model": ("Clause",),
    "fistool.model.conditions": ("Compound", "CompoundRule", "Statement"),
}


class File(NamedTuple):
    name: str
    content: bytes
    #: What the user should know of it, such as a lookup table's errors.
    note: str = ""
    #: Whether opening it gives the very same system, so that no other copy is needed.
    is_whole: bool = False


def kinds(system: System) -> dict[str, str]:
    """What the system can be downloaded as, and what the menu calls each."""
    labels = {suffix: FORMATS[suffix].label for suffix in suffixes_for(system)}
    labels |= {suffix: each.label for suffix, each in TARGETS.items()}
    named = {suffix: f"{label} ({suffix})" for suffix, label in labels.items()}
    return named | {SCRIPT: "Script that repeats these steps (.py)"}


def _stem(state: State, is_code: bool = False) -> str:
    """A file's name without its suffix, which any operating system takes. For code, it can also name a module."""
    stem = re.sub(r"\W+" if is_code else r"[^\w .,()+-]+", "_", state.stem)[:80].strip("_ .") or "system"
    return f"fis_{stem}" if is_code and stem[0].isdigit() else stem


def _file_names(state: State) -> dict[tuple[str, ...], str]:
    """A name for each file that the script reads. Different files that came under one name get a number."""
    names: dict[tuple[str, ...], str] = {}
    for file in dict.fromkeys(tuple(step.file) for step in state.steps if step.file):
        name, path, number = file[0], PurePath(file[0]), 1
        while name.casefold() in map(str.casefold, names.values()):
            name = f"{path.stem} ({(number := number + 1)}){path.suffix}"
        names[file] = name
    return names


def _usual_suffix(system: System) -> str:
    """The first format that can hold the system, if it has what a .fis file cannot."""
    suffixes = suffixes_for(system)
    for suffix in suffixes if any(map(foreign_features, system.systems)) else ():
        with suppress(FistoolError), ignoring_warnings():
            text_in(suffix, system)
            return suffix
    return suffixes[0]


def script(state: State) -> str:
    names, suffix = _file_names(state), state.require_system().derived(_usual_suffix)
    lines = [
        f"# {name!r} is another file that was uploaded as {file[0]!r}: save it under this name."
        for file, name in names.items()
        if name != file[0]
    ]
    lines += [step.code.replace(FILE, repr(names.get(tuple(step.file)))) for step in state.steps]
    stem = _stem(state) + "_designed"
    while any(name.casefold().endswith(f"{stem}{suffix}".casefold()) for name in names.values()):
        stem += "_again"  # never over a file that it opens
    body = "\n".join([*lines, f"fistool.write(fis, {stem + suffix!r})"])
    imports = ["import fistool", *["from fistool.designer import examples"] * (" = examples." in body)]
    for module, classes in _MODULES.items():
        if used := [name for name in classes if re.search(rf"\b{name}\(", body)]:
            imports.append(f"from {module} import {', '.join(used)}")
    heading = '"""Repeats what was done in the designer. Run it in the folder that holds the files it names."""'
    return "\n\n".join([heading, "\n".join(imports), body]) + "\n"


def _opens_as(system: System, name: str, content: bytes) -> bool:
    with suppress(FistoolError), ignoring_warnings():
        return fistool.read(Upload("model", name, content).stream()) == system
    return False


def download(state: State, kind: str, **options: Any) -> File:
    """`kind` is a suffix or SCRIPT, and the options are those of `write` or `export`."""
    system, stem = state.require_system(), _stem(state, is_code=kind in (SCRIPT, *TARGETS))
    if kind == SCRIPT:
        return File(f"design_{stem}.py", script(state).encode())
    stem = harmless_stem(stem, kind, system)
    name = stem + kind
    if kind in FORMATS and kind not in TARGETS:
        content = text_in(kind, system, **options).encode()
        return File(name, content, is_whole=_opens_as(system, name, content))
    export = prepare(system, name, **options)
    files, note = export.texts, " ".join(" ".join(export.request.notes).split())
    if len(files) == 1:
        return File(name, files[name].encode(), note)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, text in files.items():
            archive.writestr(each, text)
    return File(f"{stem}.zip", packed.getvalue(), note)
