"""Work that was not downloaded, kept in the user's own folder until it is.

Each piece of work is a folder with work.json and the tables that it uses, named by their digests.
"""

import json
import secrets
import shutil
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import fistool
from fistool.data.columns import Names
from fistool.designer.code import CodeStep
from fistool.designer.data import Data, Upload
from fistool.designer.session import Session, ignoring_warnings
from fistool.designer.state import State
from fistool.errors import FistoolError, warn
from fistool.formats.text_files import replacing
from fistool.workflow import Columns

_RECORD, _SUMMARY = "work.json", "summary.txt"
_ROLES = ("training", "checking")


class Saved(NamedTuple):
    time: datetime
    summary: str
    folder: Path


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def _data_record(data: Data, folder: Path) -> dict[str, Any]:
    record = {name: getattr(data, name) for name in ("name", "choice", "paired", "chosen_for", "drop_missing")}
    if isinstance(upload := data.origin, Upload):
        if not (folder / upload.digest).exists():
            _write(folder / upload.digest, upload.content)
        record |= {"digest": upload.digest, "settings": dict(upload.settings)}
    return record


def _data(role: str, record: dict[str, Any], folder: Path) -> Data:
    origin = record["name"]
    if "digest" in record:
        origin = Upload(role, origin, (folder / record["digest"]).read_bytes(), record["settings"])
    choice, paired = (record[name] and Columns(*map(tuple, record[name])) for name in ("choice", "paired"))
    names = record["chosen_for"] and Names(*record["chosen_for"])
    data = Data.read(origin)
    return replace(data, choice=choice, paired=paired, chosen_for=names, drop_missing=record["drop_missing"])


class Autosave:
    def __init__(self, folder: Path, session: Session) -> None:
        self._folder, self._session = folder, session
        #: By piece of work: the state that was last looked at, and the system that had then been downloaded.
        self._seen: dict[str, tuple[State, object]] = {}
        #: The pieces of work that this run has a copy of.
        self._kept: set[str] = set()
        #: Why the last try to keep the work failed, if it did.
        self._trouble = ""
        self._lock = threading.Lock()

    def earlier(self) -> list[Saved]:
        """What other runs left, the newest first."""
        found = []
        for path in self._folder.glob(f"*/{_SUMMARY}"):
            with suppress(OSError):  # another designer may be clearing it away
                if path.parent.name not in self._kept:
                    time = datetime.fromtimestamp(path.stat().st_mtime)
                    found.append(Saved(time, path.read_text("utf-8", "replace"), path.parent))
        return sorted(found, reverse=True)

    def keep(self) -> bool:
        """Bring the folder up to date, and say whether that worked. A system that another has replaced is kept too."""
        session, trouble = self._session, ""
        with self._lock, ignoring_warnings():
            for state in {each.work: each for each in [*session.past, session.state] if each.work}.values():
                try:
                    self._update(state)
                except (OSError, FistoolError) as error:
                    cause = getattr(error, "strerror", None) or error
                    trouble = f"The work cannot be kept for the next start, so download it: {self._folder}: {cause}"
            if trouble != self._trouble:  # it is said once, and taken back when it is over
                session.withdraw(self._trouble)
                if trouble:
                    session.tell("warning", trouble)
                self._trouble = trouble
        return not trouble

    def _update(self, state: State) -> None:
        work, downloaded = state.work, self._session.downloaded.get(state.work)
        seen = self._seen.get(work)
        # Another designer offers this copy too, and may have restored or deleted it.
        is_gone = work in self._kept and not (self._folder / work).exists()
        if seen and seen[0] is state and seen[1] is downloaded and not is_gone:
            return
        if self._session.is_unsaved(state):
            self._kept.add(work)
            self._seen.pop(work, None)
            self._save(state)
        else:
            self._kept.discard(work)
            self.discard(self._folder / work)
        self._seen[work] = state, downloaded  # only now, so that a failure is tried again

    def _save(self, state: State) -> None:
        system, folder = state.require_system(), self._folder / state.work
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        tables = {role: _data_record(data, folder) for role in _ROLES if (data := getattr(state, role))}
        drafts = {member: draft.text for member, draft in state.drafts.items()}
        record = {"system": fistool.dumps(system), "stem": state.stem, "steps": state.steps, "drafts": drafts}
        _write(folder / _RECORD, json.dumps(record | tables).encode())
        _write(folder / _SUMMARY, state.headline.encode(errors="replace"))
        for path in folder.iterdir():
            if path.name not in (_RECORD, _SUMMARY, *(each.get("digest") for each in tables.values())):
                path.unlink()

    def restored(self, state: State, saved: Saved) -> State:
        """The work moves into this run, so that it is offered only once."""
        try:
            record = json.loads((saved.folder / _RECORD).read_bytes())
            system, steps = fistool.loads(record["system"]), tuple(CodeStep(*each) for each in record["steps"])
            state = state.begun("restore", system, steps, record["stem"], training=None, checking=None)
            for member, text in record["drafts"].items():
                state = state.typed(int(member), text)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise FistoolError(f"the work in {saved.folder} cannot be read: {error}") from None
        for role in filter(record.get, _ROLES):
            try:
                state = state.with_data(role, _data(role, record[role], saved.folder))
            except (OSError, FistoolError) as error:
                warn(f"the {role} data could not be restored ({error})", advice="add them again with {upload}")
        work = secrets.token_hex(8)
        with self._lock:
            saved.folder.rename(self._folder / work)
            self._kept.add(work)
        return state.after("restore", work=work)

    @staticmethod
    def discard(folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
