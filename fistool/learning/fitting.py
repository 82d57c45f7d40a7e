"""`fit`: choose the rule base as well as its parameters. docs/fit.md gives the method and its equations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fistool.data.categories import coded_inputs
from fistool.data.frames import require_paired
from fistool.errors import FistoolError, require_count
from fistool.learning.assembly import with_ranges
from fistool.learning.categorical import SpacedCodes
from fistool.learning.defaults import DEFAULT_MAX_RULES
from fistool.learning.holdout import Holdout, date_order, holdout
from fistool.learning.judging import Judge
from fistool.learning.search import Search
from fistool.learning.taming import tamed
from fistool.model import FIS
from fistool.training.loop import Callback, run
from fistool.training.result import TrainingResult
from fistool.training.row_sums import serial_blas
from fistool.training.training_data import Sample, rms
from fistool.training.user_data import new_sample, validation_for


def fit(
    X: Any,
    y: Any,
    *,
    max_rules: int = DEFAULT_MAX_RULES,
    groups: Any = None,
    ordered: bool | None = None,
    validation: tuple[Any, Any] | None = None,
    seed: int = 0,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | str | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> TrainingResult[FIS]:
    """A Sugeno system of up to `max_rules` rules for rows X and targets y. Ctrl-C keeps the best so far.

    It starts from one rule, which is ridge regression, tries several families of rule base, and keeps what predicts
    held-out rows best. Each system that it tries is an epoch of the history, with the held-out error as its
    `validation_rmse`. Columns of text, Booleans or categories are taken as they are.

    groups: a label for each row, such as its subject or specimen. Rows with one label are held out together.
    ordered: True if the rows are in time order, so that later rows are held out; False to hold them out at random, by
        `seed`. By default they count as ordered if X has an index of sorted dates, or if they overlap, as those of
        `lagged` do.
    validation: (X, y) to judge by, in place of held-out rows.
    progress, callback: as for `train`.
    """
    require_count("max_rules", max_rules, 1)
    require_count("seed", seed, 0)
    if groups is not None and validation is not None:
        raise FistoolError("groups says which rows to hold out, but with validation none are: give one of the two")
    numbers, known = coded_inputs(X, input_names)
    sample = new_sample(numbers, y, input_names, output_names, least=3)
    require_paired({"X": X, "y": y, "groups": groups})
    codes = SpacedCodes(sample, known) if known else None
    if codes:
        sample = codes.sample
        if isinstance(validation, tuple | list) and len(validation) == 2:
            validation = codes.coded(validation[0]), validation[1]
    checking = validation_for(sample, validation)
    held = holdout(sample, groups, ordered, seed, date_order(X)) if checking is None else checking
    with serial_blas(), np.errstate(all="ignore"):
        result = _searched(sample, held, int(max_rules), seed, progress, callback)
    return codes.finished(result, held) if codes else result


def _searched(
    sample: Sample, held: Holdout | Sample, max_rules: int, seed: int, progress: bool | None, callback: Callback | None
) -> TrainingResult[FIS]:
    judge = Judge(sample, held, seed)
    search = Search(judge, max_rules, seed)
    start = search.linear._replace(score=math.inf)
    state = run(search.steps(), start, search.most_steps, progress=progress, callback=callback)
    fis, errors, refit = state.best.model
    if state.stop_reason not in ("interrupted", "callback"):
        try:
            fis = tamed(refit() if refit else fis, judge.line, sample, seed)
            state.stop_reason = search.stop_reason()
        except KeyboardInterrupt:
            state.stop_reason = "interrupted"
    return state.result(
        with_ranges(fis, sample),
        sample,
        held if isinstance(held, Sample) else None,
        held_out_rmse=rms(errors),
        baseline_rmse=search.linear.validation_rmse,
        held_out="the validation rows" if isinstance(held, Sample) else held.description,
        held_out_errors=tuple(map(tuple, errors.tolist())),
    )
