"""Refusing a plan that is too large, before any of it is built."""

from dnest.errors import InputError
from dnest.procedure.study import Procedure

# Each split is stored as a bit a row, so leave-one-out on large data is costly with few fits.
_SPLIT_ROWS_PER_FIT = 2_000


def check_size(procedure: Procedure, candidates: int, outer: int, inner: int, rows: int) -> None:
    splits = (outer + procedure.final) * inner
    if splits * candidates > procedure.max_fits:
        raise InputError(
            f"This plan has {splits * candidates:,} fits ({outer:,} outer folds"
            f"{' and the final model' * procedure.final} × {inner:,} inner folds × "
            f"{candidates:,} candidates), over the limit of {procedure.max_fits:,.0f}. Use a "
            "smaller grid or fewer folds, or raise max_fits."
        )
    if splits * rows > procedure.max_fits * _SPLIT_ROWS_PER_FIT:
        raise InputError(
            f"This plan has {splits:,} splits of {rows:,} rows, over the limit of "
            f"{procedure.max_fits * _SPLIT_ROWS_PER_FIT:,.0f} for their product. Use fewer "
            "folds, or raise max_fits, which raises this limit with it."
        )
