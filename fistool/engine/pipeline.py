"""The stages of one system, joined: from a block of rows to its raw outputs."""

import numpy as np

from fistool import limits
from fistool.engine.arrays import FEW_COLUMNS, spans, unbuffered
from fistool.engine.firing import Firing
from fistool.engine.functions import require_functions
from fistool.engine.mamdani import MamdaniOutput
from fistool.engine.membership import TermBank
from fistool.engine.radial import RadialFiring, is_radial
from fistool.engine.sugeno import SugenoOutput
from fistool.engine.type2 import Type2Mamdani, Type2Sugeno
from fistool.errors import FistoolError, ModelError, excerpt
from fistool.model import FIS, Array
from fistool.model.system import require_system

DEFAULT_SAMPLES = 101

# A block is long, to spread the cost of scikit-fuzzy's calls. The stages after them are wider, and take it in
# tiles that stay in the processor's cache.
_BLOCK_ROWS = 2**16
_BLOCK_CELLS = 2**20
_TILE_CELLS = 2**19

# Threads pass the interpreter lock at every NumPy call, so they pay only where calls are long. Mamdani outputs and
# shapes that scikit-fuzzy takes one term at a time make many short ones.
_THREADED_CELLS, _THREADED_CELLS_IN_SHORT_CALLS = 800_000, 2_400_000
_ALWAYS_THREADED_ROWS = 60_000


class Engine:
    """Holds no state between calls, so threads can share it."""

    def __init__(self, fis: FIS, samples: int) -> None:
        if not fis.rules:
            raise ModelError(f"the system {excerpt(fis.name)} has no rules, so it has no output", ("rules",))
        require_functions(fis)
        self.bank = TermBank(fis)
        self.lower_bank = TermBank(fis, lower=True) if fis.is_type2 else None
        self.firing = firing = Firing(fis)
        self.radial = RadialFiring(self.bank, firing) if is_radial(fis, self.bank, firing) else None
        self.low, self.high = np.array([variable.range for variable in fis.inputs]).T[:, :, None]
        self.midpoints = np.array([[variable.midpoint] for variable in fis.outputs])

        outputs = range(len(fis.outputs))
        self.type1: list[SugenoOutput | MamdaniOutput] = []
        self.type2: list[Type2Sugeno | Type2Mamdani] = []
        if fis.type == "sugeno" and fis.is_type2:
            self.type2 += [Type2Sugeno(fis, at, firing) for at in outputs]
        elif fis.type == "sugeno":
            self.type1 += [SugenoOutput(fis, at, firing) for at in outputs]
        elif fis.is_type2:
            self.type2 += [Type2Mamdani(fis, at, firing, samples) for at in outputs]
        else:
            self.type1 += [MamdaniOutput(fis, at, firing, samples) for at in outputs]

        #: About how many numbers one row needs at the widest stage.
        self.width = max(firing.widest, len(fis.rules), *(stage.width for stage in self.type1 + self.type2))
        sums = sum(stage.width for stage in self.type1) * firing.fan
        can_factor = all(isinstance(stage, SugenoOutput) and stage.takes_factors for stage in self.type1)
        self._factored = can_factor and not self.radial and 0 < sums <= firing.count
        tile_width = 2 * max(sums, self.width // firing.fan) if self._factored else self.width
        self._tile_rows = max(4, _TILE_CELLS // tile_width)
        self.block_rows = min(_BLOCK_ROWS, max(64, _BLOCK_CELLS // max(self.bank.count, len(fis.inputs))))
        long_calls = fis.type == "sugeno" and not fis.is_type2 and all(group.broadcasts for group in self.bank.groups)
        cells = _THREADED_CELLS if long_calls else _THREADED_CELLS_IN_SHORT_CALLS
        cells_a_row = self.width + self.bank.count * (1 if self.radial else 4)
        self.threaded_rows = min(_ALWAYS_THREADED_ROWS, max(64, cells // cells_a_row))

    def literals(self, columns: Array) -> list[Array]:
        """The literals' degrees: one array, or the upper and the lower for type-2."""
        upper = self.bank.degrees(columns)
        if self.lower_bank is None:
            return [self.firing.literals(upper)]
        lower = self.lower_bank.degrees(columns)
        return [self.firing.literals(upper, lower), self.firing.literals(lower, upper)]

    def _nodes(self, literals: list[Array]) -> list[Array]:
        if self._factored:
            return self.firing.factors(*literals)
        return list(map((self.radial or self.firing).nodes, literals))

    def run(self, columns: Array) -> tuple[Array, Array]:
        """From (inputs, rows): the values (ends, outputs, rows), and (outputs, rows) that is 0 where there is none.

        There is one end for type-1, and two for type-2. Silence np.errstate around it.
        """
        rows = columns.shape[1]
        if rows >= FEW_COLUMNS:
            unbuffered()
        literals = [columns] if self.radial else self.literals(columns)
        values = np.empty((2 if self.type2 else 1, len(self.midpoints), rows))
        mass = np.empty(values.shape[1:])
        for tile in spans(rows, -(-rows // self._tile_rows)):
            nodes = self._nodes([each[:, tile] for each in literals])
            for at, stage in enumerate(self.type1):
                values[0, at, tile], mass[at, tile] = stage.crisp(columns[:, tile], *nodes)
            for at, reducer in enumerate(self.type2):
                values[0, at, tile], values[1, at, tile], mass[at, tile] = reducer.interval(columns[:, tile], *nodes)
        return values, mass


def engine_for(fis: FIS, samples: int = DEFAULT_SAMPLES) -> Engine:
    """The system's engine, built on first use. Raises if the system cannot be evaluated."""
    require_system(fis)
    if not isinstance(samples, int | np.integer) or not 2 <= samples <= limits.MAX_SAMPLES:
        raise FistoolError(
            f"samples: expected a whole number from 2 to {limits.MAX_SAMPLES:,}, found {excerpt(samples)}"
        )
    return fis.derived(Engine, samples)
