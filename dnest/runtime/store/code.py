"""Digests of arbitrary objects that are the same in every process, and change when code is edited.

Installed libraries count by name and version. The user's own classes and functions count by their
bytecode and by all that they refer to, so comments and moved lines make no difference.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from dnest.data.digest import digest_of_data, is_data

_ATOMS = str | bytes | int | float | complex | np.generic | range | None
_MUTATORS = frozenset({"append", "add", "extend", "update", "pop", "clear", "setdefault", "put"})
_SUBSCRIPT_REACH = 12  # instructions from loading a container to storing into it


class Digester:
    """Collects, on the way, each piece of user code and each library that it meets."""

    def __init__(self) -> None:
        self.code: dict[str, str] = {}
        self.libraries: set[str] = set()
        self._open: set[int] = set()
        self._definitions: dict[Any, str] = {}

    def digest(self, thing: Any) -> str:
        return hashlib.sha256(self._spell(thing).encode(errors="backslashreplace")).hexdigest()

    def _spell(self, thing: Any) -> str:
        if isinstance(thing, _ATOMS):
            return repr(thing)
        if is_data(thing):
            return digest_of_data(thing)
        if isinstance(thing, type | FunctionType | ModuleType):
            return self._definition(thing)
        if id(thing) in self._open:
            return "cycle"
        self._open.add(id(thing))
        try:
            return f"{self._definition(type(thing))}({','.join(self._contents(thing))})"
        finally:
            self._open.remove(id(thing))

    def _contents(self, thing: Any) -> list[str]:
        if isinstance(thing, list | tuple):
            return [self._spell(item) for item in thing]
        if isinstance(thing, set | frozenset):
            return sorted(map(self._spell, thing))
        if isinstance(thing, dict):
            return sorted(f"{self._spell(k)}:{self._spell(v)}" for k, v in thing.items())
        if isinstance(thing, CodeType):
            return [self._spell((thing.co_code, thing.co_names, thing.co_consts))]
        if inner := _wrapped(thing):
            return [self._spell(inner)]
        try:
            reduced = thing.__reduce_ex__(4)
        except Exception:  # a lock or an open file, which says nothing about the work
            return []
        return [self.digest(reduced if isinstance(reduced, str) else reduced[:3])]

    def _definition(self, thing: Any) -> str:
        module = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or "builtins"
        name = getattr(thing, "__qualname__", module)
        if _is_library(module):
            self.libraries.add(module.partition(".")[0])
            # What a decorator or factory of a library returns may hold the user's own function.
            held = (
                _closure(thing) if "<locals>" in getattr(_code_of(thing), "co_qualname", "") else []
            )
            held = [
                one
                for one in held
                if isinstance(one, FunctionType) and not _is_library(one.__module__)
            ]
            return f"{module}.{name}{self._spell(held) if held else ''}"
        if isinstance(thing, ModuleType):
            return module  # the names that are used from it are followed by whoever uses them
        if thing not in self._definitions:
            # Lambdas, and classes made by one function, share a name.
            taken = sum(known.partition("#")[0] == name for known in self._definitions.values())
            label = self._definitions[thing] = f"{name}#{taken + 1}" if taken else name
            parts = self._class(thing) if isinstance(thing, type) else self._function(thing)
            self.code[label] = self.digest(parts)
        return self._definitions[thing]

    def _class(self, cls: type) -> Any:
        own = [base for base in cls.__mro__ if not _is_library(base.__module__)]
        codes = (code for base in own for f in vars(base).values() for code in _codes(f))
        state = {name for code in codes for name in _written(code)}
        members = {
            name: member
            for name, member in vars(cls).items()
            if name not in state and name != "_abc_impl" and not _is_bookkeeping(name, member)
        }
        return cls.__bases__, members

    def _function(self, function: FunctionType) -> Any:
        codes = list(_codes(function))
        names = {name for code in codes for name in code.co_names}
        # What the code itself writes to, such as a counter, is its state and no part of it.
        state = {name for code in codes for name in _written(code)}
        cells = dict(zip(function.__code__.co_freevars, _closure(function), strict=False))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        modules = [m for m in (used | cells).values() if isinstance(m, ModuleType)]
        modules += [sys.modules[name] for name in sorted(_imported(codes)) if name in sys.modules]
        for module in modules:  # the list grows as submodules turn up
            self._definition(module)
            if not _is_library(module.__name__):
                found = {
                    name: vars(module)[name]
                    for name in sorted(names - state)
                    if name in vars(module)
                }
                used |= {f"{module.__name__}.{name}": value for name, value in found.items()}
                modules += [
                    m for m in found.values() if isinstance(m, ModuleType) and m not in modules
                ]
        code = function.__code__
        constants = [None if c is function.__doc__ else c for c in code.co_consts]
        referred = [item for item in sorted((used | cells).items()) if item[0] not in state]
        return (
            code.co_code,
            code.co_names,
            constants,
            function.__defaults__,
            function.__kwdefaults__,
            referred,
        )


def _is_bookkeeping(name: str, member: Any) -> bool:
    """What Python itself notes on a class, such as its docstring and its first line."""
    return (
        name.startswith("__")
        and name.endswith("__")
        and not _wrapped(member)
        and not isinstance(member, FunctionType)
    )


def _wrapped(thing: Any) -> list[Any]:
    """The functions inside a descriptor or a decorator's object."""
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, cached_property):
        return [thing.func]
    inner = getattr(thing, "__dict__", {}).get("__wrapped__") or getattr(thing, "__func__", None)
    return [inner, getattr(thing, "__self__", None)] if isinstance(inner, FunctionType) else []


def _code_of(thing: Any) -> CodeType | None:
    return thing.__code__ if isinstance(thing, FunctionType) else None


def _closure(function: FunctionType) -> list[Any]:
    def content(cell: Any) -> Any:
        try:
            return cell.cell_contents
        except ValueError:
            return None

    return [content(cell) for cell in function.__closure__ or ()]


def _codes(thing: Any) -> Iterator[CodeType]:
    """A function's code, and that of the functions inside it."""
    if isinstance(code := _code_of(thing) or thing, CodeType):
        yield code
        for constant in code.co_consts:
            yield from _codes(constant)


def _imported(codes: list[CodeType]) -> set[str]:
    steps = (step for code in codes for step in dis.get_instructions(code))
    return {step.argval for step in steps if step.opname == "IMPORT_NAME"}


def _written(code: CodeType) -> Iterator[str]:
    """Globals, closure cells and class attributes that the code assigns, or changes in place."""
    steps = list(dis.get_instructions(code))
    for i, step in enumerate(steps):
        after = steps[i + 1 : i + 1 + _SUBSCRIPT_REACH]
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR") and after:
            # `name[key] = ...` starts where `name` does; a mutator's result is dropped.
            written = any(
                s.opname == "STORE_SUBSCR" and _start(s) == _start(step) for s in after
            ) or (
                str(after[0].argval) in _MUTATORS
                and any(s.opname == "POP_TOP" and _start(s) == _start(step) for s in steps[i:])
            )
        elif step.opname == "STORE_ATTR":
            written = "self" not in str(steps[i - 1].argval)
        else:
            written = step.opname in ("STORE_GLOBAL", "STORE_DEREF")
        if written:
            yield step.argval


def _start(step: dis.Instruction) -> tuple[Any, ...]:
    return (step.positions.lineno, step.positions.col_offset) if step.positions else ()


@cache
def _is_library(module: str | None) -> bool:
    package = (module or "builtins").partition(".")[0]
    if package in sys.stdlib_module_names or package == "dnest":
        return True
    file = getattr(sys.modules.get(module or package), "__file__", None)
    if package == "__main__" or file is None:
        return False
    roots = [sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    path = Path(file)
    return any(map(path.is_relative_to, roots)) or not {
        "site-packages",
        "dist-packages",
    }.isdisjoint(path.parts)
