"""`fistool train` and `fistool learn`: making a system from a table."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

import fistool
from fistool import workflow
from fistool.cli import as_flag, common
from fistool.data.categories import input_categories
from fistool.data.columns import distinct, variables_of
from fistool.data.rows import as_rows
from fistool.display import Facts, as_text
from fistool.engine.batch import evaluate_rows
from fistool.engine.options import Options
from fistool.errors import DataError, Option, counted, excerpt, listing, warn
from fistool.formats.files import suffixes_for
from fistool.learning import DEFAULT_MAX_RULES, OPTIONS
from fistool.learning.readable import learner
from fistool.model import FIS, Array, System
from fistool.model.shapes import CONSEQUENTS
from fistool.model.system import require_system
from fistool.scoring.score import LABELS, Scores, main_scores, shown
from fistool.scoring.tables import format_for, write_table
from fistool.training import METHODS
from fistool.training.baseline import Baseline
from fistool.training.result import TrainingResult, margin, parameter_count, rows_for
from fistool.training.sample import Sample, rms
from fistool.training.space.symmetry import lost_symmetry
from fistool.workflow import Columns, Subset, Workflow

#: The rows by their part, which is "training", "validation" or "test".
Parts = dict[str, Subset]

_USUAL_COVERAGE = 0.9


def _listed(convert: Callable[[str], Any]) -> Any:
    """The callback for an option that takes one value or several."""
    expected = "one value, or several with commas between"
    return common.parsed_by(lambda text: [convert(word) for word in text.replace(",", " ").split()], expected)


def _share_or_file(_: click.Context, __: click.Parameter, text: str | None) -> float | str | None:
    try:
        return common.share(text or "")
    except ValueError:
        return text


def _terms(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    """One count or list of words for every input, or one for each column that is named."""

    def parse(text: str) -> int | list[str]:
        return int(text) if text.strip().isdecimal() else [word.strip() for word in text.split(",")]

    pairs = [text.rpartition("=") for text in texts]
    if all(sign for _, sign, _ in pairs):
        return {name: parse(text) for name, _, text in pairs} or None
    if len(texts) > 1:
        raise click.BadParameter("give it once for every input, or as COLUMN=TERMS each time")
    return parse(texts[0])


def _class_weight(text: str) -> str | dict[str, float]:
    pairs = (part.rpartition("=") for part in text.split(","))
    return text if text == "balanced" else {name.strip(): float(weight) for name, _, weight in pairs}


_test_options = common.combined(
    click.option(
        "--test",
        metavar="SHARE|FILE",
        callback=_share_or_file,
        help="Rows that are only scored: a share, such as 30%, or a file.",
    ),
    common.held_out_options,
)

_structure_options = common.combined(
    click.option("--generate", type=click.Choice(list(OPTIONS)), help="Build the rules this way, as MATLAB does."),
    click.option("--terms", metavar="N[,N...]", callback=_listed(int), help="Grid: terms per input.  [default: 2]"),
    click.option("--shape", metavar="NAME[,...]", callback=_listed(str), help="Grid: their shape.  [default: gbellmf]"),
    click.option(
        "--radius", metavar="R[,R...]", callback=_listed(float), help="Subtractive: a cluster's reach.  [default: 0.5]"
    ),
    click.option("--clusters", type=int, help="FCM: how many rules."),
    click.option("--consequent", type=click.Choice(CONSEQUENTS), help="What a rule concludes.  [default: linear]"),
)

_tuning_options = common.combined(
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


@click.command("train")
@click.argument("data")
@common.system_output_option
@click.option("--fis", metavar="MODEL", help="Tune this system or tree.")
@click.option("--validation", metavar="FILE", help="Rows that choose the best epoch, laid out like DATA.")
@click.option("--validation-sheet", metavar="NAME", help="Their sheet, in that workbook or else in DATA.")
@click.option("--validation-matrix", metavar="NAME", help="Their variable, in that MAT-file or else in DATA.")
@_test_options
@click.option(
    "--coverage",
    metavar="SHARE",
    callback=common.as_share,
    help="What the prediction interval should hold.  [default: 90%]",
)
@click.option(
    "--max-rules", type=int, help=f"The most rules.  [default: {DEFAULT_MAX_RULES} where fistool chooses them]"
)
@_structure_options
@_tuning_options
@click.option(
    "--seed", default=0, show_default=True, help="For the held-out rows, FCM's start, the searches and lm's restarts."
)
@click.option("--history", metavar="FILE", type=Path, help="Write each epoch's errors there, as CSV.")
@click.option("--predictions", metavar="FILE", type=Path, help="Write each row's answer and interval there, as CSV.")
@common.data_options
@common.model_options
@common.json_option
def train_command(data: str, **options: Any) -> None:
    """Tune any system, or build a Sugeno one, on DATA, a table whose last column is the target.

    With no --fis and no structure options, fistool chooses a small rule base on held-out rows, and then tunes it if
    you give options such as --epochs. Ctrl-C keeps the best system so far. Without -o, the .fis goes to standard
    output and the summary to standard error. A target of text gets a classifier, as from `fistool learn`.

    \b
    Examples:
      fistool train data.csv -o model.fis
      fistool train data.csv --test 30% --group subject -o model.fis
      fistool train data.txt --fis start.fis --validation check.txt -o model.fis
      fistool train rig.mat --matrix trn --validation-matrix chk -o model.fis
      fistool train data.txt --terms 5 --consequent constant --method hybrid --epochs 40 -o model.fis
    """
    start = _read_start(data, options)
    if options["predictions"]:
        format_for(options["predictions"])  # refuses an unknown suffix
    try:
        steps = Workflow(common.pick(options, *common.typed(workflow.SETTINGS)), start)
        parts, test_source = _read_parts(data, start, steps.functions[0], steps.takes_classes, options)
        if parts["training"].has_labels or (start and steps.takes_classes):
            _classify(steps, parts, test_source, options)
        else:
            _regress(steps, parts, test_source, options)
    except workflow.SettingsError as error:
        raise click.UsageError(error.worded(as_flag)) from None


@click.command("learn")
@click.argument("data")
@common.system_output_option
@click.option("--max-rules", default=learner.DEFAULT_MAX_RULES, show_default=True, help="The most rules.")
@click.option(
    "--max-conditions", default=learner.DEFAULT_MAX_CONDITIONS, show_default=True, help="The most in one rule."
)
@click.option(
    "--terms",
    multiple=True,
    metavar="[COLUMN=]TERMS",
    callback=_terms,
    help="A count, or words from low to high: 5 or age=young,old.  [default: 3 or 5]",
)
@click.option("--fis", metavar="MODEL", help="Keep this system's variables and methods, and learn only its rules.")
@click.option(
    "--consequent",
    type=click.Choice(learner.CONSEQUENTS),
    default="words",
    show_default=True,
    help="What a rule says of a number.",
)
@common.task_option
@click.option(
    "--class-weight",
    metavar="balanced|CLASS=WEIGHT,...",
    callback=common.parsed_by(_class_weight, "balanced, or weights such as Yes=5,No=1"),
    help="How much each class's rows count.  [default: all alike]",
)
@_test_options
@click.option("--seed", default=0, show_default=True, help="For the test rows, and the rows searched in a large table.")
@common.data_options
@common.model_options
@common.json_option
def learn_command(data: str, **options: Any) -> None:
    """Learn a few short rules, in plain words, from DATA, a table whose last column is the target.

    The target may be numbers or classes, and columns of text are inputs as they stand. Each rule is listed with the
    rows that it covers and how right it is on them. Without -o, the .fis goes to standard output and the list to
    standard error. Ctrl-C keeps the best rules so far.

    \b
    Examples:
      fistool learn heart.csv --test 30% -o rules.fis
      fistool learn cars.xlsx --target mpg --max-rules 6 --terms weight=light,heavy -o mpg.fis
      fistool learn log.csv --fis controller.fis -o controller2.fis
    """
    if options["fis"] and options["terms"]:
        raise click.UsageError("--fis gives the terms, so --terms has nothing to choose")
    if start := _read_start(data, options):
        require_system(start)
    parts, test_source = _read_parts(data, start, "learn", options["task"] != "regression", options)
    settings = common.pick(
        options, "max_rules", "max_conditions", "terms", "consequent", "task", "class_weight", "seed"
    )
    _report_rules(workflow.call("learn", parts["training"], None, start, **settings), parts, test_source, options)


def _read_start(data: str, options: common.OptionValues) -> FIS | None:
    """The system of --fis, if there is one, after making sure that the result can be written."""
    test_file = options["test"] if isinstance(options["test"], str) else None
    common.require_outputs(options, [data, options.get("validation"), test_file], options["fis"])
    start, output = common.read_model(options["fis"], options) if options["fis"] else None, options["output"]
    suffixes = suffixes_for(start)
    if output and output.suffix.lower() not in ("", *suffixes):
        advice = "from that, `fistool eval` makes predictions and `fistool convert` makes code"
        raise click.UsageError(f"this command writes a {suffixes[0]} file, not {output.suffix}; {advice}")
    if output and start:
        common.require_format(start, output)
    return start


def _read_parts(
    path: str, start: System | None, function: str, labels: bool, options: common.OptionValues
) -> tuple[Parts, str]:
    """The rows for this `function` by their part, and where the test rows come from. With `labels`, y may be text."""
    test, validation = options["test"], options.get("validation")
    own = {name: options.get(f"validation_{name}") for name in ("sheet", "matrix")}
    if validation is None and any(own.values()):
        validation = path
    chooses_rules = function in ("fit", "learn") and not start
    holds_out = isinstance(test, float) or (function == "fit" and not validation)
    if not holds_out and (given := common.typed(["group", "hold_out"])):
        flag = as_flag(Option(given[0]))
        raise click.UsageError(f"{flag} says which rows to hold out, but here none are: add --test 30%")
    variables = variables_of(start) if start else None
    table = common.open_table(path, options, variables)
    rows = common.table_rows(table, options, variables, holds_out, labels=labels, categories=chooses_rules)

    def read_other(other: str, place: common.OptionValues, advice: str) -> Subset:
        """The same columns of another table, which is read with the same options but for its sheet or matrix."""
        with warnings.catch_warnings(action="ignore"):  # the training rows have given them
            choice = options["inputs"], options["target"]
            columns = Columns.select(table, *choice, variables, True, chooses_rules, options["group"])
        is_alike = Path(other).suffix.lower() == Path(path).suffix.lower()
        place = {name: place.get(name) or (options[name] if is_alike else None) for name in own}
        found = common.open_table(other, {**options, **place}, variables or columns.names(table))
        inputs, targets = workflow.checking_columns(found, table, columns, start, *choice)
        reading = {"inputs": inputs, "target": targets, "drop_missing": options["drop_missing"]}
        takes_text = chooses_rules or bool(input_categories(start))
        others = common.table_rows(found, reading, labels=rows.has_labels, categories=takes_text)
        if not len(others):
            raise DataError(f"{other}: no row is left")
        workflow.warn_if_same_rows(rows, others, other, advice)
        return others

    parts, test_source = {"training": rows}, ""
    if validation:
        advice = "give the others as a file of their own, or with {validation_sheet} or {validation_matrix}"
        parts["validation"] = read_other(validation, own, advice)
    if isinstance(test, float):
        parts["training"], parts["test"], test_source = workflow.split_off_test(rows, test, options["seed"])
    elif test:
        parts["test"], test_source = read_other(test, {}, "to hold some of them out, give {test:30%}"), f"from {test}"
    if validation:  # the groups have served for the test, and `fit` holds out no more
        parts["training"] = replace(parts["training"], groups=None)
    return parts, test_source


def _saved(result: Any, options: common.OptionValues) -> Any:
    """Save the result, with a new system named after its file, and return it."""
    if options["output"] and not options["fis"]:
        result = replace(result, fis=result.fis.replace(name=" ".join(options["output"].stem.split())))
    common.save(result, options)
    return result


def _classify(steps: Workflow, parts: Parts, test_source: str, options: common.OptionValues) -> None:
    """Learn rules for a target of classes. The validation and test rows are only scored."""
    if unused := common.typed(["coverage", "predictions", *([] if "test" in parts else ["group", "hold_out"])]):
        advice = "`fistool learn --help` lists what has"
        raise click.UsageError(f"{as_flag(Option(unused[0]))} has no part in learning rules for classes; {advice}")
    _report_rules(steps.learn_classes(parts["training"], options["seed"]), parts, test_source, options)


def _test_rows(parts: Parts, source: str) -> str:
    return f"{len(parts['test']):,} {source}; {len(parts['training']):,} were trained on"


def _test_baseline(parts: Parts) -> Baseline:
    """The errors on the test rows of the training rows' mean and line."""
    training, test = parts["training"], parts["test"]
    with warnings.catch_warnings(action="ignore"):  # the system has given them
        fitted = Sample.new(training.X, training.y, training.input_names, categorical=True)
        return Baseline.of(fitted, Sample.matching(fitted, test.X, test.y, "test data", takes_unseen=True), "test")


def _report_rules(
    result: "fistool.LearningResult", parts: Parts, test_source: str, options: common.OptionValues
) -> None:
    """Save the result of `learn`, and print its rules and its scores on any validation and test rows."""
    result, scored = _saved(result, options), {part: rows for part, rows in parts.items() if part != "training"}
    scores = {part: fistool.score(result.fis, rows.X[:, result.columns], rows.y[:, 0]) for part, rows in scored.items()}
    if isinstance(tested := scores.get("test"), Scores):
        scores["test"] = replace(tested, baseline=_test_baseline(parts))
    source = Facts([("test rows", _test_rows(parts, test_source))]) if test_source else ""
    summary = as_text([str(result), source, *(f"On the {part} rows:\n{score}" for part, score in scores.items())])
    facts: dict[str, Any] = {"inputs": result.fis.input_names, "targets": result.fis.output_names}
    shown_fields = "left_out", "accuracy", "balanced_accuracy", "train_rmse", "stop_reason"
    facts |= {name: getattr(result, name) for name in shown_fields} | {"baseline": vars(result.baseline)}
    if scores:
        facts["scores"] = {part: score.to_dict() for part, score in scores.items()}
    facts["rules"] = [rule._asdict() for rule in result.rules]
    common.announce(result.fis, summary, facts, options)
    common.finish(result)


def _regress(steps: Workflow, parts: Parts, test_source: str, options: common.OptionValues) -> None:
    """Train a system for targets of numbers, and report its scores on each part of the rows."""
    training = parts["training"]
    if options["coverage"] and len(parts) == 1 and "train" in steps.functions:
        raise click.UsageError("--coverage needs errors on rows that were not trained on: add --test 30%")
    result = _saved(steps.run(training, parts.get("validation"), options["seed"]), options)
    if steps.start:
        result = replace(result, symmetry=lost_symmetry(steps.start, result.fis, "--symmetric"))
    answers = {part: _answers(result.fis, rows, warns=part == "test") for part, rows in parts.items()}
    errors = {part: (answers[part] - rows.y).T for part, rows in parts.items()}
    interval_source, intervals = _intervals(result, errors, options["coverage"])
    names = distinct(result.fis.output_names)
    facts = {
        "inputs": training.input_names or result.fis.input_names,
        "targets": training.output_names or result.fis.output_names,
        "rules": workflow.rule_count(result.fis),
        "parameters": parameter_count(result.fis),
        **{name: value for name, value in vars(result).items() if name not in ("fis", "history", "held_out_errors")},
        "test_rmse": rms(errors["test"]) if "test" in parts else None,
        "baseline": vars(result.baseline),
        "test_baseline": vars(_test_baseline(parts)) if "test" in parts else None,
        "test_rows": test_source or None,
        "rows": {part: len(rows) for part, rows in parts.items()},
        "scores": {
            part: dict(zip(names, map(main_scores, rows.y.T, answers[part].T), strict=True))
            for part, rows in parts.items()
        },
        "intervals": intervals,
        "epochs": len(result.history),
        "history": [dict(zip(result.history.columns, row, strict=True)) for row in result.history.rows()],
    }
    if options["predictions"]:
        _write_predictions(options["predictions"], parts, answers, facts)
    common.announce(result.fis, _summary(result, parts, facts, interval_source), facts, options)
    common.finish(result)


def _answers(system: System, rows: Subset, warns: bool) -> Array:
    answers, row_counts = evaluate_rows(system, as_rows(system, rows.X, takes_unseen=True), Options())
    if warns:
        row_counts.warn(Options(out_of_range="ignore"), "these are the test rows, and are scored as answered")
    return answers


def _intervals(result: TrainingResult, errors: dict[str, Array], asked: float | None) -> tuple[str, dict[str, Any]]:
    """Which rows' errors set the prediction intervals, and each output's interval. `errors` are (outputs, rows)."""
    # The test rows come last, since rows that set a margin cannot also show how well it holds.
    sources = {"held-out": np.array(result.held_out_errors)} if result.held_out_errors else {}
    sources |= {part: own for part, own in errors.items() if part != "training"}
    if not sources:
        return "", {}
    source, coverage, intervals = next(iter(sources)), asked or _USUAL_COVERAGE, {}
    for at, name in enumerate(distinct(result.fis.output_names)):
        reach, within = margin(sources[source][at], coverage), math.nan
        if math.isinf(reach):
            if asked:
                warn(f"an interval of {100 * asked:g}% needs {counted(rows_for(asked), f'{source} row')}")
            return "", {}
        if "test" in errors and source != "test":
            within = float(np.mean(np.abs(errors["test"][at]) <= reach))
        intervals[name] = {"coverage": coverage, "margin": reach, "test_coverage": within}
    return source, intervals


def _summary(result: TrainingResult, parts: Parts, facts: dict[str, Any], interval_source: str) -> str:
    """The result's own summary, with the columns before it and the scores and intervals after it."""

    def of_output(name: str, text: str) -> str:
        return f"{excerpt(name)}: {text}" if len(result.fis.outputs) > 1 else text

    lines = [("inputs", listing(facts["inputs"])), ("target", listing(facts["targets"])), *result.facts().items()]
    if facts["test_rows"]:
        lines.append(("test rows", _test_rows(parts, facts["test_rows"])))
    for part in "training", "test":
        for name, scores in facts["scores"].get(part, {}).items():
            text = ", ".join(f"{LABELS[score]} {shown(score, value)}" for score, value in scores.items())
            lines.append((f"{part} scores", of_output(name, text)))
    if facts["test_baseline"]:
        lines += Baseline(**facts["test_baseline"]).facts(result.fis.output_names).items()
    for name, interval in facts["intervals"].items():
        text = f"+/- {interval['margin']:.4g}, from the {interval_source} rows"
        if not math.isnan(interval["test_coverage"]):
            text += f"; it holds {interval['test_coverage']:.0%} of the test rows"
        lines.append((f"{100 * interval['coverage']:g}% interval", of_output(name, text)))
    return as_text([Facts(lines)])


def _write_predictions(path: Path, parts: Parts, answers: dict[str, Array], facts: dict[str, Any]) -> None:
    """Write each row with its part, its targets, the answers and their intervals, in the file's order."""
    import pandas as pd  # slow to import

    margins = np.array([interval["margin"] for interval in facts["intervals"].values()])
    offsets: dict[str, Any] = {"predicted": 0}
    if len(margins):
        offsets |= {"low": -margins, "high": margins}
    given = distinct([*facts["inputs"], *facts["targets"]])
    added = [f"{name}_{end}" for end in offsets for name in facts["targets"]]
    *added, row_column, part_column = distinct([*added, "row", "part"], given)
    frames = []
    for part, rows in parts.items():
        cells = np.hstack([rows.X, rows.y, *(answers[part] + offset for offset in offsets.values())])
        frame = pd.DataFrame(cells, pd.Index(rows.positions + 1, name=row_column), given + added).infer_objects()
        frames.append(frame.assign(**{part_column: part}).sort_index())
    write_table(pd.concat(frames), path, digits=15)
