"""The importance argument, checked against the study."""

from dataclasses import dataclass
from typing import Any

from dnest.data.features import Features
from dnest.errors import Arg, InputError
from dnest.procedure.seeds import derive_seed
from dnest.procedure.splits.arguments import check_count
from dnest.procedure.splits.design import Design

_SHUFFLES = 5
_MOST_BLOCKS = 8  # nodes for each outer fold, each of which is sent the model
_LEAST_COLUMNS = 10  # in a block


@dataclass(frozen=True)
class Shuffles:
    """How often each column of the held-out rows is shuffled, and the columns of each node."""

    count: int
    blocks: tuple[range, ...]
    seed: int


def check_importance(
    procedure: Any, X: Features, design: Design, pairwise: bool
) -> Shuffles | None:
    if procedure.importance is False or procedure.importance is None:
        return None
    count = _SHUFFLES if procedure.importance is True else procedure.importance
    check_count("importance", count, 1, " (the shuffles of each feature), True or False")
    if pairwise or not X.is_dense_table:
        given = "a kernel or distance matrix" if pairwise else f"a {type(X.values).__name__}"
        raise InputError(
            Arg("importance"),
            f" shuffles the columns of a dense table of features, but X is {given}. Give a frame "
            "or a 2-D array, or leave importance out.",
        )
    if min(len(split.test) for split in design.outer) < 2:
        raise InputError(
            Arg("importance"),
            " shuffles features within an outer fold, and one holds a single row. Use fewer "
            "outer folds.",
        )
    n = X.shape[1]
    if (predictions := n * count * len(design.outer)) > procedure.max_fits:
        raise InputError(
            Arg("importance"),
            f" needs {predictions:,} rounds of predictions ({n:,} features × {count} shuffles × "
            f"{len(design.outer):,} folds), over the limit of {procedure.max_fits:,.0f}. See "
            "result.features instead, or raise ",
            Arg("max_fits"),
            ".",
        )
    size = max(_LEAST_COLUMNS, -(-n // _MOST_BLOCKS))
    blocks = tuple(range(start, min(start + size, n)) for start in range(0, n, size))
    return Shuffles(int(count), blocks, derive_seed(procedure.seed, "importance"))
