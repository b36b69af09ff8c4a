"""PLINK 1 binary sets, as counts of each marker's first allele beside the samples' phenotypes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.files import limits
from dnest.data.files.cells import naming_file
from dnest.data.files.formats.phenotypes import fam_phenotype, join_phenotypes
from dnest.data.files.joins.columns import add_columns
from dnest.data.files.names import unique_names
from dnest.data.files.table import ReadOptions, Table
from dnest.errors import InputError

PARTS = (".bed", ".bim", ".fam")
NO_CALL = -127


def read_plink(path: Path, options: ReadOptions) -> Table:
    with naming_file(path):
        samples, markers, alleles, counts, recorded = _load(path)
    notes = [f"The {len(markers):,} markers are counts of allele 1, the .bim file's fifth column."]
    front = Table(samples, notes, tuple(samples.columns))
    for file in options.phenotypes:
        front = add_columns(front, join_phenotypes(samples, Path(file), options))
    if not options.phenotypes:
        front = replace(front, frame=samples.join(fam_phenotype(recorded, notes)))
    names, copies = unique_names([*front.frame.columns, *markers], front.notes)
    frame = pd.concat([front.frame, pd.DataFrame(counts, copy=False)], axis=1)
    frame.columns = pd.Index(names)
    genotypes, copies = tuple(names[front.frame.shape[1] :]), {**front.copies, **copies}
    return replace(front, frame=frame, genotypes=genotypes, alleles=alleles, copies=copies)


def _load(path: Path) -> tuple[pd.DataFrame, list[str], tuple[str, ...], np.ndarray, np.ndarray]:
    from bed_reader import open_bed

    bed, bim, fam = (path.with_suffix(suffix) for suffix in PARTS)
    for part in (bed, bim, fam):
        if not part.is_file():
            raise InputError(f"a PLINK set has three files, and {part} is not there.")
    limits.check(bed.stat().st_size, limits.MAX_CELLS // 4, "bytes of genotypes", "Thin it.")
    try:
        with open_bed(bed) as genotypes:
            limits.check_shape(*genotypes.shape)
            samples = pd.DataFrame({"FID": genotypes.fid, "IID": genotypes.iid})
            counts = genotypes.read(dtype="int8")
            markers, recorded = _marker_names(genotypes), genotypes.pheno
            pairs = zip(genotypes.allele_1.tolist(), genotypes.allele_2.tolist(), strict=True)
            alleles = tuple(f"{counted} {other}".upper() for counted, other in pairs)
    except InputError:
        raise
    except (ValueError, IndexError, AssertionError) as error:
        raise InputError(
            f"it is damaged, or does not match {bim.name} and {fam.name}: {error}."
        ) from None
    if counts.min(initial=0) == NO_CALL:
        counts = counts.astype(np.float32)
        counts[counts == NO_CALL] = np.nan
    return samples, markers, alleles, counts, recorded


def _marker_names(genotypes: Any) -> list[str]:
    places = zip(genotypes.sid, genotypes.chromosome, genotypes.bp_position, strict=True)
    return [f"{chromosome}:{at}" if name == "." else str(name) for name, chromosome, at in places]
