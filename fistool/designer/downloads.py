"""The files that the designer hands to the browser."""

import io
import zipfile

from fistool.codegen.exporting import TARGETS, exported_files
from fistool.designer.session import Session
from fistool.formats.registry import FORMATS, text_in
from fistool.model.identifiers import identifier

#: By kind, what the menu calls it.
KINDS = {
    **{suffix: f"{each.label} ({suffix})" for suffix, each in FORMATS.items() if not each.is_tree},
    **{suffix: f"{each.label} ({suffix})" for suffix, each in TARGETS.items()},
    "script": "Script that repeats these steps (.py)",
}


def script(session: Session) -> str:
    steps, stem = "\n".join(session.state.steps), _stem(session) + "_designed"
    while f"{stem}.fis".casefold() in steps.casefold():  # never over the file that it opens
        stem += "_again"
    body = f"{steps}\nfistool.write(fis, {stem + '.fis'!r})"
    parts = [name for name in ("Rule", "Term", "Variable") if f"{name}(" in body]
    imports = ["import fistool"]
    imports += [f"from fistool import {', '.join(parts)}"] * bool(parts)
    imports += ["from fistool.designer import examples"] * (" = examples." in body)
    heading = '"""Repeats what was done in the designer. Run it in the folder that holds the files it names."""'
    return "\n\n".join([heading, "\n".join(imports), body]) + "\n"


def _stem(session: Session) -> str:
    return identifier(session.fis.name, "fis")


def download(session: Session, kind: str) -> tuple[str, bytes]:
    """A file's name and content."""
    stem = _stem(session)
    if kind == "script":
        return f"design_{stem}.py", script(session).encode()
    files = {stem + kind: text_in(kind, session.fis)} if kind in FORMATS else exported_files(session.fis, stem + kind)
    if len(files) == 1:
        return stem + kind, files[stem + kind].encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return f"{stem}.zip", packed.getvalue()
