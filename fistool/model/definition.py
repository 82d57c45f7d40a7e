"""The fields of a system, which validation and display read. `FIS` adds what can be done with them."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fistool.model.parts import Rule, Variable
from fistool.model.sampling import Sampling
from fistool.model.values import Unchanging


class HasVariables(Unchanging):
    """What a system and a tree share. A system has its inputs and outputs as fields, and a tree works them out."""

    if TYPE_CHECKING:

        @property
        def inputs(self) -> tuple[Variable, ...]: ...
        @property
        def outputs(self) -> tuple[Variable, ...]: ...

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.outputs)


@dataclass(frozen=True)
class Definition(HasVariables):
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
    def is_type2(self) -> bool:
        return self.type_reduction is not None
