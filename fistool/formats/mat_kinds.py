"""The kinds of file that `save` writes in MATLAB and Octave, told from their first bytes."""

import re
import struct
from enum import Enum

#: Enough for the longest signature, which is Octave's first three lines.
HEAD_BYTES = 512

_OCTAVE_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?(?:[#%].*\n|\r?\n)*?[#%] name: \w+\r?\n[#%] type: [a-z]")


class Kind(Enum):
    V4 = "version 4"
    V5 = "versions 5 to 7"
    V7_3 = "version 7.3"
    OCTAVE_TEXT = "Octave's text format"
    OCTAVE_BINARY = "Octave's binary format"
    HDF5 = "the HDF5 format"


def byte_order(head: bytes) -> str:
    """Of a file of version 5 or later, as `struct` writes it."""
    return "<" if head[126:128] == b"IM" else ">"


def _is_version_4(head: bytes) -> bool:
    """There is no signature, only the first matrix's header: its type as four digits, its size and its name."""
    for machine, order in enumerate("<>" if len(head) > 20 else ""):
        code, rows, columns, imaginary, length = struct.unpack_from(f"{order}5i", head)
        is_typed = re.fullmatch(f"{machine}0[0-5][0-2]", f"{code:04}") and imaginary in (0, 1)
        if is_typed and min(rows, columns) >= 0 and re.fullmatch(rb"[ -~]+\0+", head[20 : 20 + max(length, 0)]):
            return True
    return False


def kind_of(head: bytes) -> Kind | None:
    head = head[:HEAD_BYTES]
    if _is_version_4(head):
        return Kind.V4
    if head[126:128] in (b"IM", b"MI") and b"\0" in head[124:126]:
        return Kind.V7_3 if b"\2" in head[124:126] else Kind.V5
    if head.startswith((b"Octave-1-L", b"Octave-1-B")):
        return Kind.OCTAVE_BINARY
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return Kind.HDF5
    return Kind.OCTAVE_TEXT if _OCTAVE_TEXT.match(head) else None
