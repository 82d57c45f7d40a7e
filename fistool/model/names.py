"""Which names a system may hold, and finding a variable, a term or a member by its name."""

import re
from collections.abc import Sequence

from fistool.errors import ModelError, excerpt, listing, suggestion

#: What would end a line of a file, or cannot be encoded.
UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def require_name(name: object, owner: str) -> None:
    if not isinstance(name, str) or (not name.isprintable() and UNPRINTABLE.search(name)):
        raise ModelError(f"{owner} name: expected one line of text, found {excerpt(name)}")


def find(key: str | int, names: Sequence[str], what: str) -> int:
    """The position, from 0, of a name (in any letter case) or of a number counted from 1."""
    if not isinstance(key, str):
        if key in range(1, len(names) + 1):
            return int(key) - 1
        raise ModelError(f"there is no {what} number {excerpt(key)}: they run from 1 to {len(names)}")
    found = [at for at, name in enumerate(names) if name == key] or [
        at for at, name in enumerate(names) if name.casefold() == key.casefold()
    ]
    if len(found) > 1:
        numbers = " or ".join(f"#{at + 1}" for at in found[:5])
        raise ModelError(f"more than one {what} is called {excerpt(key)}: give its number, {numbers}")
    if not found:
        raise ModelError(f"no {what} is called {excerpt(key)}{suggestion(key, names)}; known: {listing(names)}")
    return found[0]
