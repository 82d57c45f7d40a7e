"""The library's messages in the page's words, and the way they reach it."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from fistool.errors import FistoolWarning, Message, Option

#: The settings of the dialog "How to read it".
READING = {
    "sheet": "Sheet",
    "variable": "System",
    "matrix": "Matrix",
    "header": "Header line",
    "separator": "Separator",
    "decimal": "Decimal mark",
    "encoding": "Encoding",
    "transpose": "Each column is a sample",
}
#: By option: its control's label, and the tab that has it.
_CONTROLS = {
    "inputs": ("Inputs", "Data"),
    "target": ("Outputs", "Data"),
    "missing": ("Leave out rows with a missing value", "Data"),
    "upload": ("Upload", "Data"),
    "generate": ("Generate", "Structure"),
    "max_rules": ("Most rules", "Structure"),
    "method": ("Method", "Train"),
    "symmetric": ("Keep it symmetric", "Train"),
    "rule_text": ("Rules", "Rules"),
    "table": ("Points per input", None),
    "tolerance": ("Worst error", None),
    "no_rule": ("Where no rule fires", None),
    "out_of_range": ("Clip inputs to their ranges", None),
}
#: Advice that the library gives as Python, and the same for the page. It never quotes a user's text.
_PHRASES = {
    r"the method 'subtractive' or 'fcm'": "clustering",
    r"(?:use )?fistool\.fit\b": "the method Automatic",
    r"fistool\.diagnose tells which": "Findings says where",
    r"fistool\.evaluate\b": "the system",
    r"fistool\.to_sugeno converts": "Convert, under Structure, converts",
    r"with fistool\.to_sugeno\(fis\) or `fistool convert --to-sugeno`": "under Structure",
    r"supply it in Python with fis\.with_functions\(\w+=\.\.\.\)": "choose a built-in one under Variables",
    r", or use evaluate, which can call it": "",
    r"fis\.with_plain_rules\(\) splits such rules where that is exact": "write it as several plain rules",
    r"add one with fis\.with_(?:in|out)put\(variable\)": "add one under Variables",
    r"`fistool info` or print\(tree\) lists it": "the connections are listed instead",
    r": build a new tree": "",
    r": leave it out of X": ": leave it out of “Inputs”",
    r"variable= picks": "“System” picks",
}


def _as_control(option: Option) -> str:
    label = READING.get(option.name) or _CONTROLS.get(option.name, (option.name.replace("_", " "),))[0]
    return f"“{label}”" + (f" {option.value}" if option.value not in ("", "True", "drop", "clip") else "")


def worded(message: object) -> str:
    text = message.worded(_as_control) if isinstance(message, Message) else str(message)
    for phrase, ours in _PHRASES.items():
        text = re.sub(phrase, ours, text)
    return text


def tab_for(message: object) -> str | None:
    """The tab with the control that a message names."""
    options = message.options if isinstance(message, Message) else ()
    return next((_CONTROLS[each.name][1] for each in options if each.name in _CONTROLS), None)


def is_about_reading(message: object) -> bool:
    return isinstance(message, Message) and any(each.name in READING for each in message.options)


_listener: ContextVar[Callable[[Any], object] | None] = ContextVar("listener", default=None)


@contextmanager
def hearing(listener: Callable[[Any], object]) -> Iterator[None]:
    """Pass this thread's warnings to the listener, within `routing_warnings`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def routing_warnings() -> Iterator[None]:
    """For the whole process, since Python's own filters cannot tell one thread from another."""

    def route(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if (listener := _listener.get()) and issubclass(category, FistoolWarning):
            listener(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", FistoolWarning)
        warnings.showwarning = route
        yield
