"""Prepares the docstrings for the site's API reference."""

import re

import griffe

KEYWORDS = re.compile(r"""^([a-z_]+(?:="\w+")?(?:, [a-z_]+)*): """, re.MULTILINE)


class Reference(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        """Make a list of the lines of the form "keyword: meaning", which Markdown would run together."""
        if obj.docstring:
            obj.docstring.value = KEYWORDS.sub(r"\n- `\1`: ", obj.docstring.value)

    def on_module(self, *, mod: griffe.Module, **_: object) -> None:
        """A package that loads its names on first use lists them only in its stub."""
        if "lazy_loader" in mod.imports:
            mod.exports = [name for name, member in mod.members.items() if member.is_alias and not member.runtime]
