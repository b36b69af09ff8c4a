"""Columns of labels, with one spelling for each."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.values.missing import blank
from dnest.data.files.values.spellings import squeeze
from dnest.data.names import name_key, tidy

ALLELES = re.compile(r"\w|((\w)[/|]?\2)+")  # A and a; AA, Aa and aa


def read_labels(
    column: pa.ChunkedArray, markers: list[str], note: Callable[[str], None]
) -> pa.ChunkedArray:
    """`column` has no cell that is a marker as it stands, but may have some with spaces."""
    if _is_plain(column):
        return column
    written = pc.unique(column).drop_null()
    if pc.all(pc.string_is_ascii(written)).as_py():
        labels = squeeze(written)
        keys = pc.ascii_lower(labels)
    else:
        labels = pa.array(map(tidy, written.to_pylist()), pa.string())
        keys = pa.array(map(name_key, labels.to_pylist()), pa.string())
    absent = pc.is_in(labels, pa.array(markers))
    labels, keys = blank(labels, absent), blank(keys, absent)
    n_keys = pc.count_distinct(keys).as_py()
    stopped = labels.filter(pc.ends_with(labels, "."))
    twins = stopped.filter(pc.is_in(pc.utf8_rtrim(stopped, "."), labels)) if len(stopped) else []
    if len(twins):
        note(f"Labels with and without a full stop, such as {twins[0].as_py()!r}, are kept apart")
    if n_keys == len(written) and labels.equals(written):
        return column

    codes = pc.index_in(column, written)
    has_twins = n_keys < pc.count_distinct(labels).as_py()
    if has_twins and n_keys == 1 and ALLELES.fullmatch(keys.drop_null()[0].as_py()):
        note("Letter case is kept, as nothing else tells the labels apart")
    elif has_twins:
        counts = np.bincount(codes.drop_null().to_numpy())
        commonest_first = np.argsort(-counts, kind="stable")
        usual = labels.take(commonest_first).take(pc.index_in(keys, keys.take(commonest_first)))
        changed = pc.index(pc.not_equal(usual, labels), True).as_py()
        note(
            "Labels that differ only in case are taken as one, "
            f"such as {labels[changed].as_py()!r} and {usual[changed].as_py()!r}"
        )
        labels = usual
    return labels.take(codes)


def text_bytes(column: pa.ChunkedArray) -> Iterator[np.ndarray]:
    """The characters of a string column, without their division into cells."""
    for chunk in column.chunks:
        _, offsets, characters = chunk.buffers()
        if len(chunk) and characters is not None:
            ends = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
            yield np.frombuffer(characters, np.uint8)[ends[0] : ends[-1]]


def _is_plain(column: pa.ChunkedArray) -> bool:
    """ASCII in one case without spaces or stops, as most ids are, needs no search for twins."""
    upper = lower = False
    for piece in text_bytes(column):
        upper = upper or bool(((piece >= ord("A")) & (piece <= ord("Z"))).any())
        lower = lower or bool((piece >= ord("a")).any())
        if (upper and lower) or ((piece <= ord(" ")) | (piece == ord(".")) | (piece > 127)).any():
            return False
    return True
