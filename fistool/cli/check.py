"""`fistool check`."""

import dataclasses
import warnings
from collections import Counter

import click

from fistool.checks import SEVERITIES, Finding, check
from fistool.cli.common import echo_json, json_option, matching_files, model_options, read_model
from fistool.errors import FistoolError, FistoolWarning, counted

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
