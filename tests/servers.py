"""Real servers on loopback, for the length of a test."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import requests


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, folder):
    uri, log = f"http://127.0.0.1:{port}", folder / f"server-{port}.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        while not _answers(uri):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield uri
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(uri):
    try:
        return requests.get(uri, timeout=5).status_code < 500
    except requests.RequestException:
        return False
