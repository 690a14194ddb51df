"""One reader per file format. A new format is a file here and a line in `READERS`."""

from collections.abc import Callable

import pyarrow as pa

from foxhunt.errors import InputError
from foxhunt.market.readers.columnar import read_parquet
from foxhunt.market.readers.dbn import read_dbn
from foxhunt.market.readers.decoded import Decoded
from foxhunt.market.readers.text import read_text
from foxhunt.workspace import Location

Reader = Callable[[Location], Decoded]

READERS: dict[str, Reader] = {
    ".dbn": read_dbn,
    ".csv": read_text,
    ".parquet": read_parquet,
}
PACKED_SUFFIXES = (".zst",)


def reader_for(file: Location) -> Reader | None:
    name = file.name.lower()
    if name.endswith(PACKED_SUFFIXES):
        name = name.rpartition(".")[0]
    return READERS.get("." + name.rpartition(".")[2])


def read_file(file: Location) -> Decoded:
    reader = reader_for(file)
    if reader is None:
        raise InputError(f"{file}: unknown kind of file. foxhunt reads {', '.join(READERS)}.")
    try:
        return reader(file)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{file} is truncated or corrupt ({error}). Copy or download it again.") from None
