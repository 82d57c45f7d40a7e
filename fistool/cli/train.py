"""`fistool train`."""

import dataclasses
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import numpy as np
from click.core import ParameterSource

import fistool
from fistool.cli.common import (
    INTERRUPTED,
    Rows,
    announce,
    as_share,
    combined,
    data_options,
    held_out_options,
    json_option,
    model_options,
    read_dataset,
    read_model,
    read_rows,
    require_format,
    require_output,
    require_text_name,
    share_in,
    task_option,
    write_history,
)
from fistool.data.categories import coded_inputs, input_categories, output_classes
from fistool.data.columns import distinct, spelled
from fistool.data.rows import as_rows
from fistool.display import Facts, as_text
from fistool.engine.batch import evaluate_rows
from fistool.engine.options import Options
from fistool.errors import DataError, counted, excerpt, listing, warn
from fistool.formats.files import suffixes_for
from fistool.learning import DEFAULT_MAX_RULES, OPTIONS
from fistool.learning.cross_validation import holdout
from fistool.learning.readable import learner
from fistool.learning.readable.result import LearningResult
from fistool.model import FIS, Array, System
from fistool.model.shapes import CONSEQUENTS
from fistool.model.system import require_system
from fistool.scoring.score import LABELS, main_scores, shown
from fistool.scoring.tables import format_for, write_table
from fistool.training import MATLAB_METHODS, METHODS
from fistool.training.result import Epoch, TrainingResult, margin, parameter_count, rows_for
from fistool.training.sample import Sample, rms
from fistool.training.space.symmetry import lost_symmetry

if TYPE_CHECKING:
    from fistool.data.tables import TableArrays


# The options of `fistool train` that build and tune rules, and which of them go together.


_STRUCTURE = ("generate", "consequent", *(name for options in OPTIONS.values() for name in options))
_STEPS = ("step_size", "step_increase", "step_decrease")
_TUNING = ("method", "epochs", "error_goal", *_STEPS, "freeze", "symmetric", "rules", "population")


def _listed(convert: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    """The callback for an option that takes one value or several."""

    def parse(_: click.Context, __: click.Parameter, text: str | None) -> list[Any] | None:
        try:
            return None if text is None else [convert(word) for word in text.replace(",", " ").split()]
        except ValueError:
            raise click.BadParameter(f"expected one value, or several with commas between, found {text!r}") from None

    return parse


structure_options = combined(
    click.option("--generate", type=click.Choice(list(OPTIONS)), help="Build the rules this way, as MATLAB does."),
    click.option("--terms", metavar="N[,N...]", callback=_listed(int), help="Grid: terms per input.  [default: 2]"),
    click.option("--shape", metavar="NAME[,...]", callback=_listed(str), help="Grid: their shape.  [default: gbellmf]"),
    click.option(
        "--radius", metavar="R[,R...]", callback=_listed(float), help="Subtractive: a cluster's reach.  [default: 0.5]"
    ),
    click.option("--clusters", type=int, help="FCM: how many rules."),
    click.option("--consequent", type=click.Choice(CONSEQUENTS), help="What a rule concludes.  [default: linear]"),
)

tuning_options = combined(
    click.option(
        "--method",
        type=click.Choice(list(METHODS)),
        help="cmaes, pso and ga search; hybrid and backprop are MATLAB's.  [default: lm if it can, else cmaes]",
    ),
    click.option(
        "--epochs", type=int, help="The most epochs.  [default: 200 for lm and cmaes, 100 for pso and ga, else 10]"
    ),
    click.option("--error-goal", type=float, help="Stop at this training RMSE."),
    click.option("--step-size", type=float, help="MATLAB's methods: the first step.  [default: 0.01]"),
    click.option("--step-increase", type=float, help="Its rate of growth.  [default: 1.1]"),
    click.option("--step-decrease", type=float, help="Its rate of decay.  [default: 0.9]"),
    click.option(
        "--freeze", multiple=True, metavar="WHAT", help="Keep premises, consequents or VARIABLE[.TERM[.PARAMETER]]."
    ),
    click.option("--symmetric", is_flag=True, help="Keep a controller odd about the middle of its ranges."),
    click.option("--rules", is_flag=True, help="Also search the rules' conclusions and weights."),
    click.option("--population", type=int, help="The searches: candidates in a generation."),
)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given_options(start: System | None, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that the user typed: those that build rules, and those that tune them. Refuses any that clash."""
    source = click.get_current_context().get_parameter_source
    given = [name for name in options if source(name) is ParameterSource.COMMANDLINE]
    structure, settings = ({name: options[name] for name in given if name in group} for group in (_STRUCTURE, _TUNING))
    if start and structure:
        raise click.UsageError(f"--fis gives the rules, so {flag(next(iter(structure)))} has nothing to build")
    if "max_rules" in given and (start or structure or settings):
        other = "--fis" if start else flag(next(iter(structure | settings)))
        raise click.UsageError(
            f"--max-rules bounds the rule base that fistool chooses itself; it does not go with {other}"
        )
    if settings and not (start or structure or settings.get("method", "lm") != "lm"):
        raise click.UsageError(
            f"{flag(next(iter(settings)))} is for training given rules: add --fis MODEL or a structure such as"
            " --terms 3, or leave it out, and fistool chooses the rules and the epochs"
        )
    if (steps := [name for name in settings if name in _STEPS]) and settings.get("method") not in MATLAB_METHODS:
        raise click.UsageError(
            f"{flag(steps[0])} is for --method hybrid or backprop; the others choose their own steps"
        )
    if start:
        from fistool.training.train import method_for  # SciPy is slow to import

        method_for(start, options["method"], options["symmetric"], options["rules"])
    return structure, settings


# The rows that `fistool train` learns from, checks by and is tested on.


_LEAST_TRAINING_ROWS = 3


class Parts(NamedTuple):
    """The rows, by the part that they play."""

    training: Rows
    validation: Rows | None
    test: Rows | None
    #: Where the test rows come from, in words.
    test_source: str


def _other_rows(path: str, rows: Rows, start: System | None, options: dict[str, Any], advice: str) -> Rows:
    """The same columns of another table."""
    from fistool.data.tables.selection import checking_names

    # Where columns match by name, this table need not have the groups.
    options = options | {"hold_out": "random", "group": None if rows.data.input_names else options["group"]}
    has_labels = rows.data.y.dtype == object
    takes_text = options["categories"] or bool(start and input_categories(start))
    others = read_rows(path, options, checking_names(rows.data, start and spelled(start)), has_labels, takes_text)
    in_order = rows[np.argsort(rows.places)].data
    if np.array_equal(in_order.X, others.data.X) and np.array_equal(in_order.y, others.data.y):
        warn(f"{path}: these are the training rows again, so they check nothing", advice=advice)
    ours, theirs = ([*(each.input_names or ()), *(each.target_names or ())] for each in (rows.data, others.data))
    if any(name != other and other in ours for name, other in zip(ours, theirs, strict=False)):
        raise DataError(f"{path}: expected the columns {listing(ours)}, found {listing(theirs)}: choose them by name")
    if not len(others):
        raise DataError(f"{path}: no row is left")
    return others


def _reading(path: str, data: str, options: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The options that read DATA read other files too, but for a sheet or a matrix of their `own`."""
    is_alike = Path(path).suffix.lower() == Path(data).suffix.lower()
    return options | {name: own.get(name) or (options[name] if is_alike else None) for name in ("sheet", "matrix")}


def _split(rows: Rows, share: float, seed: int) -> tuple[Rows, Rows, str]:
    """The training rows, a share of test rows, and how those were chosen, in words."""
    with warnings.catch_warnings(action="ignore"):  # training will give the same warnings
        (X, categories), y = coded_inputs(rows.data.X), rows.data.y
        y = np.unique(y, return_inverse=True)[1].reshape(y.shape) if y.dtype == object else y
        sample = Sample.new(X, y, least=_LEAST_TRAINING_ROWS + 1, groups=rows.groups)
    held = holdout(sample, ordered=rows.ordered, seed=seed)
    if not held.units.any():
        raise DataError("every row is the same, so none can be held out for a test")
    kept, tested = held.split(share)
    # No system can answer for a category that it has not met, so such rows are trained on.
    is_new = np.any([~np.isin(sample.inputs[at, tested], sample.inputs[at, kept]) for at in categories], axis=0)
    if is_new.all() and categories:
        raise DataError("every test row has a category that no training row has", advice="leave it out of {inputs}")
    if is_new.any():
        warn(f"{counted(int(is_new.sum()), 'test row')} had a category that no other row has, and went to training")
        kept, tested = np.append(kept, tested[is_new]), tested[~is_new]
    if len(kept) < _LEAST_TRAINING_ROWS:
        raise DataError(f"the test leaves {counted(len(kept), 'row')} to train on", advice="give a smaller {test}")
    training = rows[kept]
    if training.groups is not None and not np.ptp(training.groups):
        training = replace(training, groups=None)  # one group has no other to be judged by
    return training, rows[tested], f"held out {held.description}{rows.reason}"


def read_parts(data: str, start: System | None, chooses_rules: bool, options: dict[str, Any]) -> Parts:
    """`chooses_rules` says that `fit` will run, which holds out rows of its own unless it has validation rows."""
    own = {name: options[f"validation_{name}"] for name in ("sheet", "matrix")}
    validation = options["validation"] or (data if any(own.values()) else None)
    share = share_in(test, "--test") if (test := options["test"]) else None
    if [data, validation, options["fis"], test].count("-") > 1:
        raise click.UsageError("only one file can come from standard input")
    if not (share or (chooses_rules and not validation)):
        if options["group"] or options["hold_out"]:
            flag = "--group" if options["group"] else "--hold-out"
            raise click.UsageError(f"{flag} says which rows to hold out, but here none are: add --test 30%")
        options = options | {"hold_out": "random"}
    options, labels = options | {"categories": chooses_rules}, chooses_rules or bool(start and output_classes(start))
    rows, checking = read_rows(data, options, start and spelled(start), labels, chooses_rules), None
    if validation:
        advice = "give the others as a file of their own, or with {validation_sheet} or {validation_matrix}"
        checking = _other_rows(validation, rows, start, _reading(validation, data, options, own), advice)
    if share:
        training, tested, source = _split(rows, share, options["seed"])
        return Parts(training, checking, tested, source)
    if test:
        advice = "to hold some of them out, give {test:30%}"
        return Parts(
            rows, checking, _other_rows(test, rows, start, _reading(test, data, options, {}), advice), f"from {test}"
        )
    return Parts(rows, checking, None, "")


# `fistool train` on a target of classes, which is `learn`'s job.


def classify(parts: Parts, start: Any, target: Path | None, as_json: bool, options: dict[str, Any]) -> None:
    """Learn rules for the classes, and report them. The validation and test rows are only scored."""
    unused = [*given_options(start, options)[1], *(name for name in ("coverage", "predictions") if options[name])]
    unused += [name for name in ("group", "hold_out") if options[name] and not parts.test]
    if unused:
        raise click.UsageError(
            f"{flag(unused[0])} has no part in learning rules for classes; `fistool learn --help` lists what has"
        )
    settings = {"max_rules": options["max_rules"], "seed": options["seed"], "task": "classification"}
    result, scores = learnt(parts.training.data, start, settings), {}
    for part, rows in {"validation": parts.validation, "test": parts.test}.items():
        if rows is not None:
            scores[part] = fistool.score(result.fis, rows.data.X[:, result.columns], rows.data.y[:, 0])
    if options["history"]:
        write_history(options["history"], Epoch._fields, result.history)
    report_rules(result, target, as_json, bool(start), scores)


# What `fistool train` says and writes besides the system.


USUAL_COVERAGE = 0.9


class Report:
    """A result, with its scores on each part of the rows and its prediction intervals."""

    def __init__(self, result: TrainingResult, parts: Parts, coverage: float | None) -> None:
        self._result, self._test_source, self._coverage = result, parts.test_source, coverage or USUAL_COVERAGE
        named = {"training": parts.training, "validation": parts.validation, "test": parts.test}
        self._rows = {part: rows for part, rows in named.items() if rows is not None}
        self._answers: dict[str, Array] = {}
        for part, rows in self._rows.items():
            self._answers[part], row_counts = evaluate_rows(result.fis, as_rows(result.fis, rows.data.X), Options())
            if part == "test":
                row_counts.warn(Options(out_of_range="ignore"), "these are the test rows, and are scored as answered")
        self._names, data = distinct(result.fis.output_names), parts.training.data
        self._inputs = list(data.input_names or result.fis.input_names)
        self._targets = list(data.target_names or result.fis.output_names)
        # The test rows set the margins only where no others can, since they cannot then also show how well these hold.
        sources = {"held-out": np.array(result.held_out_errors)} if result.held_out_errors else {}
        sources |= {part: self._errors(part) for part in self._rows if part != "training"}
        self._source = next(iter(sources), None)
        self._margins = np.array([margin(each, self._coverage) for each in next(iter(sources.values()), ())])
        if np.isinf(self._margins).any():
            if coverage:
                warn(f"an interval of {100 * coverage:g}% needs {counted(rows_for(coverage), f'{self._source} row')}")
            self._source = None

    def _errors(self, part: str) -> Array:
        """(outputs, rows): the answers less the targets."""
        return (self._answers[part] - self._rows[part].data.y).T

    def _scores(self, part: str) -> dict[str, dict[str, float]]:
        return dict(zip(self._names, map(main_scores, self._rows[part].data.y.T, self._answers[part].T), strict=True))

    def _intervals(self) -> dict[str, dict[str, float]]:
        """For each output, the margin to either side of an answer, and the share of the test rows within it."""
        if self._source is None:
            return {}
        held = np.full(len(self._names), math.nan)
        if "test" in self._rows and self._source != "test":
            held = (np.abs(self._errors("test")) <= self._margins[:, None]).mean(axis=1)
        each = zip(self._names, self._margins.tolist(), held.tolist(), strict=True)
        return {
            name: {"coverage": self._coverage, "margin": reach, "test_coverage": share} for name, reach, share in each
        }

    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        result = self._result
        return {
            "inputs": self._inputs,
            "targets": self._targets,
            "rules": sum(len(member.rules) for member in result.fis.systems),
            "parameters": parameter_count(result.fis),
            **{
                name: value for name, value in vars(result).items() if name not in ("fis", "history", "held_out_errors")
            },
            "test_rmse": rms(self._errors("test")) if "test" in self._rows else None,
            "test_rows": self._test_source or None,
            "rows": {part: len(rows) for part, rows in self._rows.items()},
            "scores": {part: self._scores(part) for part in self._rows},
            "intervals": self._intervals(),
            "epochs": len(result.history),
            "history": [dict(zip(result.history.columns, row, strict=True)) for row in result.history.rows()],
        }

    def _lines(self) -> Iterator[tuple[str, str]]:
        def owner(name: str) -> str:
            return f"{excerpt(name)}: " if len(self._names) > 1 else ""

        if "test" in self._rows:
            total = len(self._rows["training"])
            yield "test rows", f"{len(self._rows['test']):,} {self._test_source}; {total:,} were trained on"
        for part in [part for part in self._rows if part != "validation"]:
            for name, scores in self._scores(part).items():
                words = (f"{LABELS[score]} {shown(score, value)}" for score, value in scores.items())
                yield f"{part} scores", owner(name) + ", ".join(words)
        for name, interval in self._intervals().items():
            share = interval["test_coverage"]
            held = "" if math.isnan(share) else f"; it holds {share:.0%} of the test rows"
            reach = f"+/- {interval['margin']:.4g}, from the {self._source} rows"
            yield f"{100 * self._coverage:g}% interval", owner(name) + reach + held

    def __str__(self) -> str:
        columns = [("inputs", listing(self._inputs)), ("target", listing(self._targets))]
        return as_text([Facts([*columns, *self._result.facts().items(), *self._lines()])])

    def write_predictions(self, path: Path) -> None:
        """Each row with its part, its targets, the answers and their intervals, in the file's order."""
        import pandas as pd

        ends = {"predicted": np.zeros(len(self._names))}
        ends |= {"low": -self._margins, "high": self._margins} if self._source else {}
        added = [f"{name}_{end}" for end in ends for name in self._targets]
        own = distinct([*self._inputs, *self._targets])
        *added, row, kind = distinct([*added, "row", "part"], own)
        frames = []
        for part, rows in self._rows.items():
            cells = np.hstack([rows.data.X, rows.data.y, *(self._answers[part] + end for end in ends.values())])
            frame = pd.DataFrame(cells, pd.Index(rows.places + 1, name=row), own + added).infer_objects()
            frames.append(frame.assign(**{kind: part}).sort_index())
        write_table(pd.concat(frames), path, digits=15)


def _train(parts: Parts, start: System | None, options: dict[str, Any]) -> TrainingResult:
    from fistool.learning.generation import generate_as_implied  # SciPy is slow to import

    structure, settings = given_options(start, options)
    chooses_rules = not (start or structure or settings)
    if options["coverage"] and not (chooses_rules or parts.validation or parts.test):
        raise click.UsageError("--coverage needs errors on rows that were not trained on: add --test 30%")
    rows, (X, y, input_names, target_names) = parts.training, parts.training.data
    names = {"input_names": input_names, "output_names": target_names, "seed": options["seed"]}
    checking = None if parts.validation is None else (parts.validation.data.X, parts.validation.data.y)
    if chooses_rules:
        held: dict[str, Any] = (
            {"validation": checking} if checking else {"groups": rows.groups, "ordered": rows.ordered}
        )
        result = fistool.fit(X, y, max_rules=options["max_rules"], **held, **names)
        return result if checking else dataclasses.replace(result, held_out=f"{result.held_out}{rows.reason}")
    start = start or generate_as_implied(X, y, structure, **names)
    return fistool.train(start, X, y, validation=checking, seed=options["seed"], **settings)


def _require_outputs(data: str, target: Path | None, options: dict[str, Any]) -> None:
    """Fail now, and not after the training."""
    history, predictions = options["history"], options["predictions"]
    flags: dict[Path, str] = {}
    for flag, path in {"-o": target, "--history": history, "--predictions": predictions}.items():
        if path and (first := flags.setdefault(path.resolve(), flag)) != flag:
            raise click.UsageError(f"{first} and {flag} name the same file")
        if path:
            require_output(
                path, [data, options["validation"], options["test"], None if flag == "-o" else options["fis"]]
            )
    if history:
        require_text_name(history)
    if predictions:
        format_for(predictions)


@click.command("train")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Where to write the .fis.  [default: standard output]")
@click.option("--fis", metavar="MODEL", help="Tune this system or tree.")
@click.option("--validation", metavar="FILE", help="Rows that choose the best epoch, laid out like DATA.")
@click.option("--validation-sheet", metavar="NAME", help="Their sheet, in that workbook or else in DATA.")
@click.option("--validation-matrix", metavar="NAME", help="Their variable, in that MAT-file or else in DATA.")
@click.option("--test", metavar="SHARE|FILE", help="Rows that are only scored: a share, such as 30%, or a file.")
@held_out_options
@click.option(
    "--coverage", metavar="SHARE", callback=as_share, help="What the prediction interval should hold.  [default: 90%]"
)
@click.option(
    "--max-rules", default=DEFAULT_MAX_RULES, show_default=True, help="The most rules that fistool may choose."
)
@structure_options
@tuning_options
@click.option(
    "--seed", default=0, show_default=True, help="For the held-out rows, FCM's start, the searches and lm's restarts."
)
@click.option("--history", metavar="FILE", type=Path, help="Write each epoch's errors there, as CSV.")
@click.option("--predictions", metavar="FILE", type=Path, help="Write each row's answer and interval there, as CSV.")
@data_options
@model_options
@json_option
def train_command(data: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Tune any system, or build a Sugeno one, on DATA, a table whose last column is the target.

    With no --fis and no structure options, fistool chooses a small rule base on held-out rows. Ctrl-C keeps the best
    system so far. Without -o, the .fis goes to standard output and the summary to standard error. A target of
    text gets a classifier, as from `fistool learn`.

    \b
    Examples:
      fistool train data.csv -o model.fis
      fistool train data.csv --test 30% --group subject -o model.fis
      fistool train data.txt --fis start.fis --validation check.txt -o model.fis
      fistool train rig.mat --matrix trn --validation-matrix chk -o model.fis
      fistool train data.txt --terms 5 --consequent constant --method hybrid --epochs 40 -o model.fis
    """
    target = None if output in (None, "-") else Path(output or "")
    if data == options["fis"] == "-":
        raise click.UsageError("only one file can come from standard input")
    _require_outputs(data, target, options)
    start = read_model(options["fis"], options["encoding"], options["variable"]) if options["fis"] else None
    if target and target.suffix.lower() not in ("", *(suffixes := suffixes_for(start))):
        advice = "from that, `fistool eval` makes predictions and `fistool convert` makes code"
        raise click.UsageError(f"train writes a {suffixes[0]} file, not {target.suffix}; {advice}")
    if start and target:
        require_format(start, target)

    parts = read_parts(data, start, not (any(given_options(start, options)) or start), options)
    if parts.training.data.y.dtype == object or (start and output_classes(start)):
        classify(parts, start, target, as_json, options)
        return
    result = _train(parts, start, options)
    model = result.fis if start or not target else dataclasses.replace(result.fis, name=" ".join(target.stem.split()))
    if target:
        # The format held the start. Should it not quite hold the result, a warning is better than losing the work.
        fistool.write(model, target, approximate=True)
    if options["history"]:
        write_history(options["history"], result.history.columns, result.history.rows())
    if start:
        result = dataclasses.replace(result, symmetry=lost_symmetry(start, result.fis, "--symmetric"))
    report = Report(result, parts, options["coverage"])
    if options["predictions"]:
        report.write_predictions(options["predictions"])
    announce(model, target, str(report), report.facts() if as_json else None)
    if result.stop_reason == "interrupted":
        click.get_current_context().exit(INTERRUPTED)


# `fistool learn`.


def _terms(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    """One count or list of words for every input, or one for each column that is named."""

    def wish(text: str) -> int | list[str]:
        return int(text) if text.strip().isdecimal() else [word.strip() for word in text.split(",")]

    pairs = [text.rpartition("=") for text in texts]
    if all(sign for _, sign, _ in pairs):
        return {name: wish(text) for name, _, text in pairs} or None
    if len(texts) > 1:
        raise click.BadParameter("give it once for every input, or as COLUMN=TERMS each time")
    return wish(texts[0])


def learnt(rows: "TableArrays", start: FIS | None, settings: Mapping[str, Any]) -> LearningResult:
    """`learn` on a table's rows, with the variables of `start` if there is one."""
    if rows.y.shape[1] > 1:
        found = listing(rows.target_names or range(1, rows.y.shape[1] + 1))
        raise DataError(f"rules are learnt for one target at a time, found {found}", advice="choose it with {target}")
    names: dict[str, Any] = {"input_names": rows.input_names, "output_names": rows.target_names}
    return learner.learn(rows.X, rows.y[:, 0], **{**settings, **({"terms": start} if start else names)})


def report_rules(
    result: LearningResult, target: Path | None, as_json: bool, is_named: bool, scores: Mapping[str, Any]
) -> None:
    """Write the system, and print its rules and its `scores` on other rows. Unless it `is_named`, the file names it."""
    model = result.fis if is_named or not target else result.fis.replace(name=" ".join(target.stem.split()))
    if target:
        fistool.write(model, target)
    summary = "\n\n".join([str(result), *(f"On the {part} rows:\n{score}" for part, score in scores.items())])
    facts: dict[str, Any] = {"inputs": model.input_names, "left_out": result.left_out, "targets": model.output_names}
    facts |= {name: getattr(result, name) for name in ("accuracy", "train_rmse", "stop_reason")}
    facts |= {"scores": {part: score.to_dict() for part, score in scores.items()}} if scores else {}
    facts["rules"] = [rule._asdict() for rule in result.rules]
    announce(model, target, summary, facts if as_json else None)
    if result.stop_reason == "interrupted":
        click.get_current_context().exit(INTERRUPTED)


@click.command("learn")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Where to write the .fis.  [default: standard output]")
@click.option("--max-rules", default=learner.DEFAULT_MAX_RULES, show_default=True, help="The most rules.")
@click.option(
    "--max-conditions", default=learner.DEFAULT_MAX_CONDITIONS, show_default=True, help="The most in one rule."
)
@click.option(
    "--terms",
    multiple=True,
    metavar="[COLUMN=]TERMS",
    callback=_terms,
    help="A count, or words from low to high: 5 or age=young,old.  [default: 3]",
)
@click.option("--fis", metavar="MODEL", help="Keep this system's variables and methods, and learn only its rules.")
@click.option(
    "--consequent",
    type=click.Choice(learner.CONSEQUENTS),
    default="words",
    show_default=True,
    help="What a rule says of a number.",
)
@task_option
@click.option("--seed", default=0, show_default=True, help="For the rows of a large table on which rules are sought.")
@data_options
@model_options
@json_option
def learn_command(data: str, output: str | None, fis: str | None, as_json: bool, **options: Any) -> None:
    """Learn a few short rules, in plain words, from DATA, a table whose last column is the target.

    The target may be numbers or classes, and columns of text are inputs as they stand. Each rule is listed with the
    rows that it covers and how right it is on them. Without -o, the .fis goes to standard output and the list to
    standard error. Ctrl-C keeps the best rules so far.

    \b
    Examples:
      fistool learn heart.csv -o rules.fis
      fistool learn cars.xlsx --target mpg --max-rules 6 --terms weight=light,heavy -o mpg.fis
      fistool learn log.csv --fis controller.fis -o controller2.fis
    """
    target = None if output in (None, "-") else Path(output or "")
    if data == fis == "-":
        raise click.UsageError("only one file can come from standard input")
    if fis and options["terms"]:
        raise click.UsageError("--fis gives the terms, so --terms has nothing to choose")
    if target:
        require_output(target, [data])
        if target.suffix.lower() not in ("", ".fis"):
            raise click.UsageError(f"learn writes a .fis file, not {target.suffix}; `fistool convert` makes the others")
    start = read_model(fis, options["encoding"], options["variable"]) if fis else None
    if start:
        require_system(start)
    rows = read_dataset(data, options, start, labels=options["task"] != "regression", categories=not start)
    settings = {name: options[name] for name in ("max_rules", "max_conditions", "terms", "consequent", "task", "seed")}
    report_rules(learnt(rows, start, settings), target, as_json, bool(start), {})
