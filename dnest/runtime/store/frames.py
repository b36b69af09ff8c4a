"""Records in an append-only file, such that damage to one loses no other."""

import io
import pickle
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import cloudpickle

_FILLS_A_CLASS = "_class_setstate"  # the function that cloudpickle's pickles call for that
_MARK = b"\x89dnest\r\n"
_HEADER = struct.Struct(f"<{len(_MARK)}sQI")  # the mark, the length and the CRC-32 of the pickle


def frame(record: Any) -> bytes:
    body: bytes = cloudpickle.dumps(record)
    return _HEADER.pack(_MARK, len(body), zlib.crc32(body)) + body


def unpickle(content: bytes) -> Any:
    """As `pickle.loads`, but the classes of this script or notebook stay as they are.

    cloudpickle sends such a class by value, and on its return writes copies of its methods onto
    the original. Those see copies of the globals, so a later edit of one would have no effect.
    """
    by_value = _FILLS_A_CLASS.encode() in content
    return _Unpickler(io.BytesIO(content)).load() if by_value else pickle.loads(content)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if not (module.startswith("cloudpickle") and name == _FILLS_A_CLASS):
            return found

        def fill_if_new(cls: type, state: Any) -> Any:
            is_whole = state[0].keys() - {"__slotnames__"} <= vars(cls).keys()
            return cls if is_whole else found(cls, state)

        return fill_if_new


def unframe(content: bytes) -> Iterator[tuple[Any, int]]:
    """Each intact record, and where it ends."""
    start = content.find(_MARK)
    while 0 <= start <= len(content) - _HEADER.size:
        _, length, checksum = _HEADER.unpack_from(content, start)
        end = start + _HEADER.size + length
        body = memoryview(content)[start + _HEADER.size : min(end, len(content))]
        intact = 0 < len(body) == length and zlib.crc32(body) == checksum
        if intact:
            yield unpickle(bytes(body)), end
        start = content.find(_MARK, end if intact else start + 1)
