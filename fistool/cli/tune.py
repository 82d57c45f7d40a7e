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
from fistool.cli import common, simulate
from fistool.engine.options import Options
from fistool.errors import FistoolError, excerpt, listing, suggestion
from fistool.formats.files import write_target
from fistool.model import System
from fistool.model.controller import FuzzyPID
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
        raise FistoolError(f"--cost: expected a Python file and a function, as in plant.py:cost; found no such {path}")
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


def _start(model: Any, plant: Any, settings: dict[str, Any], scenario: dict[str, Any]) -> Any:
    """What to tune: a system on a cost alone, and otherwise a controller. Without a model, that is the best PID."""
    if model is None:
        dt, limits = settings["dt"] if "dt" in settings else plant.usual_sample_time(), settings.get("limits")
        structure = settings.get("structure", "pid")
        if structure == "scheduled":
            raise click.UsageError("--structure scheduled needs a system whose outputs adjust the gains")
        kp, ki, kd, filter = fistool.best_pid(plant, dt=dt, limits=limits, actions=structure, **scenario).linearised()
        step = abs(plant.step_to(scenario["reference"])) if "reference" in scenario else 1
        return fistool.fuzzy_pid(kp, ki, kd, filter=filter, dt=dt, limits=limits, error_range=step, structure=structure)
    if plant is None and not isinstance(model, FuzzyPID):
        if not settings:
            return model
        if "dt" not in settings:
            raise click.UsageError("a controller needs its sample time: give --dt")
    return simulate.controller_of(model, plant, settings)


@click.command("tune")
@click.argument("model", required=False)
@simulate.loop_options
@click.option("--cost", metavar="FILE.py:NAME", help="In place of --plant, your own function to make small.")
@common.system_output_option
@click.option("--evaluations", default=DEFAULT_EVALUATIONS, show_default=True, help="The most calls of the cost.")
@click.option("--method", type=click.Choice(_SEARCHES), help=f"[default: {DEFAULT_SEARCH}; for a controller, cmaes]")
@click.option(
    "--freeze",
    multiple=True,
    metavar="WHAT",
    help="Keep gains, premises, consequents, MEMBER or VARIABLE[.TERM[.PARAMETER]].",
)
@click.option(
    "--symmetric/--no-symmetric", default=None, help="Keep the controller odd, and so at rest when its inputs are."
)
@click.option("--rules", is_flag=True, help="Also search the rules' conclusions and weights.")
@click.option("--workers", default=1, show_default=True, help="How many processes run the cost; -1 for all cores.")
@click.option("--population", type=int, help="Candidates in a generation.")
@click.option("--seed", default=0, show_default=True, help="Another seed gives another search.")
@click.option("--history", metavar="FILE", type=Path, help="Write the least cost after each generation there, as CSV.")
@click.option("--plot", metavar="FILE", type=Path, help="Draw the step responses, or the history and terms, there.")
@click.option("--approximate", is_flag=True, help="Accept a file that cannot hold the three options below.")
@common.evaluation_options
@common.model_options
@common.json_option
def tune_command(model: str | None, cost: str | None, **options: Any) -> None:
    """Tune MODEL as the controller of a plant, or so that your own function of it is least.

    With --plant, MODEL is a controller in a .fispid file or a system to make one of; without MODEL, the rules are made
    too. Your own function gets the controller or the system, and returns one number. Ctrl-C keeps the best so far.
    Without -o, the result goes to standard output and the summary to standard error.

    \b
    Examples:
      fistool tune --plant "1/(s+1)^3" --delay 0.1 --limits -3 3 -o speed.fispid
      fistool tune old.fis --structure pi --dt 0.1 --plant "3/(30s+1)" -o tuned.fispid
      fistool tune pid.fis --cost plant.py:cost --symmetric --rules --evaluations 10000 -o tuned.fis
    """
    text, plot = options["plant"], options["plot"]
    if (text is None) == (cost is None):
        raise click.UsageError('give either a plant, as in --plant "1/(s+1)^3", or a --cost')
    if cost and (model is None or simulate.given(options, ("delay", "operating_point"))):
        raise click.UsageError("--cost needs a MODEL, and takes no --delay or --operating-point")
    plant = None if text is None else simulate.plant_of(options)
    scenario, (source, name) = simulate.given(options, simulate.SCENARIO), _file_and_name(cost or "")
    found = None if model is None else common.read_model(model, options, keeps_controller=True)
    start = _start(found, plant, simulate.given(options, simulate.SETTINGS), scenario)
    evaluation = common.pick(options, *common.EVALUATION_SETTINGS)
    options["output"] = common.require_format(start, options["output"])
    if options["output"] and not options["approximate"] and not isinstance(start, FuzzyPID):
        _require_holds_options(start, Options(**evaluation), options["output"])
    common.require_outputs(options, [cost and source], model)
    simulate.require_picture(plot)

    settings = scenario | evaluation | common.pick(options, *_SEARCH_SETTINGS)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # what the cost prints is no part of the system
            result: Any = fistool.tune(start, plant or _load(source, name), **settings)
    except Exception as error:
        if plant or isinstance(error, FistoolError):
            raise
        raise click.ClickException(f"{source} failed before tuning began:\n{_users_traceback(error)}") from None

    common.save(result, options)
    facts = {key: getattr(result, key) for key in ("cost", "start_cost", "evaluations", "stop_reason", "error")}
    facts["history"] = [each._asdict() for each in result.history]
    if isinstance(start, FuzzyPID):
        common.announce(result.controller, str(result), facts | {"linear_cost": result.linear_cost}, options)
    else:
        summary = str(replace(result, symmetry=lost_symmetry(result.start, result.fis, "--symmetric"), saving=""))
        common.announce(result.fis, summary, facts, options)
    if plot:
        simulate.save_plot("response" if plant else "tuning", result, plot)
    common.finish(result)
