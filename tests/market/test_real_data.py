import json

import pandas as pd
import pytest

from tests.support import foxhunt_json, shared


@pytest.mark.parametrize("symbol", ["ES", "NQ"])
def test_inspect_gives_the_expected_values_for_the_year(symbol, tmp_path):
    case = next(c for c in json.loads(shared("data/expected.json").read_text()) if c["args"] == ["--symbol", symbol])
    seen = foxhunt_json("inspect", shared("data") / case["path"], *case["args"], "--export", tmp_path / "bars.parquet")
    for key in ("bars", "sessions", "first", "last", "last_close", "volume"):
        assert seen[key] == case[key], key
    assert [roll["session"] for roll in seen["rolls"]] == case["roll_sessions"]
    bars = pd.read_parquet(tmp_path / "bars.parquet")
    assert list(bars) == ["ts", "open", "high", "low", "close", "volume", "contract", "prev_close"]
    assert (bars.close - bars.prev_close)[1:].sum() == case["points_held"]
