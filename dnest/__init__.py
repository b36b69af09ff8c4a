"""Nested cross-validation as an explicit, audited Dask graph."""

import lazy_loader

__version__ = "0.1.0"

# So that the command's help need not wait for scikit-learn. The names are in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
