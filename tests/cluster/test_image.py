"""The CPU image, really built, running the Argo template's commands as pods that share only a bucket and MLflow."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pytest
import requests
import yaml
from mlflow import MlflowClient

from foxhunt import Run
from foxhunt.settings_text import format_settings
from tests.cluster.argo_by_hand import expanded, output_paths, template, walk
from tests.servers import free_port, postgres, program, serving
from tests.support import ROOT, TRACKED, missing

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("image")]


def pip_as_here(folder):
    """The mounts with which pip in the build finds what pip finds on this machine."""
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    settings = {
        key.rpartition(".")[2]: value.strip("'") for key, value in (s.split("=", 1) for s in listed.splitlines())
    }
    # Compiling every installed module takes minutes. The pods compile the few that they import, into a shared folder.
    settings["compile"] = "false"
    settings.setdefault("cert", ssl.get_default_verify_paths().cafile or "")
    (folder / "pip.conf").write_text("\n".join(["[global]", *(f"{k} = {v}" for k, v in settings.items() if v)]))
    words = {Path(word.removeprefix("file://")) for value in settings.values() for word in value.split()}
    paths = {path.parent if path.name == "simple" else path for path in words if path.is_absolute() and path.exists()}
    return [f"--volume={folder}/pip.conf:/etc/pip.conf:ro", *(f"--volume={path}:{path}:ro" for path in paths)]


@contextmanager
def buildah_in(folder):
    """The command, with a store of its own. Overlay mounts save copying the image at each step, where they work."""
    for driver in ("overlay", "vfs"):
        store = folder / driver
        buildah = [program("buildah"), f"--storage-driver={driver}", f"--root={store}", f"--runroot={store}-run"]
        if subprocess.run([*buildah, "info"], capture_output=True).returncode == 0:
            break
    try:
        yield buildah
    finally:
        subprocess.run([*buildah, "rm", "--all"], capture_output=True)


@pytest.fixture(scope="module")
def container():
    """The command that runs something in the image. Its base is bootstrapped, so that no registry is needed."""
    if os.getuid():
        missing("root, which debootstrap needs,")
    with tempfile.TemporaryDirectory(dir="/tmp") as name, ExitStack() as stack:
        (folder := Path(name)).chmod(0o755)
        (folder / "bytecode").mkdir()
        (folder / "bytecode").chmod(0o777)
        buildah = stack.enter_context(buildah_in(folder))

        def run(*command):
            done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
            return done.stdout.strip()

        run(program("debootstrap"), "--variant=minbase", "--include=python3-venv,tzdata", "bookworm", folder / "base")
        run(*buildah, "add", base := run(*buildah, "from", "scratch"), folder / "base", "/")
        run(*buildah, "config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", base)
        run(*buildah, "commit", "--rm", base, "base")
        build = [
            "build",
            "--isolation=chroot",
            "--pull=never",
            "-f=images/Dockerfile",
            "--target=cpu",
            "-t=foxhunt-cpu",
        ]
        run(*buildah, *build, "--build-arg=BASE=localhost/base", "--build-arg=TORCH_BUILD=", *pip_as_here(folder), ".")
        image = run(*buildah, "from", "--pull=never", "localhost/foxhunt-cpu")
        assert run(*buildah, "run", "--isolation=chroot", image, "id", "-u") == "10001"
        # torch brings an OpenMP of its own, which would hide a missing one from LightGBM.
        run(*buildah, "run", "--isolation=chroot", image, "python", "-c", "import ctypes; ctypes.CDLL('libgomp.so.1')")

        def command(arguments, environment):
            """As a user that the image does not know, which can write only its bytecode and a /tmp of its own."""
            (scratch := Path(tempfile.mkdtemp(dir=folder))).chmod(0o777)
            options = ["--isolation=chroot", "--user=54321:54321", f"--volume={scratch}:/tmp"]
            options += [f"--volume={folder}/bytecode:/bytecode", "--env=PYTHONPYCACHEPREFIX=/bytecode"]
            options += [f"--env={name}={value}" for name, value in environment.items()]
            return [*buildah, "run", *options, image, "--", *arguments], scratch

        yield command


def test_the_templates_commands_in_the_image_give_the_positions_of_foxhunt_run(
    container, bucket, market, finished, tmp_path
):
    (bucket / "data/market.parquet").write(market.read_bytes())
    server = next(yaml.safe_load_all((ROOT / "k8s/base/mlflow.yaml").read_text()))["spec"]["template"]["spec"][
        "containers"
    ][0]
    with postgres() as database:
        port = free_port()
        here = [
            "--host=127.0.0.1",
            f"--port={port}",
            f"--backend-store-uri={database}",
            "--artifacts-destination=/tmp/a",
        ]
        plain = {each["name"]: each["value"] for each in server["env"] if "value" in each}
        mlflow = expanded(server, {"BROWSER_HOST": "mlflow.example.com"})
        with serving(container([*mlflow, *here], plain)[0], port, tmp_path) as uri:
            for origin, status in {"https://mlflow.example.com": 200, "https://other.example.com": 403}.items():
                headers = {"Host": "mlflow.example.com", "Origin": origin}
                search = f"{uri}/ajax-api/2.0/mlflow/experiments/search"
                assert requests.post(search, json={"max_results": 1}, headers=headers).status_code == status
            settings = dict(os.environ, FOXHUNT_WORKSPACE=(bucket / "workspace").uri, MLFLOW_TRACKING_URI=uri)

            def run_pod(pod):
                keys = [each["name"] for each in pod["container"].get("env", [])] + [
                    "AWS_EC2_METADATA_DISABLED",
                    "OMP_NUM_THREADS",
                    "STORAGE_EMULATOR_HOST",
                ]
                environment = {key: settings[key] for key in keys if key in settings} | {
                    "KUBERNETES_SERVICE_HOST": "127.0.0.1"
                }
                command, scratch = container(pod["container"]["command"] + pod["container"]["args"], environment)
                done = subprocess.run(command, capture_output=True, text=True)
                assert (done.returncode, "warning" in done.stderr.lower()) == (0, False), done.stderr
                outputs = {
                    name: (scratch / path.removeprefix("/tmp/")).read_text() for name, path in output_paths(pod).items()
                }
                shutil.rmtree(scratch)
                return outputs

            form = {"data": (bucket / "data").uri, "profile": "smoketest", "device": "cpu"}
            known = walk(template("walk-forward"), form | {"overrides": " ".join(format_settings(TRACKED))}, run_pod)
            run_id = known["tasks.compare.outputs.parameters.mlflow_url"].partition("?")[0].rpartition("/")[2]
            assert {
                run.info.status
                for run in MlflowClient(uri).search_runs([MlflowClient(uri).get_run(run_id).info.experiment_id])
            } == {"FINISHED"}
    assert json.loads(known["tasks.plan.outputs.parameters.nodes"]) == {"foxhunt/gpu-type": "a5000"}
    theirs = Run(known["tasks.plan.outputs.parameters.run"]).positions()
    pd.testing.assert_frame_equal(theirs, Run(finished["run"]).positions(), check_exact=True)
