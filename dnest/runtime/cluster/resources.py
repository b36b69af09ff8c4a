"""The cores and memory that a job requests.

They can be said twice: as `cores` and `memory`, which Dask reads, and in the queue's own words,
such as a `resource_spec`, which dask-jobqueue lets override them in silence. Here the two are made
to agree. A keyword beats Dask's configuration, and between equals the queue is asked for the more.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import dask.config
from dask.utils import parse_bytes

from dnest.errors import InputError

LEAST_WORKER_MEMORY = 4 * 10**9  # a plan cannot know what a model itself takes
_SPEC, _EXTRA = "resource_spec", "job_extra_directives"
_SIZE = r"(\d+(?:\.\d+)?(?:[kmgt]b?|b)?)(?![\w.])"
_SGE_MEMORY = rf"\b(?:m_mem_free|mem_free|[hs]_vmem|h_rss|h_data|virtual_free|mem_req|mem)={_SIZE}"


class Source(IntEnum):
    DEFAULT = 0
    CONFIGURATION = 1
    KEYWORD = 2


@dataclass(frozen=True)
class Settings:
    """The user's keywords, over Dask's configuration."""

    kind: str
    given: Mapping[str, Any]

    def get(self, name: str, default: Any = None) -> Any:
        value = self.given.get(name)
        if value is None:
            section = self.given.get("config_name") or self.kind
            key = "name" if name == "job_name" else name
            value = dask.config.get(f"jobqueue.{section}.{key}", None)
        return default if value is None else value

    def source(self, name: str) -> Source:
        if self.given.get(name) is not None:
            return Source.KEYWORD
        return Source.DEFAULT if self.get(name) is None else Source.CONFIGURATION


@dataclass(frozen=True)
class _Wording:
    """Where an option may hold an amount, which is the pattern's one group."""

    option: str
    pattern: str
    bare_unit: int = 1  # of a number without a suffix
    is_per_core: bool = False

    def amounts(self, value: Any) -> list[int]:
        lines = value if isinstance(value, list | tuple) else [value]
        found = (text for line in lines for text in re.findall(self.pattern, str(line), re.I))
        return [self._read(text) for text in found]

    def rewritten(self, value: Any, text: str) -> Any:
        if isinstance(value, list | tuple):
            return [self.rewritten(line, text) for line in value]
        return re.sub(self.pattern, lambda m: m[0].removesuffix(m[1]) + text, value, flags=re.I)

    def _read(self, text: str) -> int:
        number = text.lower().rstrip("kmgtb")
        suffix = text.lower()[len(number) :]
        return int(float(number) * (1024 ** "bkmgt".index(suffix[0]) if suffix else self.bare_unit))


_PBS_CORES = [_Wording(name, r"\b(?:ncpus|ppn|procs)=(\d+)") for name in (_SPEC, _EXTRA)]
_PBS_MEMORY = [
    _Wording(name, rf"\b{word}={_SIZE}", is_per_core=word == "pmem")
    for name in (_SPEC, _EXTRA)
    for word in ("mem", "pmem")
]
_CORES = {
    "slurm": [
        _Wording("job_cpu", r"^(\d+)$"),
        _Wording(_EXTRA, r"(?:--cpus-per-task[= ]|(?<!\S)(?-i:-c) ?)(\d+)"),
    ],
    "pbs": _PBS_CORES,
    "moab": _PBS_CORES,
    "sge": [_Wording(_EXTRA, r"-pe +\S+ +(\d+)")],
    "lsf": [_Wording("ncpus", r"^(\d+)$")],
    "oar": [_Wording(_SPEC, r"\bcore=(\d+)")],
}
_MEMORY = {
    "slurm": [
        _Wording("job_mem", f"^{_SIZE}", 2**20),
        _Wording(_EXTRA, f"--mem[= ]{_SIZE}", 2**20),
        _Wording(_EXTRA, f"--mem-per-cpu[= ]{_SIZE}", 2**20, is_per_core=True),
    ],
    "pbs": _PBS_MEMORY,
    "moab": _PBS_MEMORY,
    "sge": [_Wording(name, _SGE_MEMORY, is_per_core=True) for name in (_SPEC, _EXTRA)],
    "lsf": [_Wording("mem", f"^{_SIZE}")],
}


def is_memory_given(settings: Settings) -> bool:
    wordings = _MEMORY.get(settings.kind, [])
    in_own_words = any(one.amounts(settings.get(one.option)) for one in wordings)
    return in_own_words or settings.get("memory") is not None


def requests(settings: Settings, worker_memory: int = LEAST_WORKER_MEMORY) -> dict[str, Any]:
    """Options for dask-jobqueue. `worker_memory` serves if the user has named no memory."""
    kind, options = settings.kind, dict[str, Any]()
    cores = settings.get("cores")
    if cores is not None and not (str(cores).isdigit() and int(cores) > 0):
        raise InputError(f"cores must be a whole number of at least 1; received {cores!r}.")
    cores, has_cores = _agree(settings, options, "cores", int(cores or 0), 1)
    cores = cores or 1
    memory, has_memory = _agree(settings, options, "memory", _bytes(settings.get("memory")), cores)
    memory = memory or worker_memory * cores
    options |= {"cores": cores, "memory": memory, "processes": settings.get("processes", cores)}

    spec, extra = (options.get(name, settings.get(name)) for name in (_SPEC, _EXTRA))
    if kind in ("pbs", "moab"):
        spec = spec or ("" if has_cores else "select=1")
        wanted = [] if has_cores else [f"{'ppn' if 'nodes=' in spec else 'ncpus'}={cores}"]
        wanted += [] if has_memory else [f"mem={_size(kind, memory)}"]
        options[_SPEC] = _pbs_spec(spec, wanted) or f"mem={_size(kind, memory)}"
    elif kind == "sge":
        if not has_memory:  # Grid Engine counts memory for each slot
            options[_SPEC] = ",".join(
                filter(None, [spec, f"mem_free={_size(kind, memory / cores)}"])
            )
        if not has_cores and cores > 1:
            options[_EXTRA] = [*(extra or []), f"-pe smp {cores}"]
    elif kind == "oar" and spec and not has_cores and settings.source("cores"):
        options[_SPEC] = f"{spec}/core={cores}"
    elif kind == "slurm" and any("--mem-per-cpu" in line for line in extra or []):
        # sbatch refuses the two together.
        options["job_directives_skip"] = [*settings.get("job_directives_skip", []), "--mem="]
    return options


def _agree(
    settings: Settings, options: dict[str, Any], name: str, amount: int, cores: int
) -> tuple[int, bool]:
    """The amount for Dask, and whether the queue's own words, corrected in `options`, name one."""
    source, is_named = settings.source(name), False
    for wording in (_CORES if name == "cores" else _MEMORY).get(settings.kind, []):
        value = options.get(wording.option, settings.get(wording.option))
        if not (amounts := wording.amounts(value)):
            continue
        is_named, shares = True, cores if wording.is_per_core else 1
        theirs, their_source = min(amounts) * shares, settings.source(wording.option)
        if not theirs:  # Slurm's --mem=0 is all of the node's
            continue
        if their_source > source:
            amount, source = theirs, their_source
        elif their_source < source or theirs < amount:
            if isinstance(value, int):
                options[wording.option] = math.ceil(amount / wording.bare_unit)
            else:
                text = str(amount) if name == "cores" else _size(settings.kind, amount / shares)
                options[wording.option] = wording.rewritten(value, text)
    return amount, is_named


def _pbs_spec(spec: str, wanted: list[str]) -> str:
    """PBS Pro wants both inside the chunk of `select`; Torque only ppn inside that of `nodes`."""
    for entry in wanted:
        chunk = re.search(r"\bnodes=[^,]*" if "ppn" in entry else r"\bselect=[^,+]*", spec)
        if chunk:
            spec = f"{spec[: chunk.end()]}:{entry}{spec[chunk.end() :]}"
        else:
            spec = f"{spec},{entry}".lstrip(",")
    return spec


def _bytes(memory: Any) -> int:
    try:
        size = 0 if memory is None else parse_bytes(memory)
    except (ValueError, TypeError, AttributeError):
        size = 0
    if memory is not None and size < 10**6:
        raise InputError(f"memory must be a size with its unit, like '8GB'; received {memory!r}.")
    return size


def _size(kind: str, size: float) -> str:
    """Queues count in powers of 1,024, so that 8GB, passed on as 8G, is never too little."""
    suffix = "B" if kind in ("pbs", "moab") else ""
    for unit in (2**30, 10**9):
        if size % unit == 0:
            return f"{size // unit:.0f}G{suffix}"
    return f"{math.ceil(size / 2**20)}M{suffix}"
