"""The options that `evaluate`, `compile` and `export` share."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from fistool import limits
from fistool.errors import FistoolError, excerpt, require_choice, require_count, require_number
from fistool.model import System
from fistool.model.values import number_text

OutOfRange = Literal["warn", "ignore", "clip", "error"]
NoRule = Literal["midpoint", "nan", "error"] | float
OUT_OF_RANGE_CHOICES, NO_RULE_CHOICES = get_args(OutOfRange), get_args(get_args(NoRule)[0])


@dataclass(frozen=True)
class Options:
    out_of_range: OutOfRange = "warn"
    no_rule: NoRule = "midpoint"
    samples: int | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        require_choice("out_of_range", self.out_of_range, OUT_OF_RANGE_CHOICES)
        if isinstance(self.no_rule, str | bool) or not isinstance(self.no_rule, Real):
            require_choice("no_rule (unless it is a number)", self.no_rule, NO_RULE_CHOICES)
        elif isinstance(self.no_rule, int):
            require_number("no_rule", self.no_rule, -math.inf)
        if self.threads is not None:
            require_count("threads", self.threads)
        require_samples(self.samples)

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "Options":
        for name in keywords:
            require_choice("option", name, cls.__dataclass_fields__)
        return cls(**keywords)

    def fallback_text(self, system: System) -> str:
        """What an output is where no rule gives it a value."""
        if self.no_rule != "midpoint":
            return "NaN" if isinstance(self.no_rule, str) else number_text(self.no_rule)
        has_default = any(each.default is not None for fis in system.systems for each in fis.outputs)
        return "its default, or else the midpoint of its range" if has_default else "the midpoint of its range"


def require_samples(samples: object) -> None:
    if samples is not None and not (isinstance(samples, int | np.integer) and 2 <= samples <= limits.MAX_SAMPLES):
        raise FistoolError(
            f"samples: expected a whole number from 2 to {limits.MAX_SAMPLES:,}, found {excerpt(samples)}"
        )
