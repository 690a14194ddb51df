"""A small simulated portfolio, with a second currency, through the forms of the pipelines."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

from foxhunt import Run
from foxhunt.market.simulator import save, simulate_portfolio, specs_beside
from foxhunt.settings_text import format_settings
from foxhunt.storage.run_folder import RunFolder
from foxhunt.storage.workspace import Location
from tests.cluster.argo_by_hand import command_runner, template, walk
from tests.pipelines.running import fork_tasks, on_kfp, use_kfp_local
from tests.support import flags, foxhunt_json

pytestmark = pytest.mark.slow
SETTINGS = {"dqn.epochs": 2, "dqn.bars_per_epoch": 4096, "dqn.hidden_dims": [8], "tracking.enabled": False}
FORM = {"profile": "smoketest", "device": "cpu", "overrides": " ".join(format_settings(SETTINGS))}


@pytest.fixture
def portfolio(tmp_path, monkeypatch):
    """The fields that describe the portfolio. Its tables lie where only these fields can lead to them."""
    fork_tasks(monkeypatch)
    use_kfp_local(tmp_path / "kfp")
    simulated, file = simulate_portfolio(4, 4, 3.0, 0), Location.of(tmp_path / "data/daily.parquet")
    save(simulated, file)
    specs = Path(specs_beside(file).uri)
    pd.read_csv(specs).assign(currency=["EUR", "USD", "USD", "USD"]).to_csv(tmp_path / "specs.csv", index=False)
    specs.unlink()
    (tmp_path / "fx.csv").write_text("date,EUR\n1995-01-02,1.1\n1998-06-01,1.3\n")
    tables = {"instruments": str(tmp_path / "specs.csv"), "fx": str(tmp_path / "fx.csv")}
    return {"data": file.uri, "symbols": ",".join(sorted(simulated.symbols[:3])), "test_from": "1998-01-05", **tables}


def test_both_forms_give_the_positions_of_foxhunt_run(portfolio, workspace, tmp_path):
    as_flags = [f"--{name.replace('_', '-')}={value}" for name, value in portfolio.items() if name != "data"]
    local = "--models=dqn", "--device=cpu", "--workspace", tmp_path / "local"
    expected = Run(foxhunt_json("run", portfolio["data"], *as_flags, *flags(SETTINGS), *local)["run"])
    assert expected.positions().query("model == 'dqn'").held.any()

    on_kfp("walk-forward", models="dqn", **portfolio, **FORM)
    (run,) = RunFolder.all_in(workspace)
    assert (",".join(run.result()["symbols"]), run.result()["test"]["first"]) == (portfolio["symbols"], "1998-01-05")
    pd.testing.assert_frame_equal(Run(run.root.uri).positions(), expected.positions(), check_exact=True)

    # A run's folder is named for its config and its data, so the same folder means that both are the same.
    known = walk(template("walk-forward"), portfolio | FORM | {"models": "dqn"}, command_runner(tmp_path))
    assert known["tasks.plan.outputs.parameters.run"] == run.root.uri


def test_tuning_sees_only_what_lies_before_the_test(portfolio, workspace):
    on_kfp("tune", trials=2, **portfolio, **FORM)
    (run,) = RunFolder.all_in(workspace)
    tuned = tomllib.loads(Path((run / "tuned.toml").uri).read_text())
    assert ",".join(tuned["data"]["symbols"]) == portfolio["symbols"]
    assert "1997-12-29" <= str(tuned["folds"]["tuned_until"]) < "1998-01-05"
