"""The file that `--history` names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fistool.formats.text_files import replacing


def write_history(path: Path, columns: Sequence[str], rows: Iterable[Sequence[float | None]]) -> None:
    """Write CSV with every digit, and with an empty cell for None and NaN. It spares the import of pandas."""
    cells = (["" if value is None or value != value else str(value) for value in row] for row in rows)
    with replacing(path) as stream:
        stream.write("".join(",".join(row) + "\n" for row in (columns, *cells)).encode())
