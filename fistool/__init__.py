"""Read, evaluate, train and export MATLAB .fis fuzzy systems without MATLAB."""

# Not lazy: Python refuses this import in a thread that outlives the main one.
import concurrent.futures.thread  # noqa: F401

import lazy_loader

from fistool.counterparts import missing_name

__version__ = "0.3.0"

# The public names stand in __init__.pyi. Each is imported on first use, so a command pays only for what it runs.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise missing_name(name, __all__)
    globals()[name] = _load(name)  # so that later uses do not come here
    return globals()[name]
