"""Refusing a plan that is too large, before any of it is built."""

from sklearn.model_selection import BaseShuffleSplit

from dnest.data import memory
from dnest.errors import Arg, InputError
from dnest.procedure.study import Procedure

# Each split is stored as a bit a row, so leave-one-out on large data is costly with few fits.
_SPLIT_ROWS_PER_FIT = 2_000
# Measured at the peak of a run, which holds both graphs and the result's tables.
_BYTES_PER_FIT = 4_000  # about half of that in a sweep
_BYTES_PER_SPLIT = 10_000
_BYTES_PER_PREDICTION = 250
_NEGLIGIBLE_BYTES = 100_000_000


def check_size(procedure: Procedure, candidates: int, outer: int, inner: int, rows: int) -> None:
    splits = (outer + procedure.final) * inner
    if splits * candidates > procedure.max_fits:
        raise InputError(
            f"This plan has {splits * candidates:,} fits ({outer:,} outer "
            f"folds{' and the final model' if procedure.final else ''} × {inner:,} inner folds × "
            f"{candidates:,} candidates), over the limit of {procedure.max_fits:,.0f}. Use a "
            "smaller grid or fewer folds, or raise ",
            Arg("max_fits"),
            ".",
        )
    if splits * rows > procedure.max_fits * _SPLIT_ROWS_PER_FIT:
        raise InputError(
            f"This plan has {splits:,} splits of {rows:,} rows, over the limit of "
            f"{procedure.max_fits * _SPLIT_ROWS_PER_FIT:,.0f} for their product. Use fewer "
            "folds, or raise ",
            Arg("max_fits"),
            ", which raises this limit with it.",
        )
    if (needed := _bytes_needed(procedure, candidates, outer, splits, rows)) > _NEGLIGIBLE_BYTES:
        room, limit = memory.room()
        if needed > room:
            raise InputError(
                f"This plan and its result need about {needed / 1e9:,.2f} GB of memory ({outer:,} "
                f"outer folds, {splits * candidates:,} fits), but {limit} leaves "
                f"{room / 1e9:,.2f} GB. Use fewer repeats, folds or candidates, or more memory."
            )


def _bytes_needed(
    procedure: Procedure, candidates: int, outer: int, splits: int, rows: int
) -> float:
    """Without X and the models, which dnest cannot size."""
    shuffled = any(isinstance(f, BaseShuffleSplit) for f in (procedure.outer, procedure.inner))
    # Rows in ascending order take a bit on each side of a split, and others an integer.
    per_split = _BYTES_PER_SPLIT + rows * (8 if shuffled else 1 / 4)
    predictions = _count_predictions(procedure, outer, rows)
    return splits * (per_split + candidates * _BYTES_PER_FIT) + predictions * _BYTES_PER_PREDICTION


def _count_predictions(procedure: Procedure, outer: int, rows: int) -> float:
    folds = procedure.outer
    if isinstance(folds, BaseShuffleSplit):
        size = folds.test_size or 0.2
        return outer * (size * rows if size < 1 else size)
    return rows * procedure.repeats * getattr(folds, "n_repeats", 1)
