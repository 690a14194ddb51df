"""Judging external strategies, and runs against each other."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from foxhunt import InputError, Run
from foxhunt.backtest.external import read_positions
from foxhunt.market.simulator import save, simulate
from foxhunt.runs.baselines import fitting_baselines
from foxhunt.runs.context import RunContext
from foxhunt.runs.jobs import is_done
from foxhunt.stages.compare import compare
from foxhunt.storage.run_folder import Job, RunFolder
from foxhunt.storage.workspace import Location
from tests.support import UNTRACKED, foxhunt, foxhunt_json, make_bars


def test_a_runs_own_positions_from_outside_get_the_same_figures(finished, market):
    outside = foxhunt_json("compare", "--positions", f"{finished['run']}/positions.parquet", market, UNTRACKED)
    for model, scores in outside["models"].items():
        for key in ("pnl", "sharpe", "trades", "late_pnl", "verdict", "regimes"):
            assert scores[key] == finished["models"][model][key]


@pytest.mark.slow
def test_external_strategies_are_judged_counted_and_compared_on_shared_days(tmp_path, ready_store):
    simulation, market = simulate(30, 0.25, seed=2), tmp_path / "m.parquet"
    save(simulation, Location.of(market))
    bars = simulation.table.to_pandas()
    best = pd.DataFrame({"Time": bars.ts, "Position": simulation.best_held, "model": "<b>$x^$ ../'\""})
    best[best.Position.diff() != 0].to_csv(tmp_path / "best.csv", index=False, sep=";")
    pd.DataFrame({"ts": bars.ts, "held": np.sign(bars.close - bars.open)})[1380 * 5 :].to_parquet(
        tmp_path / "seer.parquet"
    )

    first, second = (foxhunt_json("compare", "--positions", tmp_path / f, market) for f in ("best.csv", "seer.parquet"))
    assert (first["verdict"], first["caveats"], first["candidates"], second["candidates"]) == ("edge", [], 1, 2)
    assert "look-ahead" in second["caveats"][0]
    assert "test days are 25 of 30" in second["caveats"][1]
    assert "<b>$x" not in Path(first["report"]).read_text()
    assert foxhunt_json("sync")["events"] == 0  # So MLflow took the odd name.

    both = foxhunt_json("compare", first["run"], second["run"])
    positions = Run(first["run"]).positions().query("model == @best.model[0]")
    assert (both["test"]["sessions"], both["runs"][0]["candidates"]) == (25, 2)
    assert both["runs"][0]["models"][best.model[0]]["pnl"] == pytest.approx(positions.pnl[1380 * 5 :].sum(), abs=200)
    foxhunt("cache", "prune", "--all")
    assert "the luck of 2 trials" in foxhunt("compare", first["run"]).stdout


def test_an_order_fills_at_the_first_open_that_is_not_before_it(tmp_path):
    (tmp_path / "a.csv").write_text("date,held\n2025-01-06 09:02:30,-2\n2025-01-06 09:01,1\n")
    orders = read_positions(Location.of(tmp_path / "a.csv"), "America/Chicago").on(["ES"], False)["a", 0]["ES"]
    assert orders.held_on(make_bars([1] * 5, [1] * 5, start="2025-01-06T15:00")).tolist() == [0, 1, 1, -2, -2]


@pytest.mark.parametrize("reading", [[], ["--timezone=America/Chicago"], ["--bar=5m"]])
def test_a_date_stands_for_its_session(market, reading, tmp_path):
    (tmp_path / "a.csv").write_text("date,held\n2024-01-03,0\n2024-01-04,1\n2024-01-05,0\n")
    result = foxhunt_json("compare", "--positions", tmp_path / "a.csv", market, *reading, UNTRACKED)
    held = Run(result["run"]).positions().query("model == 'a' and held == 1").ts.dt.tz_convert("America/Chicago")
    assert [f"{ts:%d %H}" for ts in (held.min(), held.max())] == ["03 17", "04 15"]
    (caveat,) = result["caveats"]
    assert ("session's open" in caveat, result["folds"][0]["sessions"]) == (True, {"test": 3})


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_midnight_is_a_time_and_only_a_bare_date_is_a_session(name, tmp_path):
    def orders(ts):
        table, file = pd.DataFrame({"ts": ts, "held": 1}), tmp_path / name
        table.to_parquet(file) if name == "a.parquet" else table.astype(object).to_csv(file, index=False)
        return read_positions(Location.of(file), "America/Chicago").on(["ES"], False)["a", 0]["ES"]

    days = pd.date_range("2025-01-06", periods=2)
    assert (orders(days.date).by_date, orders(days).by_date) == (True, False)
    assert orders(days).ts[0] == pd.Timestamp("2025-01-06T06:00Z").value


def test_an_external_run_shows_no_settings_of_training_and_says_how_to_rebuild_it(copied, market, tmp_path):
    shutil.copy((copied / "positions.parquet").uri, mine := tmp_path / "mine.parquet")
    outside = foxhunt_json("compare", "--positions", mine, market, "--set=instruments.ES.commission=9", UNTRACKED)[
        "run"
    ]
    both = foxhunt_json("compare", copied.root, outside)["runs"]
    assert [run["settings"] for run in both] == [{}, {"instruments.ES.commission": 9}]
    Path(outside, "positions.parquet").unlink()
    with pytest.raises(InputError, match=r"compare --positions .*mine\.parquet"):
        compare(RunFolder.find(outside))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("when,size\n1,2\n", "headings ts and held"),
        ("ts,held\n2025-01-06,1\nsoon,1\n", "row 3 has 'soon' for its time"),
        ("ts,held\n2025-01-06,long\n", "row 2 has 'long' for its held"),
        ("ts,held\n2025-01-06,inf\n", "row 2 .* not a finite number"),
        ("ts,held\n2025-01-06,1\n2025-01-06,2\n", "row 3 is a second position"),
        ("ts,held\n2025-01-06,0,5\n", "row 2 has 3 fields"),
        ("", "it is empty"),
    ],
)
def test_a_bad_file_of_positions_is_refused_by_row(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_positions(Location.of(tmp_path / "a.csv"), None)


def test_seeds_count_as_trials_and_a_strategy_may_share_a_baselines_name(market, tmp_path):
    times, rng = pd.date_range("2024-01-03T15:00Z", periods=50, freq="h"), np.random.default_rng(0)
    seeds = [pd.DataFrame({"ts": times, "held": rng.choice([-1, 1], 50), "seed": seed}) for seed in range(4)]
    pd.concat(seeds).to_csv(tmp_path / "momentum.csv", index=False)
    command = "compare", "--positions", tmp_path / "momentum.csv", market, UNTRACKED
    paid = foxhunt_json(*command)
    assert (paid["candidates"], "momentum" in paid["reason"], "hold" in paid["reason"]) == (5, True, False)
    free = foxhunt_json(*command, "--set=instruments.ES.commission=0", "--set=instruments.ES.slippage_ticks=0")
    assert "costs nothing" in str(free["caveats"])
    both = foxhunt_json("compare", free["run"], paid["run"])["runs"]
    assert {run["models"]["momentum"]["pnl"] for run in both} == {paid["models"]["momentum"]["pnl"]}


def test_work_done_beside_the_gpu_gives_what_is_done_in_turn(copied):
    context, before = RunContext(copied), pd.read_parquet((copied / "positions.parquet").uri)
    for (number, data), (same, ahead) in zip(*(context.each_fold([0, 1], on) for on in (False, True)), strict=True):
        assert (number, data.scaling) == (same, ahead.scaling)
    shutil.rmtree((copied / "models/ridge").uri)
    (copied / "positions.parquet").remove()
    with fitting_baselines(copied):
        pass
    assert is_done(copied, Job("ridge", 0, 0))
    compare(copied)
    assert pd.read_parquet((copied / "positions.parquet").uri).equals(before)


def test_the_baselines_are_fitted_on_one_core_wherever_that_happens_and_the_rest_keeps_its_own(copied, monkeypatch):
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    seen, solve = [], np.linalg.solve
    monkeypatch.setattr(np.linalg, "solve", lambda *system: seen.append(threads()) or solve(*system))
    with threadpool_limits(2, "blas"):
        shutil.rmtree((copied / "models/ridge").uri)
        with fitting_baselines(copied, threads=2):
            pass
        beside = len(seen)
        shutil.rmtree((copied / "models/ridge").uri)
        (copied / "positions.parquet").remove()
        compare(copied)
        assert threads() == {2}
    assert beside > 0
    assert seen[: 2 * beside] == [{1}] * 2 * beside


def daily_file(folder, moves, symbol="ES", close_only=False):
    """Writes daily bars with these moves from close to close, and returns them with the file's name."""
    close = 3000 + np.cumsum(moves)
    bars = pd.DataFrame({"symbol": symbol, "date": pd.bdate_range("2015-01-05", periods=len(moves)), "close": close})
    if not close_only:
        bars = bars.assign(open=close - moves, high=close + abs(moves) + 1, low=close - abs(moves) - 1)
    bars.to_csv(folder / f"{symbol}.csv", index=False)
    return bars, folder / f"{symbol}.csv"


def judged_from(folder, bars, held, *arguments, name="mine"):
    pd.DataFrame({"date": bars.date, "held": held}).dropna().to_csv(folder / f"{name}.csv", index=False)
    return foxhunt_json("compare", "--positions", folder / f"{name}.csv", *arguments, UNTRACKED)


def test_an_open_position_is_held_to_the_end_of_the_data_or_until_a_date(tmp_path):
    bars, file = daily_file(tmp_path, np.random.default_rng(0).integers(-9, 10, 60).astype(float))
    bought, closed = pd.Series({10: 2}), pd.Series({10: 2, 20: 0})

    def outcome(held, *arguments):
        result = judged_from(tmp_path, bars, held, file, *arguments)
        warned = any("open position" in caveat for caveat in result["caveats"])
        return result["test"]["sessions"], result["models"]["mine"]["gross_pnl"], warned

    assert outcome(bought) == (50, 100 * (bars.close[59] - bars.open[10]), True)
    assert outcome(closed) == (11, 100 * (bars.open[20] - bars.open[10]), False)
    saturday, monday = "--until=2015-02-14", "--test-from=2015-01-26"
    assert outcome(bought, saturday) == (20, 100 * (bars.close[29] - bars.open[10]), False)
    assert outcome(bought, saturday, monday) == (15, 100 * (bars.close[29] - bars.open[15]), False)
    assert "The data ends on" in str(judged_from(tmp_path, bars, bought, file, "--until=2030-01-01")["caveats"])
    for until, message in {"2015-01-06": "leaves no session", "soon": "year-month-day"}.items():
        command = "compare", "--positions", tmp_path / "mine.csv", file, "--until", until, UNTRACKED
        assert message in foxhunt(*command, status=2).stderr
    assert "only with --positions" in foxhunt("compare", "a-run", saturday, status=2).stderr


def test_a_moving_average_rule_without_its_shift_is_told_that_it_looks_ahead(tmp_path):
    bars, file = daily_file(tmp_path, np.random.default_rng(1).normal(0, 20, 1000).round())
    rule = np.sign(bars.close - bars.close.rolling(50).mean())
    result = judged_from(tmp_path, bars, rule, file)
    (caveat,) = result["models"]["mine"]["caveats"]
    assert (result["verdict"], caveat in result["caveats"], caveat.startswith("mine ")) == ("edge", True, True)
    assert "This is what look-ahead looks like" in caveat
    assert result["models"]["hold"]["caveats"] == []
    assert "look-ahead" not in str(judged_from(tmp_path, bars, rule.shift(), file, name="shifted")["caveats"])


def test_bars_with_only_a_close_are_noted_and_look_ahead_is_seen_on_them(tmp_path):
    bars, file = daily_file(tmp_path, np.random.default_rng(1).normal(0, 20, 200).round(), close_only=True)
    result = judged_from(tmp_path, bars, np.sign(bars.close.diff().shift(-1)), file)
    assert all(words in str(result["caveats"]) for words in ("only a close", "right side of most bars", "one bar late"))
    assert RunContext(RunFolder.find(result["run"])).config.verdict.min_sharpe == 0.3


@pytest.mark.slow
def test_trials_count_across_instruments_and_a_lost_registry_is_rebuilt_or_missed(tmp_path, workspace):
    rng, registry = np.random.default_rng(0), Path(workspace.root.uri, "tries")

    def trial_on(symbol, days=60):
        bars, file = daily_file(tmp_path, rng.normal(0, 20, days).round(), symbol)
        result = judged_from(tmp_path, bars, rng.choice([-1, 1], days), file)
        assert "this workspace has scored" not in str(
            result["caveats"]
        )  # A longer test of another instrument is no such sign.
        return result["candidates"], [c for c in result["caveats"] if "count of trials" in c], result["run"]

    first, second = trial_on("ES", 80), trial_on("NQ")
    assert (first[:2], second[:2]) == ((1, []), (2, []))
    shutil.rmtree(registry)
    third = trial_on("YM")
    assert third[:2] == (3, [])
    shutil.rmtree(first[2])
    assert trial_on("RTY")[:2] == (4, [])  # Deleting a run does not undo its trial.
    shutil.rmtree(registry)
    assert "too low by at least 1," in str(foxhunt_json("compare", third[2])["caveats"])  # It had 3, and still has.
    for count, symbol in [(4, "GC"), (5, "CL")]:  # Later trials do not make up for the lost one.
        candidates, (caveat,), _ = trial_on(symbol)
        assert (candidates, "too low by at least 1," in caveat) == (count, True)
    Path(third[2], "positions.parquet").write_text("damaged")
    shutil.rmtree(registry)
    assert Path(third[2]).name in trial_on("ZN")[1][-1]
