"""What trivial models score, which every summary shows beside the system's own scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fistool.errors import excerpt
from fistool.model import Array
from fistool.training.sample import Sample, split, standardiser, summed


def by_output(errors: Sequence[float], names: Sequence[str]) -> str:
    """Each output's error, with its name if there are several."""
    if len(errors) == 1:
        return f"{errors[0]:.6g}"
    return ", ".join(f"{error:.6g} for {excerpt(name)}" for name, error in zip(names, errors, strict=True))


@dataclass(frozen=True)
class Baseline:
    """Each output's RMSE from always answering the mean, and from a straight line through all the inputs."""

    mean_rmses: tuple[float, ...]
    linear_rmses: tuple[float, ...]
    #: On which rows: "training", "validation", "held-out", "test" or "scored".
    rows: str

    @classmethod
    def of(cls, fitted: Sample, scored: Sample | None = None, rows: str = "training") -> Self:
        """The mean and the least-squares line of the `fitted` rows, on the `scored` rows or else on the same."""
        scored, mean = scored or fitted, fitted.mean(fitted.targets)[:, None]
        standard = np.delete(standardiser(fitted.inputs), list(fitted.categories), axis=0)
        codes = {at: np.array(list(own.values()))[:, None] for at, own in fitted.categories.items()}
        width = len(standard) + sum(map(len, codes.values()))

        def features(block: Sample) -> Array:
            """The inputs that are numbers, and a column of 0s and 1s for each category."""
            return np.vstack([standard @ block.columns, *(block.inputs[at] == own for at, own in codes.items())])

        def products(block: Sample) -> list[Array]:
            design = block.weighted(features(block))
            return [design @ design.T, design @ block.weighted(block.targets - mean).T]

        gram, moments = summed(products, split(fitted, width))
        slopes = np.linalg.lstsq(gram, moments, rcond=None)[0].T
        answers = np.hstack([slopes @ features(block) for block in split(scored, width)])
        return cls(scored.rmses(scored.targets - mean), scored.rmses(scored.targets - mean - answers), rows)

    def facts(self, names: Sequence[str]) -> dict[str, str]:
        where = f"on the {self.rows} rows"
        return {
            "mean baseline": f"{by_output(self.mean_rmses, names)} (the RMSE of always answering the mean, {where})",
            "linear baseline": f"{by_output(self.linear_rmses, names)} (the RMSE of a straight line, {where})",
        }


@dataclass(frozen=True)
class ClassBaseline:
    """The scores of always answering the commonest class."""

    majority: str
    accuracy: float
    balanced_accuracy: float

    @classmethod
    def from_counts(cls, names: Sequence[str], counts: np.ndarray) -> Self:
        majority = int(counts.argmax())
        return cls(names[majority], float(counts[majority] / counts.sum()), 1 / int(np.count_nonzero(counts)))

    @classmethod
    def of(cls, sample: Sample) -> Self:
        codes = sample.classes[0]
        return cls.from_counts(list(codes), np.array([sample.mean(sample.targets[0] == own) for own in codes.values()]))

    def facts(self, names: Sequence[str] = ()) -> dict[str, str]:
        scores = f"{self.accuracy:.1%} right ({self.balanced_accuracy:.1%} balanced)"
        return {"baseline": f"{scores} by always answering {excerpt(self.majority)}"}
