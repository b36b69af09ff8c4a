"""Nested cross-validation as an explicit, audited Dask graph."""

import os
import sys

import lazy_loader

__version__ = "0.2.0"

# The names are in __init__.pyi. Only the command puts off importing them, so that its help need
# not wait for scikit-learn. "-m" is what `python -m dnest` shows at this point.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
if os.path.basename((sys.argv or [""])[0]) not in ("dnest", "dnest.exe", "-m"):
    globals().update({name: __getattr__(name) for name in __all__})
