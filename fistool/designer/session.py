"""The history of the work, the job that is running, and what there is to tell the user."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from fistool.designer.hearing import hearing
from fistool.designer.state import State
from fistool.designer.uploads import Upload
from fistool.designer.wording import is_about_reading, tab_for, worded
from fistool.errors import FistoolError
from fistool.model import System
from fistool.training.result import Epoch

_UNDO_STEPS = 200

Change = Callable[[State], State]


class Busy(FistoolError):
    """A job is running."""


class Notice(NamedTuple):
    """A message above the tab."""

    #: "error", "warning", "note", "change" for what an edit did besides, or "busy".
    kind: str
    text: str
    #: Where the control is that the text names.
    tab: str | None = None
    #: The file that could not be read, and whether one of its settings would settle it.
    upload: Upload | None = None
    needs_setting: bool = False


@dataclass(eq=False)
class Job:
    """A slow change that runs on a thread of its own."""

    title: str
    can_stop: bool
    epochs: list[Epoch] = field(default_factory=list)
    stop: threading.Event = field(default_factory=threading.Event)
    done: threading.Event = field(default_factory=threading.Event)
    has_failed: bool = True

    def note(self, epoch: Epoch) -> bool:
        """The callback for training: it keeps the epoch, and says whether to stop."""
        self.epochs.append(epoch)
        return self.stop.is_set()

    def __str__(self) -> str:
        if self.stop.is_set():
            return "Stopping…"
        return self.title + (f": epoch {len(self.epochs):,}" if self.epochs else "…")


Work = Callable[[State, Job], State]


class Session:
    """There is one for the server, so a reload or a second page finds the work as it was."""

    def __init__(self, state: State | None = None) -> None:
        self.state = state or State()
        self.past: list[State] = []
        self.future: list[State] = []
        self.job: Job | None = None
        self._notices: tuple[Notice, ...] = ()
        #: What forms held last, for a new page to start from. Each page has its own.
        self.form: dict[str, Any] = {}
        #: By piece of work, the system that was last downloaded in a format that holds it whole.
        self.downloaded: dict[str, System] = {}
        #: The gesture that led to the present state, which is not over.
        self._gesture: Hashable = None

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(each for each in self._notices if self.job or each.kind != "busy")

    def tell(self, kind: str, message: object, upload: Upload | None = None, tab: str | None = None) -> None:
        notice = Notice(kind, worded(message), tab or tab_for(message), upload, is_about_reading(message))
        if all(each.text != notice.text for each in self._notices):
            self._notices += (notice,)

    def dismiss(self, notice: Notice | None = None) -> None:
        self._notices = tuple(each for each in self._notices if notice and each is not notice)

    def withdraw(self, text: str) -> None:
        self._notices = tuple(each for each in self._notices if each.text != text)

    @contextmanager
    def reporting(self, upload: Upload | None = None) -> Iterator[None]:
        """Turn a failure or a warning into a notice. The state changes only as the last step, so nothing is lost."""
        try:
            with hearing(partial(self.tell, "warning")):
                yield
        except FistoolError as error:
            self.tell("busy" if isinstance(error, Busy) else "error", error, upload)
        except Exception as error:
            logging.getLogger(__name__).exception("unexpected failure")
            self.tell("error", f"That failed unexpectedly, and nothing has changed: {error!r}")

    def require_idle(self) -> None:
        if job := self.job:
            raise Busy(f"{job.title} is still running: {'stop it or ' * job.can_stop}wait for it")

    def apply(self, change: Change, gesture: Hashable = None) -> None:
        """Make a quick change.

        One gesture, such as a drag or the typing of one field, is one step for undo. So each of its changes starts from
        the state before the gesture.
        """
        self.require_idle()
        self._commit(change, gesture)

    def _commit(self, change: Change, gesture: Hashable) -> None:
        goes_on = gesture is not None and gesture == self._gesture
        past, start = (self.past[:-1], self.past[-1]) if goes_on else (self.past, self.state)
        state = change(start)
        if state is self.state:
            return
        self._notices = tuple(each for each in self._notices if each.kind != "change")
        self.future = []
        if state is start:
            self.past, self.state, self._gesture = past, start, None
            return
        self.past, self.state, self._gesture = [*past[1 - _UNDO_STEPS :], start], state, gesture
        if state.remark:
            self.tell("change", state.remark)

    def end_gesture(self) -> None:
        self._gesture = None

    def start(self, title: str, change: Work, can_stop: bool = False, upload: Upload | None = None) -> Job:
        """Make a slow change on a thread of its own, which outlives the page."""

        def work() -> None:
            with self.reporting(upload):
                self._commit(lambda state: change(state, job), None)
                job.has_failed = False
            self.job = None
            job.done.set()

        self.require_idle()
        self.dismiss()
        job = self.job = Job(title, can_stop)
        threading.Thread(target=work, daemon=True).start()
        return job

    def stop(self) -> None:
        """End training after this epoch, and keep the best system so far."""
        if (job := self.job) and job.can_stop:
            job.stop.set()

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _travel(self, source: list[State], target: list[State]) -> None:
        self.require_idle()
        if source:
            target.append(self.state)
            self.state, self._gesture = source.pop(), None

    def is_unsaved(self, state: State) -> bool:
        """Whether the state holds work that is in no file of the user's."""
        return bool(state.drafts) or state.system not in (None, state.original, self.downloaded.get(state.work))
