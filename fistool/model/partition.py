"""Terms at even steps along a range."""

import numpy as np

from fistool.model.shapes import SHAPES, Params

#: The shapes that have a centre to place, and the Sugeno constant.
PARTITION_SHAPES = (*(name for name, shape in SHAPES.items() if shape.grid), "constant")

_DEGREES = ("", "very_", "extremely_")


def level_names(count: int) -> list[str]:
    """Words from low to high, or numbered levels where there are too few words."""
    if count // 2 > len(_DEGREES):
        return [f"level{number}" for number in range(1, count + 1)]
    degrees = _DEGREES[: count // 2]
    middle = ["medium"] * (count % 2)
    return [*(f"{each}low" for each in reversed(degrees)), *middle, *(f"{each}high" for each in degrees)]


def even_parameters(shape: str, low: float, high: float, count: int) -> list[Params]:
    """MATLAB's grid partition: the outer terms peak at the ends of the range, and neighbours cross at about 0.5."""
    centres = np.linspace(low, high, count).tolist() if count > 1 else [low / 2 + high / 2]
    place = SHAPES[shape].grid if shape in SHAPES else None
    if place is None:
        return [(centre,) for centre in centres]
    half_step, slope = (high - low) / max(2 * (count - 1), 1), 10 * count / (high - low)
    return [place(centre, half_step, slope) for centre in centres]
