"""The options of the readers, and the table that they return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import Formatter
from typing import Literal

import pandas as pd

from dnest.data.files.values.categories import Category
from dnest.data.genotypes import Genotypes
from dnest.errors import Arg, InputError, Message

DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def flags(template: str) -> Message:
    """Constant text that names reading options, as in "Give {header_line} 0."."""
    parts: list[str] = []
    for text, name, _, _ in Formatter().parse(template):
        parts += [text, Arg(name, f"--{name.replace('_', '-')}") if name else ""]
    return Message(*parts)


@dataclass(frozen=True)
class ReadOptions:
    """Options that settle what a file leaves open. None leaves the matter to the file.

    `header_line` counts from 1, and 0 says that there is no header. `missing` adds markers of
    missing values. `text` names columns that stay labels whatever they look like. `codes` names
    those whose value labels are not applied. `phenotypes` are the tables to join by sample id.
    """

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    missing: tuple[str, ...] | None = None
    text: tuple[str, ...] | None = None
    codes: tuple[str, ...] | None = None
    phenotypes: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(
                flags("{delimiter}"),
                f" is {mark!r}. Give one ASCII character, or 'tab' or 'space'.",
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(flags("{decimal}"), f" is {self.decimal!r}. Give '.' or ','.")
        if self.dates not in (None, "dmy", "mdy", "ymd"):
            raise InputError(flags("{dates}"), f" is {self.dates!r}. Give dmy, mdy or ymd.")
        if self.header_line is not None and self.header_line < 0:
            raise InputError(
                flags("{header_line}"),
                f" is {self.header_line}. Lines count from 1; 0 means no header.",
            )

    @property
    def separator(self) -> str | None:
        """The delimiter as a character, if it was given by name."""
        return DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)


@dataclass(frozen=True)
class Table:
    """A file's table, and what was decided in reading it.

    `row_names` are the columns that name rows or samples; `genotypes` are PLINK's markers,
    and `alleles` has for each the allele that is counted and the other, as in "A G".
    `joined` came from sample sheets. `frame` holds labels as text; `categories` has the levels of
    those that the file stores as categories. `copies` has each column that was renamed for
    repeating a name, with that name. `on_disk` has the markers that are not in `frame`.
    """

    frame: pd.DataFrame
    notes: list[str]
    row_names: tuple[str, ...] = ()
    genotypes: tuple[str, ...] = ()
    alleles: tuple[str, ...] = ()
    joined: tuple[str, ...] = ()
    categories: Mapping[str, Category] = field(default_factory=dict)
    copies: Mapping[str, str] = field(default_factory=dict)
    on_disk: Genotypes | None = None
