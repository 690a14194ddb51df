"""Training in several processes gives what one process gives, and stops and fails as one process does."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from foxhunt.config import load_config
from foxhunt.errors import InputError
from foxhunt.runs.context import RunContext
from foxhunt.stages import parallel
from foxhunt.stages.compare import compare
from foxhunt.stages.local import prepare
from foxhunt.stages.plan import plan
from foxhunt.stages.pool import Pool
from foxhunt.storage.run_folder import RunFolder
from foxhunt.storage.workspace import Location
from tests.stages.test_survival import assert_same_run
from tests.support import FOXHUNT, TINY, flags, foxhunt

TWO = TINY | {"processes": 2}


def prepared(market, workspace, profile="smoketest", **settings):
    run = plan([str(market)], load_config(profile, settings=TINY | settings), workspace)
    prepare(run)
    return RunContext(run)


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    return False


def test_only_a_run_that_repays_it_uses_processes(market, workspace, monkeypatch):
    def suits(cores=2, **settings):
        monkeypatch.setattr(parallel, "cores", lambda: cores)
        return parallel.suits_a_pool(prepared(market, workspace, **settings))

    long = {"dqn.epochs": 100}
    assert (suits(), suits(**long), suits(processes=2)) == (False, True, True)
    assert (suits(cores=1, **long), suits(processes=1, **long)) == (False, False)
    assert not suits(models="dqn", **long, **{"dqn.hidden_dims": [512]})


def test_the_slowest_models_folds_start_first(market, workspace):
    context = prepared(market, workspace)
    shards = context.shards(2)
    order = [(shards[n][0].model, shards[n][0].fold) for n in parallel._shards_left(context, ["dqn", "tft"], 2)]
    assert order == [("tft", 0), ("tft", 1), ("dqn", 0), ("dqn", 1)]


@pytest.mark.slow
def test_results_come_in_order_and_errors_as_they_were_raised(tmp_path):
    with Pool() as pool:
        pool.grow(2, partial(time.sleep, 0))
        assert pool.run([partial(pow, 2, n) for n in range(5)]) == [1, 2, 4, 8, 16]
        assert pool.run([os.getcwd]) == [os.getcwd()]
        pids = [process.popen.pid for process in pool.processes]
    assert not any(map(is_alive, pids))
    for task, kind, said in [
        (RunFolder(Location.of(tmp_path)).result, InputError, "has no result.json yet"),
        (partial(pow, 0, -1), RuntimeError, "ZeroDivisionError"),
        (partial(os._exit, 9), InputError, "ended with status 9"),
    ]:
        with Pool() as pool:
            pool.grow(1, partial(time.sleep, 0))
            with pytest.raises(kind, match=said):
                pool.run([task])


TALKATIVE = """
import logging, pathlib
try:
    logging.getLogger("foxhunt").warning("x" * 10**7)
finally:
    logging.getLogger("foxhunt").warning("y" * 10**7)
    pathlib.Path(file).touch()
"""


def test_a_process_that_waits_to_be_heard_still_stops_in_good_order(tmp_path):
    def interrupt():
        assert process.connection.poll(60)
        raise KeyboardInterrupt

    with Pool() as pool:
        pool.grow(1, partial(time.sleep, 0))
        (process,) = pool.processes
        (watchdog := threading.Timer(30, os.kill, [process.popen.pid, signal.SIGKILL])).start()
        with pytest.raises(KeyboardInterrupt):
            pool.run([partial(exec, TALKATIVE, {"file": tmp_path / "saved"})], interrupt)
        watchdog.cancel()
    assert (tmp_path / "saved").exists()


@pytest.mark.slow
def test_a_script_without_a_guard_trains_in_processes_and_changes_no_bit(market, finished, tmp_path):
    (tmp_path / "random.py").write_text("raise SystemExit('A process has imported a file of the user.')")
    (script := tmp_path / "scripts/research.py").parent.mkdir()
    script.write_text(
        f"import sys, foxhunt\nrun = foxhunt.run({str(market)!r}, profile='smoketest', settings={TWO!r})\n"
        "print(run.folder, 'torch' in sys.modules)"
    )
    threads = os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, script], cwd=tmp_path, env=threads, text=True, capture_output=True)
    assert done.stderr.count(": kept update ") == 4, done.stderr
    folder, has_torch = done.stdout.split()
    assert (Path(folder).name, has_torch) == (Path(finished["run"]).name, "False")
    assert_same_run(folder, finished["run"])


@pytest.mark.slow
def test_after_ctrl_c_sigterm_and_a_kill_the_run_resumes_to_the_same_bits(market, finished, workspace):
    root, command = Path(workspace.root.uri), ("run", market, *flags(TWO | {"checkpoint_seconds": 0}))
    for number, status in [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        started, process = time.time(), subprocess.Popen([*FOXHUNT, *command], stderr=subprocess.PIPE, text=True)
        while not saved_since(root, started):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(number)
        said = process.communicate(timeout=60)[1]  # The pipe closes only once every process has ended.
        assert (process.returncode, "Traceback" in said) == (status, False)
    done = foxhunt(*command, "--json")
    assert "Resuming from update" in done.stderr
    assert_same_run(json.loads(done.stdout)["run"], finished["run"])


def saved_since(root, moment):
    with suppress(FileNotFoundError):
        return any(file.stat().st_mtime > moment for file in root.glob("runs/*/models/*/*/*/checkpoint.safetensors"))
    return False


SHOWN = """
import functools, logging, time
from foxhunt.console import progress_bar, show_logs
from foxhunt.stages.pool import Pool

def job(name):
    logging.getLogger("foxhunt.job").warning("the same in each")
    with progress_bar(name, 2) as show:
        show(1)
    logging.getLogger("foxhunt.job").info("%s: done", name)

if __name__ == "__main__":
    from shown import job
    show_logs()
    with Pool() as pool:
        pool.grow(2, functools.partial(time.sleep, 0))
        pool.run([functools.partial(job, name) for name in ("first", "second")])
"""


def test_a_terminal_shows_the_bars_and_the_log_of_every_process(tmp_path):
    (tmp_path / "shown.py").write_text(SHOWN)
    (ours, theirs), shown = pty.openpty(), b""
    process = subprocess.Popen(
        [sys.executable, tmp_path / "shown.py"], stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while part := terminal.read(2**16):
            shown += part
    text = shown.decode()
    assert (process.wait(), text.count("warning: the same in each")) == (0, 1)
    assert all(f"{name} " in text and f"{name}: done" in text for name in ("first", "second"))


@pytest.mark.slow
def test_several_gpus_each_get_a_process_and_change_no_bit(market, finished, workspace):
    class OnTwoGpus(Pool):
        def run(self, tasks, meanwhile=None):
            return [parallel.Machine(["3", "5"], 2)] if meanwhile is None else super().run(tasks)

    context = prepared(market, workspace)
    with OnTwoGpus() as pool:
        parallel.train_in(pool, context, None, lambda: None)
        visible = pool.run([partial(os.getenv, "CUDA_VISIBLE_DEVICES")] * 2, meanwhile=print)
    compare(context.run)
    assert sorted(visible) == ["3", "5"]
    assert_same_run(context.run.root.uri, finished["run"])
