"""The comparison as text, which the terminal and the report share."""

from collections.abc import Iterator, Mapping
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


def notes(models: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for name, scores in models.items():
        if len(scores["seeds"]) > 1:
            each = ", ".join(shown(seed["pnl"], ",.0f") for seed in scores["seeds"])
            yield f"{name} trades the mean position of its seeds, which alone made {each}."
        if scores.get("skill") is not None:
            yield (
                f"{name} forecasts: skill {scores['skill']:+.2%} over constant quantiles; "
                f"the 10-90% band held {scores['coverage']:.1%} of returns."
            )
    if idle := [name for name, scores in models.items() if name != "flat" and not scores["trades"]]:
        yield f"Never traded, since no validation profit reached trading.min_t_stat: {', '.join(idle)}."
