"""From the names that users give to the files of PLINK sets."""

import glob
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from dnest.data.genotypes.sets import BedSet, PgenSet, PlinkSet
from dnest.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
KINDS: dict[str, type[PlinkSet]] = {
    suffix: kind for kind in (BedSet, PgenSet) for suffix in kind.suffixes
}
# The flags with which plink2 reads other formats.
_IMPORTS = {
    ".vcf": "--vcf {path}",
    ".bcf": "--bcf {path}",
    ".bgen": "--bgen {path} ref-first --sample {stem}.sample",
    ".ped": "--pedmap {stem}",
}


def calls_file(path: Path) -> Path | None:
    """A set goes by any of its three files, or by the name that they share. None for no set."""
    if kind := KINDS.get(path.suffix.lower()):
        return path.with_suffix(kind.suffixes[0])
    with_suffix = (Path(f"{path}{kind.suffixes[0]}") for kind in (BedSet, PgenSet))
    return None if os.path.isfile(path) else next(filter(os.path.exists, with_suffix), None)


def expand(paths: Paths) -> list[Path]:
    """Patterns are expanded, for shells that leave them."""
    found = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Genotypes takes paths; received a {type(path).__name__}.")
        name = os.path.expanduser(path)
        found += [name] if os.path.exists(name) else sorted(glob.glob(name)) or [name]
    return list(map(Path, found))


def calls_files(paths: Paths) -> list[Path]:
    """Each set once, with chr2 before chr10, so that no shell's order changes a result."""
    found = set()
    for path in expand(paths):
        refuse_other_formats(path)
        if (calls := calls_file(path)) is None:
            raise InputError(f"{path} is no PLINK set, as a .bed or .pgen file is.")
        found.add(Path(os.path.abspath(calls)))
    if not found:
        raise InputError("Genotypes needs the path of a .bed or .pgen file.")
    return sorted(found, key=_natural_order)


def refuse_other_formats(path: Path) -> None:
    plain = path.with_suffix("") if path.suffix.lower() in (".gz", ".bgz", ".zst") else path
    if flags := _IMPORTS.get(suffix := plain.suffix.lower()):
        stem = shlex.quote(str(plain.with_suffix("")))
        source = flags.format(path=shlex.quote(str(path)), stem=stem)
        raise InputError(
            f"{suffix} files are not read. Convert the genotypes with:\n"
            f"plink2 {source} --max-alleles 2 --make-bed --out {stem}"
        )


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"([0-9]+)", str(path))
    return [*(int(part) if at % 2 else part for at, part in enumerate(parts)), 0, str(path)]
