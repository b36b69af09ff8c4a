"""Tasks as small pickles. What many tasks hold is delivered once, beside the data."""

import io
import pickle
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import cloudpickle
from dask.task_spec import DataNode, Task, TaskRef

from dnest.graph.audit.literals import PLANNED
from dnest.graph.keys import Graph, Key
from dnest.graph.kinds import is_stored
from dnest.graph.optimize.fused import fused_in
from dnest.graph.user_code.environment import Environment
from dnest.procedure.permutations.permuter import Permuter
from dnest.runtime.own_modules import OwnModules
from dnest.runtime.run import Run
from dnest.runtime.shipping import shipping

_SHARED = frozenset({*PLANNED, Environment, Permuter})
_settings: ContextVar[Sequence[Any]] = ContextVar("settings")


class Parcel(NamedTuple):
    key: Key
    task: Any  # None for the data, which each worker has of its own
    inputs: list[Key]
    is_reported: bool  # whether the driver wants its value


class Packer:
    """`settings` begin with the `OwnModules`. The rest are collected from the first graph, of
    which a later one is a part."""

    def __init__(self, run: Run) -> None:
        self.settings: list[Any] = [OwnModules.behind(run.work.settings)]
        self._dataset, self._wanted = run.work.dataset, set(run.keys)
        self._positions: dict[int, int] = {}
        self._collects = True

    def parcels(self, graph: Graph) -> dict[Key, tuple[bytes, list[Key]]]:
        """Each node's parcel, and the nodes that it reads."""
        file, parcels = io.BytesIO(), {}
        pickler = _ParcelPickler(file, self)
        for key, task in graph.items():
            is_data = isinstance(task, DataNode) and task.value is self._dataset
            outputs = fused.outputs if (fused := fused_in(task)) else ()
            is_kept = key in self._wanted or all(map(is_stored, outputs or [key]))
            is_reported = is_kept and not isinstance(task, DataNode)
            inputs = list(task.dependencies)
            shipping(pickler.dump, Parcel(key, None if is_data else task, inputs, is_reported))
            parcels[key] = file.getvalue(), inputs
            file.truncate(file.seek(0))
            pickler.clear_memo()
        self._collects = False
        return parcels

    def position_of(self, setting: Any) -> int | None:
        if self._collects and id(setting) not in self._positions:
            self._positions[id(setting)] = len(self.settings)
            self.settings.append(setting)
        return self._positions.get(id(setting))


class _ParcelPickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, packer: Packer) -> None:
        super().__init__(file)
        self._packer = packer

    def reducer_override(self, thing: Any) -> Any:
        if (kind := type(thing)) is Task or kind is TaskRef:
            return NotImplemented  # nearly every object
        if kind in _SHARED and (position := self._packer.position_of(thing)) is not None:
            return _setting, (position,)
        return super().reducer_override(thing)


def _setting(position: int) -> Any:
    return _settings.get()[position]


def unpack_parcel(packed: bytes, settings: Sequence[Any]) -> Parcel:
    token = _settings.set(settings)
    try:
        parcel: Parcel = shipping(pickle.loads, packed)
        return parcel
    finally:
        _settings.reset(token)
