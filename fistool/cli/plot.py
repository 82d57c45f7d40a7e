"""`fistool plot`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fistool import plot
from fistool.cli import common
from fistool.data.columns import variables_of
from fistool.errors import FistoolError
from fistool.formats.text_files import replacing
from fistool.limits import MAX_PICTURE_PIXELS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VECTOR_FORMATS = ("svg", "pdf", "eps")
_FORMATS = ("png", *_VECTOR_FORMATS, "jpg", "jpeg", "tif", "tiff")
#: Each kind of plot, with the options that only some kinds take.
_KINDS = {
    "terms": {"before"},
    "surface": {"x", "y", "z", "points"},
    "contour": {"x", "y", "z", "points"},
    "curve": {"x", "z", "points"},
    "rules": {"top"},
    "structure": set(),
    "data": {"z", "target", "inputs", "drop_missing", *common.TABLE_SETTINGS},
}


def _figure(fis: Any, kind: str, words: tuple[str, ...], options: dict[str, Any]) -> "Figure":
    member = None if options["member"] is None else common.member_position(fis, options["member"])
    if kind == "rules":
        row = common.one_row(fis, words) if words else None
        return plot.rules(fis, row, top=options["top"], member=None if member is None else member + 1)
    fis = fis if member is None else fis.systems[member]
    names = {"x": fis.input_names, "y": fis.input_names, "z": fis.output_names}
    axes: dict[str, Any] = {
        axis: common.name_or_number(options[axis], names[axis]) for axis in names if options[axis] is not None
    }
    output = axes.pop("z", 1)
    if kind == "terms":
        before = options["before"] and common.read_model(options["before"], {"encoding": options["encoding"]})
        if before and member is not None and len(before.systems) > 1:
            before = before.systems[common.member_position(before, fis.name)]
        return plot.terms(
            fis,
            [common.name_or_number(word, fis.input_names + fis.output_names) for word in words] or None,
            before=before,
        )
    if kind == "structure":
        if words:
            raise click.UsageError(f"structure takes nothing more, found {words[0]!r}")
        return plot.structure(fis)
    if kind == "data":
        if len(words) != 1:
            raise click.UsageError("expected one table after 'data', as in: fistool plot model.fis data rows.csv")
        data = common.table_rows(common.open_table(words[0], options, variables_of(fis)), options, variables_of(fis))
        return plot.predictions(fis, data.X, data.y, output=output)
    held = {at + 1: value for at, value in common.named_values(fis, words).items()}
    points = {} if options["points"] is None else {"points": options["points"]}
    return getattr(plot, kind)(fis, output=output, at=held, **axes, **points)


def _show() -> None:
    import matplotlib.pyplot as plt

    if plt.gcf().canvas.required_interactive_framework is None:
        raise click.UsageError("no window can be opened here: name a file, as in -o plot.png")
    plt.show()


def _picture(figure: "Figure", form: str, dpi: int) -> bytes:
    import matplotlib

    width, height = (round(inches * dpi) for inches in figure.get_size_inches())
    if form not in _VECTOR_FORMATS and width * height > MAX_PICTURE_PIXELS:
        cause = f"the picture would be {width:,} by {height:,} pixels, past the limit of {MAX_PICTURE_PIXELS:,} in all"
        raise FistoolError(cause, advice="give a smaller {dpi}, or write a .pdf or .svg file")
    picture = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # journals refuse the default, Type 3
        figure.savefig(picture, format=form, dpi=dpi)
    return picture.getvalue()


@click.command("plot", context_settings=common.TAKES_NEGATIVE_NUMBERS)
@click.argument("model")
@click.argument("kind", metavar="KIND", type=click.Choice(list(_KINDS), case_sensitive=False))
@click.argument("words", nargs=-1, metavar="[MORE]...")
@click.option("-o", "--output", "path", metavar="FILE", help="A .png, .svg or .pdf, or - for PNG.  [default: a window]")
@click.option("-x", metavar="INPUT", help="The input along the first axis, by name or number.")
@click.option("-y", metavar="INPUT", help="The input along the second axis.")
@click.option("-z", metavar="OUTPUT", help="Which output to draw.  [default: the first]")
@click.option("--points", type=int, help="How many values of each input are tried.")
@click.option("--before", metavar="MODEL", help="The system before training, drawn dashed.")
@click.option("--top", default=25, show_default=True, help="With more rules than this, show the strongest.")
@click.option("--member", metavar="NAME", help="Which member of a tree to draw, by name or number.")
@click.option("--dpi", default=200, show_default=True, type=click.IntRange(30, 1200), help="Pixels per inch.")
@common.data_options
@common.model_options
def plot_command(model: str, kind: str, words: tuple[str, ...], path: str | None, dpi: int, **options: Any) -> None:
    """Draw MODEL. KIND, and what may follow it:

    \b
      terms [VARIABLE]...        membership functions
      surface [NAME=VALUE]...    an output over two inputs, with the others held (by default mid-range)
      contour [NAME=VALUE]...    the same from above
      curve [NAME=VALUE]...      an output over one input
      rules [NAME=VALUE]...      the rule viewer for one row
      structure                  the five ANFIS layers, or a tree's wiring
      data TABLE                 the data against the output

    \b
    Examples:
      fistool plot tipper.fis surface -o surface.png
      fistool plot tipper.fis rules service=2 food=7 -o rules.pdf
      fistool plot tipper.fis curve -x food service=8 -o curve.svg
      fistool plot trained.fis terms --before start.fis -o terms.png
      fistool plot plant.fistree terms --member valve -o valve.png
    """
    common.refuse_unknown_options(words)
    if foreign := common.typed(sorted(set().union(*_KINDS.values()) - _KINDS[kind])):
        dashes = "-" if len(foreign[0]) == 1 else "--"
        raise click.UsageError(f"{kind} does not take {dashes}{foreign[0].replace('_', '-')}")
    form = "png" if path in (None, "-") else Path(path).suffix.lower().removeprefix(".")
    if form not in _FORMATS:
        raise click.UsageError(f"-o: expected a name that ends in one of .{', .'.join(_FORMATS)}, found {path!r}")
    fis = common.read_model(model, options)

    import matplotlib.pyplot as plt  # slow to import, so not before the arguments are known to be good

    if path:
        plt.switch_backend("agg")
    figure = _figure(fis, kind, words, options)
    try:
        if path is None:
            return _show()
        picture = _picture(figure, form, dpi)
    finally:
        plt.close(figure)
    if path == "-":
        sys.stdout.buffer.write(picture)
    else:
        with replacing(path) as stream:
            stream.write(picture)
