"""The terms and the range that fistool gives a categorical variable, by which it knows one in a file.

Each category or class is a term that bears its name: a trapmf whose top reaches 0.001 to either side of its code.
"""

import math
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple, Protocol

from fistool.model.shapes import Params

#: Half the width of a term's flat top.
_TOP = 0.001
#: A code, which is the number that stands for a category, has no more decimals than this.
DECIMALS = 5
#: Past this, a float is too coarse to tell the two ends of a top apart.
LARGEST_CODE = 1e9
#: Codes lie at least so far apart, which leaves each term room for its sides.
CLOSEST_CODES = 0.005
#: A Mamdani output is sampled at 101 points. They hit every code if the number of steps in the range divides 100.
SAMPLED_WIDTHS = 1, 2, 4, 5, 10, 20, 25, 50, 100
#: Files hold decimal numbers, and other programs round them.
_TOLERANCE = 1e-6


class _TermLike(Protocol):
    @property
    def shape(self) -> str: ...
    @property
    def params(self) -> Params: ...


class TermLayout(NamedTuple):
    range: tuple[float, float]
    #: The parameters of each code's trapmf.
    terms: list[Params]


def code_in(term: _TermLike) -> float | None:
    """The middle of the term's top, if that is as narrow as a category's."""
    if term.shape != "trapmf" or abs(term.params[2] - term.params[1] - 2 * _TOP) > _TOLERANCE:
        return None
    return round((term.params[1] + term.params[2]) / 2, DECIMALS)


def leading_codes(terms: Sequence[_TermLike]) -> list[float]:
    """The codes of the terms, up to the first that has none."""
    return [code for code in takewhile(lambda code: code is not None, map(code_in, terms)) if code is not None]


def are_apart(codes: Sequence[float]) -> bool:
    """Whether the codes rise, with room for a term at each."""
    return all(round(second - first, DECIMALS) >= CLOSEST_CODES for first, second in pairwise(codes))


def _trapezoid(left: float, code: float, right: float) -> Params:
    return tuple(round(each, 6) for each in (left, code - _TOP, code + _TOP, right))


def input_layout(codes: Sequence[float]) -> TermLayout:
    """Terms whose degrees sum to 1 at each code, and also between two codes."""
    places = [codes[0] - 1, *codes, codes[-1] + 1]
    terms = [_trapezoid(places[at] + _TOP, code, places[at + 2] - _TOP) for at, code in enumerate(codes)]
    return TermLayout((places[1], places[max(len(codes), 2)]), terms)


def output_layout(codes: Sequence[float]) -> TermLayout | None:
    """Terms that do not overlap, on a range whose samples hit every code. None if there is no such range."""
    low, span = codes[0], round(codes[-1] - codes[0], DECIMALS)
    step = 1.0
    if span > SAMPLED_WIDTHS[-1] or not all(float(code).is_integer() for code in codes):
        step = math.gcd(*(round((code - low) * 10**DECIMALS) for code in codes)) / 10**DECIMALS
    # On a range narrower than 1, several samples could fall on one top.
    widths = [width for count in SAMPLED_WIDTHS if (width := round(count * step, DECIMALS)) >= max(span, 1)]
    if not widths:
        return None
    reach = min(step, 1) / 2
    terms = [_trapezoid(code - reach, code, code + reach) for code in codes]
    return TermLayout((low, round(low + widths[0], DECIMALS)), terms)


def has_layout(bounds: tuple[float, float], terms: Sequence[_TermLike], is_output: bool) -> bool:
    """Whether a whole variable is as fistool makes it for its codes.

    An input may have further terms after those of its categories, each of which covers several categories.
    """
    codes = leading_codes(terms)
    sets = terms[len(codes) :]
    if not codes or not are_apart(codes) or max(map(abs, codes)) > 2 * LARGEST_CODE:
        return False
    if any(code_in(term) is not None for term in sets) or (is_output and (sets or len(codes) < 2)):
        return False
    layout = output_layout(codes) if is_output else input_layout(codes)
    if layout is None:
        return False
    pairs = zip([bounds, *(term.params for term in terms)], [layout.range, *layout.terms], strict=False)
    return all(math.dist(found, expected) <= _TOLERANCE for found, expected in pairs)
