"""How a column's repeated values look, and how they divide the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import lambertw

from dnest.data.rows import Array

_CODE = r"[^\W\d]{0,12}[-_. /]?\d[\w./-]*"  # P001, S-17, 01-004


@dataclass(frozen=True, eq=False)
class Labelling:
    """A column as labels. `codes` has each row's position in the sorted `values`, or -1."""

    codes: Array
    values: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> "Labelling":
        codes, values = pd.factorize(column, sort=True)
        return cls(codes, pd.Index(np.asarray(values)))

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    @property
    def is_even(self) -> bool:
        """The values have like numbers of rows, as planned visits do and coincidences do not.

        Coincidences give counts that vary at least as a Poisson without zeros does.
        """
        mean = self.sizes.mean()
        if mean < 1.5:
            return False
        rate = mean + lambertw(-mean * np.exp(-mean)).real
        chance = mean * (1 + rate - mean)
        margin = 1 - 3.5 * np.sqrt(2 / len(self.sizes))  # for the variance's own error
        return bool(self.sizes.var() <= np.clip(margin, 0.1, 0.6) * chance)

    @property
    def is_in_runs(self) -> bool:
        """The rows of a value follow one another."""
        return bool(np.count_nonzero(np.diff(self.codes)) < 1.05 * len(self.values))

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind not in "iuf"

    @cached_property
    def is_code(self) -> bool:
        return self.is_text and bool(self.values[:1000].astype(str).str.fullmatch(_CODE).all())

    @cached_property
    def is_serial(self) -> bool:
        """Numbers that mostly go up by one, as in 1, 2, 3 or 1001, 1002, 2001."""
        if self.is_text or self.values[0] < 0 or self._is_calendar:
            return False
        return bool(np.mean(np.diff(self.values) == 1) >= 0.75)

    @cached_property
    def digits(self) -> int:
        """The usual length of numbers that look assigned, or 0.

        Assigned numbers come in dense blocks or are spread flatly. Measurements thin out towards
        their ends, and amounts are round.
        """
        if self.is_text or self.values[0] < 0 or self._is_calendar:
            return 0
        values = self.values.to_numpy(dtype=float)
        places = (values - values[0]) / (values[-1] - values[0])
        distance = np.abs(places - np.linspace(0, 1, len(values))).max()
        is_flat = distance < 0.03 + 1.7 / np.sqrt(len(values))
        is_round = np.mean(values % 5 == 0) > 0.6
        gaps = np.diff(values)
        is_dense = np.median(gaps) <= 20 and gaps.mean() > 10 * np.median(gaps)
        is_assigned = self.is_serial or ((is_flat or is_dense) and not is_round)
        return len(f"{np.median(values):.0f}") if is_assigned else 0

    @cached_property
    def _is_calendar(self) -> bool:
        """Years, or dates written as 202403 or 20240331."""
        month, day = "(0[1-9]|1[0-2])", "([0-2][0-9]|3[01])"
        texts = pd.Series([f"{value:.0f}" for value in self.values[:: len(self.values) // 200 + 1]])
        return bool(texts.str.fullmatch(f"(19|20)[0-9][0-9]({month}{day}?)?").all())
