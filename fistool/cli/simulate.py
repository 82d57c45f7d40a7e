"""`fistool simulate`, and the options for a plant and a controller that `fistool tune` shares."""

from pathlib import Path
from typing import Any

import click

import fistool
from fistool.cli import common
from fistool.display import Facts, as_text
from fistool.formats.text_files import replacing
from fistool.model.controller import STRUCTURES, FuzzyPID

#: The keywords that `simulate` and `tune` share, and those of a controller.
SCENARIO, SETTINGS = ("duration", "reference", "load", "noise"), ("structure", "dt", "limits")

loop_options = common.combined(
    click.option("--plant", metavar="TEXT", help='The plant\'s transfer function, such as "1/(s+1)^3".'),
    click.option("--delay", type=float, help="The plant's dead time."),
    click.option("--operating-point", type=(float, float), metavar="INPUT OUTPUT", help="Where the plant starts."),
    click.option("--duration", type=float, help="How long to simulate.  [default: from the plant]"),
    click.option("--reference", type=float, help="The wanted output.  [default: a step of 1]"),
    click.option("--load", type=float, help="A disturbance at the plant's input, from halfway on."),
    click.option("--noise", type=float, help="The standard deviation of the sensor's noise."),
    click.option("--structure", type=click.Choice(list(STRUCTURES)), help="What to make of a system.  [default: pid]"),
    click.option("--dt", type=float, help="The sample time.  [default: the controller's, or from the plant]"),
    click.option("--limits", type=(float, float), metavar="LOW HIGH", help="The limits of the control signal."),
)


def given(options: common.OptionValues, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of these options that the user set."""
    return {name: options[name] for name in names if options[name] is not None}


def plant_of(options: common.OptionValues) -> Any:
    return fistool.Plant(options["plant"], **given(options, ("delay", "operating_point")))


def controller_of(model: Any, plant: Any, settings: dict[str, Any]) -> FuzzyPID:
    """A file's controller with these settings changed, or a new one around a file's system."""
    if isinstance(model, FuzzyPID):
        return model.replace(**settings)
    structure = settings.get("structure", "scheduled" if len(model.outputs) > 1 else "pid")
    dt = settings["dt"] if "dt" in settings else plant.usual_sample_time()
    return FuzzyPID(model, structure, dt=dt, limits=settings.get("limits"))


def require_picture(plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError(f"--plot: expected a name that ends in .png, .svg or .pdf, found {plot}")


def save_plot(name: str, result: Any, path: Path) -> None:
    """Draw the result with this function of `fistool.plot`."""
    import matplotlib as mpl

    mpl.use("agg")
    with replacing(path) as stream:
        getattr(fistool.plot, name)(result).savefig(stream, format=path.suffix[1:].lower())


@click.command("simulate")
@click.argument("model")
@loop_options
@click.option("-o", "--output", metavar="FILE", type=Path, help="Write the signals there, as CSV.")
@click.option("--plot", metavar="FILE", type=Path, help="Draw the output and the control signal there.")
@common.model_options
@common.json_option
def simulate_command(model: str, **options: Any) -> None:
    """Close the loop of MODEL around a plant, and show its step response's figures and its margins.

    MODEL is a controller in a .fispid file, or a system to make one of.

    \b
    Examples:
      fistool simulate speed.fispid --plant "1/(s+1)^3" --delay 0.1 --plot step.png
      fistool simulate old.fis --structure pi --dt 0.1 --limits 0 12 --plant "3/(30s+1)" --load -1
    """
    if options["plant"] is None:
        raise click.UsageError('give the plant, as in --plant "1/(s+1)^3"')
    output, plot = options["output"], options["plot"]
    common.require_outputs(options, [model])
    require_picture(plot)
    if output:
        common.require_text_name(output)
    plant, scenario = plant_of(options), given(options, SCENARIO)
    found = common.read_model(model, options, keeps_controller=True)
    controller = controller_of(found, plant, given(options, SETTINGS))
    response = fistool.simulate(controller, plant, **scenario)
    reference = None if response.reference[0] == plant.initial_output else response.reference[0]
    margins = fistool.margins(controller, plant, reference=reference, duration=scenario.get("duration"))
    if options["as_json"]:
        names = ("stable", "overshoot", "rise_time", "settling_time", "final_error", "iae", "itae", "effort")
        figures = {name: getattr(response, name) for name in names}
        common.echo_json(figures | {"gain_margin": margins.gain, "delay_margin": margins.delay})
    else:
        facts = {"controller": str(controller), "plant": str(plant)} | response.facts() | margins.facts()
        click.echo(as_text([Facts(facts.items())]))
    if output:
        columns = ("time", "reference", "output", "control", "load", "noise")
        common.write_numbers(output, columns, zip(*(getattr(response, name).tolist() for name in columns), strict=True))
    if plot:
        save_plot("response", response, plot)
