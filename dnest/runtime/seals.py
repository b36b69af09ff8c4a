"""A checksum inside a file, which shows that dnest wrote it and nobody has changed it since."""

import hashlib
import re
import zlib
from pathlib import Path

_DIGITS = 12
_TAG = re.compile(rb"(?:dnest ran here \(checksum |dnest checksum\W+)([0-9a-f]{%d})" % _DIGITS)
_MARKUP = b"<!-- dnest checksum %b -->\n"
# For each format: a comment, and the text before whose last occurrence it goes (or at the start).
_COMMENTS = {
    ".html": (_MARKUP, b"</html>"),
    ".htm": (_MARKUP, b"</html>"),
    ".svg": (_MARKUP, b"</svg>"),
    ".dot": (b"  // dnest checksum %b\n", b"}"),
    ".pdf": (b"%% dnest checksum %b\n", b"startxref"),
    ".png": (b"tEXtComment\0dnest checksum %b", b"\0\0\0\0IEND"),
    ".json": (b',"dnest checksum": "%b"\n', b"}"),
    ".yaml": (b"# The study that dnest ran here (checksum %b).\n", None),
}


def sealed(content: bytes, suffix: str) -> bytes:
    """The content with its checksum in a comment."""
    suffix = suffix.lower()
    anchor = _COMMENTS[suffix][1]
    at = content.rindex(anchor) if anchor else 0
    return content[:at] + _comment(_checksum(content), suffix) + content[at:]


def is_sealed(path: Path) -> bool:
    if (suffix := path.suffix.lower()) not in _COMMENTS:
        return False
    content = path.read_bytes()
    for checksum in _TAG.findall(content):
        comment = _comment(checksum, suffix)
        if comment in content and _checksum(content.replace(comment, b"", 1)) == checksum:
            return True
    return False


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:_DIGITS].encode()


def _comment(checksum: bytes, suffix: str) -> bytes:
    text = _COMMENTS[suffix][0] % checksum
    if suffix == ".png":  # a chunk: the length of its data, its type and data, and their CRC
        return (len(text) - 4).to_bytes(4) + text + zlib.crc32(text).to_bytes(4)
    return text
