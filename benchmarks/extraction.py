"""Extraction beside the databento package: python -m benchmarks.extraction CASE PATH [OUT.json]

    book FILE.mbp-10.dbn.zst    ticks to features, on the file repeated with shifted times
    cores FILE.mbp-10.dbn.zst   the same, with 1 to 16 workers
    year FOLDER                 a year of DBN bars to features, cold and from the cache
    history -                   fifteen years of simulated minutes, in daily CSV files

Each side runs in a fresh process, and its start-up counts.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import databento_dbn
import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.results import report
from foxhunt.market.sessions import DAY, HOUR
from foxhunt.market.simulator import simulate

RECORD_WORDS, TS_EVENT, TS_RECV = 46, 1, 4  # An MBP-10 record, in 8-byte words.
TO_DF = "import sys, databento\nfor file in sys.argv[1:]: databento.DBNStore.from_file(file).to_df()"
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURE = (
    "import sys, subprocess, resource; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Cost(NamedTuple):
    seconds: float
    gib: float


def measured(*args: object, cores: int | None = None) -> Cost:
    pinned = ["taskset", "-c", f"0-{cores - 1}"] if cores else []
    started = time.perf_counter()
    peak = subprocess.check_output([*pinned, sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, args)])
    return Cost(time.perf_counter() - started, int(peak) / 2**20)


def extract(scratch: Path, *args: object, cores: int | None = None, cold: bool = True) -> Cost:
    if cold:
        shutil.rmtree(scratch / "workspace", ignore_errors=True)
    workers = ["--workers", cores] if cores else []
    return measured("-m", "foxhunt", "extract", *args, *workers, "--workspace", scratch / "workspace", cores=cores)


def repeated(source: Path, out: Path, hours: range) -> int:
    """Write the hour once for each of `hours`, and return the size before compression."""
    content = pa.input_stream(source, compression="zstd").read()
    start = 8 + int.from_bytes(content[4:8], "little")
    records = np.frombuffer(content, np.int64, offset=start).reshape(-1, RECORD_WORDS).copy()
    times = records[:, [TS_EVENT, TS_RECV]]
    metadata = databento_dbn.Metadata.decode(content[:start])
    header = databento_dbn.Metadata(
        metadata.dataset, metadata.start, metadata.stype_in, metadata.stype_out, metadata.schema
    )
    with pa.output_stream(out, compression="zstd") as stream:
        stream.write(header.encode())
        for hour in hours:
            records[:, [TS_EVENT, TS_RECV]] = times + 2 * hour * HOUR  # The file begins with an hour before the open.
            stream.write(records)
    return records.nbytes * len(hours)


def book(source: Path, scratch: Path) -> dict[str, object]:
    """`to_df` holds a whole file in memory, so both sides read 4 GB as eight files; foxhunt also reads it as one."""
    files = [scratch / f"ES-{n}.dbn.zst" for n in range(8)]
    size = sum(repeated(source, file, range(32 * n, 32 * n + 32)) for n, file in enumerate(files))
    repeated(source, scratch / "ES.dbn.zst", range(256))
    extract(scratch, files[0])  # Numba compiles once for each installation.
    rounds = [(extract(scratch, *files, cores=1), measured("-c", TO_DF, *files, cores=1)) for _ in range(3)]
    ours, peer = map(statistics.median_low, zip(*rounds, strict=True))
    whole = extract(scratch, scratch / "ES.dbn.zst", cores=1)
    costs = {"foxhunt": ours._asdict(), "foxhunt, one file": whole._asdict(), "to_df": peer._asdict()}
    ratios = [theirs.seconds / own.seconds for own, theirs in rounds]
    return {"gb": size / 1e9, **costs, "ratio": peer.seconds / ours.seconds, "ratio_by_round": ratios}


def cores(source: Path, scratch: Path) -> dict[str, object]:
    """On 16 GB, so that start-up does not hide the scaling."""
    files = [scratch / f"ES-{n}.dbn.zst" for n in range(16)]
    with ThreadPoolExecutor() as pool:
        size = sum(pool.map(lambda n: repeated(source, files[n], range(64 * n, 64 * n + 64)), range(16)))
    extract(scratch, files[0])
    results = {"gb": size / 1e9, "compressed_gb": sum(file.stat().st_size for file in files) / 1e9, "cores": {}}
    for count in (count for count in (16, 1, 4, 8, 2) if count <= os.cpu_count()):
        results["cores"][count] = extract(scratch, *files, cores=count)._asdict()
        report(results)  # So that a run that is cut short has said something.
    return results


def year(folder: Path, scratch: Path) -> dict[str, object]:
    rounds = [
        (
            measured("-c", TO_DF, *sorted(folder.glob("*.dbn.zst"))).seconds,
            extract(scratch, folder, "--symbol", "ES").seconds,
            extract(scratch, folder, "--symbol", "ES", cold=False).seconds,
        )
        for _ in range(3)
    ]
    peer, cold, hit = map(statistics.median, zip(*rounds, strict=True))
    return {"to_df": peer, "cold": cold, "hit": hit, "cold_ratio": cold / peer, "hit_ratio": hit / peer}


def history(_: Path, scratch: Path) -> dict[str, object]:
    table = simulate(3750, 0.0, seed=0).table
    day = table["ts"].cast(pa.int64()).to_numpy() // DAY
    edges = [0, *np.flatnonzero(np.diff(day)) + 1, len(day)]
    for n in range(len(edges) - 1):
        (scratch / "data" / str(n // 1125)).mkdir(parents=True, exist_ok=True)
        csv.write_csv(table[edges[n] : edges[n + 1]], scratch / "data" / str(n // 1125) / f"{n}.csv")
    quarter, whole = (extract(scratch, scratch / folder, cores=1) for folder in ("data/0", "data"))
    sizes = {"files": len(edges) - 1, "bars": 3750 * 1380}
    return {
        **sizes,
        "quarter": quarter._asdict(),
        "whole": whole._asdict(),
        "time_ratio": whole.seconds / quarter.seconds,
    }


if __name__ == "__main__":
    case = {case.__name__: case for case in (book, cores, year, history)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        report(case(Path(sys.argv[2]), Path(folder)))
