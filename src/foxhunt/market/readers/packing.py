"""A file's bytes, decompressed as they are read."""

import pyarrow as pa

from foxhunt.market.readers.decoded import Opener

# The second is a skippable frame, with which the parallel compressor begins.
_CODECS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd", b"\x1f\x8b": "gzip", b"BZh": "bz2"}
_BUFFER_BYTES = 4 * 2**20  # On S3, each read is a request.


def unpacked(opener: Opener) -> pa.NativeFile:
    """Arrow's stream reads every frame, and raises where the last one is cut short."""
    stream = opener()
    head = stream.read(4)
    stream.seek(0)
    codec = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
    return pa.CompressedInputStream(pa.BufferedInputStream(stream, _BUFFER_BYTES), codec) if codec else stream
