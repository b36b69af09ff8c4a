"""What happens during a run. The progress bar and the store listen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# A node without its plan's token: the label of its key, and the indices.
Address = tuple[str, tuple[int, ...]]


@dataclass(frozen=True)
class GraphStarted:
    """A graph is about to run. A permutation test has several, one after another."""

    fits_stored: int
    fits_left: int


@dataclass(frozen=True)
class NodeFinished:
    """A node whose value is worth keeping has given it, for the first time in this run."""

    address: Address
    value: Any
    fits: int


@dataclass(frozen=True)
class ClusterChanged:
    state: str
    is_waiting: bool  # whether the run is held up


Event = GraphStarted | NodeFinished | ClusterChanged
Listener = Callable[[Event], None]
