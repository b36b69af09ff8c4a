"""A text file's content, unpacked and as UTF-8."""

import codecs
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import IO

import chardet
import pyarrow as pa

from dnest.data.files import limits
from dnest.data.files.table import flags
from dnest.errors import InputError, Message, some

ARROW_CODECS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = {*ARROW_CODECS, ".xz", ".zip"}
# Other encodings cannot be told from these by the few words that a table holds.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
PIECE = 1 << 24


def read_utf8(path: Path, encoding: str | None, notes: list[str]) -> pa.Buffer:
    limits.check(path.stat().st_size, limits.MAX_BYTES, "bytes", "Save it as Parquet.")
    raw = _unpack(path) if path.suffix.lower() in COMPRESSED else path.read_bytes()
    if not (name := encoding):
        name = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=ENCODINGS)["encoding"]
        if name and not name.lower().startswith(("ascii", "utf")):
            advice = flags("{encoding} names another encoding.")
            notes.append(Message(f"The text is read as {name}; ", advice))
    try:
        # chardet names no encoding for a file with many control characters.
        text = raw.decode(name or "utf-8")
    except LookupError:
        known = "Give one such as utf-8, latin-1 or cp1251."
        raise InputError(flags("{encoding}"), f" {name!r} is unknown. {known}") from None
    except UnicodeDecodeError as error:
        if name is None:
            raise InputError(flags("it is not text. If it is, give its {encoding}.")) from None
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} holds {raw[error.start : error.end]!r}, which is not {name} text. ",
            flags("Give another {encoding}."),
        ) from None
    content = raw if name in ("ascii", "utf-8") else text.encode()
    return pa.py_buffer(content.removeprefix(codecs.BOM_UTF8))


def _unpack(path: Path) -> bytes:
    usual = max(limits.ALWAYS_UNPACKED, limits.MAX_SHRINKAGE * path.stat().st_size)
    limit, size, pieces = min(usual, limits.MAX_BYTES), 0, []
    try:
        with _open_packed(path) as stream:
            while size <= limit and (piece := stream.read(PIECE)):
                pieces.append(piece)
                size += len(piece)
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as e:
        raise InputError(f"it cannot be unpacked as a {path.suffix} file: {e}.") from None
    if size > limit:
        raise InputError(
            f"it unpacks to more than {limit:,} bytes, the limit for a file of its size. "
            "Unpack it first, or save it as Parquet."
        )
    return b"".join(pieces)


def _open_packed(path: Path) -> IO[bytes] | lzma.LZMAFile:
    suffix = path.suffix.lower()
    if suffix in ARROW_CODECS:
        return pa.input_stream(path, compression=ARROW_CODECS[suffix])
    if suffix == ".xz":
        return lzma.LZMAFile(path)
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
        if len(names) != 1:
            raise InputError(f"it holds {some(names) or 'nothing'}, not one table. Unpack it.")
        return archive.open(names[0])
