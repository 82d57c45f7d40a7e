"""The way from rows to a system that the commands, the estimators and the designer share.

`Workflow` chooses among `fit`, `generate` with `train`, and `learn`. `split_off_test` sets test rows aside, and
`checking_columns` finds the training columns again in another table. Slow libraries are imported only where they are
needed, so that a command's help need not wait for them.
"""

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

import fistool
from fistool.data.categories import output_classes
from fistool.data.columns import Names, find_columns, is_placeholder, require_columns, variables_of
from fistool.errors import DataError, FistoolError, counted, listing, require_choice, require_count, warn
from fistool.learning import DEFAULT_MAX_RULES, OPTIONS
from fistool.model import System
from fistool.model.categories import MISSING
from fistool.model.trees import require_system_or_tree
from fistool.training import MATLAB_METHODS, METHODS

if TYPE_CHECKING:
    from fistool.data.tables import Table

_STEP_SETTINGS = ("step_size", "step_increase", "step_decrease")
#: The settings that ask `generate` to build the rules, and those that are passed to `train`.
STRUCTURE_SETTINGS = ("generate", "consequent", *(name for options in OPTIONS.values() for name in options))
TRAINING_SETTINGS = ("method", "epochs", "error_goal", *_STEP_SETTINGS, "freeze", "symmetric", "rules", "population")
SETTINGS = ("max_rules", *STRUCTURE_SETTINGS, *TRAINING_SETTINGS)

_LEAST_TRAINING_ROWS = 3
CHOOSE_COLUMNS = "choose the columns with {inputs} and {target}"


@dataclass(frozen=True, eq=False)
class Subset:
    """Training, validation or test rows, in the form that `fit`, `train` and the others take."""

    X: Any
    y: Any
    input_names: Sequence[str] | None = None
    output_names: Sequence[str] | str | None = None
    #: How `fit` should hold rows out, and why if the order was found in the table.
    groups: Any = None
    ordered: bool | None = None
    order_reason: str = ""
    #: Each row's position in its table, from 0.
    positions: Any = None
    #: The rows' `sample_weight`.
    weights: Any = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        by_row = {name: getattr(self, name) for name in ("X", "y", "groups", "positions", "weights")}
        return replace(self, **{name: values[rows] for name, values in by_row.items() if values is not None})

    @property
    def has_labels(self) -> bool:
        """Whether the target of rows from a table is text."""
        return self.y.dtype == object


def data_keywords(function: str, training: Subset, validation: Subset | None = None) -> dict[str, Any]:
    """What `generate`, `fit`, `learn` or `train` takes from the rows besides X and y."""
    keywords: dict[str, Any] = {}
    if function != "train":
        keywords |= {"input_names": training.input_names, "output_names": training.output_names}
    if function != "generate":
        keywords["sample_weight"] = training.weights
    if function == "fit":
        keywords |= {"groups": training.groups, "ordered": training.ordered}
    if function in ("fit", "train") and validation is not None:
        keywords["validation"] = validation.X, validation.y
    return {name: value for name, value in keywords.items() if value is not None}


def call(
    function: str, training: Subset, validation: Subset | None = None, start: System | None = None, **options: Any
) -> Any:
    """Run `generate`, `fit`, `learn` or `train`. `train` tunes `start`, and `learn` keeps its variables."""
    if function == "learn" and np.ndim(training.y) == 2 and training.y.shape[1] > 1:
        found = listing(training.output_names) if training.output_names else counted(training.y.shape[1], "target")
        raise DataError(f"rules are learnt for one target at a time, found {found}", advice="choose it with {target}")
    if function == "learn" and start is not None:
        options["terms"], training = start, replace(training, input_names=None, output_names=None)
    arguments = (start, training.X, training.y) if function == "train" else (training.X, training.y)
    return getattr(fistool, function)(*arguments, **options, **data_keywords(function, training, validation))


def builds_rules(settings: Mapping[str, Any]) -> bool:
    """Whether the settings call for `generate`, unless there is a starting system."""
    return any(name in settings for name in STRUCTURE_SETTINGS) or settings.get("method", "lm") != "lm"


class SettingsError(FistoolError):
    """Settings that do not go together."""


@dataclass(frozen=True)
class Workflow:
    """The functions that make a system, chosen by which of the SETTINGS the user gave.

    A `start` is trained. Without one, `generate` builds the rules for `train` if a structure or a method other than
    "lm" is given. Otherwise `fit` chooses the rules, and `train` tunes them if any of its settings is given.
    """

    settings: Mapping[str, Any]
    start: System | None = None

    def __post_init__(self) -> None:
        method = self.settings.get("method")
        if method is not None:
            require_choice("method", method, METHODS)
        require_count("max_rules", self.settings.get("max_rules", 1))
        if method not in MATLAB_METHODS and (steps := self._given(_STEP_SETTINGS)):
            advice = f"{{{next(iter(steps))}}} is for {{method:hybrid}} or {{method:backprop}}"
            raise SettingsError("only MATLAB's methods take a step size", advice=advice)
        if self.start is not None:
            from fistool.training.train import method_for

            require_system_or_tree(self.start)
            if structure := self._given(STRUCTURE_SETTINGS):
                advice = f"leave out {{{next(iter(structure))}}}"
                raise SettingsError("the starting system gives the rules, so there are none to build", advice=advice)
            method_for(self.start, **self._given(["method", "symmetric", "rules"]))

    def _given(self, names: Collection[str]) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name in names}

    @property
    def functions(self) -> tuple[str, ...]:
        """The functions that a target of numbers goes through, in order."""
        if self.start is not None:
            return ("train",)
        if builds_rules(self.settings):
            return "generate", "train"
        if self._given(TRAINING_SETTINGS).keys() - {"method"}:
            return "fit", "train"
        return ("fit",)

    @property
    def takes_classes(self) -> bool:
        """Whether the target may be text, for which `learn` runs in place of the `functions`."""
        return "fit" in self.functions or (self.start is not None and bool(output_classes(self.start)))

    def learn_classes(self, training: Subset, seed: int) -> Any:
        """Learn rules for a target of classes."""
        if unused := self._given(TRAINING_SETTINGS):
            advice = f"leave out {{{next(iter(unused))}}}"
            raise SettingsError(
                "a target of classes gets its rules from learn, which has other settings", advice=advice
            )
        most = self.settings.get("max_rules", DEFAULT_MAX_RULES)
        return call("learn", training, None, self.start, task="classification", max_rules=most, seed=seed)

    def run(self, training: Subset, validation: Subset | None, seed: int, progress: bool | None = None) -> Any:
        """Make the system for a target of numbers, and return the result of the last function."""
        system = self.start
        if "fit" in self.functions:
            result = call("fit", training, validation, seed=seed, progress=progress, **self._given(["max_rules"]))
            if validation is None:
                result = replace(result, held_out=result.held_out + training.order_reason)
            if "train" not in self.functions or result.stop_reason == "interrupted":
                return result
            system = result.fis
        elif "generate" in self.functions:
            rows = training if training.weights is None else training[training.weights > 0]
            system = call("generate", rows, seed=seed, **self._generate_options(np.shape(training.X)[1]))
        assert system is not None
        rules, most = rule_count(system), self.settings.get("max_rules")
        if most is not None and rules > most:
            raise SettingsError(
                f"the other settings give {counted(rules, 'rule')}, but at most {most} are allowed",
                advice="raise {max_rules}, leave it out, or ask for fewer rules",
            )
        options = self._given(TRAINING_SETTINGS)
        return call("train", training, validation, system, seed=seed, progress=progress, **options)

    def _generate_options(self, inputs: int) -> dict[str, Any]:
        """The options for `generate`. Where they leave the number of rules open, `max_rules` bounds it."""
        options, most = self._given(STRUCTURE_SETTINGS), self.settings.get("max_rules")
        if most is not None and most > 1 and options.get("generate") == "fcm":
            options.setdefault("clusters", most)
        elif most is not None and most < 2**inputs and options.keys() <= {"consequent"}:
            options |= {"clusters": most} if most > 1 else {"terms": 1}
        implied = next((method for method, own in OPTIONS.items() if own.keys() & options.keys()), "grid")
        options["method"] = options.pop("generate", implied)
        return options


def rule_count(system: System) -> int:
    return sum(len(member.rules) for member in system.systems)


def split_off_test(rows: Subset, share: float, seed: int) -> tuple[Subset, Subset, str]:
    """The training rows, a share of test rows, and how those were chosen, in words."""
    from fistool.learning.cross_validation import holdout
    from fistool.training.sample import Sample

    task = "classification" if rows.has_labels else "regression"
    with warnings.catch_warnings(action="ignore"):  # training will give the same warnings
        data = Sample.new(
            rows.X, rows.y, least=_LEAST_TRAINING_ROWS + 1, categorical=True, task=task, groups=rows.groups
        )
    held = holdout(data, ordered=rows.ordered, seed=seed)
    if not held.units.any():
        raise DataError("every row is the same, so none can be held out for a test")
    kept, tested = held.split(share)
    # A system can answer for an empty cell only if it has met one in that column, so such rows are trained on.
    is_new = np.zeros(len(tested), dtype=bool)
    for at, codes in data.categories.items():
        if MISSING in codes and codes[MISSING] not in data.inputs[at, kept]:
            is_new |= data.inputs[at, tested] == codes[MISSING]
    if is_new.all():
        raise DataError("every test row has a gap where no training row has one", advice="leave it out of {inputs}")
    if is_new.any():
        warn(f"{counted(int(is_new.sum()), 'test row')} had a gap where no other row has one, and went to training")
        kept, tested = np.append(kept, tested[is_new]), tested[~is_new]
    if len(kept) < _LEAST_TRAINING_ROWS:
        raise DataError(f"the test leaves {counted(len(kept), 'row')} to train on", advice="give a smaller {test}")
    training = rows[kept]
    if training.groups is not None and not np.ptp(training.groups):
        training = replace(training, groups=None)  # cross-validation by groups needs at least two
    return training, rows[tested], f"held out {held.description}{rows.order_reason}"


def warn_if_same_rows(training: Subset, other: Subset, source: str, advice: str = "") -> None:
    """Warn if the validation or test rows from this source are the training rows."""
    if training.positions is not None:
        training = training[np.argsort(training.positions)]
    if np.array_equal(training.X, other.X) and np.array_equal(training.y, other.y):
        warn(f"{source}: these are the training rows again, so they check nothing", advice=advice)


class Columns(NamedTuple):
    """The columns of a table that are in use, counted from 1."""

    inputs: tuple[int, ...]
    targets: tuple[int, ...]

    @classmethod
    def select(cls, table: "Table", *choice: Any, **options: Any) -> "Columns":
        """The columns that `Table.dataset` would take. The arguments are those of `dataset_columns`."""
        from fistool.data.tables.selection import dataset_columns

        inputs, targets = dataset_columns(table, *choice, **options)
        return cls(tuple(at + 1 for at in inputs), tuple(at + 1 for at in targets))

    @classmethod
    def named(cls, table: "Table", names: Names) -> "Columns":
        """The columns that have these names. All must be there."""
        try:
            return cls(*(tuple(at + 1 for at in require_columns(side, table.names)) for side in names))
        except DataError as error:
            raise table.error(error.message, advice=CHOOSE_COLUMNS) from None

    def names(self, table: "Table") -> Names:
        return Names([table.names[at - 1] for at in self.inputs], [table.names[at - 1] for at in self.targets])


def names_of(system: System) -> Names:
    names = variables_of(system)
    return Names(names.input_names, names.output_names)


def joined(names: Names) -> list[str]:
    return [*names.input_names, *names.output_names]


def are_real(names: Names) -> bool:
    """Whether someone chose any of the names, which are otherwise placeholders such as input1."""
    return not all(map(is_placeholder, joined(names)))


def checking_columns(
    table: "Table", training: "Table", columns: Columns, system: System | None, inputs: Any = None, target: Any = None
) -> Columns:
    """The columns of a validation or test table that hold what `columns` hold in the training table.

    They are matched by the training columns' names, else by the system's, else by position. `inputs` and `target` are
    the user's choice of columns for both tables, which counts where the names do not match.
    """
    names = columns.names(training)
    ours, spellings = joined(names), [names] if training.has_header else []
    if system is not None and are_real(variables := names_of(system)):
        # With different units after them, two headings can match a variable's name, and yet not each other.
        is_named_alike = find_columns(joined(variables), ours) == list(range(len(ours)))
        if is_named_alike or not (training.has_header and are_real(names)):
            spellings.append(variables)
    if table.has_header and spellings:
        for spelling in spellings:
            with suppress(DataError):
                return Columns.select(table, *Columns.named(table, spelling), labels=True)
        found = Columns.select(table, inputs, target, spellings[-1], labels=True)
        theirs = joined(found.names(table))
        if any(name != other and other in ours for name, other in zip(ours, theirs, strict=True)):
            raise table.error(f"expected the columns {listing(ours)}, found {listing(theirs)}: choose them by name")
        return found
    if table.used == training.used:
        return Columns.select(table, *columns, labels=True)
    positions = [*columns.inputs, *columns.targets]
    if inputs or target or positions == sorted(positions):
        return Columns.select(table, inputs, target, names, labels=True)
    raise table.error(f"cannot tell which columns hold {listing(ours)}", advice=CHOOSE_COLUMNS)
