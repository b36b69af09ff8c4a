"""Keys of nodes: `(f"{label}-{token}", *indices)`.

A label is the name of a kind, with "final_" before it in the final model's branch. In an outer
fold's branch, the first index is that fold.
"""

from collections.abc import Mapping
from typing import Any

Key = Any  # a tuple here, but Dask types its keys more widely
Graph = dict[Key, Any]  # of Task and DataNode
ReadGraph = Mapping[Key, Any]

FINAL = "final_"


def make_key(name: str, token: str, outer: int | None, *indices: int) -> Key:
    """`outer` is the outer fold, or None for the final model."""
    if outer is None:
        return (f"{FINAL}{name}-{token}", *indices)
    return (f"{name}-{token}", outer, *indices)


def label_of(key: Key) -> str:
    return str(key[0] if isinstance(key, tuple) else key).rpartition("-")[0]


def token_of(key: Key) -> str:
    return str(key[0]).rpartition("-")[2]


def place_of(key: Key) -> tuple[int | None, Key]:
    """The outer fold that a node belongs to (None for the final model), and its other indices."""
    return (None, key[1:]) if key[0].startswith(FINAL) else (key[1], key[2:])


def describe(key: Key) -> str:
    """As messages and drawings name a node, for any key that Dask allows."""
    if isinstance(key, tuple) and key:
        return f"{label_of(key) or key[0]} {','.join(map(str, key[1:]))}".strip()
    return str(key)
