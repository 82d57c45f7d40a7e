"""What `fistool train` says and writes besides the system."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fistool.cli.train.rows import Parts
from fistool.data.columns import distinct
from fistool.data.rows import as_rows
from fistool.engine.batch import evaluate_rows
from fistool.engine.options import Options
from fistool.errors import counted, excerpt, listing, warn
from fistool.model import Array
from fistool.scoring.results import LABELS, main_scores, shown
from fistool.scoring.tables import write_table
from fistool.training.result import TrainingResult, margin, parameter_count, rows_for, summary_line
from fistool.training.sample import rms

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
        columns = [summary_line("inputs", listing(self._inputs)), summary_line("target", listing(self._targets))]
        return "\n".join([*columns, str(self._result), *(summary_line(*line) for line in self._lines())])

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
