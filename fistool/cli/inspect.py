"""`fistool info`, `explain` and `check`: looking into a system."""

import dataclasses
import warnings
from collections import Counter
from typing import Any

import click

import fistool
from fistool.cli import common
from fistool.errors import FistoolError, FistoolWarning, counted
from fistool.model import FIS, Tree
from fistool.model.controller import FuzzyPID

#: `check` prints no more findings of one kind than this.
_MOST_OF_A_KIND = 20


def _system_fields(fis: FIS) -> dict[str, Any]:
    fields = dataclasses.asdict(fis.with_rules([])) | {"functions": list(fis.functions)}
    rules = [rule.__getstate__() | {"text": text} for rule, text in zip(fis.rules, fis.rule_texts(), strict=True)]
    return fields | {"rules": rules}


def _tree_fields(tree: Tree) -> dict[str, Any]:
    return {
        "name": tree.name,
        "type": "tree",
        "inputs": list(map(dataclasses.asdict, tree.inputs)),
        "outputs": list(map(dataclasses.asdict, tree.outputs)),
        "connections": [list(map(tree.label, pair)) for pair in tree.connections],
        "systems": list(map(_system_fields, tree.systems)),
    }


@click.command("info")
@click.argument("model")
@common.model_options
@common.json_option
def info_command(model: str, as_json: bool, **options: Any) -> None:
    """Show the variables, terms and rules of MODEL, a .fis, .fistree, .fll, .fcl, .m or MAT-file.

    For a tree, show the wiring and then each member.

    \b
    Examples:
      fistool info tipper.fis
      fistool info workspace.mat --variable controller --json
    """
    system = common.read_model(model, options, keeps_controller=True)
    if isinstance(system, FuzzyPID):
        click.echo(f"Controller: {system}\n", err=as_json)
        system = system.fis
    if as_json:
        common.echo_json(_tree_fields(system) if isinstance(system, Tree) else _system_fields(system))
    else:
        click.echo("\n\n".join(map(str, [system, *system.systems] if isinstance(system, Tree) else [system])))


@click.command("explain", context_settings=common.TAKES_NEGATIVE_NUMBERS)
@click.argument("model")
@click.argument("values", nargs=-1, metavar="NAME=VALUE...")
@common.evaluation_options
@common.model_options
@common.json_option
def explain_command(model: str, values: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Show why MODEL answers as it does: each term's degree, and the rules that fire, strongest first.

    A tree is explained member by member.

    \b
    Examples:
      fistool explain tipper.fis service=2 food=1
      fistool explain tipper.fis 2 1 --json
    """
    common.refuse_unknown_options(values)
    fis = common.read_model(model, options)
    explanation = fistool.explain(fis, common.one_row(fis, values), **common.pick(options, *common.EVALUATION_SETTINGS))
    click.echo(common.json_text(explanation.as_dict(), indent=2) if as_json else str(explanation))


def _findings(model: str, options: common.OptionValues) -> list["fistool.Finding"]:
    """What `check` finds, after the warnings or the error that reading the file gave."""

    def without_path(message: object) -> str:
        return str(message).removeprefix(model).lstrip(",: ")

    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FistoolWarning)
            fis = common.read_model(model, options)
    except (FistoolError, OSError) as error:
        return [fistool.Finding("error", "unreadable", getattr(error, "strerror", None) or without_path(error))]
    messages = [without_path(each.message) for each in caught if each.category is FistoolWarning]
    return [*(fistool.Finding("warning", "file", message) for message in messages), *fistool.check(fis)]


def _echo(model: str, findings: list["fistool.Finding"]) -> None:
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.kind] += 1
        if seen[finding.kind] <= _MOST_OF_A_KIND:
            click.echo(f"{model}: {finding}")
    for kind, count in seen.items():
        if count > _MOST_OF_A_KIND:
            click.echo(f"{model}: and {count - _MOST_OF_A_KIND:,} more [{kind}]; --json lists them all")


@click.command("check")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...", callback=common.matching_files)
@click.option(
    "--fail-on",
    type=click.Choice(["warning", "error"]),
    default="warning",
    show_default=True,
    help="The mildest finding that gives status 1.",
)
@common.model_options
@common.json_option
def check_command(models: tuple[str, ...], fail_on: str, as_json: bool, **options: Any) -> None:
    """Look in each MODEL for inputs that fire no rule, dead, duplicate and conflicting rules, unused terms, and what
    MATLAB would refuse. In a tree, also look for values that leave the range of the input that they feed. Notes never
    change the status.

    \b
    Examples:
      fistool check tipper.fis
      fistool check models/*.fis --fail-on error --json
    """
    from fistool.checks import SEVERITIES  # the other commands here need not load the checks

    report = []
    totals: Counter[str] = Counter()
    for model in models:
        findings = _findings(model, options)
        totals.update(finding.severity for finding in findings)
        if as_json:
            report.append({"file": model, "findings": [dataclasses.asdict(finding) for finding in findings]})
        else:
            _echo(model, findings)
    if as_json:
        common.echo_json(report)
    else:
        summary = ", ".join(counted(totals[severity], severity) for severity in SEVERITIES)
        click.echo(f"{counted(len(models), 'file')}: {summary}")
    if totals["error"] or totals[fail_on]:
        raise SystemExit(1)
