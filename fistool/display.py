"""How systems, results and scores show themselves: as aligned text in a terminal, and as HTML in a notebook.

A page is a list of blocks, each of which is a paragraph (a plain string), `Facts` or a `TextTable`.
"""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import NamedTuple

_LABEL_WIDTH = 16
_WIDEST_LABEL = 30
#: A notebook shows this many facts under one heading, since a system can have a million rules.
_NOTEBOOK_FACTS = 50
_LEFT = ' style="text-align:left"'


class Facts(NamedTuple):
    """Pairs of a label and a text, one pair on each line. Under a heading they are indented."""

    pairs: Collection[tuple[str, str]]
    heading: str = ""


class TextTable(NamedTuple):
    """A table of texts whose first row is the header. The columns at the positions `left` align to the left."""

    rows: Sequence[Sequence[str]]
    left: Collection[int] = (0,)


Block = str | Facts | TextTable


class Displayable:
    """Gives a class that defines `_page` its text for `print` and its HTML for a notebook."""

    def _page(self) -> list[Block]:
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self._page())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html(self._page())


def printable(text: str) -> str:
    """The text with a space for each character that is invisible, ends a line or reverses the direction of writing."""
    return "".join(character if character.isprintable() else " " for character in text).rstrip()


def padded(table: TextTable) -> list[list[str]]:
    """The cells, each filled with spaces to the width of its column."""
    widths = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    return [
        [cell.ljust(widths[at]) if at in table.left else cell.rjust(widths[at]) for at, cell in enumerate(row)]
        for row in table.rows
    ]


def as_text(page: Iterable[Block]) -> str:
    """The blocks with an empty line between them. Empty paragraphs are left out."""
    return "\n\n".join("\n".join(_text_lines(block)) for block in page if block)


def _text_lines(block: Block) -> list[str]:
    if isinstance(block, str):
        return [block]
    if isinstance(block, TextTable):
        rows = [[printable(cell) for cell in row] for row in block.rows]
        return ["  ".join(row).rstrip() for row in padded(TextTable(rows, block.left))]
    width = min(_WIDEST_LABEL, max((len(label) for label, _ in block.pairs), default=0))
    if block.heading:
        return [block.heading, *(f"  {label:<{width}} {text}" for label, text in block.pairs)]
    return [f"{label:<{max(width, _LABEL_WIDTH)}} {text}" for label, text in block.pairs]


def as_html(page: Iterable[Block]) -> str:
    """The blocks as paragraphs and tables, in which every text is escaped."""
    return "\n".join(_html(block) for block in page if block)


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{'<br>'.join(map(escape, block.splitlines()))}</p>"
    if isinstance(block, TextTable):
        header, *body = block.rows
        rows = [_html_row(header, "th", block.left), *(_html_row(row, "td", block.left) for row in body)]
    else:
        pairs = list(block.pairs)
        if (hidden := len(pairs) - _NOTEBOOK_FACTS) > 0:
            pairs[_NOTEBOOK_FACTS:] = [("...", f"{hidden:,} more; print() shows all")]
        rows = [f"<tr><th>{escape(label)}</th><td{_LEFT}>{escape(text)}</td></tr>" for label, text in pairs]
        if block.heading:
            rows.insert(0, f'<tr><th colspan="2"{_LEFT}>{escape(block.heading)}</th></tr>')
    return "\n".join(["<table>", *rows, "</table>"])


def _html_row(cells: Sequence[str], tag: str, left: Collection[int]) -> str:
    marked = (f"<{tag}{_LEFT if at in left else ''}>{escape(cell)}</{tag}>" for at, cell in enumerate(cells))
    return f"<tr>{''.join(marked)}</tr>"
