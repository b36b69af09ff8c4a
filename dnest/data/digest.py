"""A digest of an array's or table's content, which does not depend on its layout in memory."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_BLOCK_BYTES = 2**22


def is_data(thing: Any) -> bool:
    return isinstance(thing, np.ndarray | pd.DataFrame | pd.Series | pd.Index) or sparse.issparse(
        thing
    )


def digest_of_data(values: Any) -> str:
    digest = hashlib.sha256()
    _feed(digest, values)
    return digest.hexdigest()


def _feed(digest: Any, values: Any) -> None:
    digest.update(repr((type(values).__name__, values.shape)).encode())
    if sparse.issparse(values):
        rows = values.tocsr().sorted_indices()
        for part in (rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)):
            _feed(digest, part)
    elif isinstance(values, pd.DataFrame):
        _feed_frame(digest, values)
    elif isinstance(values, pd.Series | pd.Index):
        digest.update(str(values.dtype).encode())
        if isinstance(values.dtype, pd.CategoricalDtype):
            _feed(digest, values.dtype.categories)
            digest.update(bytes([bool(values.dtype.ordered)]))
        _feed(digest, values.to_numpy())
    elif values.dtype.hasobject:
        for cell in values.ravel().tolist():
            if is_data(cell):
                _feed(digest, cell)
            else:
                digest.update(f"{cell!r}\0".encode(errors="backslashreplace"))
    else:
        digest.update(str(values.dtype).encode())
        values = np.atleast_1d(values)
        step = max(1, _BLOCK_BYTES // max(values[:1].nbytes, 1))
        for start in range(0, len(values), step):
            digest.update(values[start : start + step].tobytes())


def _feed_frame(digest: Any, frame: pd.DataFrame) -> None:
    _feed(digest, frame.columns)
    _feed(digest, frame.index)
    # By type, because one call for each of 10,000 columns takes longer than the hashing.
    codes, dtypes = pd.factorize(frame.dtypes.to_numpy())
    _feed(digest, codes)
    for code, dtype in enumerate(dtypes):
        block = frame if len(dtypes) == 1 else frame.iloc[:, codes == code]
        if isinstance(dtype, np.dtype):
            _feed(digest, block.to_numpy().T)
        else:
            for _, column in block.items():
                _feed(digest, column)
