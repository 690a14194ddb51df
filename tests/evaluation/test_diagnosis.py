"""The evidence that `no edge` needs, the gate's two results, and the suggestions, each on a planted case."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest

import foxhunt
from foxhunt.cli.printing import show_result
from foxhunt.config import changed
from foxhunt.evaluation.diagnosis import sides, suggestions
from foxhunt.evaluation.evidence import FittedModel
from foxhunt.evaluation.forecasts import ForecastRecord
from foxhunt.evaluation.side_by_side import side_by_side
from foxhunt.market.instruments import ContractSpec
from foxhunt.market.sessions import DAY
from foxhunt.market.simulator import save, simulate, simulate_portfolio
from foxhunt.models.tft.config import TftConfig
from foxhunt.runs.backtest import Backtest
from foxhunt.runs.context import RunContext
from foxhunt.runs.jobs import read_forecast_sums
from foxhunt.stages.compare import compare
from foxhunt.storage.run_folder import Job, RunFolder
from foxhunt.storage.workspace import Location
from foxhunt.training.fold_data import FoldData
from foxhunt.training.forecast_sums import LONGER
from tests.evaluation.test_forecasts import quality
from tests.release.surface import UNUSED_FAMILIES
from tests.support import TINY, make_backtest, make_bars

FEW_FEATURES = TINY | {"features.exclude": UNUSED_FAMILIES.split(), "models": "dqn", "dqn.hidden_dims": [8]}
OPEN, CLOSED = (
    {"verdict": "too little data", "more_days": 30},
    {"verdict": "no edge", "more_days": None},
)


def folder_of(result):
    return RunFolder(Location.of(result["run"]))


@pytest.fixture(scope="module")
def costly(once):
    """A real edge at costs that it cannot pay, with 22 test sessions."""

    def make(folder):
        save(simulate(30, 0.12, seed=2), Location.of(folder / "m.parquet"))
        folds = {"folds.count": "auto", "folds.train": "6D", "folds.validation": "2D", "folds.test": "11D"}
        settings = FEW_FEATURES | folds | {"instruments.ES.commission": 600}
        return foxhunt.run(folder / "m.parquet", profile="smoketest", settings=settings, workspace=folder).result

    return once("costly", make)


def test_a_model_that_cannot_pay_its_costs_is_judged_on_its_forecasts(costly, capsys):
    for name in ("dqn", "ridge"):
        model = costly["models"][name]
        assert (model["verdict"], "The whole interval falls short" in model["reason"]) == ("no edge", True)
        assert all(
            each["high"] < each["break_even_correlation"] for each in model["diagnosis"]["correlation_by_horizon"]
        )
    ridge = costly["models"]["ridge"]["diagnosis"]
    assert ridge["correlation_by_horizon"][0]["low"] > 0.05
    assert all(each["correlation"] > 0.05 for each in ridge["ranges"].values())
    assert "found a signal, but it is too small for its costs on 1m bars. Try `--bar 15m`" in ridge["suggestions"][0]
    assert "ungated" not in costly["models"]["dqn"]

    show_result(costly)
    printed, page = capsys.readouterr().out, Path(costly["report"]).read_text()
    for name in ("dqn", "ridge"):
        assert costly["models"][name]["diagnosis"]["summary"] in printed
        assert costly["models"][name]["diagnosis"]["summary"] in page
    assert printed.index("Verdict:") < printed.index(f"Next: {costly['suggestions'][0]}")
    assert "<code>--bar 15m</code>" in page
    assert "<h3>What to try next</h3>" in page
    assert costly["reason"].endswith("or more, so the verdict rests on its forecasts.")


@pytest.mark.parametrize("folds", [[0], [0, 1]])
def test_jobs_that_were_stored_without_the_longer_horizons_keep_their_own(costly, monkeypatch, folds):
    def without_longer(run, job, manifest):
        sums = read_forecast_sums(run, job, manifest)
        return sums.filter(pc.field("range") != LONGER).drop_columns("lagged") if job.fold in folds else sums

    backtest = Backtest.read(folder_of(costly))
    whole = ForecastRecord.of(backtest, "ridge")
    assert [each.horizon / whole.own_horizons[-1].horizon for each in whole.longer] == [4, 16, 64]
    monkeypatch.setattr("foxhunt.evaluation.forecasts.read_forecast_sums", without_longer)
    tested = ForecastRecord.of(backtest, "ridge").on_test
    assert [each.correlation for each in tested] == [each.correlation for each in whole.own_horizons]


def test_runs_side_by_side_have_their_own_verdicts(costly):
    (beside, _) = side_by_side([folder_of(costly)] * 2)["runs"]
    assert {name: each["reason"] for name, each in beside["models"].items()} == {
        name: each["reason"] for name, each in costly["models"].items()
    }


def test_a_gated_run_also_shows_what_the_run_without_a_gate_makes(market, tmp_path, capsys):
    def run(workspace, **gate):
        settings = FEW_FEATURES | {f"trading.{key}": value for key, value in gate.items()}
        return foxhunt.run(market, profile="smoketest", settings=settings, workspace=tmp_path / workspace).result

    gated = run("one", min_t_stat=1000)
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    free = run("two")
    for name in ("dqn", "ridge"):
        model, ungated = gated["models"][name], gated["models"][name]["ungated"]
        assert (model["verdict"], model["folds_traded"], ungated["folds_traded"]) == ("too little data", 0, 2)
        assert model["reason"].startswith("It was gated out by trading.min_t_stat on every fold")
        shared = ungated.keys() & free["models"][name].keys()
        assert ungated == pytest.approx({key: free["models"][name][key] for key in shared})
        assert model["diagnosis"]["ranges"] == free["models"][name]["diagnosis"]["ranges"]
    assert gated["candidates"] == free["candidates"] == 3  # The two without the gate, and momentum.
    show_result(gated)
    printed = capsys.readouterr().out
    assert "on 0 of 2 folds with the gate, for a P&L of 0. Without the gate it traded on 2 folds, for" in printed
    assert "read this run's result without the gate" in gated["suggestions"][0]
    assert "With and without the gate" in Path(gated["report"]).read_text()

    # The first release kept neither the ungated signals nor the forecasts.
    folder = folder_of(gated)
    for file in Path(gated["run"]).glob("models/*/fold-*/*/manifest.json"):
        manifest = Location.of(file).read_manifest()
        Location.of(file).write_manifest({k: v for k, v in manifest.items() if not k.startswith(("ungated", "forec"))})
    for name in ("result.json", "positions.parquet", "ungated.parquet"):
        (Path(gated["run"]) / name).unlink()
    compare(folder)
    model = folder.result()["models"]["dqn"]
    assert (model["verdict"], model["ungated"], model["diagnosis"]["summary"]) == ("too little data", None, None)


def test_a_portfolio_holds_nothing_on_a_fold_where_it_is_gated_out(tmp_path, monkeypatch):
    save(simulate_portfolio(3, 4, 3.0, 0), Location.of(tmp_path / "p.parquet"))
    outcomes = iter([True, False])
    monkeypatch.setattr(FoldData, "beats_flat", lambda data, signals: next(outcomes))
    settings = {"models": "ridge", "folds.count": 2, "trading.min_t_stat": 1, "tracking.enabled": False}
    run = foxhunt.run(tmp_path / "p.parquet", symbols="all", profile="smoketest", settings=settings)
    ridge = run.result["models"]["ridge"]
    assert (ridge["folds_traded"], ridge["ungated"]["folds_traded"]) == (1, 2)
    assert "gated out by trading.min_t_stat on 1 of 2 folds" in ridge["reason"]


@pytest.fixture
def planted(costly):
    """Makes the costly run's DQN with other jobs, 10 seeds on each of its 2 folds, and other forecasts."""
    stored = Backtest.read(folder_of(costly))

    def plant(changes=(), train=0.0, test=0.0, cost=0.0, **settings):
        backtest = replace(stored, context=RunContext(stored.run))
        vars(backtest.context)["config"] = changed(stored.context.config, settings)
        jobs = {
            Job("dqn", fold, seed): {"policy": {}, "steps": 48, "best": {"step": 8}} for fold, seed in np.ndindex(2, 10)
        }
        for manifest, change in zip(jobs.values(), changes, strict=False):
            manifest |= change
        vars(backtest)["jobs"] = {"dqn": jobs}
        model, (forecasts, noise) = (
            FittedModel(backtest, "dqn"),
            np.random.default_rng(0).standard_normal((2, 1, 40_000)),
        )
        ranges = {"train": train, "test": test}
        measured = {name: {1: quality(forecasts, r * forecasts + noise, 1, 200, cost)} for name, r in ranges.items()}
        vars(model)["forecasts"] = ForecastRecord(measured)
        return model

    return plant


@pytest.mark.parametrize(
    ("change", "reason", "suggestion"),
    [
        ({"diverged": "nan"}, "Its training diverged on 3 of 20 folds and seeds", "--set dqn.learning_rate=0.0002"),
        ({"steps": 15}, "It was barely trained on 3 of 20 folds and seeds", "--set dqn.epochs=10"),
        ({"policy": {"stays_flat": True}}, "It was gated out by trading.min_t_stat on 3", "without trading.min_t_stat"),
    ],
)
def test_a_fault_on_more_than_a_tenth_of_the_test_rules_out_no_edge(planted, change, reason, suggestion):
    assert planted([change], cost=1.0).verdict().verdict == "no edge"
    model = planted([change] * 3, cost=1.0)
    assert (model.verdict().verdict, model.verdict().reason.startswith(reason)) == ("too little data", True)
    assert suggestion in suggestions(model, OPEN)[0]


def test_early_best_weights_are_no_fault_but_a_tiny_learning_rate_is(planted):
    assert planted([{"steps": 32}] * 20, **{"dqn.learning_rate": 1e-4}).fault is None
    model = planted(**{"dqn.learning_rate": 1e-8})
    assert "barely trained on every fold" in model.verdict().reason
    assert "--set dqn.learning_rate=0.001" in suggestions(model, OPEN)[0]


@pytest.mark.parametrize(
    ("case", "scores", "expected"),
    [
        ({"changes": [{"best": {"step": 48}}] * 11}, CLOSED, ["--set dqn.epochs=4"]),
        ({"changes": [{"best": {"step": 48}}] * 10}, CLOSED, ["Nothing points to a fault"]),
        ({"train": 0.2, "test": -0.02}, CLOSED, ["dqn is overfitted"]),
        ({"train": 0.2, "test": 0.15}, CLOSED, ["could pay"]),
        ({"train": 0.05, "test": 0.05, "cost": 0.5}, CLOSED, ["found a signal, but it is too small for its costs"]),
        ({"cost": 0.5}, CLOSED, ["Any signal that dqn found is too small"]),
        ({"cost": 0.5}, OPEN, ["found may be too small", "Give more history"]),
        ({"test": 0.03, "cost": 0.06}, OPEN, ["found a signal, but it may be too small", "Give more history"]),
        ({"train": 0.2, "test": 0.2}, OPEN, ["could pay, but the moves that it expects are too small"]),
        ({}, OPEN, ["About 30 more trading days would give an even chance of settling dqn's verdict. Give more"]),
        ({}, OPEN | {"more_days": 12 * 252}, ["12 more years of test to settle dqn's verdict. Try a portfolio"]),
        ({}, OPEN | {"more_days": None}, ["leaves open whether dqn's forecasts could pay"]),
        ({"train": 0.3, "test": 0.05, "cost": 0.5}, OPEN, ["too small for its costs", "overfitted"]),
        ({"train": 0.3, "test": 0.05}, {"verdict": "edge"}, ["foxhunt promote"]),
    ],
)
def test_each_suggestion_follows_from_its_rule(planted, case, scores, expected):
    found = suggestions(planted(**case), scores)
    assert len(found) == len(expected)
    assert all(words in suggestion for words, suggestion in zip(expected, found, strict=True)), found


@pytest.mark.parametrize(("decay", "is_undertrained"), [(0, True), (0.5, False)])
def test_a_best_last_update_is_no_sign_of_undertraining_where_the_learning_rate_decays(
    planted, monkeypatch, decay, is_undertrained
):
    model = planted([{"best": {"step": 48}}] * 20)
    monkeypatch.setattr(FittedModel, "settings", TftConfig(decay=decay))
    assert ("undertrained" in suggestions(model, CLOSED)[0]) == is_undertrained


@pytest.mark.parametrize(("cost", "overtrades"), [(1, False), (4, True)])
def test_a_model_overtrades_if_costs_take_most_of_a_good_sharpe_ratio(planted, monkeypatch, cost, overtrades):
    held = np.resize([1, -1], 200)
    move = 10 * held + np.random.default_rng(0).normal(0, 20, 200)  # It gains 10 a day, and trades 2 contracts.
    bars = make_bars(np.cumsum(move) - move, np.cumsum(move), step=DAY)
    monkeypatch.setattr(FittedModel, "ungated", make_backtest(held, bars, ContractSpec(1, 1, cost)))
    monkeypatch.setattr(FittedModel, "hardly_trades", False)
    assert ("may trade too much" in suggestions(planted(), CLOSED)[0]) == overtrades


def test_an_earlier_test_is_offered_only_with_history_to_spare_and_can_be_run(tmp_path):
    save(simulate_portfolio(2, 5, 0.0, 0), Location.of(tmp_path / "p.parquet"))

    def ridge(**folds):
        settings = {"models": "ridge", "folds.count": 1, "tracking.enabled": False} | folds
        run = foxhunt.run(tmp_path / "p.parquet", symbols="all", profile="smoketest", settings=settings)
        return FittedModel(Backtest.read(folder_of(run.result)), "ridge")

    model = ridge()
    assert suggestions(model, OPEN | {"more_days": 900})[-1].endswith("Give more history.")
    start = suggestions(model, OPEN | {"more_days": 200})[-1].split("--test-from ")[1][:10]
    longer = ridge(**{"folds.test_from": start})
    assert len(longer.backtest.sessions) - len(model.backtest.sessions) == pytest.approx(200, abs=10)


def test_each_side_has_its_own_moves_and_costs():
    bars = make_bars(open=[100, 101, 104, 103], close=[101, 104, 103, 101])
    split = sides(make_backtest([1, 1, -1, 0], bars, ContractSpec(tick=1, multiplier=10, cost=2)))
    assert {side: (own["pnl"], own["exposure"]) for side, own in split.items()} == {
        "long": (40 - 4, 0.5),
        "short": (10 - 4, 0.25),
    }
