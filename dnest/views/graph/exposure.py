"""How many rows of each sort can reach each node, by the audit's own walk."""

from functools import lru_cache, reduce
from operator import or_

import numpy as np

from dnest.data.rows import Array, Rows
from dnest.graph.audit.proof import Inspection
from dnest.graph.audit.reachability import Reach
from dnest.procedure.splits.design import Design
from dnest.views.graph.nodes import NONE, Nodes

# Named as the page's scripts read them.
COUNTS = ("rows", "heldOut", "barred", "validating", "validationSize", "steering", "rowSet")
_MOST_LISTED_BYTES = 100_000


class Exposure:
    """`counts` has a column for each of COUNTS, NONE where the walk could not get to the node.

    `barred` are rows that are not held out, but share a group with those or are no earlier.
    `rowSet` is a position in `row_sets`, which has a bit a row and is empty for large studies.
    """

    def __init__(self, nodes: Nodes, inspection: Inspection, design: Design) -> None:
        self._design, self._branches = design, design.all_branches
        # Sets of rows are integers with a bit a row, which is quick for few rows and for many.
        self._bits = lru_cache(maxsize=256)(lambda rows: _packed(self._mask(rows)))
        self._barred = lru_cache(maxsize=256)(self._barred_by)
        self._sets: dict[int, int] | None = {}
        self._width = -(-design.separation.n_rows // 8)
        reaches, steerings = map(inspection.reach, nodes.keys), map(inspection.steering, nodes.keys)
        places = nodes.lane.tolist(), nodes.fold.tolist()
        distinct: dict[tuple[Reach, Reach, int, int], int] = {}
        cases = zip(reaches, steerings, *places, strict=True)
        which = [distinct.setdefault(case, len(distinct)) for case in cases]
        table = np.array([self._count(*case) for case in distinct], int).reshape(-1, len(COUNTS))
        self.counts = dict(zip(COUNTS, table[which].T, strict=True))
        if self._sets is None:
            self.counts["rowSet"][:] = NONE
        self.row_sets = b"".join(bits.to_bytes(self._width, "little") for bits in self._sets or ())

    def _count(self, reach: Reach, steering: Reach, k: int, j: int) -> tuple[int, ...]:
        if not reach and not steering:
            return (NONE,) * len(COUNTS)
        seen, steered = (reduce(or_, map(self._bits, sets), 0) for sets in (reach, steering))
        held_out = barred = validating = size = 0
        if 0 <= k < len(self._branches):
            branch = self._branches[k]
            if branch.test is not None:
                held_out = ((seen | steered) & self._bits(branch.test)).bit_count()
                barred = ((seen | steered) & self._barred(branch.test)).bit_count()
            if 0 <= j < len(branch.inner):
                validation = branch.inner[j].test
                validating, size = (seen & self._bits(validation)).bit_count(), len(validation)
        listed = self._listed(seen)
        return seen.bit_count(), held_out, barred, validating, size, steered.bit_count(), listed

    def _listed(self, bits: int) -> int:
        if self._sets is None or (len(self._sets) + 1) * self._width > _MOST_LISTED_BYTES:
            self._sets = None
            return NONE
        return self._sets.setdefault(bits, len(self._sets))

    def _mask(self, rows: Rows) -> Array:
        return rows.mask(self._design.separation.n_rows)

    def _barred_by(self, held_out: Rows) -> int:
        groups, times = self._design.separation.groups, self._design.separation.times
        held = self._mask(held_out)
        barred = np.zeros_like(held)
        if groups is not None:
            barred |= np.isin(groups, groups[held])
        if times is not None:
            barred |= times >= times[held].min()
        return _packed(barred & ~held)


def _packed(mask: Array) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")
