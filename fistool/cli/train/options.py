"""The options of `fistool train` that build and tune rules, and which of them go together."""

from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from fistool.cli.common import combined
from fistool.learning.defaults import OPTIONS
from fistool.model import System
from fistool.model.shapes import CONSEQUENTS
from fistool.training.defaults import MATLAB_METHODS, METHODS

_STRUCTURE = ("generate", "consequent", *(name for options in OPTIONS.values() for name in options))
_STEPS = ("step_size", "step_increase", "step_decrease")
_TUNING = ("method", "epochs", "error_goal", *_STEPS, "freeze", "symmetric", "rules", "population")


def _listed(convert: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    """The callback for an option that takes one value or several."""

    def parse(_: click.Context, __: click.Parameter, text: str | None) -> list[Any] | None:
        try:
            return None if text is None else [convert(word) for word in text.replace(",", " ").split()]
        except ValueError:
            raise click.BadParameter(f"expected one value, or several with commas between, found {text!r}") from None

    return parse


structure_options = combined(
    click.option("--generate", type=click.Choice(list(OPTIONS)), help="Build the rules this way, as MATLAB does."),
    click.option("--terms", metavar="N[,N...]", callback=_listed(int), help="Grid: terms per input.  [default: 2]"),
    click.option("--shape", metavar="NAME[,...]", callback=_listed(str), help="Grid: their shape.  [default: gbellmf]"),
    click.option(
        "--radius", metavar="R[,R...]", callback=_listed(float), help="Subtractive: a cluster's reach.  [default: 0.5]"
    ),
    click.option("--clusters", type=int, help="FCM: how many rules."),
    click.option("--consequent", type=click.Choice(CONSEQUENTS), help="What a rule concludes.  [default: linear]"),
)

tuning_options = combined(
    click.option(
        "--method",
        type=click.Choice(list(METHODS)),
        help="cmaes, pso and ga search; hybrid and backprop are MATLAB's.  [default: lm if it can, else cmaes]",
    ),
    click.option(
        "--epochs", type=int, help="The most epochs.  [default: 200 for lm and cmaes, 100 for pso and ga, else 10]"
    ),
    click.option("--error-goal", type=float, help="Stop at this training RMSE."),
    click.option("--step-size", type=float, help="MATLAB's methods: the first step.  [default: 0.01]"),
    click.option("--step-increase", type=float, help="Its rate of growth.  [default: 1.1]"),
    click.option("--step-decrease", type=float, help="Its rate of decay.  [default: 0.9]"),
    click.option(
        "--freeze", multiple=True, metavar="WHAT", help="Keep premises, consequents or VARIABLE[.TERM[.PARAMETER]]."
    ),
    click.option("--symmetric", is_flag=True, help="Keep a controller odd about the middle of its ranges."),
    click.option("--rules", is_flag=True, help="Also search the rules' conclusions and weights."),
    click.option("--population", type=int, help="The searches: candidates in a generation."),
)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given_options(start: System | None, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that the user typed: those that build rules, and those that tune them. Refuses any that clash."""
    source = click.get_current_context().get_parameter_source
    given = [name for name in options if source(name) is ParameterSource.COMMANDLINE]
    structure, settings = ({name: options[name] for name in given if name in group} for group in (_STRUCTURE, _TUNING))
    if start and structure:
        raise click.UsageError(f"--fis gives the rules, so {flag(next(iter(structure)))} has nothing to build")
    if "max_rules" in given and (start or structure or settings):
        other = "--fis" if start else flag(next(iter(structure | settings)))
        raise click.UsageError(
            f"--max-rules bounds the rule base that fistool chooses itself; it does not go with {other}"
        )
    if settings and not (start or structure or settings.get("method", "lm") != "lm"):
        raise click.UsageError(
            f"{flag(next(iter(settings)))} is for training given rules: add --fis MODEL or a structure such as"
            " --terms 3, or leave it out, and fistool chooses the rules and the epochs"
        )
    if (steps := [name for name in settings if name in _STEPS]) and settings.get("method") not in MATLAB_METHODS:
        raise click.UsageError(
            f"{flag(steps[0])} is for --method hybrid or backprop; the others choose their own steps"
        )
    if start:
        from fistool.training.train import method_for  # SciPy is slow to import

        method_for(start, options["method"], options["symmetric"], options["rules"])
    return structure, settings
