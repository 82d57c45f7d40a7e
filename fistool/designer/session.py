"""The work in a designer: its states for undo, the script that led to each, and the job that is running."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import fistool
from fistool.data.columns import Names, is_placeholder
from fistool.data.tables.selection import checking_names
from fistool.designer import examples
from fistool.designer.data import Data, Upload, worded
from fistool.designer.edits import Code, Edit, call_text, new_variable
from fistool.errors import FistoolError, counted, listing
from fistool.model import FIS
from fistool.training.result import Epoch, TrainingResult

_UNDO_STEPS = 200
_DATA_VARIABLES = {"training": "X, y", "checking": "validation"}

#: The session on whose behalf this thread works, which hears its warnings.
listener: ContextVar["Session | None"] = ContextVar("listener", default=None)


@dataclass(frozen=True, eq=False)
class State:
    fis: FIS | None = None
    #: The statements that build `fis`.
    steps: tuple[str, ...] = ()
    training: Data | None = None
    checking: Data | None = None
    #: The last training, and the system that it started from.
    result: TrainingResult | None = None
    untrained: FIS | None = None
    #: What led here, as undo calls it.
    action: str = ""


class Notice(NamedTuple):
    kind: str  # "error" or "warning"
    text: str
    #: The file that could not be read, to try again with other settings.
    upload: Upload | None = None


@dataclass(eq=False)
class Job:
    title: str
    can_stop: bool
    epochs: list[Epoch] = field(default_factory=list)
    stop: threading.Event = field(default_factory=threading.Event)

    def note(self, epoch: Epoch) -> bool:
        self.epochs.append(epoch)
        return self.stop.is_set()


class Session:
    """There is one for the server, so a reload or a second tab finds the work as it was."""

    def __init__(self) -> None:
        self.state = State()
        self.past: list[State] = []
        self.future: list[State] = []
        self.job: Job | None = None
        self.notices: tuple[Notice, ...] = ()
        #: What the forms hold, and which tab is open.
        self.form: dict[str, Any] = {}
        self._typing: Hashable = None

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn a failure or a warning into a notice. The state changes only as the last step, so nothing is lost."""
        self.notices, token = (), listener.set(self)
        try:
            yield
        except FistoolError as error:
            self.tell("error", error)
        except Exception as error:
            logging.getLogger(__name__).exception("unexpected failure")
            self.tell("error", f"That failed unexpectedly, and nothing has changed: {error!r}")
        finally:
            listener.reset(token)

    def tell(self, kind: str, message: object, upload: Upload | None = None) -> None:
        text = worded(message)
        if all(notice.text != text for notice in self.notices):
            self.notices += (Notice(kind, text, upload),)

    def require_idle(self) -> None:
        if job := self.job:
            raise FistoolError(f"{job.title} is still running: {'stop it or ' * job.can_stop}wait for it")

    def start(self, title: str, action: Callable[[], object], can_stop: bool = False) -> None:
        """Run an action on a thread of its own, which outlives the page."""

        def work() -> None:
            with self.reporting():
                action()
            self.job = None

        self.require_idle()
        self.job = Job(title, can_stop)
        threading.Thread(target=work, daemon=True).start()

    def stop(self) -> None:
        """End training after this epoch, and keep the best system so far."""
        if job := self.job:
            job.stop.set()

    def _advance(self, action: str, **changes: Any) -> None:
        self.past, self.future = [*self.past[1 - _UNDO_STEPS :], self.state], []
        self.state, self._typing = replace(self.state, action=action, **changes), None

    def _begin(self, action: str, fis: FIS, *steps: str, **changes: Any) -> None:
        """A system that owes nothing to the one before."""
        self._advance(action, fis=fis, steps=steps, **{"result": None, "untrained": None} | changes)

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _travel(self, source: list[State], target: list[State]) -> None:
        self.require_idle()
        if source:
            target.append(self.state)
            self.state, self._typing = source.pop(), None

    @property
    def fis(self) -> FIS:
        if self.state.fis is None:
            raise FistoolError("there is no system yet: open one, or generate one from data")
        return self.state.fis

    def edit(self, action: str, edit: Edit, typing: Hashable = None) -> None:
        """Keystrokes in one field, named by `typing`, make one step for undo and one line of the script."""
        self.require_idle()
        fis, continues = edit.apply(self.fis), typing is not None and typing == self._typing
        if fis != self.fis:
            if continues:
                self.state = self.past.pop()
            self._advance(action, fis=fis, steps=(*self.state.steps, edit.code))
            self._typing = typing

    def stop_typing(self) -> None:
        self._typing = None

    def new(self, kind: str) -> None:
        inputs = [new_variable("input1"), new_variable("input2")]
        outputs = [new_variable("output1", constant=kind == "sugeno")]
        code = "fis = " + call_text(f"fistool.{kind}", inputs, outputs)
        self._begin("new system", getattr(fistool, kind)(inputs, outputs), code)

    def example(self, name: str) -> None:
        made, source = getattr(examples, name)(), f"examples.{name}()"
        if isinstance(made, FIS):
            self._begin("example", made, f"fis = {source}", **self._data_meeting(made))
        else:
            self._advance("example", training=Data(name, made, source).with_likely_columns(None), checking=None)

    def opened(self, fis: FIS, path: str, **settings: Any) -> None:
        self._begin("open", fis, "fis = " + call_text("fistool.read", path, **settings), **self._data_meeting(fis))

    def _data_meeting(self, fis: FIS) -> dict[str, Data | None]:
        """Data that came before the system take its columns, as they would have after it."""
        met: dict[str, Data | None] = {}
        has_real_names = not all(map(is_placeholder, fis.input_names + fis.output_names))
        for role in _DATA_VARIABLES:
            if has_real_names and (data := getattr(self.state, role)):
                met[role] = replace(data, is_settled=False)
                with suppress(FistoolError):
                    met[role] = replace(data.matched(fis), is_settled=True)
        return met

    def receive(self, upload: Upload) -> None:
        try:
            if upload.role == "model":
                self.opened(fistool.read(upload.stream(), **upload.settings), upload.name, **upload.settings)
            else:
                data = Data.read(upload, self._expected_names(upload.role))
                training = self.state.training if upload.role == "checking" else None
                self.set_data(upload.role, data.following(training) if training else data)
        except FistoolError as error:
            self.tell("error", error, upload)

    def _expected_names(self, role: str) -> Names | None:
        fis, training = self.state.fis, self.state.training
        if training and role == "checking":
            return training.names
        return Names(fis.input_names, fis.output_names) if fis else None

    def set_data(self, role: str, data: Data | None) -> None:
        with suppress(FistoolError):  # read here for its warnings; a choice that does not work yet is shown in place
            _ = data and data.dataset
        checking = self.state.checking
        others = {"checking": checking.following(data)} if role == "training" and data and checking else {}
        self._advance(f"{role} data", **{role: data}, **others)

    def data_for(self, role: str, names: Names | None = None) -> Data:
        """The training or checking data, with their columns in the order of these names."""
        data = getattr(self.state, role)
        if data is None:
            raise FistoolError(f"there are no {role} data yet: upload them under Data")
        if names and not data.is_settled:
            if role == "checking" and self.state.training:
                names = checking_names(self.data_for("training", names).dataset, names)
            return data.matched(names)
        for side, chosen, wanted in zip(("input", "output"), data.names, names or data.names, strict=True):
            if len(chosen) != len(wanted):
                raise FistoolError(
                    f"{data.name}: expected {counted(len(wanted), f'{side} column')}, for {listing(wanted)},"
                    f" found {len(chosen)}: choose them under Data"
                )
        if names is None:
            return data
        data = data.arranged(names)
        if role == "checking" and (training := self.state.training) and training.table.has_header:
            with suppress(FistoolError):  # two tables meet by their own names, which the variables need not share
                return data.arranged(self.data_for("training", names).names)
        return data

    def _loading(self, steps: tuple[str, ...], role: str, data: Data) -> tuple[str, ...]:
        """The steps, then the statement that loads these data unless they are already loaded."""
        start = f"{_DATA_VARIABLES[role]} = "
        last = next((step for step in reversed(steps) if step.startswith(start)), None)
        return steps if last == start + data.code else (*steps, start + data.code)

    @staticmethod
    def _naming(data: Data) -> dict[str, Any]:
        names = dict(zip(("input_names", "output_names"), data.names, strict=True))
        return names if data.table.has_header else {}

    def generate(self, **options: Any) -> None:
        data = self.data_for("training")
        options |= self._naming(data)
        code = "fis = " + call_text("fistool.generate", Code("X, y"), **options)
        fis = fistool.generate(*data.dataset[:2], **options)
        self._begin(
            "generate", fis, *self._loading((), "training", data), code, training=replace(data, is_settled=True)
        )

    def convert(self) -> None:
        steps = (*self.state.steps, "fis = fistool.to_sugeno(fis)")
        self._advance("convert", fis=fistool.to_sugeno(self.fis), steps=steps)

    def fit(self, **options: Any) -> None:
        data = self.data_for("training")
        self._learn("fit", None, (), data, data.names, options | self._naming(data))

    def train(self, **options: Any) -> None:
        names = Names(self.fis.input_names, self.fis.output_names)
        self._learn("train", self.fis, self.state.steps, self.data_for("training", names), names, options)

    def _learn(
        self, name: str, start: FIS | None, steps: tuple[str, ...], data: Data, names: Names, options: dict[str, Any]
    ) -> None:
        steps, validation, spelled = self._loading(steps, "training", data), None, dict(options)
        if self.state.checking:
            checking = self.data_for("checking", names)
            steps, validation = self._loading(steps, "checking", checking), checking.dataset[:2]
            spelled["validation"] = Code("validation")
        arguments = (*([start] if start else []), *data.dataset[:2])
        callback = self.job.note if self.job else None
        result = getattr(fistool, name)(*arguments, validation=validation, progress=False, callback=callback, **options)
        if result.stop_reason == "callback":
            spelled["callback"] = Code(f"lambda epoch: epoch.epoch == {len(result.history)}")
        code = "result = " + call_text(f"fistool.{name}", Code("fis, X, y" if start else "X, y"), **spelled)
        steps += (code, "print(result)", "fis = result.fis")
        self._advance(
            "training",
            fis=result.fis,
            steps=steps,
            result=result,
            untrained=start,
            training=replace(data, is_settled=True),
        )
