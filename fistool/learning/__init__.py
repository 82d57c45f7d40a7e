"""Making a system from data: `generate`, `fit` and `learn`.

Their defaults stand here, so that a command's help can show them without importing SciPy.
"""

from typing import Any

DEFAULT_MAX_RULES = 16

#: The options of each method of `generate`, with MATLAB's defaults.
OPTIONS: dict[str, dict[str, Any]] = {
    "grid": {"terms": 2, "shape": "gbellmf"},
    "subtractive": {"radius": 0.5, "squash": 1.25, "accept": 0.5, "reject": 0.15},
    "fcm": {"clusters": None, "exponent": 2.0},
}
