"""Names of nodes: `(f"{kind}-{token}", *indices)`."""

from collections.abc import Mapping
from typing import Any

Key = Any  # a tuple here, but Dask types its keys more widely
Graph = dict[Key, Any]  # of Task and DataNode
ReadGraph = Mapping[Key, Any]

FINAL = "final_"


def kind_of(key: Key) -> str:
    return str(key[0] if isinstance(key, tuple) else key).rpartition("-")[0]


def token_of(key: Key) -> str:
    return str(key[0]).rpartition("-")[2]


def renamed(key: Key, kind: str, *indices: int) -> Key:
    """A key of another kind in the same plan and branch as `key`."""
    name, _, token = key[0].rpartition("-")
    if name.startswith(FINAL):
        return (f"{FINAL}{kind}-{token}", *indices)
    return (f"{kind}-{token}", key[1], *indices)


def place_of(key: Key) -> tuple[int | None, Key]:
    """The outer split that a node belongs to (None for the final model), and its other indices."""
    return (None, key[1:]) if key[0].startswith(FINAL) else (key[1], key[2:])


def describe(key: Key) -> str:
    return (
        f"{kind_of(key)} {','.join(map(str, key[1:]))}".strip() if isinstance(key, tuple) else key
    )
