"""The `fistool` command. A subcommand's module is imported only when the subcommand is run."""

import atexit
import errno
import gc
import io
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

import fistool
from fistool.errors import FistoolError, FistoolWarning, Message, Option, suggestion

#: Each command's module and summary. To add a command, add a row here and a function NAME_command to that module.
_COMMANDS = {
    "info": ("inspect", "Show a system's variables, terms and rules."),
    "eval": ("eval", "Compute a system's outputs for one row or a table."),
    "explain": ("inspect", "Show which rules fire for one row, and how strongly."),
    "check": ("inspect", "Look for gaps, dead rules and what MATLAB would refuse."),
    "convert": ("convert", "Write a system in another format, as code or as a lookup table."),
    "tree": ("convert", "Wire several systems into one tree."),
    "train": ("train", "Tune any system on data, or build a Sugeno one (ANFIS)."),
    "learn": ("train", "Learn a few readable rules from a table."),
    "score": ("score", "Measure a system's errors on data, and each input's importance."),
    "simulate": ("simulate", "Close a controller's loop around a plant."),
    "tune": ("tune", "Tune a controller on a plant, or on your own simulation."),
    "compare": ("score", "Cross-validate fuzzy models and their baselines."),
    "neuron": ("neuron", "Train an ADALINE or a MADALINE."),
    "plot": ("plot", "Draw terms, surfaces, rules or the ANFIS structure."),
    "designer": ("designer", "Edit and train a system in the browser."),
}
#: What the commands are called in Python and in MATLAB, where no likeness of spelling leads to them.
_OTHER_NAMES = {
    **dict.fromkeys(["export", "write", "writefis"], "convert"),
    **dict.fromkeys(["fit", "generate", "genfis", "anfis", "tunefis"], "train"),
    **dict.fromkeys(["read", "readfis", "showrule"], "info"),
    "predict": "eval",
    "gensurf": "plot",
    "anfisedit": "designer",
}
#: The command or the option that stands for a Python call in a message's advice.
_FOR_CALLS = {
    "fistool.diagnose": "`fistool eval --flags`",
    "fistool.fit": "`fistool train` with its defaults",
    "fistool.to_sugeno": "`fistool convert --to-sugeno`",
    "print(tree)": "`fistool info`",
    "tree.member(name)": "--member",
}


def as_flag(option: Option) -> str:
    """How the command line spells an option that a message advises."""
    if option.is_call:
        return _FOR_CALLS.get(option.name, option.name)
    if option.name == "values":
        return "--set"
    if option == ("missing", "drop"):
        return "--drop-missing"
    flag = "--" + option.name.replace("_", "-")
    return flag if option.value in ("", "True") else f"{flag} {option.value}"


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message.worded(as_flag) if isinstance(message, Message) else message}", err=True)


@contextmanager
def _errors_as_messages() -> Iterator[None]:
    try:
        yield
    except FistoolError as error:
        raise click.ClickException(error.worded(as_flag)) from None
    except OSError as error:
        # Windows calls a write to a closed pipe an invalid argument.
        is_closed = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
        if error.errno == errno.EPIPE or (is_closed and not sys.stdout.isatty()):
            raise BrokenPipeError(errno.EPIPE, error.strerror) from None  # on which click ends quietly
        raise click.ClickException(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **settings: Any) -> Any:
        """On Windows, click would take any word for a pattern, and write to model1.fis when given model[1].fis.

        It does not if it is handed the words. Only ~ is expanded here; `common.matching_files` does * and ?.
        """
        atexit.register(gc.freeze)  # collecting the objects of SciPy, pandas and the like would only delay the exit
        if args is None and sys.platform == "win32":
            args = [str(Path(word).expanduser()) if word[:2] in ("~/", "~\\") else word for word in sys.argv[1:]]
        return super().main(args, *rest, **settings)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_as_messages():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            module, _ = _COMMANDS[cmd_name]
            return getattr(import_module(f"fistool.cli.{module}"), f"{cmd_name}_command")
        if not ctx.resilient_parsing:
            meant = _OTHER_NAMES.get(cmd_name.lower(), cmd_name)
            ctx.fail(f"there is no command {cmd_name!r}{suggestion(meant, _COMMANDS)}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a name may have letters that its encoding lacks
        with warnings.catch_warnings(), _errors_as_messages():
            warnings.simplefilter("always", FistoolWarning)
            warnings.showwarning = _show_warning
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(fistool.__version__, prog_name="fistool")
def main() -> None:
    """Read, evaluate, train and export MATLAB .fis fuzzy systems.

    \b
    Examples:
      fistool eval tipper.fis service=2 food=1
      fistool train data.csv -o model.fis

    A file called - is standard input. `fistool COMMAND --help` tells more.
    """
