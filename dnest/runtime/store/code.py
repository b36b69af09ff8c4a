"""Digests of arbitrary objects that are the same in every process, and err towards "changed".

Installed libraries count by name and version. Each of the user's classes and functions, and each
value that they load, gets an entry under its own name. Whatever refers to it holds only that name,
so a change shows in one entry, and accepting it accepts nothing else.
"""

import hashlib
import importlib.machinery
import sys
import uuid
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import reduce
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from dnest.data.digest import PLAIN, digest_of_data, is_data
from dnest.runtime.store.functions import Library, Unknown, closure, loaded_by, members
from dnest.runtime.store.libraries import COMPILERS, is_library
from dnest.runtime.store.objects import parts_of

_SAME_AS_PLAIN = frozenset({np.float64, np.int64, np.bool_, np.str_, np.complex128})
# What Python itself notes on a class.
_CLASS_NOTES = frozenset(
    {"__doc__", "__module__", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__"}
    | {"__static_attributes__", "__annotations__", "__annotate_func__", "__annotations_cache__"}
    | {"__abstractmethods__", "_abc_impl", "__parameters__", "__orig_bases__"}
    # These follow from a pydantic model's fields, and hold addresses.
    | {"__pydantic_core_schema__", "__pydantic_serializer__", "__pydantic_validator__"}
)


def digest_with_code(thing: Any) -> str:
    """Of an object and all the code and values behind it; random if they cannot be compared."""
    digester = Digester()
    digest = digester.digest("", thing)
    return uuid.uuid4().hex if digester.unknown else _hash(repr((digest, digester.code)))


class Digester:
    """Collects, on the way, the user's code and values, the libraries, and what it cannot read."""

    def __init__(self) -> None:
        self.code: dict[str, list[str]] = {}  # several, since lambdas and others share a name
        self.descriptions: dict[str, str] = {}
        self.unknown: dict[str, str] = {}
        self.libraries: set[str] = set()
        self._owner, self._depth = "", 0  # the entry that is being digested, and how far into it
        self._seen: dict[int, tuple[Any, str]] = {}  # holds each object, so that its id stays its

    def digest(self, name: str, thing: Any) -> str:
        outer, self._owner, self._depth = (self._owner, self._depth), name, 0
        try:
            return _hash(self._spell(thing))
        finally:
            self._owner, self._depth = outer

    def _spell(self, thing: Any) -> str:
        if type(thing) in PLAIN:
            return repr(thing)
        if type(thing) in _SAME_AS_PLAIN:
            return repr(thing.item())
        if id(thing) not in self._seen:
            # Should the object hold itself, that reference says which level it points to.
            self._seen[id(thing)] = thing, f"cycle {self._depth}"
            self._depth += 1
            try:
                text = self._contents(thing)
            except Exception:  # raised by the object's own pickling, or by too deep a recursion
                name = type(thing).__name__
                text = self._contents(Unknown(name, f"an object of type {name}"))
            finally:
                self._depth -= 1
            self._seen[id(thing)] = thing, text if len(text) < 100 else _hash(text)
        return self._seen[id(thing)][1]

    def _contents(self, thing: Any) -> str:
        kind = type(thing)
        if kind in (list, tuple):
            return f"{kind.__name__}({','.join(map(self._spell, thing))})"
        if kind in (set, frozenset):
            return f"set({','.join(sorted(map(self._spell, thing)))})"
        if kind is dict:
            return f"dict({','.join(self._spell(part) for pair in thing.items() for part in pair)})"
        if kind is Unknown:
            self.unknown[f"{self._owner}:{thing.name}"] = f"{thing.description} in {self._owner}"
            return "unknown"
        if kind is Library:
            return self._library(thing.name)
        if isinstance(thing, ModuleType):
            return self._module(thing)
        if isinstance(thing, type):
            return self._class(thing)
        if kind is FunctionType:
            return self._function(thing)
        if is_data(thing):
            return self._data(thing)
        if isinstance(thing, set | frozenset):  # whose order changes from process to process
            return self._spell([kind, set(thing), getattr(thing, "__dict__", None)])
        if is_dataclass(thing) and kind.__module__.startswith("dnest."):  # without its caches
            parts = {field.name: getattr(thing, field.name) for field in fields(thing)}
            return f"{self._spell(kind)}({self._spell(parts)})"
        return f"{self._spell(kind)}({self._spell(parts_of(thing))})"

    def _data(self, data: Any) -> str:
        kind, content = type(data), digest_of_data(data, self._spell)
        package = kind.__module__.partition(".")[0]
        if kind in (np.ndarray, np.memmap) or package in ("pandas", "scipy"):
            return content
        if kind is np.ma.MaskedArray:
            return content + self._spell(data.fill_value)
        if isinstance(data, np.ndarray):
            return content + self._spell([kind, object.__getstate__(data)])
        # pandas keeps its blocks and caches among the attributes of a subclass.
        listed = getattr(data, "_metadata", ())
        added = {k: v for k, v in vars(data).items() if k in listed or not k.startswith("_")}
        return content + self._spell([kind, added])

    def _library(self, name: str) -> str:
        self.libraries.add(name.partition(".")[0])
        return name

    def _module(self, module: ModuleType) -> str:
        if is_library(module.__name__):
            return self._library(module.__name__)
        file = vars(module).get("__file__") or ""
        if file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES)):
            return self._definition(module, module.__name__, Path(file).read_bytes)
        return self._definition(
            module, module.__name__, lambda: self._values(members(vars(module)), module.__name__)
        )

    def _class(self, cls: type) -> str:
        name, in_python = cls.__qualname__, cls.__flags__ >> 8 & 3 == 2  # a mutable heap type
        # A class from `exec`, `type(...)` or a factory may claim the module of a library.
        made = in_python and not is_importable(cls) and not cls.__module__.startswith(COMPILERS)
        if is_library(cls.__module__) and not made:
            return self._library(f"{cls.__module__}.{name}")

        def parts() -> Any:
            held = {k: v for k, v in sorted(vars(cls).items()) if k not in _CLASS_NOTES}
            compiled = None if in_python else sys.modules[cls.__module__]
            return type(cls), cls.__bases__, compiled, self._values(held, name, f"{name}.")

        return self._definition(cls, name, parts)

    def _function(self, function: FunctionType) -> str:
        # `functools.wraps` changes a function's module and name, but not its globals and code.
        code, module = function.__code__, function.__globals__.get("__name__", "__main__")
        name, defaults = code.co_qualname, (function.__defaults__, function.__kwdefaults__)
        if is_library(module) and function.__globals__ is vars(sys.modules.get(module, sys)):
            if is_library(function.__module__) and is_importable(function):
                return self._library(f"{function.__module__}.{function.__qualname__}")
            # Made by a library's decorator or factory. singledispatch holds a cache besides.
            held = vars(function)["registry"] if "singledispatch." in name else closure(function)
            return self._library(f"{module}.{name}") + self._spell([code, defaults, held])

        def parts() -> Any:
            loaded = [self._value(key, value, name) for key, value in loaded_by(function)]
            attributes = self._values(vars(function), name, f"{name}.")
            return code, defaults, loaded, self._values(closure(function), name), attributes

        return self._definition(function, name, parts)

    def _definition(self, thing: Any, name: str, parts: Callable[[], Any]) -> str:
        self._seen[id(thing)] = thing, name  # for code that refers to itself
        outer, self._owner = self._owner, name
        try:
            return self._entry(name, f"the code of {name}", parts())
        finally:
            self._owner = outer

    def _values(self, values: dict[str, Any], user: str, prefix: str = "") -> dict[str, str]:
        return {name: self._value(prefix + name, value, user) for name, value in values.items()}

    def _value(self, name: str, value: Any, user: str) -> str:
        if isinstance(value, type | FunctionType | ModuleType | Library | Unknown | property):
            return self._spell(value)
        return self._entry(name, f"the value of {name} in the code of {user}", value)

    def _entry(self, name: str, description: str, parts: Any) -> str:
        digest = self.digest(name, parts)
        known = self.code.setdefault(name, [])
        self.descriptions.setdefault(name, description)
        if digest not in known:
            known.append(digest)
        return f"{name}#{known.index(digest)}"


def is_importable(thing: Any) -> bool:
    path, module = thing.__qualname__.split("."), sys.modules.get(thing.__module__)
    return reduce(lambda owner, name: getattr(owner, name, None), path, module) is thing


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
