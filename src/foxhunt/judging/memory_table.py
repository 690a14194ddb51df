"""Measurements of memory and time as text, which the terminal and the nightly page share."""

from collections.abc import Mapping
from typing import Any

KINDS = ("allocated", "reserved", "driver")
FIGURES = {
    "batch": ("Batch", ","),
    **{f"peak_gib.{kind}": (f"Peak {kind}, GiB", ".2f") for kind in KINDS},
    **{f"steady_gib.{kind}": (f"Steady {kind}, GiB", ".2f") for kind in KINDS},
    "predicted_gib": ("Predicted peak, GiB", ".2f"),
    "growth_mib": ("Growth an epoch, MiB", ".1f"),
    **{f"step_ms.{name}": (f"Step {name.replace('p', 'P')}, ms", ".2f") for name in ("mean", "p50", "p95", "p99")},
    "largest_batch": ("Largest batch", ","),
    "loss": ("Loss", ".5f"),
}


def figure(case: Mapping[str, Any], path: str) -> Any:
    value: Any = case
    for name in path.split("."):
        value = value.get(name) if value else None
    return value


def memory_rows(cases: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    def cell(case: Mapping[str, Any], path: str, form: str) -> str:
        value = figure(case, path)
        return format(value, form) if value is not None else "not measured" if case["fits"] else "out of memory"

    return [[label, *(cell(case, path, form) for case in cases.values())] for path, (label, form) in FIGURES.items()]
