import shutil

from tests.support import foxhunt, foxhunt_json


def test_an_empty_workspace_says_so():
    assert "holds no run" in foxhunt("runs").stdout


def test_finished_unfinished_and_damaged_runs_are_all_listed(copied, finished, workspace):
    for name in ("half", "broken"):
        shutil.copytree(copied.root.uri, (workspace.runs / name).uri)
    (workspace.runs / "half" / "result.json").remove()
    (workspace.runs / "broken" / "config.json").write(b"{")
    runs = {run["run"]: run for run in foxhunt_json("runs")["runs"]}
    whole = runs[copied.root.name]
    assert (whole["symbol"], whole["bar"], whole["verdict"]) == ("ES", "1m", finished["verdict"])
    assert any(pair.startswith("tft.") for pair in whole["settings"])
    assert (runs["half"]["verdict"], runs["half"]["error"]) == (None, None)
    assert "config.json is damaged" in runs["broken"]["error"]
    assert "unfinished" in foxhunt("runs").stdout
