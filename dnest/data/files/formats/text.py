"""A text file's content, unpacked and as UTF-8."""

import codecs
import lzma
import zipfile
import zlib
from collections import deque
from pathlib import Path
from typing import IO

import pyarrow as pa

from dnest.data.files import limits
from dnest.data.files.table import flag
from dnest.errors import InputError, Message, some

ARROW_CODECS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = {*ARROW_CODECS, ".xz", ".zip"}
# Other encodings cannot be told from these by the few words that a table holds.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
PIECE = 1 << 24
MAPPED_FROM = 1 << 20
_CHECKED = 1 << 16


def read_utf8(path: Path, encoding: str | None, notes: list[str]) -> pa.Buffer:
    """A large file that is UTF-8 already is not copied, which would add half to the time."""
    content = _load(path)
    if encoding or not _is_utf8(content):
        raw = content.to_pybytes()
        content = pa.py_buffer(_decode(raw, encoding or _detect(raw, notes)).encode())
    return content[3:] if content[:3].to_pybytes() == codecs.BOM_UTF8 else content


def _load(path: Path) -> pa.Buffer:
    size = path.stat().st_size
    limits.check(size, limits.MAX_BYTES, "bytes", "Save it as Parquet.")
    if path.suffix.lower() in COMPRESSED:
        return pa.py_buffer(_unpack(path))
    if size < MAPPED_FROM:
        return pa.py_buffer(path.read_bytes())
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def _is_utf8(content: pa.Buffer) -> bool:
    view = memoryview(content)
    try:  # in pieces that stay in the cache
        pieces = (view[at : at + _CHECKED] for at in range(0, len(view), _CHECKED))
        deque(codecs.iterdecode(map(bytes, pieces), "utf-8"), maxlen=0)
    except UnicodeDecodeError:
        return False
    return b"\0" not in content[:2].to_pybytes()  # UTF-16 of plain letters is valid UTF-8 too


def _detect(raw: bytes, notes: list[str]) -> str:
    import chardet

    found = chardet.detect(raw, max_bytes=len(raw), include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise InputError("it is not text. If it is, give its ", flag("encoding"), ".")
    if not found.lower().startswith("utf"):
        notes.append(
            Message(f"The text is read as {found}; ", flag("encoding"), " names another encoding.")
        )
    return found


def _decode(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise InputError(
            flag("encoding"),
            f" {encoding!r} is unknown. Give one such as utf-8, latin-1 or cp1251.",
        ) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} holds {content[error.start : error.end]!r}, which is not {encoding} "
            "text. Give another ",
            flag("encoding"),
            ".",
        ) from None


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
