"""The fields of a system, which validation and display read. `FIS` adds what can be done with them."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from fistool.model.parts import Rule, Variable
from fistool.model.sampling import Sampling

T = TypeVar("T")


class Unchanging:
    """A value that never changes, and so can keep what is worked out from it."""

    def derived(self, build: Callable[..., T], *arguments: Any) -> T:
        """`build(self, *arguments)`, worked out once."""
        try:
            return self._derived[build, arguments]
        except KeyError:
            pass
        return self._derived.setdefault((build, arguments), build(self, *arguments))

    @cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_derived"}


@dataclass(frozen=True)
class Definition(Unchanging):
    name: str
    type: str
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    rules: tuple[Rule, ...]
    and_method: str
    or_method: str
    imp_method: str
    agg_method: str
    defuzz_method: str
    #: Set for an interval type-2 system, and for no other.
    type_reduction: str | None = None
    #: The user-defined functions that the system names; None where one is still to be supplied.
    functions: Mapping[str, Callable[..., Any] | None] = dataclasses.field(default_factory=dict, hash=False, repr=False)
    #: Where Mamdani outputs are sampled; None for MATLAB's 101 points.
    sampling: Sampling | None = None

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.outputs)

    @property
    def is_type2(self) -> bool:
        return self.type_reduction is not None
