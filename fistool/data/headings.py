"""A column's heading as the name of a variable."""

from fistool.model.values import UNPRINTABLE


def one_line(heading: str) -> str:
    """A spreadsheet's heading may hold line breaks, which a variable's name cannot."""
    return " ".join(UNPRINTABLE.sub(" ", heading).split()) if UNPRINTABLE.search(heading) else heading
