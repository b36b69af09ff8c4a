"""Codes that mean missing in one column only, which the user gives as "cholesterol=999"."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dnest.data.names import name_key


def without_own_codes(frame: pd.DataFrame, missing: Sequence[str]) -> pd.DataFrame:
    for entry in missing:
        if not (found := re.fullmatch(r"(.+)=(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)", entry)):
            continue
        for name in frame.columns.tolist():
            if name_key(name) == name_key(found[1]) and frame[name].dtype.kind in "iuf":
                column = frame[name]
                is_code = np.isclose(column.astype(float), float(found[2]), rtol=1e-7, atol=0)
                frame = frame.assign(**{name: column.mask(is_code)})
    return frame
