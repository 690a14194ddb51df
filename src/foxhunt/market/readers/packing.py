"""A file's bytes, decompressed as they are read."""

import pyarrow as pa

from foxhunt.workspace import Location

_CODECS = {b"\x28\xb5\x2f\xfd": "zstd"}


def unpacked(file: Location) -> pa.NativeFile:
    """Arrow's stream reads every frame, and raises where the last one is cut short."""
    stream = file.open()
    head = stream.read(4)
    stream.seek(0)
    codec = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
    return pa.CompressedInputStream(stream, codec) if codec else stream
