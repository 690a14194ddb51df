"""A file's bytes, decompressed as they are read."""

from dataclasses import dataclass

import pyarrow as pa

from foxhunt.errors import InputError
from foxhunt.market.readers.decoded import Opener

# The second is a skippable frame, with which the parallel compressor begins.
_CODECS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd", b"\x1f\x8b": "gzip", b"BZh": "bz2"}
MAX_RATIO, ALWAYS_ALLOWED = 200, 64 * 2**20  # Market data shrinks to between a third and a thirtieth.
_BUFFER_BYTES = 4 * 2**20  # On S3, each read is a request.


def unpacked(opener: Opener) -> pa.NativeFile:
    """Arrow's stream reads every frame, and raises where the last one is cut short."""
    stream = opener()
    head = stream.read(4)
    stream.seek(0)
    codec = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
    if codec is None:
        return stream
    plain = pa.CompressedInputStream(pa.BufferedInputStream(stream, _BUFFER_BYTES), codec)
    return pa.TransformInputStream(plain, _Meter(stream.size()))


def require_plausible(unpacked_bytes: int, stored_bytes: int) -> None:
    if unpacked_bytes > max(MAX_RATIO * stored_bytes, ALWAYS_ALLOWED):
        raise InputError(f"it unpacks to more than the limit of {MAX_RATIO} times its size. If it is sound, unpack it.")


@dataclass
class _Meter:
    stored: int
    seen: int = 0

    def __call__(self, chunk: pa.Buffer) -> pa.Buffer:
        self.seen += chunk.size
        require_plausible(self.seen, self.stored)
        return chunk
