"""The autosave: copies of the latest pieces of work, in a folder that only the user can read.

Each copy is a folder with work.json, a summary for the Start tab, and the tables that it uses, named by their digests.
A running designer holds a lock in each of its copies, so that another designer leaves them alone.
"""

import json
import re
import shutil
import threading
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from filelock import BaseFileLock, FileLock

import fistool
from fistool.data.columns import Names
from fistool.designer.code import CodeStep
from fistool.designer.control import PlantSetup
from fistool.designer.data import Data, Upload
from fistool.designer.session import Session, ignoring_warnings
from fistool.designer.state import State
from fistool.errors import FistoolError, warn
from fistool.formats.fis import write_controller, write_exact
from fistool.formats.text_files import replacing
from fistool.workflow import Columns

MOST_COPIES = 20

_RECORD, _SUMMARY, _LOCK = "work.json", "summary.txt", "lock"
_ROLES = ("training", "checking")
#: Copies without the prefix are those of 0.2.0. They were never downloaded, so only the user may delete them.
_PREFIX = "work-"
_is_copy_name = re.compile(f"({_PREFIX})?[0-9a-f]{{16}}").fullmatch


class SavedWork(NamedTuple):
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


def _write_copy(state: State, folder: Path) -> None:
    tables = {role: _data_record(data, folder) for role in _ROLES if (data := getattr(state, role))}
    drafts = {member: draft.text for member, draft in state.drafts.items()}
    system = state.system and write_exact(state.system).text
    record: dict[str, Any] = {"system": system, "stem": state.stem, "steps": state.steps, "drafts": drafts}
    record |= {"plant": asdict(state.plant), "controller": state.controller and write_controller(state.controller).text}
    _write(folder / _RECORD, json.dumps(record | tables).encode())
    _write(folder / _SUMMARY, state.summary.encode(errors="replace"))
    for path in folder.iterdir():
        if path.name not in (_RECORD, _SUMMARY, _LOCK, *(each.get("digest") for each in tables.values())):
            path.unlink()


class Autosave:
    def __init__(self, folder: Path, session: Session) -> None:
        self._folder, self._session = folder, session
        #: By piece of work, the state that was last written.
        self._written: dict[str, State] = {}
        self._locks: dict[Path, BaseFileLock] = {}
        #: Why the last try to save failed, if it did.
        self._failure = ""
        self._mutex = threading.Lock()

    def _folder_of(self, work: str) -> Path:
        return self._folder / f"{_PREFIX}{work}"

    def others(self) -> list[SavedWork]:
        """The copies of all work that is not open, here or in another designer, the newest first."""
        found, own = [], self._folder_of(self._session.state.work)
        for folder in (path.parent for path in self._folder.glob(f"*/{_RECORD}")):
            if _is_copy_name(folder.name) and folder != own:
                lock = nullcontext() if folder in self._locks else FileLock(folder / _LOCK, timeout=0)
                with suppress(OSError), lock:  # another designer holds it, or is deleting it
                    time = datetime.fromtimestamp((folder / _SUMMARY).stat().st_mtime)
                    found.append(SavedWork(time, (folder / _SUMMARY).read_text("utf-8", "replace"), folder))
        return sorted(found, reverse=True)

    def save(self) -> bool:
        """Write every piece of work that has changed, and say whether that worked."""
        session, failure = self._session, ""
        with self._mutex, ignoring_warnings():
            pieces = session.edited_work.values()
            for state in pieces:
                try:
                    if state.system or not any(each.system and each.plant == state.plant for each in pieces):
                        self._save(state)
                    else:  # the plant has gone on into other work, which keeps it from now on
                        self._written[state.work] = state
                        self.delete(self._folder_of(state.work))
                except (OSError, FistoolError) as error:
                    cause = getattr(error, "strerror", None) or error
                    failure = f"The work cannot be kept for the next start, so download it: {self._folder}: {cause}"
            if failure != self._failure:  # it is said once, and taken back when it is over
                session.withdraw(self._failure)
                if failure:
                    session.tell("warning", failure)
                self._failure = failure
        return not failure

    def _save(self, state: State) -> None:
        if self._written.get(state.work) is state:
            return
        folder = self._folder_of(state.work)
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        if folder not in self._locks:
            self._locks[folder] = FileLock(folder / _LOCK, thread_local=False).acquire(timeout=1).lock
            for old in [each for each in self.others() if each.folder.name.startswith(_PREFIX)][MOST_COPIES:]:
                self.delete(old.folder)
        _write_copy(state, folder)
        self._written[state.work] = state

    def restored(self, state: State, saved: SavedWork) -> State:
        """The state with this work open. Its copy moves to a new folder, so that it is listed only once."""
        try:
            record = json.loads((saved.folder / _RECORD).read_bytes())
            system = record["system"] and fistool.loads(record["system"])
            steps = tuple(CodeStep(*each) for each in record["steps"])
            state = state.begun("restore", system, steps, record["stem"], training=None, checking=None)
            controller: Any = record.get("controller") and fistool.loads(record["controller"])
            state = replace(state, plant=PlantSetup(**record.get("plant", {})), controller=controller)
            for member, text in record["drafts"].items():
                state = state.typed(int(member), text)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise FistoolError(f"the work in {saved.folder} cannot be read: {error}") from None
        for role in filter(record.get, _ROLES):
            try:
                state = state.with_data(role, _data(role, record[role], saved.folder))
            except (OSError, FistoolError) as error:
                warn(f"the {role} data could not be restored ({error})", advice="add them again with {upload}")
        state = state.after("restore")
        with self._mutex:
            self._save(state)
            self.delete(saved.folder)
        return state

    def delete(self, folder: Path) -> None:
        if lock := self._locks.pop(folder, None):
            lock.release()  # Windows cannot delete an open file
        shutil.rmtree(folder, ignore_errors=True)
