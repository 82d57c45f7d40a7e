"""How answers show themselves, as aligned text in a terminal and as HTML in a notebook, and how long work does.

A page is a list of blocks, each of which is a paragraph (a plain string), `Facts`, a `TextTable` or a `Section`.
"""

import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from html import escape
from textwrap import indent
from typing import Any, NamedTuple, Self

_LABEL_WIDTH = 16
_WIDEST_LABEL = 30
#: A prompt and a notebook show only the ends of a longer table, since a system can have a million rules.
_MOST_ROWS, _FIRST_ROWS, _LAST_ROWS = 50, 20, 5
_LEFT = ' style="text-align:left"'
#: In seconds: how long work lasts before it gets a bar, and how often the bar is drawn.
_BAR_DELAY, _BAR_INTERVAL = 2.0, 0.2
_BAR = "{l_bar}{bar}| {n:,}/{total:,} {unit}s [{elapsed}<{remaining}{postfix}]"
_is_within_work = ContextVar("is_within_work", default=False)


class Facts(NamedTuple):
    """Pairs of a label and a text, one pair on each line. Under a heading they are indented."""

    pairs: Collection[tuple[str, str]]
    heading: str = ""


class TextTable(NamedTuple):
    """A table of texts whose first row is the header. The columns at the positions `left` align to the left."""

    rows: Sequence[Sequence[str]]
    left: Collection[int] = (0,)
    heading: str = ""


class Section(NamedTuple):
    """Blocks that are indented under a heading."""

    heading: str
    blocks: Sequence["Block"]


Block = str | Facts | TextTable | Section


class Displayable:
    """Gives a class that defines `_page` its text for `print`, and shorter forms for a prompt and a notebook."""

    def _page(self) -> list[Block]:
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self._page())

    def __repr__(self) -> str:
        return as_text(_shortened(self._page()))

    def _repr_html_(self) -> str:
        # These classes keep Jupyter from setting the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(_shortened(self._page()))}</div>'


def _shortened(page: Iterable[Block]) -> Iterator[Block]:
    """The blocks without the middle rows of long tables."""
    for block in page:
        if isinstance(block, Section):
            yield block._replace(blocks=list(_shortened(block.blocks)))
        elif isinstance(block, Facts) and len(block.pairs) > _MOST_ROWS:
            yield block._replace(pairs=_ends(list(block.pairs)))
            yield _left_out(len(block.pairs))
        elif isinstance(block, TextTable) and len(body := block.rows[1:]) > _MOST_ROWS:
            yield block._replace(rows=[block.rows[0], *_ends(body)])
            yield _left_out(len(body))
        else:
            yield block


def _ends(rows: Sequence[Sequence[str]]) -> list[Any]:
    return [*rows[:_FIRST_ROWS], ["..."] * len(rows[0]), *rows[-_LAST_ROWS:]]


def _left_out(count: int) -> str:
    return f"{count - _FIRST_ROWS - _LAST_ROWS:,} rows are left out; print() shows all {count:,}"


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
    if isinstance(block, Section):
        return [block.heading, indent(as_text(block.blocks), "  ")]
    if isinstance(block, TextTable):
        rows = [[printable(cell) for cell in row] for row in block.rows]
        lines = ["  ".join(row).rstrip() for row in padded(TextTable(rows, block.left))]
        return [block.heading, *lines] if block.heading else lines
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
    if isinstance(block, Section):
        return (
            f'<p><strong>{escape(block.heading)}</strong></p><div style="margin-left:2em">{as_html(block.blocks)}</div>'
        )
    if isinstance(block, TextTable):
        header, *body = block.rows
        rows = [_html_row(header, "th", block.left), *(_html_row(row, "td", block.left) for row in body)]
    else:
        rows = [f"<tr><th>{escape(label)}</th><td{_LEFT}>{escape(text)}</td></tr>" for label, text in block.pairs]
    if block.heading:
        width = len(block.rows[0]) if isinstance(block, TextTable) else 2
        rows.insert(0, f'<tr><th colspan="{width}"{_LEFT}>{escape(block.heading)}</th></tr>')
    return "\n".join(["<table>", *rows, "</table>"])


def _html_row(cells: Sequence[str], tag: str, left: Collection[int]) -> str:
    marked = (f"<{tag}{_LEFT if at in left else ''}>{escape(cell)}</{tag}>" for at, cell in enumerate(cells))
    return f"<tr>{''.join(marked)}</tr>"


class Progress:
    """How far some work has come. Within `with`, a thread draws it as a bar, whose clock runs during a long step too.

    is_wanted: with None, the bar is for work that lasts, and only where a person is waiting for it.
    """

    def __init__(self, is_wanted: bool | None, unit: str = "epoch", total: int | None = None) -> None:
        self._is_wanted, self._unit = is_wanted, unit
        self._painter: threading.Thread | None = None
        self.done, self.total, self.note = 0, total, ""

    def __enter__(self) -> Self:
        if _is_watched() if self._is_wanted is None else self._is_wanted:
            from tqdm import tqdm  # slow to import

            self._ended = threading.Event()
            self._painter = threading.Thread(target=self._paint, args=[tqdm], daemon=True)
            self._painter.start()
        self._token = _is_within_work.set(True)
        return self

    def __exit__(self, *_: object) -> None:
        _is_within_work.reset(self._token)
        self.erase()

    def __iter__(self) -> Iterator[int]:
        """Count up to the total, as `range` does."""
        with self:
            for done in range(self.total or 0):
                self.done = done
                yield done

    def erase(self) -> None:
        """End the bar, so that a message can have its line."""
        if self._painter:
            self._ended.set()
            self._painter.join()

    def _paint(self, tqdm: Any) -> None:
        delay = 0 if self._is_wanted else _BAR_DELAY
        if delay and self._ended.wait(delay):
            return
        # A notebook shows standard error in red, as it does a failure.
        stream = sys.stdout if _is_notebook() else sys.stderr
        with tqdm(unit=self._unit, file=stream, leave=False, bar_format="working") as bar:
            bar.start_t -= delay
            while True:
                bar.n, bar.total, bar.bar_format = self.done, self.total, _BAR if self.total else "working, {elapsed}"
                bar.set_postfix_str(self.note)
                if self._ended.wait(_BAR_INTERVAL):
                    return


def _is_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def _is_watched() -> bool:
    """Whether this is a terminal or a notebook, and the work is no part of other work, in a worker or otherwise."""
    from multiprocessing import parent_process  # slow to import

    if _is_within_work.get() or parent_process() or threading.current_thread() is not threading.main_thread():
        return False
    return _is_notebook() or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
