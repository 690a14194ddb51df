import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests
from mlflow import MlflowClient
from safetensors.torch import load_file

from tests.servers import free_port, serving
from tests.support import TINY, flags, foxhunt, foxhunt_json


def workspace_of(result):
    return Path(result["run"]).parent.parent


def children(client, parent_id):
    experiment = client.get_run(parent_id).info.experiment_id
    runs = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent_id}'")
    assert {run.info.status for run in [*runs, client.get_run(parent_id)]} == {"FINISHED"}
    return sorted(runs, key=lambda run: run.info.run_name)


def test_a_parent_and_a_child_for_each_job_and_a_repeat_adds_nothing(finished, market, tmp_path):
    again = foxhunt_json("run", market, *flags(TINY), "--workspace", workspace_of(finished))
    assert again == finished
    client = MlflowClient(f"sqlite:///{workspace_of(finished)}/mlflow.db")
    runs = children(client, finished["mlflow_run_id"])
    assert [run.info.run_name for run in runs] == sorted(
        f"{m}/fold-{f}/seed-0" for m in finished["models"] for f in (0, 1)
    )
    tft = runs[-1]
    assert tft.data.params["hidden_dim"] == "8"
    assert tft.data.metrics["test_pnl"] == finished["models"]["tft"]["folds"][1]["pnl"]
    rows = Path(finished["run"], "models/dqn/fold-0/seed-0/training_losses.csv").read_text().splitlines()
    assert len(client.get_metric_history(runs[0].info.run_id, "val_loss")) == len(rows) - 1
    assert "output.weight" in load_file(client.download_artifacts(tft.info.run_id, "model.safetensors", str(tmp_path)))
    assert "test_sharpe" not in next(run for run in runs if run.data.tags["model"] == "flat").data.metrics


def test_an_outage_costs_no_run_and_a_repeat_delivers_it(market, tmp_path, monkeypatch):
    command = "run", market, *flags(TINY), "--models", "dqn"
    with socket.socket() as refusing:  # Bound and not listening.
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        done = foxhunt(*command)
    assert "MLflow is not up to date" in done.stderr
    assert "Verdict:" in done.stdout
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    result = foxhunt_json(*command)
    assert len(children(MlflowClient(f"sqlite:///{tmp_path}/workspace/mlflow.db"), result["mlflow_run_id"])) == 10


@pytest.mark.slow
def test_a_real_server_takes_the_run(market, tmp_path, monkeypatch):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--port", port, "--workers", 1]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    with serving([*command, "--backend-store-uri", f"sqlite:///{tmp_path}/server.db"], port, tmp_path) as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        result = foxhunt_json("run", market, *flags(TINY), "--models", "dqn")
        assert len(children(MlflowClient(uri), result["mlflow_run_id"])) == 10
        assert "report.html" in [file.path for file in MlflowClient(uri).list_artifacts(result["mlflow_run_id"])]
    assert not (tmp_path / "workspace/mlflow.db").exists()


@pytest.mark.slow
def test_ui_serves_the_workspaces_runs_and_their_reports(finished, tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "foxhunt", "ui", "--workspace", workspace_of(finished), "--port", port]
    with serving(command, port, tmp_path) as uri:
        query = {"run_uuid": finished["mlflow_run_id"], "path": "report.html"}
        assert requests.get(f"{uri}/get-artifact", query, timeout=30).content == Path(finished["report"]).read_bytes()


def test_training_imports_no_tracker_or_scheduler():
    code = "import sys, foxhunt.stages.pod, foxhunt.stages.train; print({'mlflow', 'dask', 'kfp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
