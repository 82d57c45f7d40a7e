"""`fistool eval`."""

import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click
import numpy as np

from fistool.cli import common
from fistool.data.categories import class_positions, input_categories, output_classes
from fistool.data.columns import bare_name, distinct, variables_of
from fistool.data.rows import Rows
from fistool.engine.batch import Block, RowCounts, RowError, for_each_block, pipeline_for
from fistool.engine.options import Options
from fistool.errors import DataError, FistoolError, counted
from fistool.formats.text_files import replacing
from fistool.model import Array, System
from fistool.model.values import number_text

if TYPE_CHECKING:
    from fistool.data.tables import Table, TableReader

#: NAME=VALUE, or a row in one word as MATLAB has it: [1 2] or 1,2.
_is_values = re.compile(r".*=.*|\[.*\]|[-+.0-9]+(?:[,; ]+[-+.0-9]+)+").fullmatch
_FORMS = {".json": "json", ".tsv": "tsv", ".xlsx": "xlsx"}
_CONDITIONS = ("missing", "out_of_range", "no_rule")
#: The text of --flags, by a code that has a bit for each condition.
_FLAGS = [" ".join(name for bit, name in enumerate(_CONDITIONS) if code >> bit & 1) or "ok" for code in range(8)]


class _Answers:
    """Computes the columns that are added to the rows, and counts the rows that are out of range or fire no rule."""

    def __init__(self, fis: System, options: Options, interval: bool, flags: bool) -> None:
        pipeline_for(fis, options.samples)  # a system that cannot run is refused before any data are read
        self.fis, self.options, self.interval, self.flags = fis, options, interval, flags
        ends = ("", "_left", "_right") if interval else ("",)
        self.names = [name + end for name in fis.output_names for end in ends]
        if flags:
            self.names.append("flags")
        self.row_counts = RowCounts()

    def columns(self, inputs: Array) -> list[Any]:
        """Each column as numbers, or as some texts with each row's position among them."""
        ends = 3 if self.interval else 1
        numbers, flags = np.empty((len(self.fis.outputs), ends, len(inputs))), np.zeros(len(inputs), dtype=int)

        def store(span: slice, block: Block) -> None:
            numbers[:, 0, span] = block.middles
            if self.interval:
                numbers[:, 1:, span] = block.values.swapaxes(0, 1)
            for bit, mask in enumerate((block.missing, block.outside, block.unfired)):
                if self.flags and mask is not None:
                    flags[span] += mask.any(axis=0) * 2**bit

        self.row_counts = self.row_counts.plus(for_each_block(self.fis, Rows(self.fis, inputs), self.options, store))
        columns: list[Any] = [column for output in numbers for column in output]
        for output, classes in output_classes(self.fis).items():
            columns[output * ends] = [*classes, None], class_positions(columns[output * ends], classes)
        return [*columns, (_FLAGS, flags)] if self.flags else columns


def _write_row(answers: _Answers, words: Sequence[str], stream: BinaryIO, form: str) -> None:
    row = np.array([common.one_row(answers.fis, words)])
    try:
        columns = answers.columns(row)
    except RowError as error:
        raise DataError(error.cause) from None
    named: dict[str, Any] = {}
    for name, column in zip(distinct(answers.names), columns, strict=True):
        if isinstance(column, tuple):
            texts, positions = column
            named[name] = texts[positions[0]] or math.nan
        else:
            named[name] = float(column[0])
    if form == "xlsx":
        from fistool.data.tables.writing import WorkbookWriter

        writer = WorkbookWriter(stream, [], list(named))
        writer.append(list(named.values()))
        writer.close()
        return
    lines = (f"{name} = {each if isinstance(each, str) else number_text(each)}" for name, each in named.items())
    stream.write((common.json_text(named) if form == "json" else "\n".join(lines)).encode() + b"\n")


def _header(table: "Table", inputs: Mapping[int, str], added: Sequence[str], form: str) -> list[str]:
    """The names of the answer's columns. In a table with no header, those at the `inputs` take the inputs' names."""
    names = list(table.header or distinct([inputs.get(at, name) for at, name in enumerate(table.names)]))
    if table.header and form == "json":  # its keys must differ
        names = distinct(table.names)
    # Beside TIP or "tip (%)", a new column called tip would pass for the data when the answer is read again.
    keys = [name.casefold() for name in added]
    free = distinct(keys, [each.casefold() for name in names for each in (name, bare_name(name))])
    return names + [name + label.removeprefix(key) for name, key, label in zip(added, keys, free, strict=True)]


def _write_table(
    answers: _Answers, reader: "TableReader", inputs: str | None, stream: BinaryIO, form: str, is_file: bool
) -> str | None:
    """Write the answer, and return the decimal mark that the inputs had."""
    from fistool.data.tables.selection import input_columns, input_values
    from fistool.data.tables.writing import ResultWriter, WorkbookWriter

    tables = iter(reader)
    first = next(tables)
    columns = input_columns(first, variables_of(answers.fis), inputs)
    names = _header(first, dict(zip(columns, answers.fis.input_names, strict=True)), answers.names, form)
    categories = input_categories(answers.fis)
    plain = [at for at in range(len(columns)) if at not in categories]
    numeric = [columns[at] for at in plain]
    writer = (
        WorkbookWriter(stream, numeric, names) if form == "xlsx" else ResultWriter(stream, form, first, numeric, names)
    )
    notation = first.notation
    # Each block is written on another thread, while the next one is read and evaluated.
    with ThreadPoolExecutor(1) as thread:
        writing = None
        for block in chain([first], tables):
            table = block.using(numeric, notation)
            notation, values = table.notation, input_values(table, columns, categories, answers.fis.input_names)
            try:
                results = answers.columns(values)
            except RowError as error:
                raise table.error(error.cause, error.row) from None
            if writing:
                writing.result()
            writing = thread.submit(writer.write, table, values[:, plain] if categories else values, results)
        assert writing
        writing.result()
    writer.close(is_file)
    return notation.decimal


def _is_table(fis: System, words: Sequence[str]) -> bool:
    """Whether the words after the system are a file's name, and not the values of one row."""
    if not words:
        return False
    with suppress(ValueError):
        float(words[0])
        return False
    exists = len(words[0]) < 250 and Path(words[0]).exists()
    if exists and len(words) > 1 and "=" not in words[0] and Path(words[0]).suffix:
        raise click.UsageError(f"expected one table, found {words[1]!r} after it; -o names a file for the answer")
    is_category = len(fis.inputs) == 1 and words[0] in input_categories(fis).get(0, ())
    return len(words) == 1 and (exists or not (is_category or _is_values(words[0])))


def _is_same_file(stream: BinaryIO, path: str) -> bool:
    """Whether writing to `path` would replace the file that is being read."""
    try:
        return path != "-" and os.path.samestat(os.fstat(stream.fileno()), Path(path).stat())
    except OSError:
        return False


def _damage(reader: "TableReader", form: str, decimal: str | None, added: Sequence[str]) -> str | None:
    """What would become of a text file that the answer replaced, besides gaining columns."""
    origin = reader.origin
    if origin.separator != {"csv": ",", "tsv": "\t"}.get(form) or decimal == "," or origin.is_transposed:
        return "get another layout, separator or decimal mark"
    # Of the code pages that are guessed, only cp932 has letters with two spellings, of which it writes one.
    if origin.code_page and (origin.code_page == "cp932" or not "".join(added).isascii()):
        return f"be rewritten on the guess that it is in {origin.code_page}, which --encoding settles"
    return f"lose the {counted(reader.left_out, 'row')} left out" if reader.left_out else None


def _evaluate_file(
    answers: _Answers, path: str, output: str, stream: BinaryIO, form: str, options: common.OptionValues
) -> None:
    from fistool.data.tables import Settings, TableReader  # one row must not wait for Arrow

    with nullcontext(common.standard_input()) if path == "-" else Path(path).open("rb") as source:
        reader = TableReader(source, Settings(**common.table_settings(options, answers.fis)))
        in_place = _is_same_file(source, output)
        if in_place and not reader.origin.is_text:
            raise FistoolError(f"{output} is not a text file, and would lose all but this table: give -o another name")
        is_file = output != "-" and stream.readable() and stream.seekable()
        decimal = _write_table(answers, reader, options["inputs"], stream, form, is_file)
        if in_place and (damage := _damage(reader, form, decimal, answers.names)):
            raise FistoolError(f"{output} would {damage}, so it is unchanged: give -o another name")


@click.command("eval", context_settings=common.TAKES_NEGATIVE_NUMBERS)
@click.argument("model")
@click.argument("values", nargs=-1, metavar="(NAME=VALUE... | TABLE)")
@click.option("-o", "--output", default="-", metavar="FILE", help="Write here, all at once; it may be TABLE itself.")
@common.json_option
@click.option("--flags", is_flag=True, help="Add a column that says missing, out_of_range, no_rule or ok.")
@click.option("--interval", is_flag=True, help="Add the two ends of a type-2 system's interval.")
@common.evaluation_options
@click.option("--threads", type=click.IntRange(1), metavar="COUNT", help="The most threads to evaluate on.")
@common.table_options
@common.model_options
def eval_command(
    model: str, values: tuple[str, ...], output: str, as_json: bool, flags: bool, interval: bool, **options: Any
) -> None:
    """Compute MODEL's outputs for one row, or for each row of TABLE: text, a workbook or a MAT-file.

    Columns match inputs by name. The answer is the table with the outputs added on the right: as CSV, or as the
    .tsv, .json or .xlsx file that -o names. An input of categories takes their names, and an output of classes
    gives the class's name.

    \b
    Examples:
      fistool eval tipper.fis service=2 food=1
      fistool eval tipper.fis rows.csv -o tips.csv
      fistool eval tipper.fis visits.xlsx --sheet May --inputs waiter,kitchen --flags
      cat rows.txt | fistool eval tipper.fis - --json
    """
    common.refuse_unknown_options(values)
    form = "json" if as_json else _FORMS.get(Path(output).suffix.lower(), "csv")
    if form != "xlsx":
        common.require_text_name(output)
    fis = common.read_model(model, options)
    if "-" not in (model, output) and Path(output).exists() and Path(output).samefile(model):
        raise FistoolError(f"{output} holds the system, and would be replaced: give -o another name")
    chosen = Options(**common.pick(options, *common.EVALUATION_SETTINGS, "threads"))
    answers = _Answers(fis, chosen, interval, flags)
    with nullcontext(sys.stdout.buffer) if output == "-" else replacing(output) as stream:
        if _is_table(fis, values):
            _evaluate_file(answers, values[0], output, stream, form, options)
        elif given := common.typed(["inputs", *common.TABLE_SETTINGS]):
            raise click.UsageError(f"--{given[0]} is for a table; give one row as NAME=VALUE words")
        else:
            _write_row(answers, values, stream, form)
        stream.flush()
    answers.row_counts.warn(chosen, "the flags tell which" if flags else "--flags tells which")
