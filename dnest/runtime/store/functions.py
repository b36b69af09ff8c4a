"""What a function does and what it loads, read from the code that is in memory.

That code is what will run, also in a notebook or after its file was edited. Nothing is inferred
about how a value is used: whatever is loaded counts.
"""

import dis
import importlib
import importlib.util
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dnest.runtime.store.libraries import is_library

_LOADS_A_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_LOADS_AN_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_CLASS_NOTES = ("__doc__", "__firstlineno__")
_REACH_ANY_GLOBAL = frozenset({"globals", "eval", "exec"})
_REACH_ANY_MODULE = frozenset(
    {"import_module", "__import__", "exec_module", "run_path", "run_module", "resolve_name"}
)


@dataclass(frozen=True)
class Library:
    """A library or an object in one, by its full name. Its version is known without an import."""

    name: str


@dataclass(frozen=True)
class Unknown:
    """What cannot be compared, such as code that cannot be found without running a function."""

    name: str
    description: str


def instructions(code: CodeType) -> list[Any]:
    """All that decides what the code does, without docstrings, file names and line numbers."""
    steps = [
        (step.opname, code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.arg)
        for step in dis.get_instructions(code)
    ]
    for at, (name, argument) in enumerate(steps):
        if name == "STORE_NAME" and code.co_names[argument or 0] in _CLASS_NOTES:
            steps[at - 1] = ("note", None)
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    flags = code.co_flags & 0xFFF  # the higher ones tell of docstrings and future imports
    return [steps, names, counts, flags, code.co_exceptiontable]


def closure(function: FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            cells[name] = cell.cell_contents
    return cells


def loaded_by(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals and imports of a function and of those inside it, by name."""
    namespace = function.__globals__
    for code in _codes(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                level, names = steps[at - 2].argval, steps[at - 1].argval
                yield from _imported("." * level + step.argval, names, namespace, code)
            elif step.opname in _LOADS_A_GLOBAL and step.argval in namespace:
                yield _followed(step.argval, namespace[step.argval], steps[at + 1 :])
            elif step.opname in _LOADS_A_GLOBAL and step.argval in _REACH_ANY_GLOBAL:
                yield from members(namespace).items()
        for text in (constant for constant in code.co_consts if isinstance(constant, str)):
            if {"query", "eval"} & set(code.co_names):  # pandas reads "@name" from the globals
                names = re.findall(r"@(\w+)", text)
                yield from ((name, namespace[name]) for name in names if name in namespace)
        for name in sorted(_REACH_ANY_MODULE.intersection(code.co_names)):
            yield name, Unknown(name, f"what {name} loads")
        if {"sys", "modules"} <= set(code.co_names):
            yield "sys.modules", Unknown("modules", "what sys.modules holds")


def members(namespace: dict[str, Any]) -> dict[str, Any]:
    """A module's contents, without what Python notes in it, such as its file."""
    return {
        name: value
        for name, value in sorted(namespace.items())
        if not (name.startswith("__") and name.endswith("__")) or isinstance(value, FunctionType)
    }


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _followed(name: str, value: Any, after: list[dis.Instruction]) -> tuple[str, Any]:
    """`settings.alpha` loads `alpha`. A module that is used in any other way counts whole."""
    for step in itertools.takewhile(lambda step: step.opname in _LOADS_AN_ATTRIBUTE, after):
        own = isinstance(value, ModuleType) and not is_library(value.__name__)
        if not own or step.argval not in vars(value):
            break
        name, value = step.argval, vars(value)[step.argval]
    return name, value


def _imported(
    name: str, names: tuple[str, ...] | None, namespace: dict[str, Any], code: CodeType
) -> list[tuple[str, Any]]:
    """The user's modules are imported now, as the function would do, so that they can be read."""
    try:
        name = importlib.util.resolve_name(name, namespace.get("__package__"))
        if is_library(name):
            return [(name, Library(name))]
        module = importlib.__import__(name, fromlist=names or ())
    except Exception as error:
        optional = isinstance(error, ImportError) and "path" not in code.co_names
        if optional and {"ImportError", "ModuleNotFoundError"} & set(code.co_names):
            return []
        return [(name, Unknown(name, f"the failing import of {name}"))]
    if names and set(names) <= vars(module).keys():
        return [(one, vars(module)[one]) for one in names]
    return [(name, module)]
