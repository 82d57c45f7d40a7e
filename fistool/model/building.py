"""`mamdani` and `sugeno`: a new system with MATLAB's default methods."""

from collections.abc import Iterable
from typing import Any

from fistool.errors import ModelError, suggestion
from fistool.model.parts import Variable, parts_of
from fistool.model.system import FIS, METHOD_FIELDS, Rules, default_reduction


def mamdani(inputs: Iterable[Variable] = (), outputs: Iterable[Variable] = (), rules: Rules = (), **fields: Any) -> FIS:
    """A Mamdani system with MATLAB's defaults: min, max, min, max, centroid. Keywords set fields of FIS."""
    return _build("mamdani", inputs, outputs, rules, ("min", "max", "min", "max", "centroid"), fields)


def sugeno(inputs: Iterable[Variable] = (), outputs: Iterable[Variable] = (), rules: Rules = (), **fields: Any) -> FIS:
    """A Sugeno system with MATLAB's defaults: prod, probor, wtaver. Keywords set fields of FIS."""
    return _build("sugeno", inputs, outputs, rules, ("prod", "probor", "prod", "sum", "wtaver"), fields)


def _build(kind: str, inputs: Any, outputs: Any, rules: Any, methods: tuple[str, ...], fields: dict[str, Any]) -> FIS:
    inputs, outputs = parts_of(Variable, inputs, "inputs"), parts_of(Variable, outputs, "outputs")
    defaults: dict[str, Any] = dict(zip(METHOD_FIELDS, methods, strict=True))
    defaults |= {
        "name": "fis",
        "type_reduction": default_reduction(inputs + outputs),
        "functions": {},
        "sampling": None,
    }
    for name in fields.keys() - defaults.keys():
        raise ModelError(f"{kind}() has no option {name!r}{suggestion(name, defaults)}")
    return FIS(type=kind, inputs=inputs, outputs=outputs, rules=rules, **defaults | fields)
