"""The rows that `fistool train` learns from, checks by and is tested on."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from fistool.cli.held_out import Rows, read_rows, share_in
from fistool.data.categories import coded_inputs, input_categories, output_classes
from fistool.data.columns import spelled
from fistool.errors import DataError, counted, listing, warn
from fistool.learning.cross_validation import holdout
from fistool.model import System
from fistool.training.sample import new_sample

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
    from fistool.data.tables.dataset import checking_names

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
        sample = new_sample(X, y, None, None, _LEAST_TRAINING_ROWS + 1)
    held = holdout(sample, rows.groups, rows.ordered, seed)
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
