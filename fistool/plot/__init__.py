"""Plots of systems, training and neurons. Each function returns a Matplotlib figure."""

import lazy_loader

# The designer shares `views`, `rule_view` and `network`, and should not pay for importing Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
