"""Which library a class or a function belongs to."""

import sys
from typing import Any

# dnest takes shortcuts for these, so a class must really be in the module that it names.
_LIBRARIES = ("sklearn", "dnest", "xgboost", "lightgbm", "catboost")


def package_of(defined: Any) -> str:
    """Of a class or function. A wrapper that has copied a library's names is not the library's."""
    module = getattr(defined, "__module__", None) or ""
    package = module.partition(".")[0]
    if package not in _LIBRARIES:
        return package
    found = getattr(sys.modules.get(module), getattr(defined, "__name__", ""), None)
    return package if found is defined else ""


def class_name(thing: Any) -> str:
    """Package and class, as in "sklearn.Ridge". A subclass has a name of its own."""
    return name_of(type(thing))


def name_of(cls: type) -> str:
    return f"{package_of(cls)}.{cls.__name__}"


def library_of(method: Any) -> str:
    """The package that defines a method, which a subclass may have inherited."""
    return str(getattr(method, "__module__", "")).partition(".")[0]
