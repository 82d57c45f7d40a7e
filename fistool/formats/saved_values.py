"""How MATLAB's saved values become parts of the model, in .fis files and MAT-files alike."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from fistool.errors import ModelError
from fistool.formats.foreign.vocabulary import FIS_NAMES, fuzzylite_term
from fistool.model import FIS, Term, Variable
from fistool.model.definition import BUILT_IN_NAMES, FUNCTION_NAME
from fistool.model.sampling import Sampling
from fistool.model.shapes import EVERY_SHAPE
from fistool.model.system import METHOD_FIELDS


@lru_cache(maxsize=256)
def function_name(name: str) -> str:
    """A built-in name in its usual spelling; a user's own as it is."""
    name = name.strip()
    return name.lower() if name.lower() in BUILT_IN_NAMES else name


def saved_term(
    name: str, shape: str, params: Any, input_count: int, lower_scale: Any = None, lower_lag: Any = None
) -> Term:
    """A term, without the zeros that older releases pad its parameters with."""
    shape = function_name(shape)
    if shape in FIS_NAMES and isinstance(params, tuple) and len(params) == 2:
        return fuzzylite_term(name, FIS_NAMES[shape], params)
    needed = (
        len(EVERY_SHAPE[shape].params)
        if shape in EVERY_SHAPE
        else {"constant": 1, "linear": input_count + 1}.get(shape)
    )
    if needed and isinstance(params, (tuple, Iterable)):
        params = tuple(params)
        if not any(params[needed:]):
            params = params[:needed]
    return Term(name, shape, params, lower_scale, lower_lag)


def saved_system(
    fields: Mapping[str, str],
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    rules: Sequence[Any],
    sampling: Sampling | None = None,
    may_be_incomplete: bool = False,
) -> FIS:
    """A system from its text fields (named as in FIS). Names that are not built in are the user's functions."""
    for side, variables in (("input", inputs), ("output", outputs)):
        if not variables and not may_be_incomplete:
            raise ModelError(f"expected at least one {side}, found none", (f"{side}s",))
    kind = fields.get("type", "mamdani").strip().lower()
    defaults = ("min", "max", "min", "max", "wtaver" if kind == "sugeno" else "centroid")
    given = dict(zip(METHOD_FIELDS, defaults, strict=True)) | dict(fields)
    methods: dict[str, Any] = {key: function_name(given[key]) for key in given if key not in ("name", "type")}
    if kind == "sugeno" and methods["defuzz_method"] != "cogs":
        methods |= {"imp_method": "prod", "agg_method": "sum"}
    named = [*methods.values(), *(term.shape for variable in (*inputs, *outputs) for term in variable.terms)]
    return FIS(
        name=fields.get("name", "Untitled"),
        type=kind,
        inputs=tuple(inputs),
        outputs=tuple(outputs),
        rules=tuple(rules),
        functions={name: None for name in named if name not in BUILT_IN_NAMES and FUNCTION_NAME.fullmatch(name)},
        sampling=sampling,
        **methods,
    )
