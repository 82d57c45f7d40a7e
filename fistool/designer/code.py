"""The statements of the script that repeats the user's steps."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Code(str):
    """Python text that stands in a call as it is."""

    def __repr__(self) -> str:
        return str(self)


#: Stands for a file's name until the whole script is known, as two files may share one. No repr holds this sign.
FILE = Code("\0")


class CodeStep(NamedTuple):
    """One statement of the script."""

    code: str
    #: The name and the digest of the file that FILE stands for.
    file: Sequence[str] = ()
    #: What the step overwrites, such as the rules. It replaces the step before it if that one overwrote the same.
    sets: str = ""


def call_text(function: str, *arguments: Any, **options: Any) -> str:
    """A call as Python, with a line for each item of a long list."""

    def text(value: Any) -> str:
        if isinstance(value, list) and len(repr(value)) > 80:
            return "[\n" + "".join(f"    {item!r},\n" for item in value) + "]"
        return repr(value)

    parts = [*map(text, arguments), *(f"{key}={text(each)}" for key, each in options.items())]
    return f"{function}({', '.join(parts)})"
