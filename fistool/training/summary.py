"""How the results of training and tuning print themselves."""

import html

from fistool.model import System

#: Why a run stopped, in words, for the reasons that every kind of run has.
STOPPED_BY_USER = {"callback": "it was asked to stop", "interrupted": "it was interrupted"}


def summary_line(label: str, value: object) -> str:
    return f"{label:<16} {value}"


class Summary:
    """A result that prints as labelled lines, and shows as a table in a notebook."""

    fis: System

    def _facts(self) -> dict[str, str]:
        """The lines, by label."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(summary_line(*fact) for fact in self._facts().items())

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{label}</th><td>{html.escape(value)}</td></tr>" for label, value in self._facts().items()
        )
        return f"<table><caption>{html.escape(self.fis.name)}</caption>{rows}</table>"
