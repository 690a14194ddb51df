import json
import subprocess
import sys

import pandas as pd
import yaml
from kfp import local

from pipelines.walk_forward import walk_forward
from tests.support import ROOT, TINY

COMPILED = ROOT / "pipelines/compiled/walk_forward.yaml"


def test_the_committed_yaml_is_what_the_code_compiles_to(tmp_path):
    subprocess.run([sys.executable, "-m", "pipelines", tmp_path], cwd=ROOT, check=True)
    assert (tmp_path / COMPILED.name).read_text() == COMPILED.read_text(), "run `python -m pipelines`"


def test_only_training_holds_a_gpu_and_nothing_uses_kfps_cache():
    spec, platform = yaml.safe_load_all(COMPILED.read_text())
    executors = spec["deploymentSpec"]["executors"]
    assert [name for name, e in executors.items() if "accelerator" in e["container"].get("resources", {})] == [
        "exec-train"
    ]
    placed = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    assert [name for name, pod in placed.items() if "nodeSelector" in pod and "tolerations" in pod] == ["exec-train"]
    assert "enableCache: true" not in COMPILED.read_text()


def test_kfp_local_with_more_shards_gives_the_positions_of_foxhunt_run(market, finished, workspace, tmp_path):
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(tmp_path / "kfp"))
    overrides = " ".join(f"{key}={json.dumps(value)}" for key, value in TINY.items())
    task = walk_forward(data=str(market), profile="smoketest", parallel_tasks=2, overrides=overrides, device="cpu")
    assert task.output == finished["verdict"]
    (positions,) = (file.uri for file in workspace.runs.files() if file.name == "positions.parquet")
    expected = pd.read_parquet(f"{finished['run']}/positions.parquet")
    assert expected[expected.model.isin(["dqn", "tft"])].groupby("model").held.any().all()
    pd.testing.assert_frame_equal(pd.read_parquet(positions), expected, check_exact=True)
