"""The library's messages, with the page's controls in the place of the options and calls that they advise."""

from typing import NamedTuple

from fistool.errors import Message, Option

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


class _Control(NamedTuple):
    label: str
    #: None for a control in a dialog.
    tab: str | None = None


_CONTROLS = {name: _Control(label) for name, label in READING.items()} | {
    "inputs": _Control("Inputs", "Data"),
    "target": _Control("Outputs", "Data"),
    "missing": _Control("Leave out rows with a missing value", "Data"),
    "upload": _Control("Upload", "Data"),
    "generate": _Control("Generate", "Structure"),
    "max_rules": _Control("Most rules", "Structure"),
    "fistool.fit": _Control("Automatic", "Structure"),
    "fistool.learn": _Control("Readable rules", "Structure"),
    "fistool.to_sugeno": _Control("To Sugeno", "Structure"),
    "method": _Control("Method", "Train"),
    "symmetric": _Control("Keep it symmetric", "Train"),
    "fis.with_input(variable)": _Control("Add input", "Variables"),
    "fis.with_output(variable)": _Control("Add output", "Variables"),
    "rule_text": _Control("Rules", "Rules"),
    "table": _Control("Points per input"),
    "tolerance": _Control("Worst error"),
    "no_rule": _Control("Where no rule fires"),
}
#: The values that stand for a ticked box.
_TICKED = ("True", "drop")


def _as_control(option: Option) -> str:
    label = _CONTROLS[option.name].label
    return f"“{label}” {option.value}" if option.value and option.value not in _TICKED else f"“{label}”"


def _options(message: object) -> tuple[Option, ...]:
    return message.options if isinstance(message, Message) else ()


def worded(message: object) -> str:
    """Advice that needs something for which the page has no control is left out."""
    if not isinstance(message, Message):
        return str(message)
    can_follow = all(option.name in _CONTROLS for option in message.options)
    return message.worded(_as_control) if can_follow else message.message


def tab_for(message: object) -> str | None:
    """The tab with the first control that a message names."""
    tabs = (_CONTROLS[option.name].tab for option in _options(message) if option.name in _CONTROLS)
    return next(filter(None, tabs), None)


def is_about_reading(message: object) -> bool:
    return any(option.name in READING for option in _options(message))
