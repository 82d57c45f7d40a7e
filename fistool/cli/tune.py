"""`fistool tune`."""

import contextlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import cloudpickle

import fistool
from fistool.cli import common
from fistool.engine.options import Options
from fistool.errors import FistoolError, excerpt, listing, suggestion
from fistool.formats.files import write_target
from fistool.formats.text_files import replacing
from fistool.model import System
from fistool.training import DEFAULT_EVALUATIONS, DEFAULT_SEARCH, MATLAB_METHODS, METHODS
from fistool.training.space.symmetry import lost_symmetry

_SEARCHES = [method for method in METHODS if method not in ("lm", *MATLAB_METHODS)]
_SEARCH_SETTINGS = ("evaluations", "method", "freeze", "symmetric", "rules", "workers", "population", "seed")


def _file_and_name(text: str) -> tuple[Path, str]:
    """FILE.py:NAME, where the file may start with a Windows drive, and the name is "cost" if it is left out."""
    file, _, name = text.rpartition(":")
    return (Path(file), name) if file and name.isidentifier() else (Path(text), "cost")


def _load(path: Path, name: str) -> Callable[[Any], float]:
    """Run the user's file as Python would import it, so that it finds the files beside it."""
    module_name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "fistool_cost"
    spec = importlib.util.spec_from_file_location(module_name, path)
    if not (spec and spec.loader and path.is_file()):
        raise FistoolError(f"--cost: expected a Python file and a function, as in plant.py:itae; found no such {path}")
    sys.path.insert(0, str(path.resolve().parent))
    sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    cloudpickle.register_pickle_by_value(module)  # the workers need not run the file again
    if not callable(function := getattr(module, name, None)):
        own = [key for key, each in vars(module).items() if getattr(each, "__module__", "") == module_name]
        raise FistoolError(f"{path} has no function {excerpt(name)}{suggestion(name, own)}; it has {listing(own)}")
    return function


def _users_traceback(error: Exception) -> str:
    """The traceback, without the frames that led to the user's code."""
    frames, package = error.__traceback__, str(Path(fistool.__file__).parent)
    while frames and frames.tb_frame.f_code.co_filename.startswith((package, "<frozen")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames or error.__traceback__)).rstrip()


def _require_holds_options(start: System, evaluation: Options, target: Path) -> None:
    """Refuse a file that cannot hold the evaluation options, since they are part of the tuned controller."""
    from fistool.training.tuner import with_options  # SciPy is slow to import

    controller = with_options(start, evaluation)
    advice = "write a .fistree file, which can, or "
    # A .fis file can hold the clipping of some terms, but tuning moves them to where it cannot.
    if write_target(controller, target)[1] == ".fis" and any(each.clip for each in controller.inputs):
        raise FistoolError(
            f"{target}: a .fis file cannot hold the clipping of the inputs, so it would not be the controller that was"
            " tuned",
            advice=advice + "give {approximate:True} and limit the inputs wherever you use it",
        )
    common.require_format(controller, target, advice=advice + "give {approximate:True}")


@click.command("tune")
@click.argument("model")
@click.option("--cost", required=True, metavar="FILE.py:NAME", help="The function of the controller to make small.")
@common.system_output_option
@click.option("--evaluations", default=DEFAULT_EVALUATIONS, show_default=True, help="The most calls of the cost.")
@click.option("--method", type=click.Choice(_SEARCHES), default=DEFAULT_SEARCH, show_default=True)
@click.option(
    "--freeze", multiple=True, metavar="WHAT", help="Keep premises, consequents, MEMBER or VARIABLE[.TERM[.PARAMETER]]."
)
@click.option("--symmetric", is_flag=True, help="Keep the controller odd, and so at rest when its inputs are.")
@click.option("--rules", is_flag=True, help="Also search the rules' conclusions and weights.")
@click.option("--workers", default=1, show_default=True, help="How many processes run the cost; -1 for all cores.")
@click.option("--population", type=int, help="Candidates in a generation.")
@click.option("--seed", default=0, show_default=True, help="Another seed gives another search.")
@click.option("--history", metavar="FILE", type=Path, help="Write the least cost after each generation there, as CSV.")
@click.option("--plot", metavar="FILE", type=Path, help="Draw the history, and the terms before and after, there.")
@click.option("--approximate", is_flag=True, help="Accept a file that cannot hold the three options below.")
@common.evaluation_options
@common.model_options
@common.json_option
def tune_command(model: str, cost: str, **options: Any) -> None:
    """Tune MODEL so that your own function of it, such as a simulation's error, is least.

    The function gets the controller, calls it with a number for each input, and returns one number. Ctrl-C keeps the
    best system so far. Without -o, the system goes to standard output and the summary to standard error.

    \b
    Examples:
      fistool tune pid.fis --cost plant.py:itae -o tuned.fis
      fistool tune pid.fis --cost plant.py:itae --symmetric --rules --evaluations 10000 -o tuned.fis
    """
    (source, name), start = _file_and_name(cost), common.read_model(model, options)
    evaluation, plot = common.pick(options, *common.EVALUATION_SETTINGS), options["plot"]
    options["output"] = common.require_format(start, options["output"])
    if options["output"] and not options["approximate"]:
        _require_holds_options(start, Options(**evaluation), options["output"])
    common.require_outputs(options, [source], model)
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError(f"--plot: expected a name that ends in .png, .svg or .pdf, found {plot}")

    try:
        with contextlib.redirect_stdout(sys.stderr):  # what the cost prints is no part of the system
            result = fistool.tune(start, _load(source, name), **evaluation, **common.pick(options, *_SEARCH_SETTINGS))
    except FistoolError:
        raise
    except Exception as error:
        raise click.ClickException(f"{source} failed before tuning began:\n{_users_traceback(error)}") from None

    common.save(result, options)
    summary = str(replace(result, symmetry=lost_symmetry(result.start, result.fis, "--symmetric"), saving=""))
    facts = {key: getattr(result, key) for key in ("cost", "start_cost", "evaluations", "stop_reason", "error")}
    facts["history"] = [each._asdict() for each in result.history]
    common.announce(result.fis, summary, facts, options)
    if plot:
        import matplotlib as mpl

        mpl.use("agg")
        with replacing(plot) as stream:
            fistool.plot.tuning(result).savefig(stream, format=plot.suffix[1:].lower())
    common.finish(result)
