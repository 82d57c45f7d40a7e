"""Numbers as people type them into a field."""

import math
import re
from collections.abc import Sequence

from fistool.errors import FistoolError, counted, excerpt

_may_be_thousands = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}").fullmatch


def _number(word: str, has_decimal_comma: bool) -> float:
    if _may_be_thousands(word):
        whole, decimal = word.replace(",", ""), word.replace(",", ".")
        raise FistoolError(f"{word} can be read in two ways: write {whole} or {decimal}")
    try:
        value = float(word.replace(",", ".") if has_decimal_comma else word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        advice = ": write a decimal as 7.5, and put spaces between numbers" if "," in word else ""
        raise FistoolError(f"expected a number, found {excerpt(word)}{advice}")
    return value


def numbers(text: str, count: int | None = None) -> list[float]:
    """Read 1 2 3, [1 2 3] or 1, 2, 3. The `count` that is expected tells the range 0,100 from the decimal 2,5."""
    words = re.sub(r";|,\s|,$", " ", text.strip().strip("[]()").replace("−", "-")).split()
    if len(words) == 1 and count and words[0].count(",") + 1 == count:
        words = words[0].split(",")
    return [_number(word, has_decimal_comma=len(words) == count) for word in words]


def number(text: str) -> float:
    values = numbers(text, 1)
    if len(values) != 1:
        raise FistoolError(f"expected one number, found {counted(len(values), 'number') if values else 'none'}")
    return values[0]


def shown(values: Sequence[float]) -> str:
    return "  ".join(f"{value:.7g}" for value in values)


def retyped(text: str, values: Sequence[float]) -> list[float]:
    """The numbers that were typed over these values. One that was left as shown keeps its hidden digits."""
    typed = numbers(text, len(values))
    if len(typed) != len(values):
        return typed
    return [old if new == float(shown([old])) else new for new, old in zip(typed, values, strict=True)]
