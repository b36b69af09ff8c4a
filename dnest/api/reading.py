"""The command line's file readers, for use from Python."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from dnest.data import files
from dnest.errors import Arg, InputError, Message


def read_table(
    path: str | os.PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    dates: Literal["dmy", "mdy", "ymd"] | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    text: str | Iterable[str] | None = None,
    codes: str | Iterable[str] | None = None,
    phenotypes: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Read text, Parquet, Feather, a workbook, Stata, SPSS, SAS or PLINK, as `dnest run` does.

    The options settle what a file leaves open; one that is broken, or can be read in two ways,
    raises `InputError` with the line and the value. No column is left out or given a role.

    Parameters
    ----------
    path : path
        The end of its name gives the format.
    delimiter : str, optional
        One character, "tab" or "space".
    decimal : {".", ","}, optional
    encoding : str, optional
    header_line : int, optional
        The line with the names, counted from 1; 0 if there is none.
    sheet : str, optional
    dates : {"dmy", "mdy", "ymd"}, optional
    missing : value or list, optional
        Further markers of missing values, such as -999.
    text : str or list of str, optional
        Columns that stay labels, whatever they look like.
    codes : str or list of str, optional
        Columns of Stata, SPSS or SAS whose value labels are not applied.
    phenotypes : path or list of paths, optional
        Tables to join by sample id. A matrix with its samples in columns is turned.
    quiet : bool
        Keep what was decided in reading off standard error.

    Returns
    -------
    DataFrame
        Its index holds the file's row names, or PLINK's FID and IID. Markers come last.
        Stored categories and labelled values have the dtype `category`.
    """
    try:
        options = files.ReadOptions(
            delimiter=delimiter,
            decimal=decimal,
            encoding=encoding,
            header_line=header_line,
            sheet=sheet,
            dates=dates,
            missing=_words(missing),
            text=_words(text),
            codes=_words(codes),
            phenotypes=tuple(_path("phenotypes", one) for one in _several(phenotypes)),
        )
        table = files.read_table(_path("path", path), options)
    except InputError as error:
        raise InputError(_with_keywords(error)) from None
    if table.notes and not quiet:
        print(*map(_with_keywords, table.notes), sep="\n", file=sys.stderr)
    frame = files.as_categories(table.frame, table.categories)
    return frame.set_index(list(table.row_names)) if table.row_names else frame


def _path(name: str, given: Any) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be a file's path; received a {type(given).__name__}.")
    return Path(given).expanduser()


def _several(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if pd.api.types.is_list_like(given) else [given]


def _words(given: Any) -> tuple[str, ...]:
    return tuple(map(str, _several(given)))


def _with_keywords(message: object) -> str:
    """The readers name their options as flags."""
    return Message(message).worded(lambda arg: Arg(arg.name, f"`{arg.name}`"))
