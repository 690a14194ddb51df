"""The comparison as text, which the terminal and the report share."""

from collections.abc import Mapping
from typing import Any

UNDEFINED = "-"
COLUMNS = {
    "pnl": ("P&L", ",.0f"),
    "sharpe": ("Sharpe", ".2f"),
    "drawdown": ("Drawdown", ",.0f"),
    "trades": ("Trades", ","),
    "profit_factor": ("Profit factor", ".2f"),
}
HEADINGS = [heading for heading, _ in COLUMNS.values()]


def shown(value: float | None, form: str) -> str:
    return UNDEFINED if value is None else format(value, form)


def cells(scores: Mapping[str, Any]) -> list[str]:
    return [shown(scores[key], form) for key, (_, form) in COLUMNS.items()]


def forecast_note(name: str, scores: Mapping[str, Any]) -> str | None:
    if scores.get("skill") is None:
        return None
    return (
        f"{name} forecasts: skill {scores['skill']:+.2%} over constant quantiles; "
        f"the 10-90% band held {scores['coverage']:.1%} of returns."
    )
