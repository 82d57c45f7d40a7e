"""Matching the names of a table's columns to the names of variables."""

from collections.abc import Sequence

from fistool.errors import DataError, excerpt, listing, suggestion


def _loose(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def find_columns(wanted: Sequence[str], available: Sequence[object]) -> list[int | None]:
    """The position of each wanted name, or None: exact if possible, else in any letter case and spacing.

    Variables that share a name take the columns of that name in order.
    """
    found: list[int | None] = [None] * len(wanted)
    for key in (str, _loose):
        taken = set(found)
        free: dict[str, list[int]] = {}
        for position, name in enumerate(available):
            if position not in taken:
                free.setdefault(key(name), []).append(position)
        seekers: dict[str, list[int]] = {}
        for at, name in enumerate(wanted):
            if found[at] is None:
                seekers.setdefault(key(name), []).append(at)
        for name, places in seekers.items():
            positions = free.get(name, [])
            if len(positions) > len(places):
                label = excerpt(wanted[places[0]])
                raise DataError(f"{len(positions)} columns are called {label}: rename or remove all but one")
            for at, position in zip(places, positions, strict=False):
                found[at] = position
    return found


def require_columns(wanted: Sequence[str], available: Sequence[object], what: str = "column") -> list[int]:
    """As `find_columns`, but every name must be there."""
    found = find_columns(wanted, available)
    if missing := [name for name, position in zip(wanted, found, strict=True) if position is None]:
        spare = [str(name) for position, name in enumerate(available) if position not in found]
        hint = suggestion(missing[0], spare)
        raise DataError(f"expected a {what} for {listing(missing)}{hint}; found {listing(available)}")
    return [position for position in found if position is not None]
