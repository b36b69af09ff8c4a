"""Families, from tables of kinship as KING and plink2 --make-king-table write them."""

from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dnest.data.genotypes.paths import Paths, expand
from dnest.data.rows import Array
from dnest.errors import Arg, InputError, naming_file, some

# KING's lower bounds of third- and second-degree relatives. The second is used where the first
# would chain more people into one family than one of five folds holds.
CUT_OFFS = (0.0442, 0.0884)
_ROWS_AT_ONCE = 1_000_000


class Families(NamedTuple):
    labels: Array  # for each person, the name of the family's first member
    note: str


def read_families(
    paths: Paths, people: pd.DataFrame, kinship: float | None = None, groups: Array | None = None
) -> Families:
    """`people` has the column IID, and maybe FID. A chain of kin or of `groups` is one family."""
    if kinship is not None and not (isinstance(kinship, Real) and 0 < float(kinship) <= 0.5):
        raise InputError(Arg("kinship"), f" must be above 0 and at most 0.5; received {kinship}.")
    cut_offs, files = CUT_OFFS if kinship is None else (float(kinship),), expand(paths)
    keys = ["IID"] if people["IID"].is_unique or "FID" not in people else ["FID", "IID"]
    names = _names(people[keys].astype(str))
    codes, distinct = pd.factorize(names)  # a person may have several rows
    pairs = pd.concat([_related_pairs(file, distinct, keys, cut_offs[0]) for file in files])
    rows, given = np.arange(len(people)), [codes]
    given += [] if groups is None else [pd.factorize(groups)[0]]
    links = [(rows, _firsts(one)[one]) for one in given]
    firsts, unavoidable = _firsts(codes), _largest(_components(links, len(rows)))
    for cut_off in cut_offs:
        close = pairs[pairs["kinship"] >= cut_off]
        kin = firsts[close["first"]], firsts[close["second"]]
        families = _components([*links, kin], len(rows))
        if (largest := _largest(families)) <= max(len(rows) / 5, unavoidable):
            break
    found = f"{len(close):,} pairs with a kinship of at least {cut_off:g}"
    found += "" if groups is None else ", together with the groups,"
    if largest > max(len(rows) / 2, unavoidable):
        raise InputError(
            f"The {found} chain {largest:,} of the {len(rows):,} people into one family, which "
            "leaves too few for other folds. Give a higher ",
            Arg("kinship"),
            ", such as 0.177 for first-degree relatives, or estimate kinship from more markers.",
        )
    note = (
        f"Relatives stay in one fold: {found} make {families.max() + 1:,} families, of which the "
        f"largest has {largest:,} rows."
    )
    return Families(names.to_numpy()[_firsts(families)[families]], note)


def _names(ids: pd.DataFrame) -> pd.Series:
    return ids.iloc[:, 0] if ids.shape[1] == 1 else ids.iloc[:, 0] + " " + ids.iloc[:, 1]


def _firsts(codes: Array) -> Array:
    """The first row that has each code."""
    return np.unique(codes, return_index=True)[1]


def _components(links: list[tuple[Array, Array]], n_rows: int) -> Array:
    first, second = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(n_rows, n_rows))
    return connected_components(graph, directed=False)[1]


def _largest(families: Array) -> int:
    return int(np.bincount(families).max())


def _related_pairs(path: Path, people: pd.Index, keys: list[str], least: float) -> pd.DataFrame:
    """first and second, which are positions in `people`, and kinship."""
    parts, listed, knows_some = [], list[str](), False
    with naming_file(path):
        for chunk in _chunks(path, keys):
            sides = [_names(chunk[[key + side for key in keys]]) for side in "12"]
            first, second = map(people.get_indexer, sides)
            listed = listed or sides[0].iloc[:3].tolist()
            knows_some |= bool((np.maximum(first, second) >= 0).any())
            pairs = pd.DataFrame({"first": first, "second": second, "kinship": chunk["KINSHIP"]})
            parts.append(pairs[(np.minimum(first, second) >= 0) & (pairs["kinship"] >= least)])
        if listed and not knows_some:
            raise InputError(
                f"none of its people, such as {some(listed)}, is among the data's, such as "
                f"{some(people[:3])}. Give the table that was made from these samples."
            )
    return pd.concat(parts)


def _chunks(path: Path, keys: list[str]) -> Iterator[pd.DataFrame]:
    """Under plink2's headings. A table of all pairs can be far larger than memory."""
    try:
        written = pd.read_csv(path, sep=r"\s+", nrows=0).columns
        names = [name.lstrip("#").upper() for name in written]
        names = [{"ID1": "IID1", "ID2": "IID2"}.get(name, name) for name in names]
        # KING's .kin has pairs within a family, and so one FID.
        sources = {key + side: key if key in names else key + side for side in "12" for key in keys}
        if absent := [name for name in (*sources.values(), "KINSHIP") if name not in names]:
            raise InputError(
                f"it lacks the columns {some(absent)}. Give KING's .kin0 or .kin, or the table of "
                "plink2 --make-king-table."
            )
        types = dict.fromkeys(sources.values(), str) | {"KINSHIP": float}
        with pd.read_csv(
            path,
            sep=r"\s+",
            header=0,
            names=names,
            usecols=list(types),
            dtype=types,
            keep_default_na=False,
            na_values={"KINSHIP": ["nan", "-nan", "NA"]},
            chunksize=_ROWS_AT_ONCE,
        ) as chunks:
            for chunk in chunks:
                yield chunk.assign(**{name: chunk[source] for name, source in sources.items()})
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"it is no table of kinship, or is damaged: {error}") from None
