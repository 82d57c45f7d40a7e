"""What a rule says of one variable, and how a .fis file writes that as one number, such as -2.05."""

from functools import lru_cache
from typing import NamedTuple

from fistool.errors import ModelError, excerpt
from fistool.limits import MAX_FIS_LINES
from fistool.model.values import finite_numbers


class Clause(NamedTuple):
    """A term's degree, raised to `power`, and then taken from 1 if `negated`."""

    term: int  # from 0
    negated: bool = False
    power: float = 1.0


Clauses = tuple[Clause | None, ...]

HEDGES = {"somewhat": 0.5, "very": 2.0, "extremely": 3.0, "very very": 4.0}

#: The powers that an index can hold.
POWERS = frozenset(tenths / 10 for tenths in range(1, 100))


@lru_cache(maxsize=2**17)
def clause(index: float) -> Clause | None:
    """The clause for a file's index: k is the k-th term, -k is NOT, and 0 is none.

    Octave's k.dd is the k-th term with the power dd / 10.
    """
    if index == 0:
        return None
    if not 1 <= abs(index) <= MAX_FIS_LINES or index != round(index, 2):  # a term takes a line of its file
        raise ModelError(f"rule: expected a term's number (or k.dd for a hedge), found {excerpt(index)}")
    number, hedge = divmod(round(abs(index) * 100), 100)
    return Clause(number - 1, index < 0, hedge / 10 or 1.0)


@lru_cache(maxsize=2**17)
def index(given: Clause | None) -> float:
    """The inverse of `clause`. The index is an int unless it holds a hedge."""
    if given is None:
        return 0
    number: float = given.term + 1
    if given.power != 1:
        number = round(number + given.power / 10, 2)
    return -number if given.negated else number


@lru_cache(maxsize=2**17)
def index_text(given: Clause | None) -> str:
    return str(index(given))


@lru_cache(maxsize=2**17)
def clause_in(text: str) -> Clause | None:
    """The inverse of `index_text`."""
    return clause(*finite_numbers([text], "rule"))
