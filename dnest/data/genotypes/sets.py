"""One PLINK set: a file of calls, and the two that list its markers and its people."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from dnest.data.genotypes.calls import bytes_per_marker, pack
from dnest.data.rows import Array
from dnest.errors import InputError, warn

Stamp = tuple[int, int]  # a file's size and the time of its last change
_BED_START = b"\x6c\x1b\x01"
_CALLS_AT_ONCE = 2**22
_CHECKED_MARKERS = 200


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class PlinkSet:
    """Holds no open file, so each process and thread reads for itself."""

    suffixes: ClassVar[tuple[str, str, str]]  # of the calls, the markers and the people

    paths: tuple[Path, ...]  # absolute, since workers may have another working directory
    stamps: tuple[Stamp, ...]
    n_people: int
    n_markers: int

    def check(self) -> None:
        """Refuse calls that do not suit the numbers of people and markers."""
        raise NotImplementedError

    def packed(self, start: int, stop: int) -> Array:
        raise NotImplementedError

    def unchanged(self, part: int) -> Path:
        """The path of one of the three files, which must be as it was when the set was opened."""
        path = self.paths[part]
        try:
            if stamp_of(path) == self.stamps[part]:
                return path
        except OSError as error:
            raise InputError(
                f"{path} cannot be read: {error.strerror}. Every worker needs the genotypes "
                "under this name."
            ) from None
        raise InputError(f"{path} has changed since it was opened. Leave it as it is during a run.")

    def digest(self) -> list[str]:
        """Of every byte, which takes about a second for a gigabyte."""
        digests = []
        for part in range(len(self.paths)):
            with self.unchanged(part).open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return digests

    def _mismatch(self, detail: object) -> InputError:
        _, markers, people = (path.name for path in self.paths)
        return InputError(
            f"it is truncated or damaged, or does not match {markers} and {people}: {detail}"
        )


class BedSet(PlinkSet):
    suffixes = (".bed", ".bim", ".fam")

    def check(self) -> None:
        with self.paths[0].open("rb") as file:
            start = file.read(len(_BED_START))
        if start == b"\x6c\x1b\x00":
            raise InputError(
                "it has the old layout, person by person. Convert it with: plink2 --bfile "
                f"{self.paths[0].with_suffix('')} --make-bed --out converted"
            )
        if start != _BED_START:
            raise InputError("it is damaged, or is no PLINK .bed file: it does not begin as one.")
        expected = len(start) + self.n_markers * bytes_per_marker(self.n_people)
        if (size := self.stamps[0][0]) != expected:
            raise self._mismatch(
                f"{self.n_people:,} people and {self.n_markers:,} markers take {expected:,} "
                f"bytes, and it has {size:,}."
            )
        # Up to three people can be lost from the .fam file without a change in that size.
        last_bytes = self.packed(0, min(self.n_markers, _CHECKED_MARKERS))[:, -1]
        if (used := 2 * (self.n_people % 4)) and np.ptp(last_bytes >> used):
            warn(
                f"{self.paths[0].name} seems to hold calls of more people than the "
                f"{self.n_people:,} in {self.paths[2].name}. If a line is missing there, everyone "
                "after it has another person's genotypes."
            )

    def packed(self, start: int, stop: int) -> Array:
        # Mapped anew each time: pages of a lasting map would count as a worker's own memory.
        width = bytes_per_marker(self.n_people)
        offset, shape = len(_BED_START) + start * width, (stop - start, width)
        return np.asarray(np.memmap(self.unchanged(0), np.uint8, "r", offset, shape))


class PgenSet(PlinkSet):
    suffixes = (".pgen", ".pvar", ".psam")

    def check(self) -> None:
        try:
            self.packed(self.n_markers - 1, self.n_markers)
        except RuntimeError as error:
            raise self._mismatch(str(error).strip()) from None

    def packed(self, start: int, stop: int) -> Array:
        packed = np.empty((stop - start, bytes_per_marker(self.n_people)), np.uint8)
        step = max(1, _CALLS_AT_ONCE // self.n_people)
        with self._reader() as reader:
            for low in range(start, stop, step):
                counts = np.empty((min(step, stop - low), self.n_people), np.int8)
                reader.read_range(low, low + len(counts), counts)
                packed[low - start : low - start + len(counts)] = pack(counts)
        return packed

    def _reader(self) -> Any:
        try:
            from pgenlib import PgenReader
        except ImportError:
            raise InputError(
                "reading .pgen files needs pgenlib. Install it with: pip install pgenlib"
            ) from None
        return PgenReader(bytes(self.unchanged(0)), self.n_people, self.n_markers)
