"""Read, evaluate, train and export MATLAB .fis fuzzy systems without MATLAB."""

import lazy_loader

__version__ = "0.1.0"

# The public names stand in __init__.pyi. Each is imported on first use, so a command pays only for what it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
