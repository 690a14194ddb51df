"""The same bars, written in the ways that platforms and spreadsheets write them."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from foxhunt import InputError
from foxhunt.market.simulator import simulate
from tests.support import foxhunt, foxhunt_json, history

PRICES = ["open", "high", "low", "close"]
_ALL = simulate(52, 0.0, seed=3).table.to_pandas()
# Two sessions on each side of the change to summer time.
CLEAN = _ALL[(_ALL.contract == "ESH4") & _ALL.ts.between("2024-03-06T23:00Z", "2024-03-12T20:59Z")]
CLEAN = CLEAN[["ts", *PRICES, "volume"]].reset_index(drop=True)
NEW_YORK = CLEAN.ts.dt.tz_convert("America/New_York")
TEXT = CLEAN.to_csv(index=False)


def timed(times):
    return CLEAN.assign(ts=times).to_csv(index=False)


def epoch(unit):
    return timed(CLEAN.ts.dt.as_unit(unit).astype("int64"))


def grouped(mark, group):
    prices = {name: CLEAN[name].map(lambda x: f"{x:_.2f}".replace(".", mark).replace("_", group)) for name in PRICES}
    return CLEAN.assign(**prices).to_csv(index=False)


def two_columns(date, time):
    return CLEAN.drop(columns="ts").assign(Date=NEW_YORK.dt.strftime(date), Time=NEW_YORK.dt.strftime(time))


TEXTS = {
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "tildes": CLEAN.to_csv(index=False, sep="~"),
    "aligned": CLEAN.assign(ts=CLEAN.ts.dt.strftime("%Y-%m-%dT%H:%M:%SZ")).to_string(index=False),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "thousands commas": grouped(".", ","),
    "thousands points": grouped(",", "."),
    "upper case": TEXT.upper(),
    "titles and empty rows": "ES futures\nExported 2024-03-13, by me\n\n" + TEXT.replace("\n", "\n,,,,,\n \n\n", 9),
    "no header": CLEAN.to_csv(index=False, header=False),
    "newest first": CLEAN[::-1].to_csv(index=False),
    "extra columns": CLEAN.assign(note='a, "b"\nc', rsi=np.nan).to_csv(),
    "joined end to end": CLEAN[:99].to_csv(index=False) + CLEAN[99:].to_csv(index=False),
    "named zone": timed(NEW_YORK.dt.strftime("%Y%m%d %H:%M:%S America/New_York")),
    "stacked header": "Price,Open,High,Low,Close,Volume\nTicker"
    + ",ES=F" * 5
    + "\nDatetime,,,,,\n"
    + TEXT.split("\n", 1)[1],
    "footer": TEXT + '"Downloaded from Barchart.com as of 03-13-2024 10:00am CDT"\n',
    "an hour beside the date": CLEAN.rename(columns={"ts": "date"}).assign(hour=CLEAN.ts.dt.hour).to_csv(index=False),
    "offsets": timed(NEW_YORK),
    "wall clock": timed(NEW_YORK.dt.tz_localize(None)),
    "packed": timed(NEW_YORK.dt.strftime("%Y%m%d %H%M%S")),
    "month names": timed(NEW_YORK.dt.strftime("%d-%b-%Y %I:%M %p")),
    "dotted, in two columns": two_columns("%d.%m.%Y", "%H:%M").to_csv(index=False),
    "whole numbers, in two columns": two_columns("%Y%m%d", "%H%M").astype({"Time": int}).to_csv(index=False),
    **{f"epoch {unit}": epoch(unit) for unit in ("s", "ms", "us", "ns")},
}
FILES = {
    "utf-16.txt": lambda path: path.write_text(TEXT, encoding="utf-16"),
    "marked.csv": lambda path: path.write_text(TEXT, encoding="utf-8-sig", newline="\r\n"),
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "a.CSV.ZST": lambda path: path.write_bytes(pa.compress(TEXT.encode(), "zstd", asbytes=True)),
    "a.csv.zip": lambda path: CLEAN.to_csv(path, index=False),
    "a.feather": CLEAN.to_feather,
    "indexed.parquet": CLEAN.set_index(NEW_YORK.rename(None)).drop(columns="ts").to_parquet,
}


def assert_is_clean(read):
    frame = read.bars.to_table().to_pandas()[list(CLEAN)]
    pd.testing.assert_frame_equal(frame, CLEAN, check_dtype=False, check_exact=True)


def written(folder, text, name="ES.csv"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("kind", TEXTS)
def test_each_kind_of_text_gives_the_same_bars(kind, tmp_path):
    assert_is_clean(history(written(tmp_path, TEXTS[kind])))


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_the_same_bars(name, tmp_path):
    FILES[name](tmp_path / name)
    assert_is_clean(history(tmp_path / name))


def test_overlapping_files_count_each_bar_once(tmp_path):
    read = history(written(tmp_path, CLEAN[:3000].to_csv(), "1.csv"), written(tmp_path, CLEAN[2000:].to_csv(), "2.csv"))
    assert_is_clean(read)
    assert read.quality["duplicates"] == 1000


def test_a_file_for_each_contract_loose_or_zipped_rolls_as_one_file_does(tmp_path):
    _ALL.to_parquet(tmp_path / "all.parquet")
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        for contract, name in {"ESH4": "ES 03-24.Last.txt", "ESM4": "esm24_1min.csv"}.items():
            archive.write(written(tmp_path, _ALL[_ALL.contract == contract][list(CLEAN)].to_csv(), name), name)
    expected = history(tmp_path / "all.parquet").bars
    for files in (tmp_path.glob("[eE]*"), [tmp_path / "both.zip"]):
        bars = history(*files).bars
        assert np.array_equal(bars.prev_close, expected.prev_close)
        assert bars.is_roll.sum() == 1


def test_a_download_folder_names_raw_ids_from_its_symbology(tmp_path):
    folder = tmp_path / "GLBX-20240313-ABC"
    folder.mkdir()
    raw = CLEAN.assign(ts=CLEAN.ts.astype("int64"), rtype=33, **{n: (CLEAN[n] * 1e9).astype("int64") for n in PRICES})
    both = pd.concat([raw.assign(instrument_id=5), raw.assign(instrument_id=6, volume=10**6)])
    written(folder, both.rename(columns={"ts": "ts_event"}).to_csv(index=False), "glbx.ohlcv-1m.csv")
    spans = {
        name: [{"d0": "2024-03-01", "d1": "2024-04-01", "s": n}] for name, n in {"ESH4": "5", "ESH4-ESM4": "6"}.items()
    }
    written(folder, json.dumps({"result": spans}), "symbology.json")
    written(folder, "raw_symbol,instrument_id,date\nESH4,5,2024-03-07\n", "symbology.csv")
    written(folder, "{}", "metadata.json")
    seen = foxhunt_json("inspect", folder)
    assert (seen["symbol"], seen["last_close"], seen["volume"]) == ("ES", CLEAN.close.iloc[-1], CLEAN.volume.sum())


def test_a_zone_is_announced_and_one_that_cannot_be_told_is_a_warning(tmp_path):
    assert "as America/New_York" in history(written(tmp_path, TEXTS["wall clock"])).warnings[0]
    day_only = CLEAN.assign(ts=NEW_YORK.dt.tz_localize(None))[NEW_YORK.dt.hour.between(10, 15)]
    read = history(written(tmp_path, day_only.to_csv(index=False)))
    assert "taken as UTC, with nothing in the data to confirm it" in read.warnings[0]


def test_the_hour_that_autumn_repeats_is_kept_apart(tmp_path):
    times = pd.date_range("2024-11-03T04:00Z", periods=240, freq="min")
    text = CLEAN[:240].assign(ts=times.tz_convert("America/New_York").tz_localize(None)).to_csv(index=False)
    assert history(written(tmp_path, text, "BTC.csv"), timezone="America/New_York").bars.ts.tolist() == [
        t.value for t in times
    ]


def test_bars_stamped_at_the_close_are_noticed_and_moved(tmp_path):
    file = written(tmp_path, timed(CLEAN.ts + pd.Timedelta("1min")))
    assert "--stamp close" in history(file).warnings[-1]
    assert_is_clean(history(file, stamp="close"))


@pytest.mark.parametrize(
    ("text", "cure", "option"),
    [
        (timed(CLEAN.ts.dt.strftime("%d/%m/%Y %H:%M UTC")), "--date-order", {"date_order": "day-first"}),
        ('ts,open,high,low,close\n2024-01-02,"4,786","4,786","4,786","4,786"', "--decimal", {"decimal": "point"}),
    ],
    ids=["date", "number"],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(text, cure, option, tmp_path):
    with pytest.raises(InputError, match=f"row 2 .*{cure}"):
        history(written(tmp_path, text))
    bars = history(written(tmp_path, text), **option).bars
    assert bars.close[-1] == 4786 or bars.ts[-1] == CLEAN.ts.iloc[-1].value


def with_row(row):
    lines = TEXT.splitlines()
    return "\n".join(["Title", *lines[:3], "", " ", row, *lines[4:]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_row("2024-03-06 23:02:00+00:00,1,2,0,n/v,5"), "row 7 has 'n/v' for its close"),
        (with_row("2024-03-06 23:02:00+00:00,1,2,,1,5"), "row 7 has '' for its low"),
        (with_row("2024-03-06 23:02:00+00:00,1,2,0,110'165,5"), "row 7 .* not a number"),
        (with_row("2024-02-30 23:02:00+00:00,1,2,0,1,5"), "row 7 .* not a real date"),
        (with_row("2024-03-06 23:01:00+00:00,1,2,0,1,5"), "two different bars for 2024-03-06T23:01:00Z"),
        (with_row("x" * 3_000_000), "longer than the limit"),
        ("x" * 3_000_000, "row 1 is longer than the limit"),
        (TEXT[:-20], f"row {len(CLEAN) + 1} has . fields"),
        (TEXT.replace("close", "schluss"), "no column for close"),
        (TEXT.replace("high,low", "low,high"), "columns are mixed up"),
        (TEXT.replace("volume", "volume" + ",x" * 5000, 1), "past the limit of 4,096"),
        ("", "it is empty"),
    ],
    ids=range(12),
)
def test_a_fault_is_an_error_with_its_file_and_row(text, message, tmp_path):
    with pytest.raises(InputError, match=rf"ES\.csv.*{message}"):
        history(written(tmp_path, text))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.CSV.ZST", "a.csv.zip", "a.feather", "indexed.parquet"])
def test_a_truncated_file_is_an_error(name, tmp_path):
    FILES[name](tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated or corrupt"):
        history(tmp_path / name)


def test_quality_counts_gaps_odd_rows_and_an_unmarked_roll(tmp_path):
    frame = CLEAN.drop(index=[10, 11, 500, *range(900, 1050)])
    frame.loc[2760:, PRICES] += 55
    frame.loc[20, "close"] += 10
    frame.loc[21, "open"] += 10
    frame.loc[30, PRICES] = np.nan
    read = history(written(tmp_path, frame.drop(columns="volume").to_csv(index=False)))
    (jump,) = read.quality.pop("jumps")
    assert (jump["ts"], round(jump["points"], -1)) == ("2024-03-10T22:00:00Z", pytest.approx(55, abs=5))
    assert read.quality.pop("jump_count") == 1
    assert read.quality == {"gaps": 4, "missing_bars": 154, "missing_weekdays": 0, "duplicates": 0, "odd_rows": 2}
    assert "1 rows have no prices and are left out, from row 30" in read.warnings[0]
    assert read.summary()["volume"] is None


def test_a_file_that_is_not_named_for_the_instrument_is_left_out_aloud(tmp_path):
    read = history(
        written(tmp_path, CLEAN[:99].to_csv(), "ES_1.csv"), written(tmp_path, CLEAN[99:].to_csv(), "SPY.csv")
    )
    assert len(read.bars) == 99
    assert "left out: SPY.csv" in read.warnings[0]


def test_no_row_hides_in_a_stray_quote_or_above_a_headerless_table(tmp_path):
    lines = CLEAN[:50].assign(note="x").to_csv(index=False).splitlines()
    lines[10], lines[20] = lines[10][:-1] + '"x', lines[20] + '"'
    with pytest.raises(InputError, match="row 11 opens a quote"):
        history(written(tmp_path, "\n".join(lines)))
    with pytest.raises(InputError, match="row 1 is neither"):
        history(written(tmp_path, "2024-03-06 22:59:00+00:00,5000.25\n" + TEXTS["no header"]))


@pytest.mark.parametrize("names", [("ESH24-CME", "ESM24-CME"), ("/ESH24", "/ESM24"), ("202403", "202406")])
def test_contracts_as_brokers_name_them(names, tmp_path):
    read = history(written(tmp_path, CLEAN.assign(contract=np.where(CLEAN.index < 2760, *names)).to_csv(), "ES.csv"))
    assert (read.instrument.root, len(read.summary()["rolls"]), len(read.bars)) == ("ES", 1, len(CLEAN))


def test_what_a_folder_holds_beside_the_data_is_passed_over_aloud(tmp_path):
    (tmp_path / "data").mkdir()
    CLEAN.to_csv(tmp_path / "data/ES.csv.bz2")
    (tmp_path / "data/notes.txt").write_text("Bought in March.\nSee the invoice.\n")
    (tmp_path / "data/more.7z").touch()
    done = foxhunt("inspect", tmp_path / "data")
    assert ("more.7z" in done.stderr, "notes.txt: it holds no table" in done.stdout) == (True, True)


@pytest.mark.parametrize(
    ("writer", "extra", "message"),
    [(pa.ipc.new_stream, "note", "an Arrow stream"), (pa.ipc.new_file, "open", "two of")],
)
def test_a_sound_arrow_file_that_cannot_be_read_is_not_called_corrupt(tmp_path, writer, extra, message):
    table = pa.table(CLEAN).append_column(extra, pa.array(CLEAN.close))
    with writer(tmp_path / "ES.arrow", table.schema) as file:
        file.write_table(table)
    with pytest.raises(InputError, match=message):
        history(tmp_path / "ES.arrow")
