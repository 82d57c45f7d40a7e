"""`fistool check`."""

import dataclasses
import warnings
from collections import Counter
from typing import Any

import click

from fistool.checks import SEVERITIES, Finding, check
from fistool.cli.common import (
    echo_json,
    evaluation_options,
    json_option,
    matching_files,
    model_options,
    one_row,
    read_model,
    refuse_unknown_options,
)
from fistool.engine.explanation import explain
from fistool.errors import FistoolError, FistoolWarning, counted
from fistool.model import FIS, System, Tree

# `fistool info`.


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
@model_options
@json_option
def info_command(model: str, encoding: str | None, variable: str | None, as_json: bool) -> None:
    """Show the variables, terms and rules of MODEL, a .fis, .fistree, .fll, .fcl or MAT-file.

    For a tree, show the wiring and then each member.

    \b
    Examples:
      fistool info tipper.fis
      fistool info workspace.mat --variable controller --json
    """
    system: System = read_model(model, encoding, variable)
    if as_json:
        echo_json(_tree_fields(system) if isinstance(system, Tree) else _system_fields(system))
    else:
        click.echo("\n\n".join(map(str, [system, *system.systems] if isinstance(system, Tree) else [system])))


# `fistool explain`.


@click.command("explain", context_settings={"ignore_unknown_options": True})  # so that -3 is a value
@click.argument("model")
@click.argument("values", nargs=-1, metavar="NAME=VALUE...")
@evaluation_options
@model_options
@json_option
def explain_command(
    model: str, values: tuple[str, ...], encoding: str | None, variable: str | None, as_json: bool, **options: Any
) -> None:
    """Show why MODEL answers as it does: each term's degree, and the rules that fire, strongest first.

    A tree is explained member by member.

    \b
    Examples:
      fistool explain tipper.fis service=2 food=1
      fistool explain tipper.fis 2 1 --json
    """
    refuse_unknown_options(explain_command, values)
    fis = read_model(model, encoding, variable)
    explanation = explain(fis, one_row(fis, values), **options)
    if as_json:
        echo_json(explanation.as_dict())
    else:
        click.echo(str(explanation))


_MOST_OF_A_KIND = 20


def _findings(model: str, encoding: str | None, variable: str | None) -> list[Finding]:
    try:
        with warnings.catch_warnings(record=True) as remarks:
            warnings.simplefilter("always", FistoolWarning)
            fis = read_model(model, encoding, variable)
    except (FistoolError, OSError) as error:
        cause = getattr(error, "strerror", None) or str(error).removeprefix(model).lstrip(",: ")
        return [Finding("error", "unreadable", cause)]
    ours = [str(remark.message) for remark in remarks if remark.category is FistoolWarning]
    return [*(Finding("warning", "file", text.removeprefix(model).lstrip(",: ")) for text in ours), *check(fis)]


def _echo(model: str, findings: list[Finding]) -> None:
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.kind] += 1
        if seen[finding.kind] <= _MOST_OF_A_KIND:
            click.echo(f"{model}: {finding}")
    for kind, count in seen.items():
        if count > _MOST_OF_A_KIND:
            click.echo(f"{model}: and {count - _MOST_OF_A_KIND:,} more [{kind}]; --json lists them all")


@click.command("check")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...", callback=matching_files)
@click.option(
    "--fail-on",
    type=click.Choice(["warning", "error"]),
    default="warning",
    show_default=True,
    help="The mildest finding that gives status 1.",
)
@model_options
@json_option
def check_command(
    models: tuple[str, ...], fail_on: str, encoding: str | None, variable: str | None, as_json: bool
) -> None:
    """Look in each MODEL for inputs that fire no rule, dead, duplicate and conflicting rules, unused terms, and what
    MATLAB would refuse. In a tree, also look for values that leave the range of the input that they feed. Notes never
    change the status.

    \b
    Examples:
      fistool check tipper.fis
      fistool check models/*.fis --fail-on error --json
    """
    report = []
    totals: Counter[str] = Counter()
    for model in models:
        findings = _findings(model, encoding, variable)
        totals.update(finding.severity for finding in findings)
        if as_json:
            report.append({"file": model, "findings": [dataclasses.asdict(finding) for finding in findings]})
        else:
            _echo(model, findings)
    if as_json:
        echo_json(report)
    else:
        summary = ", ".join(counted(totals[severity], severity) for severity in SEVERITIES)
        click.echo(f"{counted(len(models), 'file')}: {summary}")
    if totals["error"] or totals[fail_on]:
        raise SystemExit(1)
