"""A system's answers as the page shows them."""

from collections.abc import Iterable

from fistool.engine.explanation import Explanation
from fistool.errors import listing
from fistool.model import System
from fistool.plot.views import value_text


def answer_texts(system: System, values: Iterable[float]) -> list[str]:
    """Each output's number, or the name of its class."""
    return [value_text(variable, value, 6) for variable, value in zip(system.outputs, values, strict=True)]


def idle_note(explanations: Iterable[Explanation]) -> str:
    """Which outputs no rule gives a value, if any."""
    idle = [own for each in explanations for at, own in enumerate(each.fis.outputs) if not each.shares[:, at].any()]
    fallback = "the middle of its range" if all(each.default is None for each in idle) else "its default"
    names = listing((each.name for each in idle), 4)
    return f"No rule gives {names} a value here, so it is {fallback}." if idle else ""
