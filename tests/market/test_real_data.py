"""Every case of the shared test data. Each has a twin on files that the other tests write themselves."""

import json

import databento
import numpy as np
import pandas as pd
import pytest

from tests.support import SHARED, foxhunt, foxhunt_json, history, shared

EXPECTED = SHARED / "data/expected.json"
CASES = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else [{"path": "expected.json"}]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["path"])
def test_inspect_gives_the_expected_values(case, tmp_path):
    seen = foxhunt_json("inspect", shared(f"data/{case['path']}"), *case["args"], "--export", tmp_path / "bars.parquet")
    bars = pd.read_parquet(tmp_path / "bars.parquet")
    assert list(bars) == ["ts", "open", "high", "low", "close", "volume", "contract", "prev_close"]
    seen |= {key: seen[key][: len(case[key])] for key in ("first", "last")}
    seen |= {"rolls": len(seen["rolls"]), "roll_sessions": [roll["session"] for roll in seen["rolls"]]}
    seen |= {"points_held": (bars.close - bars.prev_close)[1:].sum()}
    wanted = {key: value for key, value in case.items() if key not in ("path", "args", "note")}
    assert {key: seen[key] for key in wanted} == wanted


@pytest.mark.parametrize("pattern", ["esu4.trades.*", "esu4.mbp-1.*", "esu4.*"])
def test_bars_built_from_ticks_equal_the_vendors_own(pattern):
    folder = shared("data/ticks")
    ours = history(*folder.glob(pattern), symbol="ESU4").bars
    vendor = history(folder / "esu4.ohlcv-1m.dbn.zst", symbol="ESU4").bars
    for name in ("ts", "open", "high", "low", "close", "volume"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(vendor, name)[np.isin(vendor.ts, ours.ts)])


@pytest.mark.parametrize("pretty", [True, False])
@pytest.mark.parametrize("name", ["esu4.trades", "esu4.mbp-1", "esu4.ohlcv-1m", "esh4.mbp-10"])
def test_databentos_csv_gives_the_bars_of_its_dbn(name, pretty, tmp_path):
    file = shared(f"data/ticks/{name}.dbn.zst")
    databento.DBNStore.from_file(file).to_csv(tmp_path / "a.csv", pretty_px=pretty, pretty_ts=pretty)
    pd.testing.assert_frame_equal(
        *(history(path, symbol="ES").bars.to_table().to_pandas() for path in (file, tmp_path / "a.csv"))
    )


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("schema", ["trades", "tbbo"])
def test_every_version_of_trades_reads_as_the_databento_package_reads_it(schema, version):
    file = shared(f"data/dbn-versions/{schema}.v{version}.dbn.zst")
    bars, trades = history(file).bars, databento.DBNStore.from_file(file).to_df()
    assert (bars.close[-1], bars.volume.sum()) == (trades.price.iloc[-1], trades["size"].sum())


def test_a_schema_with_no_prices_is_refused_by_name():
    assert (
        "schema, statistics," in foxhunt("inspect", shared("data/dbn-versions/statistics.v3.dbn.zst"), status=2).stderr
    )


def test_the_zone_of_real_new_york_times_is_inferred():
    read = history(shared("data/exports/ES_1min_sample.csv"))
    assert read.summary()["first"] == "2023-09-24T22:00:00Z"
