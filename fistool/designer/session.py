"""The session: the history of the work, the job that is running, and the notices for the user.

The library's errors and warnings become notices, worded with the page's controls in place of its options.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fistool.designer.data import Upload
from fistool.designer.state import State
from fistool.errors import FistoolError, FistoolWarning, FormatError, Message, Option, excerpt
from fistool.training.result import Epoch, Generation

# Warning capture


_listener: ContextVar[Callable[[Any], object] | None] = ContextVar("listener", default=None)


@contextmanager
def capturing_warnings(listener: Callable[[Any], object]) -> Iterator[None]:
    """Pass fistool's warnings in this thread to the listener. This works only within `routing_warnings`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def ignoring_warnings() -> AbstractContextManager[None]:
    """Drop fistool's warnings in this thread."""
    return capturing_warnings(lambda _: None)


@contextmanager
def routing_warnings() -> Iterator[None]:
    """Send each of fistool's warnings to its thread's listener, if there is one, and show all others as usual.

    This is entered once for the whole process, since Python's own filters cannot tell one thread from another.
    """
    show_as_usual = warnings.showwarning

    def route(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        listener = _listener.get()
        if listener and issubclass(category, FistoolWarning):
            listener(message)
        else:
            show_as_usual(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("always", FistoolWarning)
        warnings.showwarning = route
        yield


# The wording of the library's messages


#: The settings of the dialog "How to read it".
READING = {
    "sheet": "Sheet",
    "variable": "System",
    "values": "Values that the script lacks",
    "matrix": "Matrix",
    "header": "Header line",
    "separator": "Separator",
    "decimal": "Decimal mark",
    "encoding": "Encoding",
    "transpose": "Each column is a sample",
}


class _ControlName(NamedTuple):
    label: str
    #: None for a control in a dialog.
    tab: str | None = None
    #: What the control is to be set to, if the option's name says that.
    value: str = ""


_CONTROLS = {name: _ControlName(label) for name, label in READING.items()} | {
    "inputs": _ControlName("Inputs", "Data"),
    "target": _ControlName("Outputs", "Data"),
    "missing": _ControlName("Leave out rows with a missing value", "Data"),
    "upload": _ControlName("Upload", "Data"),
    "generate": _ControlName("Generate", "Structure"),
    "max_rules": _ControlName("Most rules", "Structure"),
    "max_conditions": _ControlName("Most conditions in a rule", "Structure"),
    "terms": _ControlName("Terms per input", "Structure"),
    "class_weight": _ControlName("Count every class the same", "Structure"),
    "radius": _ControlName("Radius", "Structure"),
    "squash": _ControlName("Squash factor", "Structure"),
    "accept": _ControlName("Accept ratio", "Structure"),
    "reject": _ControlName("Reject ratio", "Structure"),
    "clusters": _ControlName("Clusters", "Structure"),
    "exponent": _ControlName("Exponent", "Structure"),
    "fistool.fit": _ControlName("Automatic", "Structure"),
    "fistool.learn": _ControlName("Readable rules", "Structure"),
    "fistool.to_sugeno": _ControlName("To Sugeno", "Structure"),
    "method": _ControlName("Method", "Train"),
    "epochs": _ControlName("Epochs", "Train"),
    "error_goal": _ControlName("Error goal", "Train"),
    "step_size": _ControlName("First step size", "Train"),
    "symmetric": _ControlName("Keep it symmetric", "Train"),
    "fis.with_input(variable)": _ControlName("Add input", "Variables"),
    "fis.with_output(variable)": _ControlName("Add output", "Variables"),
    "categorical=False": _ControlName("Categorical", "Variables", "off"),
    "rule_text": _ControlName("Rules", "Rules"),
    "plant": _ControlName("Transfer function", "Control"),
    "delay": _ControlName("Delay", "Control"),
    "reference": _ControlName("Step", "Control"),
    "duration": _ControlName("Duration", "Control"),
    "load": _ControlName("Load", "Control"),
    "noise": _ControlName("Noise", "Control"),
    "structure": _ControlName("Structure", "Control"),
    "dt": _ControlName("Sample time", "Control"),
    "table": _ControlName("Points per input"),
    "tolerance": _ControlName("Worst error"),
    "no_rule": _ControlName("Where no rule fires"),
}
#: The values that stand for a ticked box.
_TICKED = ("True", "drop", "balanced")


def label_for(option: str) -> str:
    """The label of the control that sets one of the library's options."""
    return _CONTROLS[option].label


def _as_control(option: Option) -> str:
    label, _, value = _CONTROLS[option.name]
    value = value or option.value
    return f"“{label}” {value}" if value and value not in _TICKED else f"“{label}”"


def _options(message: object) -> tuple[Option, ...]:
    return message.options if isinstance(message, Message) else ()


def worded(message: object) -> str:
    """The message as the page shows it. Advice for which the page has no control is left out."""
    if not isinstance(message, Message):
        return str(message)
    can_follow = all(option.name in _CONTROLS for option in message.options)
    text = message.worded(_as_control) if can_follow else message.message
    option, colon, cause = text.partition(": ")  # the library starts with the keyword whose value it refuses
    if option in _CONTROLS and not isinstance(message, FormatError):
        return f"“{label_for(option)}”{colon}{cause}"
    return text


def tab_for(message: object) -> str | None:
    """The tab with the first control that a message names."""
    tabs = (_CONTROLS[option.name].tab for option in _options(message) if option.name in _CONTROLS)
    return next(filter(None, tabs), None)


def is_about_reading(message: object) -> bool:
    return any(option.name in READING for option in _options(message))


# The session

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
    generations: list[Generation] = field(default_factory=list)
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
        #: The latest state of each piece of work that has been edited, for the autosave. Undo never empties it.
        self.edited_work: dict[str, State] = {}
        #: The kind and the options of a download whose page was closed while it waited. The next page takes it over.
        self.waiting_download: tuple[str, dict[str, Any]] | None = None
        #: The gesture that led to the present state, which is not over.
        self._gesture: Hashable = None
        self._note_work()

    def _note_work(self) -> None:
        """Work that undo has left behind counts with its last edit, as redo would bring it back."""
        states = [*reversed(self.future), self.state]
        self.edited_work = self.edited_work | {state.work: state for state in states if state.is_edited}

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

        def warned(warning: object) -> None:
            self.tell("warning", warning, upload if is_about_reading(warning) else None)

        try:
            with capturing_warnings(warned):
                yield
        except FistoolError as error:
            self.tell("busy" if isinstance(error, Busy) else "error", error, upload)
        except Exception as error:
            logging.getLogger(__name__).exception("unexpected failure")
            self.tell("error", f"That failed unexpectedly, and nothing has changed: {error!r}")

    def require_idle(self) -> None:
        if job := self.job:
            remedy = "stop it or wait for it" if job.can_stop else "wait for it"
            raise Busy(f"{job.title} is still running: {remedy}")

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
        else:
            self.past, self.state, self._gesture = [*past[1 - _UNDO_STEPS :], start], state, gesture
            if state.remark:
                self.tell("change", state.remark)
            if state.work != start.work and start.system and start.is_edited:
                self.tell("change", f"Your work on {excerpt(start.stem)} is kept under Start.")
        self._note_work()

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
            self._note_work()
