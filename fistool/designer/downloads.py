"""The files that the designer hands to the browser."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from fistool.codegen.exporting import TARGETS, harmless_stem, prepare
from fistool.designer.code import FILE
from fistool.designer.session import capturing_warnings, worded
from fistool.designer.state import State
from fistool.errors import FistoolError
from fistool.exchange.writing import text_in
from fistool.formats.files import EXACT, FORMATS, suffixes_for
from fistool.formats.matlab_conventions import foreign_features
from fistool.model import FIS, System
from fistool.model.controller import FuzzyPID

SCRIPT = "script"
#: The kinds of file for a controller, each of which ends in its suffix.
_CONTROLLER_KINDS = {"controller.fispid": "Controller (.fispid)", "controller.c": "Controller in C (.c)"}
#: The classes that a script may name, by the module that it imports them from.
_MODULES = {
    "fistool": ("Rule", "Term", "Variable"),
    "fistool.model": ("Clause",),
    "fistool.model.conditions": ("Compound", "CompoundRule", "Statement"),
}


class File(NamedTuple):
    name: str
    content: bytes
    #: What the user should know before saving it, such as how far the format moves the outputs.
    notes: tuple[str, ...] = ()


def kinds(system: System, has_controller: bool = False) -> dict[str, str]:
    """What the system and its controller can be downloaded as, and what the menu calls each."""
    labels = {suffix: FORMATS[suffix].label for suffix in suffixes_for(system)}
    labels |= {suffix: each.label for suffix, each in TARGETS.items()}
    named = {suffix: f"{label} ({suffix})" for suffix, label in labels.items()}
    return (_CONTROLLER_KINDS if has_controller else {}) | named | {SCRIPT: "Script that repeats these steps (.py)"}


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
            number += 1
            name = f"{path.stem} ({number}){path.suffix}"
        names[file] = name
    return names


def _usual_suffix(system: System) -> str:
    """.fis if MATLAB's format holds the whole system."""
    is_plain = isinstance(system, FIS) and system.inputs and system.outputs and not foreign_features(system)
    return ".fis" if is_plain else EXACT


def script(state: State) -> str:
    names, suffix = _file_names(state), _usual_suffix(state.require_system())
    lines = [
        f"# {name!r} is another file that was uploaded as {file[0]!r}: save it under this name."
        for file, name in names.items()
        if name != file[0]
    ]
    lines += [step.code.replace(FILE, repr(names.get(tuple(step.file)))) for step in state.steps]
    stem = _stem(state) + "_designed"
    while any(f"{stem}.".casefold() in name.casefold() for name in names.values()):
        stem += "_again"  # never over a file that it opens
    lines.append(f"fistool.write(fis, {stem + suffix!r})")
    with suppress(FistoolError):  # there is no controller, or the system no longer fits it
        state.present_controller()
        lines += ["controller = controller.replace(fis=fis)", f"fistool.write(controller, '{stem}.fispid')"]
        lines += state.plant.trial_code
    body = "\n".join(lines)
    imports = ["import fistool"]
    if " = examples." in body:
        imports.append("from fistool.designer import examples")
    for module, classes in _MODULES.items():
        if used := [name for name in classes if re.search(rf"\b{name}\(", body)]:
            imports.append(f"from {module} import {', '.join(used)}")
    heading = '"""Repeats what was done in the designer. Run it in the folder that holds the files it names."""'
    return "\n\n".join([heading, "\n".join(imports), body]) + "\n"


def _exported(system: System | FuzzyPID, stem: str, kind: str, **options: Any) -> File:
    export = prepare(system, stem + kind, approximate=kind == ".m", **options)
    note = " ".join(" ".join(export.request.notes).split())
    notes = (note,) if note else ()
    if len(export.texts) == 1:
        return File(stem + kind, export.texts[stem + kind].encode(), notes)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in export.texts.items():
            archive.writestr(name, text)
    return File(f"{stem}.zip", packed.getvalue(), notes)


def download(state: State, kind: str, **options: Any) -> File:
    """The file of this kind, which is a suffix or SCRIPT. The options are those of `export`.

    Where the format cannot hold the system, the file has the nearest that it can, and its notes say so.
    """
    system = state.require_system()
    model: System | FuzzyPID = system
    if kind in _CONTROLLER_KINDS:
        model, kind = state.present_controller(), PurePath(kind).suffix
    is_format = kind in suffixes_for(model)
    stem = _stem(state, is_code=not is_format and kind != ".csv")
    if kind == SCRIPT:
        return File(f"design_{stem}.py", script(state).encode())
    stem, warnings = harmless_stem(stem, kind, system), list[object]()
    if state.controller and model is system:
        warnings.append("this file holds the system alone, without the controller's gains, sample time and limits")
    with capturing_warnings(warnings.append):
        if is_format:
            file = File(stem + kind, text_in(kind, model, approximate=True).encode())
        else:
            file = _exported(model, stem, kind, **options)
    return file._replace(notes=(*dict.fromkeys(map(worded, warnings)), *file.notes))
