"""The whole trade-off between a model's error and its cost, from one fit.

The names in ``__init__.pyi`` are the public interface. The subpackages are internal.
"""

import lazy_loader

__version__ = "0.1.0"

# Imported on first use, so that `paretolearn --help` does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
