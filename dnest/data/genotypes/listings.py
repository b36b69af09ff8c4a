"""The text files of a PLINK set, which list its people (.fam, .psam) and markers (.bim, .pvar)."""

import csv
from pathlib import Path

import pandas as pd

from dnest.data.genotypes.matching import as_plink2_writes
from dnest.errors import InputError, some

FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]


def read_people(path: Path) -> pd.DataFrame:
    """As text: FID, IID and the file's further columns. Without families FID is 0, as in PLINK."""
    people = _read(path, FAM_COLUMNS, ["IID"])
    return people if "FID" in people else people.assign(FID="0")


def read_markers(path: Path) -> pd.DataFrame:
    """The effect allele is a .bim file's fifth column, which is a .pvar file's ALT."""
    listed = _read(path, _BIM, ["CHROM", "ID", "POS", "ALT", "REF"], only_needed=True)
    try:
        positions = listed["POS"].to_numpy(object).astype(float).astype("int64")
    except ValueError as error:
        raise InputError(f"{path.name} has a position that is no number: {error}.") from None
    if (several := listed["ALT"].str.contains(",", regex=False)).any():
        raise InputError(
            f"{path.name} has markers with more than two alleles: {some(listed['ID'][several])}. "
            f"Leave them out with: plink2 --pfile {path.with_suffix('')} --max-alleles 2 "
            "--make-bed --out biallelic"
        )
    ids, unnamed = listed["ID"].copy(), listed["ID"] == "."
    ids[unnamed] = as_plink2_writes(listed["CHROM"][unnamed] + ":" + listed["POS"][unnamed])
    return pd.DataFrame(
        {
            "id": ids,
            "chromosome": listed["CHROM"],
            "position": positions,
            "effect_allele": listed["ALT"],
            "other_allele": listed["REF"],
        }
    )


def _read(
    path: Path, unnamed: list[str], needed: list[str], only_needed: bool = False
) -> pd.DataFrame:
    """`unnamed` are the columns of a file without a header. A header is its last line of #."""
    names, n_skipped, line = unnamed, 0, ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file:
            if not line.startswith(("##", "#CHROM", "#FID", "#IID")):
                break
            names, n_skipped = names if line[1] == "#" else line[1:].split(), n_skipped + 1
    if absent := [name for name in needed if name not in names]:
        raise InputError(f"{path.name} has no column {some(absent)}.")
    if (found := len(line.split())) < len(names) or line.startswith("#CHROM"):
        raise InputError(
            f"{path.name} is damaged: its first row has {found} of {len(names)} values."
        )
    wanted = [at for at, name in enumerate(names) if name in needed or not only_needed]
    try:
        table = pd.read_csv(
            path,
            sep=r"\s+",
            header=None,
            skiprows=n_skipped,
            usecols=wanted,
            dtype=str,
            na_filter=False,
            quoting=csv.QUOTE_NONE,
            encoding_errors="replace",
        )
    except ValueError as error:
        raise InputError(f"{path.name} is damaged: {error}") from None
    if (short := table.iloc[:, -1] == "").any():
        raise InputError(f"{path.name} is damaged: row {short.argmax() + 1:,} is cut short.")
    return table.set_axis([names[at] for at in wanted], axis=1)
