"""Readable rules, ANFIS, ADALINE and MADALINE as scikit-learn estimators."""

import lazy_loader

# The names stand in __init__.pyi. Each is imported on first use, so that only the neurons load Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
