"""Records in an append-only file, such that damage to one loses no other."""

import pickle
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import cloudpickle

_MARK = b"\x89dnest\r\n"
_HEADER = struct.Struct(f"<{len(_MARK)}sQI")  # the mark, the length and the CRC-32 of the pickle


def frame(record: Any) -> bytes:
    body: bytes = cloudpickle.dumps(record)
    return _HEADER.pack(_MARK, len(body), zlib.crc32(body)) + body


def unframe(content: bytes) -> Iterator[tuple[Any, int]]:
    """Each intact record, and where it ends."""
    start = content.find(_MARK)
    while 0 <= start <= len(content) - _HEADER.size:
        _, length, checksum = _HEADER.unpack_from(content, start)
        end = start + _HEADER.size + length
        body = memoryview(content)[start + _HEADER.size : min(end, len(content))]
        intact = 0 < len(body) == length and zlib.crc32(body) == checksum
        if intact:
            yield pickle.loads(body), end
        start = content.find(_MARK, end if intact else start + 1)
