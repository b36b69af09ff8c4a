"""Making sure that a worker has the user's modules as the driver has them.

A pickle only names a class or function of a module. A worker runs the version that it imported,
which may be older or newer than the driver's.
"""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import IO, Any

import cloudpickle

from dnest.runtime.shipping import Unshippable, pack, unpack
from dnest.runtime.store.code import digest_with_code, is_importable
from dnest.runtime.store.libraries import is_library

# By module: the spec, which each import or reload makes anew, and the file as it was first seen.
_first_seen: dict[str, tuple[Any, str]] = {}


@dataclass(frozen=True)
class OwnModules:
    """Made by the driver, and checked by each worker."""

    named: bytes  # the pickled classes, functions and modules that workers will import
    digest: str  # of their code, and of the values that it loads
    sources: dict[str, set[str]]

    @classmethod
    def behind(cls, settings: Any) -> "OwnModules":
        if not (named := _named_in(settings)):
            return cls(b"", "", {})
        return cls(pack(named), digest_with_code(named), _sources())

    def check(self) -> None:
        if self._edited:
            raise Unshippable(
                f"A worker has another version of your module {', '.join(self._edited)} than this "
                "process, so it would not give the same results. After an edit, reload the module "
                "here, and restart a cluster's workers with client.restart()."
            )

    def checked(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.check()
        return function(*arguments)

    @cached_property
    def _edited(self) -> list[str]:
        """Both file and digest must differ: a cache or a counter differs with no edit at all."""
        if not self.named:
            return []
        digest, sources = digest_with_code(unpack(self.named)), _sources()
        if digest == self.digest:
            return []
        shared = sorted(sources.keys() & self.sources.keys())
        return [name for name in shared if len(sources[name] | self.sources[name]) > 1]


def note_files(settings: Any) -> None:
    """For a run that may start no worker: a file's first sight should be close to its import."""
    if _named_in(settings):
        _sources()


def _named_in(settings: Any) -> list[Any]:
    with open(os.devnull, "wb") as nowhere:
        finder = _Finder(nowhere)
        with suppress(Exception):  # what cannot be pickled is reported when it is sent
            finder.dump(settings)
    return list(finder.found.values())


class _Finder(cloudpickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.found: dict[int, Any] = {}

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            if _file_of(thing.__name__):
                self.found[id(thing)] = thing
        elif (
            isinstance(thing, type | FunctionType)
            and _file_of(thing.__module__)
            and is_importable(thing)
        ):
            self.found[id(thing)] = thing
        return super().reducer_override(thing)


def _file_of(name: str) -> str | None:
    """The file of one of the user's modules. The script itself travels whole, so it has none."""
    if name in ("__main__", "__mp_main__") or not isinstance(sys.modules.get(name), ModuleType):
        return None
    return None if is_library(name) else vars(sys.modules[name]).get("__file__")


def _sources() -> dict[str, set[str]]:
    """Digests of each module's file, now and when first seen. A notebook may patch in either."""
    sources = {}
    for name, module in sys.modules.copy().items():
        if file := _file_of(name):
            with suppress(OSError):
                now, spec = hashlib.sha256(Path(file).read_bytes()).hexdigest(), module.__spec__
                if name not in _first_seen or _first_seen[name][0] is not spec:
                    _first_seen[name] = spec, now
                sources[name] = {now, _first_seen[name][1]}
    return sources
