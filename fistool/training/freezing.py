"""Which parameters training may change."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fistool.engine.batch import Mask
from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.model import FIS, Term, Variable
from fistool.model.shapes import SHAPES

Freeze = str | Iterable[str | Sequence[str | int]] | None


class Free(NamedTuple):
    """Masks in the shape of `Parameters`."""

    premises: Mask
    consequents: list[Mask]


def _parameter_names(fis: FIS, term: Term) -> Sequence[str]:
    if term.shape in SHAPES:
        return list(SHAPES[term.shape].params)
    return [*fis.input_names, "constant"][-len(term.params) :]


def _labels(side: str, variable: Variable, number: int, name: str, position: int) -> Iterator[str]:
    """Everything by which a user can point at one parameter."""
    yield from (side, variable.name)
    for term in (variable.terms[number - 1].name, number):
        yield from (f"{variable.name}.{term}{end}" for end in ("", f".{name}", f".{position}"))


def free_parameters(fis: FIS, freeze: Freeze = None) -> Free:
    """All but the frozen parameters, those of terms that no rule uses, and those of a user's own shapes."""
    entries = [] if freeze is None else [freeze] if isinstance(freeze, str) or not np.iterable(freeze) else freeze
    wanted = {".".join(map(str, each)) if isinstance(each, tuple | list) else str(each) for each in entries}
    frozen, known = {label.casefold() for label in wanted}, {"premises", "consequents"}

    def flags(side: str, variable: Variable, indices: Iterable[float]) -> Iterator[list[bool]]:
        used = {int(abs(index)) for index in set(indices)}
        for number, term in enumerate(variable.terms, 1):
            own = [number in used and term.shape not in fis.functions] * len(term.params)
            for at, name in enumerate(_parameter_names(fis, term)[: len(own)] if frozen else ()):
                labels = list(_labels(side, variable, number, name, at + 1))
                known.update(labels)
                own[at] &= frozen.isdisjoint(map(str.casefold, labels))
            yield own

    premises = [
        flag
        for at, variable in enumerate(fis.inputs)
        for own in flags("premises", variable, (rule.antecedent[at] for rule in fis.rules))
        for flag in own
    ]
    consequents = [np.zeros((len(variable.terms), len(fis.inputs) + 1), dtype=bool) for variable in fis.outputs]
    for at, (variable, mask) in enumerate(zip(fis.outputs, consequents, strict=True)):
        for term, own in enumerate(flags("consequents", variable, (rule.consequent[at] for rule in fis.rules))):
            mask[term, -len(own) :] = own
    unknown = frozen.difference(map(str.casefold, known))
    for label in sorted(label for label in wanted if label.casefold() in unknown):
        raise ModelError(
            f"freeze: nothing is called {excerpt(label)}{suggestion(label, known)}; expected premises, consequents,"
            f" VARIABLE, VARIABLE.TERM or VARIABLE.TERM.PARAMETER, for {listing(fis.input_names + fis.output_names)}"
        )
    return Free(np.array(premises, dtype=bool), consequents)
