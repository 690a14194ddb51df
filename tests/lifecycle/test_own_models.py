"""The trees and a user's own models, from tuning to a champion that another process loads through MLflow."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn.ensemble import HistGradientBoostingRegressor

import foxhunt
from foxhunt.config import load_config
from foxhunt.lifecycle.tune import tune
from foxhunt.market.simulator import save, simulate_portfolio
from foxhunt.settings_text import format_settings
from foxhunt.storage.run_folder import RunFolder
from foxhunt.storage.workspace import Location
from tests.models import my_models
from tests.pipelines.running import fork_tasks, on_kfp, use_kfp_local
from tests.support import ROOT, foxhunt_json
from tests.support import foxhunt as command

MINE = "tests.models.my_models"
SMALL = {"folds.count": 1, "gpu.device": "cpu", "tracking.enabled": False}
NETWORK = {"net.lookback": 4, "net.epochs": 2, "net.learning_rate": 0.01, "net.bars_per_epoch": 2048}
LOAD = """
import json, sys, mlflow, pandas as pd
bars, start, held = pd.read_parquet(sys.argv[2]), sys.argv[3], {}
mlflow.set_tracking_uri(sys.argv[1])
for uri in sys.argv[4:]:
    held[uri] = mlflow.pyfunc.load_model(uri).predict(bars, params={"start": start}).held.tolist()
print(json.dumps(held))
"""


@pytest.fixture
def basket(tmp_path):
    save(simulate_portfolio(3, 5, 3.0, 0), Location.of(file := tmp_path / "data/daily.parquet"))
    return str(file)


@pytest.mark.parametrize("model", [f"{MINE}:linear", f"{MINE}:follower", f"net={MINE}:Recurrent", "trees"])
def test_each_kind_is_tuned_over_its_own_space_and_its_file_runs_it(basket, workspace, model):
    more = NETWORK if "net" in model else {"trees.rounds": 10}
    config = load_config(settings=SMALL | more | {"data.symbols": "all", "models": model})
    result, (name,) = tune([basket], config, workspace, list(more), 4, None), config.models
    scores = [
        event["metrics"]["score"]
        for file in Path(result["run"]).glob("models/*/*/trial-*/events.jsonl")
        for event in map(json.loads, file.read_text().splitlines())
        if "score" in event.get("metrics", {})
    ]
    assert (len(set(scores)), max(scores)) == (4, result["score"])
    tuned = load_config(file=result["config"])
    assert (tuned.models, str(tuned.folds.tuned_until)) == ([name], result["tuned_until"])
    assert "fingerprint" not in tomllib.loads(Path(result["config"]).read_text()).get(name, {})


def test_a_search_goes_on_after_a_trial_fails_unless_it_is_the_first(basket, workspace, caplog):
    def picky(bars, window=60):
        return np.sign(bars.change.rolling({60: 60, 120: 120}[window]).sum())

    picky.search_space = {"window": [1, 2]}
    settings = SMALL | {"data.symbols": "all", "models": [("picky", picky)]}
    result = tune([basket], load_config(settings=settings), workspace, [], 3, None)
    assert (result["trials"], result["best_trial"], caplog.text.count("KeyError")) == (3, 0, 2)
    with pytest.raises(foxhunt.InputError, match="KeyError: 5"):
        tune([basket], load_config(settings=settings | {"picky.params.window": 5}), workspace, [], 3, None)


@pytest.mark.slow
def test_each_kind_is_promoted_and_gives_its_positions_through_mlflow_in_a_fresh_process(basket, ready_store):
    models = {"boost": HistGradientBoostingRegressor(max_iter=5), "sign": my_models.classifier()}
    models |= {"mine": my_models.follower, "net": my_models.dense, "cell": lambda bars: bars.change}
    settings = SMALL | NETWORK | {"tracking.enabled": True}
    run = foxhunt.run(basket, symbols="all", models=models, settings=settings)
    assert "Put it in a module" in command("promote", run.folder, "--model=cell", status=2, cwd=ROOT).stderr
    del models["cell"]
    positions = run.positions().sort_values(["ts", "symbol"])
    start, expected = str(positions.ts.min()), {}

    for name in models:
        promoted = foxhunt_json("promote", run.folder, f"--model={name}", f"--name={name}", "--force", cwd=ROOT)
        expected[f"models:/{name}@champion"] = foxhunt.Model(promoted["folder"]).predict(basket, start=start).held
        (job,) = MlflowClient(ready_store).search_runs(["1"], f"tags.kind = 'fold' and tags.model = '{name}'")
        expected[f"runs:/{job.info.run_id}/model"] = positions[positions.model == name].held
    loading = [sys.executable, "-c", LOAD, ready_store, basket, start, *expected]
    done = subprocess.run(loading, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    for uri, held in json.loads(done.stdout).items():
        assert np.std(held) > 0
        np.testing.assert_allclose(held, expected[uri], rtol=1e-9, atol=1e-9, err_msg=uri)
    # A rule has nothing to refit, so its champion gives the very signals that were judged.
    champion, judged = (foxhunt.Model(each) for each in ("models:/mine@champion", f"{run.folder}/models/mine/fold-0"))
    assert champion.predict(basket).signal.equals(judged.predict(basket).signal)


@pytest.mark.slow
def test_a_users_estimator_runs_through_kfp(basket, workspace, tmp_path, monkeypatch):
    fork_tasks(monkeypatch)
    use_kfp_local(tmp_path / "kfp")
    monkeypatch.chdir(ROOT)
    settings = SMALL | {"linear.params.alpha": 500}
    form = {"data": basket, "symbols": "all", "models": f"{MINE}:linear", "profile": "smoketest", "device": "cpu"}
    on_kfp("walk-forward", overrides=" ".join(f"'{each}'" for each in format_settings(settings)), **form)
    (run,) = RunFolder.all_in(workspace)
    here = {"settings": settings, "profile": "smoketest", "workspace": tmp_path / "local"}
    expected = foxhunt.run(basket, symbols="all", models={"linear": my_models.linear}, **here).positions()
    assert expected.query("model == 'linear'").held.any()
    pd.testing.assert_frame_equal(foxhunt.Run(run.root.uri).positions(), expected, check_exact=True)
