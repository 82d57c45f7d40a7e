"""ADALINE and MADALINE. `fistool.estimators` wraps them for scikit-learn, with any class labels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
