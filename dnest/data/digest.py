"""A digest of an array's or table's content, which does not depend on its layout in memory."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_BLOCK_BYTES = 2**22
# Types whose repr is their whole value.
PLAIN = frozenset({str, bytes, int, float, complex, bool, type(None)})


def is_data(thing: Any) -> bool:
    return isinstance(thing, np.ndarray | pd.DataFrame | pd.Series | pd.Index) or sparse.issparse(
        thing
    )


def _spell_parquet_cell(cell: Any) -> str:
    if isinstance(cell, dict):
        cell = list(cell.items())
    if isinstance(cell, list | tuple):
        return repr([_spell_parquet_cell(item) for item in cell])
    return digest_of_data(cell) if is_data(cell) else repr(cell)


def digest_of_data(values: Any, spell: Callable[[Any], str] = _spell_parquet_cell) -> str:
    """Of the values, their types, labels, names and `attrs`.

    `spell` turns an object in a cell into text. The default suits only what Parquet can hold.
    """
    content = _Content(spell)
    content.feed(values)
    return content.hash.hexdigest()


class _Content:
    def __init__(self, spell: Callable[[Any], str]) -> None:
        self.hash, self._spell = hashlib.sha256(), spell

    def feed(self, values: Any) -> None:
        self._note(repr(values.shape))
        if sparse.issparse(values):
            self._note(type(values).__name__)
            rows = values.tocsr().sorted_indices()
            for part in (rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64)):
                self.feed(part)
        elif isinstance(values, pd.DataFrame):
            self._note(f"frame {self._spell(values.attrs)}")
            self._frame(values)
        elif isinstance(values, pd.Series):
            self._note(f"series {self._spell([values.name, values.attrs])}")
            self.feed(values.index)
            self._column(values)
        elif isinstance(values, pd.Index):
            frequency = getattr(values, "freqstr", None)
            self._note(f"index {self._spell([list(values.names), frequency])}")
            for level in range(values.nlevels):
                self._column(values.get_level_values(level))
        else:
            self._array(values)

    def _note(self, text: str) -> None:
        self.hash.update(f"{text}\0".encode(errors="backslashreplace"))

    def _array(self, values: Any) -> None:
        if isinstance(values, np.ma.MaskedArray):
            self.feed(np.ma.getmaskarray(values))
        values = np.atleast_1d(np.asarray(values))
        self._note(str(values.dtype))
        if values.dtype.names:  # by field, since the padding between fields holds anything
            for name in values.dtype.names:
                self.feed(values[name])
        elif values.dtype.hasobject:
            for cell in values.ravel().tolist():
                self._note(repr(cell) if type(cell) in PLAIN else self._spell(cell))
        else:
            step = max(1, _BLOCK_BYTES // max(values[:1].nbytes, 1))
            for start in range(0, len(values), step):
                self.hash.update(values[start : start + step].tobytes())

    def _column(self, values: Any) -> None:
        dtype = values.dtype
        self._note(str(dtype))
        if isinstance(dtype, pd.CategoricalDtype):
            self._note(repr(dtype.ordered))
            self.feed(dtype.categories)
            self.feed(values.array.codes)
        elif isinstance(dtype, pd.DatetimeTZDtype):
            self.feed(values.to_numpy(dtype.base))
        elif dtype.kind in "iufb" and hasattr(dtype, "numpy_dtype"):
            # With a missing value, plain `to_numpy` would round large integers to floats.
            self.feed(np.asarray(values.isna()))
            self.feed(values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        else:
            self.feed(values.to_numpy())

    def _frame(self, frame: pd.DataFrame) -> None:
        self.feed(frame.columns)
        self.feed(frame.index)
        # By type, because one call for each of 10,000 columns takes longer than the hashing.
        codes, dtypes = pd.factorize(frame.dtypes.to_numpy())
        self.feed(codes)
        for code, dtype in enumerate(dtypes):
            block = frame if len(dtypes) == 1 else frame.iloc[:, codes == code]
            if isinstance(dtype, np.dtype):
                self.feed(block.to_numpy().T)
            else:
                for _, column in block.items():
                    self._column(column)
