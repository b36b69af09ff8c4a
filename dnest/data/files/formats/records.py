"""Delimited text one record at a time: slow, but it knows the line of each."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from dnest.errors import InputError

DELIMITERS = ",;\t|"
SAMPLE_BYTES = 1 << 15
SAMPLE_LINES = 60


class Record(NamedTuple):
    line: int
    fields: list[str]
    end: int  # the byte after it

    @property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.fields)))


def find_delimiter(content: pa.Buffer, spaces_too: bool) -> str:
    lines = (
        content[:SAMPLE_BYTES].to_pybytes().replace(b"\0", b"").decode(errors="ignore").splitlines()
    )
    lines = [line for line in lines if line.strip() and not line.startswith("# ")]
    sample = "\n".join(lines[:SAMPLE_LINES])
    present = [mark for mark in DELIMITERS + (" " if spaces_too else "") if mark in sample]
    if len(present) < 2:
        return present[0] if present else ","

    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(mark, '"', "") for mark in present]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter or ","


def records(content: pa.Buffer, delimiter: str) -> Iterator[Record]:
    """Every record but empty lines. A space as the delimiter stands for any run of blanks."""
    pending: list[str] = []
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in io.TextIOWrapper(pa.BufferReader(content), encoding="utf-8", newline=""):
            end += len(line.encode())
            pending.append(line.replace("\t", " ").strip() + "\n" if delimiter == " " else line)
            yield pending[-1]

    number = 1
    try:
        for fields in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if len(pending) > 1:  # a stray quote would swallow the lines after it
                list(csv.reader(pending, delimiter=delimiter, skipinitialspace=True, strict=True))
            if fields:
                yield Record(number, fields, end)
            number += len(pending)
            pending.clear()
    except csv.Error:
        raise InputError(
            f"line {number} has a quote that is not closed, or a cell of over "
            f"{csv.field_size_limit():,} characters: {excerpt(pending[0])}. Correct the line."
        ) from None


def excerpt(text: str, most: int = 80) -> str:
    text = text.strip()
    return repr(text if len(text) <= most else text[:most] + "...")
