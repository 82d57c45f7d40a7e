"""Which of a tree's values depend on which."""

from collections.abc import Iterable

from fistool.model.wiring import Wiring


def upstream(wiring: Wiring, signals: Iterable[int]) -> set[int]:
    """These signals, and all that they are computed from."""
    found, pending = set(), list(signals)
    while pending:
        if (signal := pending.pop()) not in found:
            found.add(signal)
            if wiring.ports[signal].is_output:
                pending += wiring.sources[wiring.ports[signal].member]
    return found
