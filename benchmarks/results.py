"""Results, with the machine that gave them."""

import json
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import torch

from foxhunt.gpu.device import describe


def machine() -> str:
    card = describe(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    return f"{card}, {os.cpu_count()} cores, Python {platform.python_version()}, torch {torch.__version__}"


def report(results: dict[str, object]) -> None:
    """Print the results, and also write them to the file named by the script's last argument, if it is JSON."""
    text = json.dumps({"machine": machine(), **results}, indent=1, default=float)
    print(text)
    if sys.argv[-1].endswith(".json"):
        Path(sys.argv[-1]).write_text(text)


def run_cases(*cases: Callable[[], object]) -> None:
    """Those that the command line names, or else all. The report is rewritten after each, so that none is lost."""
    results = {}
    for case in [case for case in cases if case.__name__ in sys.argv] or cases:
        results[case.__name__] = case()
        report(results)
