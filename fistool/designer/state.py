"""All the work at one moment, as an immutable value, and every change that leads from one state to the next.

Each change calls the library, and adds the same call to the steps of the script.
"""

import math
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import fistool
from fistool import workflow
from fistool.data.columns import Names
from fistool.data.tables.selection import sorting_dates
from fistool.designer import control, examples
from fistool.designer.code import FILE, Code, CodeStep, call_text
from fistool.designer.control import PlantSetup
from fistool.designer.data import Data, LoadedRows, Upload
from fistool.designer.edits import Edit, new_variable
from fistool.designer.rules import Draft, read_rules, respelled
from fistool.errors import FistoolError, counted, excerpt
from fistool.formats.script import values_from
from fistool.model import FIS, System, Tree
from fistool.model.categories import code_of, label_of, plain_codes
from fistool.model.controller import FuzzyPID
from fistool.model.display import headline
from fistool.model.system import require_complete
from fistool.training.controller_tuning import ControllerResult
from fistool.training.loop import Callback
from fistool.training.result import Generation, TrainingResult
from fistool.training.space.symmetry import lost_symmetry
from fistool.workflow import Columns, Subset, names_of


class NotYet(FistoolError):
    """An earlier step is still to be taken. The page shows this as a hint, not as an error."""


@dataclass(frozen=True, eq=False)
class State:
    system: System | None = None
    #: The statements that build the system.
    steps: tuple[CodeStep, ...] = ()
    #: By member, from 0: typed rules that have a mistake, and so are not in the system.
    drafts: Mapping[int, Draft] = field(default_factory=dict)
    training: Data | None = None
    checking: Data | None = None
    #: The last training, and the system that it started from.
    result: TrainingResult | None = None
    untrained: System | None = None
    #: The plant stays when another system is opened, as the data do.
    plant: PlantSetup = field(default_factory=PlantSetup)
    #: Edits of the system leave this alone, so its own may be an older one. See `present_controller`.
    controller: FuzzyPID | None = None
    tuning: ControllerResult | None = None
    #: What downloads are called.
    stem: str = "system"
    #: Identifies a piece of work: all the states from the start, or from opening or making a system, to the next one.
    work: str = field(default_factory=lambda: secrets.token_hex(8))
    #: The system as its file or its example has it.
    original: System | None = None
    #: The name of the change that led here, and a sentence on anything else that it changed.
    action: str = ""
    remark: str = ""

    def after(self, action: str, remark: str = "", **changes: Any) -> "State":
        """The next state, to which this action leads."""
        return replace(self, action=action, remark=remark, **changes)

    @property
    def is_as_trained(self) -> bool:
        return self.result is not None and self.result.fis is self.system

    @property
    def headline(self) -> str:
        """The system in one line, with its file's name if that differs, as MATLAB calls most systems just "fis"."""
        if self.system is None:
            return ""
        if self.stem == self.system.name:
            return headline(self.system)
        return f"{headline(self.system)} ({self.stem})"

    @property
    def is_edited(self) -> bool:
        """Whether there is more than a file or an example would give again."""
        if self.system is None:
            return self.plant != PlantSetup()
        return self.system is not self.original or bool(self.drafts)

    @property
    def summary(self) -> str:
        """The headline, and a second line that tells this work from other work on the same system."""
        if self.system is None:
            return f"A plant without a controller\nplant: {self.plant.plant}"
        details = f"{counted(len(self.steps), 'step')}; the last change: {self.action}"
        if self.training:
            details += f"; data: {self.training.name}"
        if self.controller:
            details += f"; plant: {self.plant.plant}"
        return f"{self.headline}\n{details}"

    def require_system(self) -> System:
        if self.system is None:
            raise NotYet("There is no system yet", advice="open one, or make one from data with {generate}")
        return self.system

    @property
    def has_rules(self) -> bool:
        return any(member.rules for member in self.require_system().systems)

    def require_both_sides(self) -> System:
        """The system, if it has inputs and outputs."""
        for member in self.require_system().systems:
            require_complete(member)
        return self.require_system()

    def require_rules(self) -> System:
        system = self.require_both_sides()
        if not self.has_rules:
            raise NotYet("There are no rules yet", advice="add some under {rule_text}")
        return system

    def begun(
        self, action: str, system: System | None, steps: tuple[CodeStep, ...], stem: str, **changes: Any
    ) -> "State":
        """The state with a new system, which starts a new piece of work."""
        fresh: dict[str, Any] = {"drafts": {}, "result": None, "untrained": None, "original": None}
        fresh |= {"controller": None, "tuning": None, "work": secrets.token_hex(8)}
        return self.after(action, system=system, steps=steps, stem=stem, **fresh | changes)

    def _adopting(self, action: str, system: System, step: CodeStep, stem: str) -> "State":
        """The state with a system that was not made from the present data."""
        training = self.training and self.training.paired_with(system)
        checking = self.checking and replace(self.checking, paired=None)
        return self.begun(action, system, (step,), stem, original=system, training=training, checking=checking)

    def new(self, kind: str) -> "State":
        inputs = [new_variable("input1"), new_variable("input2")]
        outputs = [new_variable("output1", constant=kind == "sugeno")]
        name = f"new_{kind}"
        step = CodeStep("fis = " + call_text(f"fistool.{kind}", inputs, outputs, name=name))
        return self._adopting("new system", getattr(fistool, kind)(inputs, outputs, name=name), step, name)

    def example(self, name: str) -> "State":
        if name in examples.TABLES:
            return self.after("example", training=Data.read(name), checking=None)
        return self._adopting("example", examples.SYSTEMS[name](), CodeStep(f"fis = examples.{name}()"), name)

    def opened(self, model: System | FuzzyPID, path: str, digest: str = "", **settings: Any) -> "State":
        call = call_text("fistool.read", FILE, **settings)
        stem = "_".join([PurePath(path).stem, *filter(None, [settings.get("variable")])])
        if isinstance(model, FuzzyPID):
            step = CodeStep(f"controller = {call}\nfis = controller.fis", (path, digest))
            return replace(self._adopting("open", model.fis, step, stem), controller=model)
        return self._adopting("open", model, CodeStep(f"fis = {call}", (path, digest)), stem)

    def received(self, upload: Upload) -> "State":
        """The state with the system or the data in this file."""
        if upload.role == "model":
            settings = dict(upload.settings)
            if "values" in settings:
                settings["values"] = values_from(settings["values"])
            return self.opened(fistool.read(upload.stream(), **settings), upload.name, upload.digest, **settings)
        names = names_of(self.system) if self.system else None
        if upload.role == "checking" and self.training and self.training.table.has_header:
            names = Names(self.training.table.names, ())
        data, old = Data.read(upload, names), getattr(self, upload.role)
        return self.with_data(upload.role, data.replacing(old) if old else data)

    def with_data(self, role: str, data: Data | None) -> "State":
        return self.after(f"{role} data", "", **{role: data})

    def data(self, role: str) -> Data:
        if (data := getattr(self, role)) is None:
            raise NotYet(f"There are no {role} data yet", advice="add them with {upload}")
        return data

    def with_columns(self, role: str, columns: Columns) -> "State":
        data = self.data(role)
        if role == "training" or not self.training:
            # A variable that has a column of its name is given another only after `paired_as_shown`.
            must_ask = self.system and data.left_out(columns, self.system)
            return self.with_data(
                role, replace(data, choice=columns, paired=None if must_ask else columns, chosen_for=None)
            )
        names = self.training.names(self.columns("training"))
        return self.with_data(role, replace(data, choice=columns, chosen_for=names))

    def paired_as_shown(self) -> "State":
        """The state in which the training columns that Data shows stand for the system's variables."""
        columns = self.columns("training")
        return self.with_data("training", replace(self.data("training"), choice=columns, paired=columns))

    def chosen(self, role: str) -> Columns:
        """The columns that the user chose, even if they do not work yet. A choice that has lapsed is empty."""
        data = self.data(role)
        if role == "checking" and self.training:
            with suppress(FistoolError):
                if data.chosen_for != self.training.names(self.columns("training")):
                    return Columns((), ())
        return data.choice or Columns((), ())

    def columns(self, role: str, for_system: bool = False, takes_text: bool = True) -> Columns:
        """The columns to train and test the present system on, or else those to make a new system from."""
        if role == "checking" and not self.training and self.system:
            return self.data(role).for_system(self.system)  # these rows alone can test a system
        training = self.data("training")
        ours = (
            training.for_system(self.require_system())
            if for_system
            else training.for_new_system(self.system, takes_text)
        )
        return ours if role == "training" else self.data(role).matching(training, ours, self.system)

    def rows(self, role: str, for_system: bool = False, takes_text: bool = True) -> LoadedRows:
        system = self.require_system() if for_system else None
        return self.data(role).rows(self.columns(role, for_system, takes_text), system, takes_text)

    def require_known_categories(self) -> None:
        """Refuse a category in the checking rows that the training rows lack, as no system could answer for it."""
        training, checking = self.rows("training").dataset, self.rows("checking").dataset
        inputs, table = self.columns("training").inputs, self.data("training").table
        for column in self.data("training").text_columns(inputs):
            at = inputs.index(column)
            codes = plain_codes(dict.fromkeys(map(label_of, training.X[:, at])))
            for category in dict.fromkeys(checking.X[:, at]):
                code_of(category, codes, table.names[column - 1])

    def member(self, at: int) -> FIS:
        return self.require_system().systems[at]

    def _with_edit(self, member: int, edit: Edit) -> "State":
        system, old = self.require_system(), self.member(member)
        if (new := edit.apply(old)) == old:
            return self
        step = CodeStep(f"fis = fis.{edit.call}", sets=edit.sets and f"{member} {edit.sets}")
        if isinstance(system, Tree):
            call = call_text("fis.with_member", member + 1, Code(f"fis.member({member + 1}).{edit.call}"))
            system, step = system.with_member(member + 1, new), step._replace(code=f"fis = {call}")
        else:
            system = new
        earlier = self.steps[:-1] if step.sets and self.steps[-1].sets == step.sets else self.steps
        return replace(
            self, system=system, steps=(*earlier, step), stem=self.stem if new.name == old.name else new.name
        )

    def edited(self, action: str, member: int, make: Callable[[FIS], Edit]) -> "State":
        """Make an edit. Typed rules that are waiting follow it, and join the system if it puts them right."""
        edit = make(old := self.member(member))
        state, remark = self._with_edit(member, edit), edit.remark
        if state is self:
            return self.after(action, remark) if remark else self
        if draft := self.drafts.get(member):
            state = state.typed(member, respelled(draft.text, old, state.member(member)))
            if member not in state.drafts:
                remark += " The rules that you typed are now in the system."
        return state.after(action, remark.strip())

    def typed(self, member: int, text: str) -> "State":
        """The text becomes the member's rules, or waits as a draft if it has a mistake."""
        found, others = read_rules(self.member(member), text), {n: d for n, d in self.drafts.items() if n != member}
        if isinstance(found, Draft):
            return self if found == self.drafts.get(member) else self.after("rules", drafts=others | {member: found})
        state = self._with_edit(member, found)
        return self if state is self and member not in self.drafts else state.after("rules", drafts=others)

    def without_draft(self, member: int) -> "State":
        others = {at: draft for at, draft in self.drafts.items() if at != member}
        return self.after("discard", "The typed rules were discarded.", drafts=others)

    def converted(self, function: str) -> "State":
        """The system converted by the function `to_sugeno`, `to_type1` or `to_type2`."""
        system = getattr(fistool, function)(self.require_system())
        return self.after("convert", system=system, steps=(*self.steps, CodeStep(f"fis = fistool.{function}(fis)")))

    def present_controller(self) -> FuzzyPID:
        """The controller around the system as it is now. Raises if that no longer fits it."""
        if self.controller is None:
            raise NotYet("There is no controller yet", advice="make one for a {plant}")
        return self.controller if self.controller.fis is self.system else self.controller.replace(fis=self.system)

    def with_plant(self, plant: PlantSetup) -> "State":
        return self if plant == self.plant else self.after("plant", plant=plant, original=None)

    def with_controller(self, action: str, controller: FuzzyPID) -> "State":
        earlier = self.steps[:-1] if self.steps[-1].sets == "controller" else self.steps
        step = CodeStep(control.controller_code(controller), sets="controller")
        return self.after(action, controller=controller, steps=(*earlier, step), original=None)

    def draft_notes(self) -> dict[int, str]:
        """For each member with typed rules that are waiting, a sentence that says so."""
        notes = {}
        for at, draft in self.drafts.items():
            owner = f" for {excerpt(self.member(at).name)}" if isinstance(self.system, Tree) else ""
            notes[at] = f"The rules that you typed{owner} have {draft}"
        return notes


# From data to a system


_MAKING = ("generate", "fit", "learn")


def _with_loading(steps: tuple[CodeStep, ...], names: str, rows: LoadedRows) -> tuple[CodeStep, ...]:
    """The steps, then the statement that loads these rows unless they are already loaded."""
    step = rows.step._replace(code=f"{names} = {rows.step.code}")
    last = next((each for each in reversed(steps) if each.code.startswith(f"{names} = ")), None)
    return steps if last and last.code == step.code and tuple(last.file) == tuple(step.file) else (*steps, step)


def _run(
    function: str, state: State, options: dict[str, Any], callback: Callback | None
) -> tuple[Any, tuple[CodeStep, ...]]:
    """What the library's function returns, and the steps that lead to its system."""
    is_training, takes_text = function == "train", function != "generate"
    rows = state.rows("training", is_training, takes_text)
    steps = _with_loading(state.steps if is_training else (), "X, y", rows)
    training, validation = Subset(*rows.dataset), None
    if state.checking and function in ("train", "fit"):
        checking = state.rows("checking", is_training, takes_text)
        steps, validation = _with_loading(steps, "validation", checking), Subset(*checking.dataset)
        workflow.warn_if_same_rows(training, validation, state.checking.name)
    arguments = "fis, X, y" if is_training else "X, y"
    dates = sorting_dates(state.data("training").table) if function == "fit" and validation is None else None
    if dates:  # the latest rows are held out, as `fistool train` does
        training = replace(training, ordered=True)
        if dates.is_reversed:
            training, arguments = replace(training, X=training.X[::-1], y=training.y[::-1]), "X[::-1], y[::-1]"
    spelled = options | workflow.data_keywords(function, training)
    if validation is not None:
        spelled["validation"] = Code("validation")
    if function == "generate":
        call = call_text("fistool.generate", Code("X, y"), **spelled)
        return workflow.call(function, training, **options), (*steps, CodeStep(f"fis = {call}"))
    start = state.system if is_training else None
    result = workflow.call(function, training, validation, start, progress=False, callback=callback, **options)
    if dates:
        result = replace(result, held_out=f"{result.held_out}, by {dates.label}")
    if result.stop_reason == "callback":
        spelled["callback"] = Code(f"lambda epoch: epoch.epoch == {len(result.history)}")
    call = call_text(f"fistool.{function}", Code(arguments), **spelled)
    return result, (*steps, *map(CodeStep, [f"result = {call}", "print(result)", "fis = result.fis"]))


def replaced_name(state: State) -> str | None:
    """The name of the system that a new one would replace, unless it has itself just been made from data."""
    return None if state.system is None or state.action in _MAKING else state.system.name


def columns_for(state: State, function: str) -> Columns:
    """The training columns from which `generate`, `fit` or `learn` would make a system. Raises if it could not."""
    data, takes_text = state.data("training"), function != "generate"
    columns = state.columns("training", takes_text=takes_text)
    if function != "learn" and (classes := data.text_columns(columns.targets)):
        cause = f"the output {excerpt(data.table.names[classes[0] - 1])} holds text"
        raise data.table.error(cause, advice="learn its classes with {fistool.learn}, or choose numbers with {target}")
    data.rows(columns, takes_text=takes_text)
    return columns


def make(state: State, function: str, options: dict[str, Any], callback: Callback | None = None) -> State:
    """A new system by `generate`, `fit` or `learn`, named after the data."""
    data, columns, is_trained = state.data("training"), columns_for(state, function), function != "generate"
    made, steps = _run(function, state, options, callback)
    name = "".join(filter(str.isprintable, PurePath(data.name).stem))
    system = (made.fis if is_trained else made).replace(name=name)
    result = replace(made, fis=system) if is_trained else None
    steps = (*steps, CodeStep(call_text("fis = fis.replace", name=name)))
    used = tuple(columns.inputs[at] for at in made.columns) if function == "learn" else columns.inputs
    data = replace(data, choice=columns, paired=Columns(used, columns.targets))
    old = replaced_name(state)
    changes: dict[str, Any] = {"remark": "" if old is None else f"The new system has replaced {excerpt(old)}."}
    if state.action == "generate":  # an untrained try is not worth a copy of its own
        changes["work"] = state.work
    return state.begun(function, system, steps, name, result=result, training=data, **changes)


def train(state: State, options: dict[str, Any], callback: Callback | None = None) -> State:
    result, steps = _run("train", state, options, callback)
    result = replace(result, symmetry=lost_symmetry(state.require_system(), result.fis, "“Keep it symmetric”"))
    data, columns = state.data("training"), state.columns("training", for_system=True)
    data = replace(data, choice=data.choice or columns, paired=columns)
    return state.after("training", system=result.fis, steps=steps, result=result, untrained=state.system, training=data)


def grid_size(inputs: int, terms: Any) -> int | None:
    """How many rules a grid would have, if these are counts that `generate` takes."""
    counts = terms if isinstance(terms, list) else [terms] * inputs
    return math.prod(counts) if len(counts) == inputs and all(type(n) is int and n > 0 for n in counts) else None


# Closing the loop


def close_loop(state: State, is_new: bool, structure: str, dt: float | None, limits: tuple[float, float]) -> State:
    """A controller that acts as the best plain PID, around the present system or a new one."""
    if is_new:
        state = state.begun("controller", control.new_system(), (CodeStep(control.NEW_SYSTEM_CODE),), "controller")
    controller = control.like_best_plain(state.plant, state.require_rules(), structure, dt, limits)
    remark = "The gains were set anew, from those of the best plain PID." if state.controller else ""
    return replace(state.with_controller("controller", controller), remark=remark)


def tune(state: State, freeze: Any, callback: Callable[[Generation], bool]) -> State:
    start, options = state.present_controller(), state.plant.options() | ({"freeze": freeze} if freeze else {})
    result: Any = fistool.tune(start, state.plant.sampled_plant(start.dt), progress=False, callback=callback, **options)
    if result.stop_reason == "callback":
        options["callback"] = Code(f"lambda generation: generation.evaluations >= {result.evaluations}")
    call = call_text("fistool.tune", Code("controller.replace(fis=fis), plant"), **options)
    lines = [state.plant.code, f"result = {call}", "print(result)", "controller, fis = result.controller, result.fis"]
    steps = (*state.steps, *map(CodeStep, lines))
    changes = {"system": result.fis, "controller": result.controller, "tuning": result, "original": None}
    return state.after("tuning", steps=steps, **changes)
