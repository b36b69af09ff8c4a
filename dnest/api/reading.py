"""The command line's file readers, for use from Python."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from dnest.data import files
from dnest.data.checks import check_order
from dnest.data.files.relatives import read_families
from dnest.data.genotypes import Genotypes
from dnest.data.genotypes.paths import Paths
from dnest.errors import Arg, InputError, Message


def read_table(
    path: Paths,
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
    status: str | Iterable[str] | None = None,
    markers: bool = True,
    quiet: bool = False,
) -> pd.DataFrame:
    """Read text, Parquet, Feather, a workbook, Stata, SPSS, SAS or PLINK, as `dnest run` does.

    The options settle what a file leaves open; one that is broken, or can be read in two ways,
    raises `InputError` with the line and the value. No column is left out or given a role.

    Parameters
    ----------
    path : path
        The end of its name gives the format. PLINK sets may be a list or a pattern.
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
    status : str or list of str, optional
        PLINK phenotypes in which 1 is a control, 2 a case and 0 unknown.
    markers : bool
        False reads the people of a PLINK set and their phenotypes alone, to go with `Genotypes`.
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
        paths = [_path("path", one) for one in (path if isinstance(path, list | tuple) else [path])]
        table = files.read_table(paths, options, status=_words(status), markers=markers)
    except InputError as error:
        raise InputError(_with_keywords(error)) from None
    if table.notes and not quiet:
        print(*map(_with_keywords, table.notes), sep="\n", file=sys.stderr)
    frame = files.as_categories(table.frame, table.categories)
    return frame.set_index(list(table.row_names)) if table.row_names else frame


def read_relatives(
    path: Paths,
    people: Genotypes | pd.Index,
    *,
    kinship: float | None = None,
    groups: Any = None,
    quiet: bool = False,
) -> pd.Series:
    """Each person's family, to give as `groups` so that relatives stay in one fold.

    Parameters
    ----------
    path : path or list of paths
        KING's .kin0 or .kin, or the table of plink2 --make-king-table.
    people : Genotypes or index
        An index holds IID, or FID and IID.
    kinship : float, optional
        The least that makes two people kin. By default 0.0442, which is the third degree; or
        0.0884, the second, if that would chain over a fifth of the people into one family.
    groups : shape (n_rows,), optional
        People with the same value are joined too.
    quiet : bool
        Keep the cut-off and the number of families off standard error.
    """
    index = people.people if isinstance(people, Genotypes) else pd.Series(0, people).index
    ids = index.to_frame(index=False).set_axis(["FID", "IID"][-index.nlevels :], axis=1)
    if groups is not None:
        check_order({"people": pd.Series(0, index), "groups": groups})
        if (groups := np.asarray(groups)).shape != (len(ids),) or pd.isna(groups).any():
            raise InputError(f"groups must hold a value for each of the {len(ids):,} people.")
    families = read_families(path, ids, kinship, groups)
    if not quiet:
        print(families.note, file=sys.stderr)
    return pd.Series(families.labels, index, name="family")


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
