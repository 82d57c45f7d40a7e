"""`fistool info`."""

import dataclasses
from typing import Any

import click

from fistool.cli.common import echo_json, json_option, model_options, read_model
from fistool.model import FIS, System, Tree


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
