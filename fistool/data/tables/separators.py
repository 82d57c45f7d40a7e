"""Finding what separates the cells of a text file.

`csv.Sniffer` will not do, as it knows neither decimal commas nor titles above a table.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from fistool.data.tables.cells import Origin, Row
from fistool.data.tables.notation import is_meant_as_number, is_number
from fistool.errors import excerpt

#: Stands for any run of spaces and tabs.
SPACE = " "
SAMPLE_CHARACTERS = 2**16
_SAMPLE_LINES = 100
#: These seldom stand inside a cell, as commas and spaces do.
_CLEAR_SIGNS = "\t;|"


def records(lines: list[str], separator: str, strict: bool = False) -> Iterator[tuple[int, Row]]:
    """Each record, with the number of lines read so far."""
    if separator == SPACE:
        lines = [line.replace("\t", SPACE).strip(" \n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


class _Merit(NamedTuple):
    """How much of a table a separator makes. The greater is the better."""

    has_header: bool
    share_of_numbers: float


def _merit(lines: list[str], separator: str) -> _Merit | None:
    """None if this separator makes no table."""
    rows = [list(filter(None, map(str.strip, row))) for line in lines for _, row in records([line], separator)]
    numbers = [len(list(filter(is_meant_as_number, row))) for row in rows]
    data = [at for at, row in enumerate(rows) if numbers[at] and (len(row) > 1 or separator in lines[at].strip(" \n"))]
    if not data or 3 * len(data) < sum(1 for line in lines[data[0] :] if re.search("[0-9]", line)):
        return None
    width = Counter(len(rows[at]) for at in data).most_common(1)[0][0]
    first = next(at for at in data if len(rows[at]) == width)
    has_header = any(len(rows[at]) == width > 1 and not numbers[at] for at in range(max(0, first - 2), first))
    return _Merit(has_header, sum(numbers[at] / len(rows[at]) for at in data) / len(lines))


def _first_lines(text: str) -> list[str]:
    """Some that are neither empty nor comments."""
    size, lines = 0, list[str]()
    uncommented = re.sub(r"(?m)^[#%].*", "", text) if "#" in text or "%" in text else text
    for line in islice(filter(str.strip, io.StringIO(uncommented if uncommented.strip() else text)), _SAMPLE_LINES):
        if size < SAMPLE_CHARACTERS or len(lines) < 5:
            lines.append(line[:SAMPLE_CHARACTERS])
            size += len(line)
    return lines


def find_separator(text: str, decimal: str | None, origin: Origin) -> str:
    """The separator that makes the most of a table of the first lines. A single column gets the semicolon."""
    lines = _first_lines(text)
    if all(re.fullmatch(r"[-+.0-9eE \t]+;\n", line) and len(line.split()) > 1 for line in lines):
        return SPACE  # the rows of a matrix, as MATLAB ends them
    if decimal == "," and all(is_number(line.strip()) and " " not in line.strip() for line in lines[1:] or lines):
        return ";"
    sample = "".join(lines)
    present = [each for each in f"{_CLEAR_SIGNS}, " if each in sample or (each == SPACE and "\t" in sample)]
    merits = {each: merit for each in present if (merit := _merit(lines, each))}
    if not merits:  # one column, or no numbers to go by
        counts = {each: sum(each in line for line in lines) for each in f"{_CLEAR_SIGNS},"}
        return next((each for each in counts if 2 * counts[each] > len(lines)), SPACE if len(lines) == 1 else ";")
    clear = [merits[each] for each in _CLEAR_SIGNS if each in merits]
    if clear and (max(clear).has_header or not all(map(is_number, lines[-1].split()))):
        merits.pop(SPACE, None)  # its gain comes from cutting up labels and dates
    best = max(merits, key=merits.__getitem__)
    is_aligned = len({line.count("\t") for line in lines}) > 1 == len({len(line.split()) for line in lines})
    if best == "\t" and is_aligned and " " not in sample:
        return SPACE  # two tabs are no empty cell here
    body = [line.strip() for line in lines[1:]]
    if best == "," and not decimal and "," not in lines[0] and all(is_number(x) and "." not in x for x in body):
        cause = f"{excerpt(body[-1])} may be one number or two"
        raise origin.error(cause, advice="give {decimal:,} for one or {separator:,} for two")
    return best
