"""Plots of systems, training and neurons. Each function returns a Matplotlib figure."""

import lazy_loader

from fistool.keywords import published

# The designer shares `views`, `rule_view` and `network`, and should not pay for importing Matplotlib.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    return published(_load(name), globals(), name)
