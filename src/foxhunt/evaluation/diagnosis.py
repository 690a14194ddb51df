"""Why a fitted model did as it did, and what to try next. docs/method.md states the rule behind each suggestion."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from foxhunt.backtest.metrics import sharpe
from foxhunt.backtest.result import BacktestResult, Scores
from foxhunt.evaluation.evidence import BARELY_TRAINED, DIVERGED, GATED_OUT, LEAST_TRAVEL, FittedModel
from foxhunt.evaluation.forecasts import ForecastQuality, in_words
from foxhunt.evaluation.verdict import EDGE, MIN_SESSIONS, NO_EDGE, RANKED, TOO_LITTLE_DATA, more_sessions
from foxhunt.market.config import bar_seconds
from foxhunt.training.forecast_sums import RANGES

MOST_SUGGESTIONS = 2
ENOUGH_UPDATES = 64  # What a barely trained model is told to aim at.
LONGER_BARS = ("1m", "5m", "15m", "1h", "1d")
MOST_YEARS = 10  # If a verdict takes more further years than this, more markets are the better remedy.


def with_diagnoses(result: dict[str, Any], models: list[FittedModel]) -> dict[str, Any]:
    """Adds to a run's result each fitted model's `diagnosis` and `ungated` scores, and the run's `suggestions`."""
    scores = dict(result["models"])
    for model in models:
        scores[model.name] = scores[model.name] | {"diagnosis": diagnosis(model, scores[model.name])}
        if model.backtest.context.config.trading.min_t_stat is not None:
            ungated = model.ungated
            scores[model.name]["ungated"] = ungated and _headline(ungated, result["capital"])
    own = [scores[model.name] for model in models if model.name in model.backtest.models]
    leader = min(own, key=lambda each: (RANKED.index(each["verdict"]), -each["pnl"]), default=None)
    return result | {"models": scores, "suggestions": leader["diagnosis"]["suggestions"] if leader else []}


def _headline(result: BacktestResult, capital: float) -> Scores:
    scores, annual = result.scores(), float(result.daily.mean()) * result.sessions_per_year / capital
    of_capital = {"annual_return": annual, "volatility": result.volatility(capital)}
    of_capital["max_drawdown"] = (scores["drawdown"] or 0.0) / capital
    return scores | of_capital | {"folds_traded": result.folds_traded}


def diagnosis(model: FittedModel, scores: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a model's `diagnosis`, given the rest of its result. It describes the model without the gate."""
    best, target = model.best_horizon, model.target_sharpe
    result = model.ungated or model.backtest.results[model.name]
    ranges = {name: _range_scores(_on_range(model, name)) for name in RANGES}
    # The test's figures are those of the backtest, which joins the folds and sizes the positions.
    ranges["test"] |= {"sharpe": result.scores()["sharpe"], "gross_sharpe": _gross_sharpe(result)}
    return {
        "summary": in_words(best, target) if best else None,
        "horizon": best.horizon if best else None,
        "break_even_correlation": best.paying(target) if best else None,
        "ranges": ranges,
        "correlation_by_horizon": [
            {"horizon": each.horizon, "correlation": each.correlation, "low": each.interval[0]}
            | {"high": each.interval[1], "break_even_correlation": each.paying(target)}
            for each in model.forecasts.on_test
        ],
        "sides": sides(result),
        "suggestions": suggestions(model, scores),
    }


def _gross_sharpe(result: BacktestResult) -> float | None:
    return sharpe(result.daily + result.by_session("costs"), result.sessions_per_year)


def _on_range(model: FittedModel, name: str) -> ForecastQuality | None:
    """Returns a range's forecasts at the model's own horizon that comes nearest to paying on the test."""
    best = model.best_own_horizon
    return model.forecasts.ranges.get(name, {}).get(best.horizon if best else 1)


def _range_scores(quality: ForecastQuality | None) -> Scores:
    if quality is None:
        return dict.fromkeys(("sharpe", "gross_sharpe", "correlation"))
    ratios = {"sharpe": quality.sharpe("pnl"), "gross_sharpe": quality.sharpe("gross_pnl")}
    return ratios | {"correlation": quality.correlation}


def sides(result: BacktestResult) -> dict[str, Scores]:
    """Splits the P&L after costs into that of the long positions and that of the short ones."""
    long = result.by_session("long_pnl")
    return {
        side: {
            "pnl": float(daily.sum()),
            "sharpe": sharpe(daily, result.sessions_per_year) if result.total(side) else None,
            "exposure": result.total(side) / result.total("bars"),
        }
        for side, daily in {"long": long, "short": result.daily - long}.items()
    }


def suggestions(model: FittedModel, scores: Mapping[str, Any]) -> list[str]:
    """Returns what to try next: the first two rules that apply, in the order in which they are worth acting on."""
    if scores["verdict"] == EDGE and model.is_learner:
        return [f"{model.name} has an edge. Read any caveats, and then refit and register it with `foxhunt promote`."]
    found = [_mend_fault(model)]
    if scores["verdict"] != EDGE and (not model.fault or model.fault.kind == GATED_OUT):
        costs = _too_timid(model) or _overtrading(model) or _too_small_for_costs(model, scores)
        found += [costs, _overfitted(model) or _undertrained(model), _too_short(model, scores)]
    return list(filter(None, found))[:MOST_SUGGESTIONS] or [_look_elsewhere(model, scores)]


def _mend_fault(model: FittedModel) -> str | None:
    if not model.fault:
        return None
    name = model.name
    if model.fault.kind == DIVERGED:
        return f"{name} diverged. Try `--set {name}.learning_rate={model.settings.learning_rate / 10:g}`."
    if model.fault.kind == BARELY_TRAINED:
        if model.settings.learning_rate * ENOUGH_UPDATES < LEAST_TRAVEL:
            return f"{name} is undertrained, since its learning rate is tiny. Try `--set {name}.learning_rate=0.001`."
        fewest = min(manifest["steps"] for manifest in model.manifests if "steps" in manifest)
        epochs = model.settings.epochs * max(math.ceil(ENOUGH_UPDATES / fewest), 2)
        return f"{name} is undertrained. Try `--set {name}.epochs={epochs} --set {name}.patience={epochs}`."
    if model.ungated:
        return f"The gate kept {name} flat. To judge the model itself, read this run's result without the gate."
    return f"The gate kept {name} flat. Run it without trading.min_t_stat to judge the model itself."


def _undertrained(model: FittedModel) -> str | None:
    """On most folds the last update was the best on validation, so training stopped while it still helped.

    That is no sign where the learning rate decays, since the last update then tends to be the best at any length.
    """
    trained = [manifest for manifest in model.manifests if "steps" in manifest]
    improving = [manifest for manifest in trained if manifest["best"]["step"] == manifest["steps"]]
    if 2 * len(improving) <= len(trained) or getattr(model.settings, "decay", 0.0) > 0:
        return None
    return (
        f"{model.name} may be undertrained: its last update was its best in {len(improving)} of {len(trained)} fits. "
        f"Try `--set {model.name}.epochs={2 * model.settings.epochs}`."
    )


def _overfitted(model: FittedModel) -> str | None:
    """The test keeps under half of the training range's correlation, and the gap is over two standard errors."""
    train, test = _on_range(model, "train"), _on_range(model, "test")
    if not (train and test and train.correlation and test.correlation) or train.correlation < 0:
        return None
    gap = train.correlation - test.correlation
    if gap <= max(train.correlation / 2, 2 * math.hypot(train.standard_error, test.standard_error)):
        return None
    remedy = "more history, or fewer features with the setting `features.exclude`"
    if model.backtest.context.config.folds.window == "rolling":
        remedy = "more training data with `--set folds.window=expanding`"
    if model.name in model.backtest.context.config.own_models:
        remedy += ", or a simpler model"
    elif model.is_learner:
        remedy += f", or let `foxhunt tune {model.name}` choose its size"
        remedy += " and weight decay" if model.is_network else ""
    return (
        f"{model.name} is overfitted: its forecasts' correlation is {train.correlation:.3f} on the training range and "
        f"{test.correlation:z.3f} on the test. Try {remedy}."
    )


def _too_timid(model: FittedModel) -> str | None:
    """It hardly ever traded, though its correlation's whole interval lies above the one that would have paid."""
    best = model.best_horizon
    if model.fault or not best or not model.hardly_trades:
        return None
    if len(model.backtest.sessions) < MIN_SESSIONS or (best.interval[0] or 0.0) <= best.paying(model.target_sharpe):
        return None
    remedy = _lighter_costs(model)
    if model.is_network:
        remedy = f"longer training with `--set {model.name}.epochs={2 * model.settings.epochs}`, or {remedy}"
    return f"{model.name}'s forecasts could pay, but the moves that it expects are too small to trade. Try {remedy}."


def _overtrading(model: FittedModel) -> str | None:
    """Its Sharpe ratio before costs reaches the target, and costs take more than half of that ratio."""
    result = model.ungated
    if not result or (model.hardly_trades and not model.fault):
        return None
    gross, net = _gross_sharpe(result) or 0.0, sharpe(result.daily, result.sessions_per_year) or 0.0
    if gross < model.target_sharpe or net >= gross / 2:
        return None
    remedy = _lighter_costs(model)
    if model.backtest.context.panel.is_portfolio:
        remedy = f"a wider `portfolio.buffer`, or {remedy}"
    return (
        f"{model.name} may trade too much: its Sharpe ratio is {gross:.2f} before costs and {net:z.2f} after them. "
        f"Try {remedy}."
    )


def _too_small_for_costs(model: FittedModel, scores: Mapping[str, Any]) -> str | None:
    """None of its own horizons pays, and either one would without costs, or costs at least double what it takes."""
    best, own, target = model.best_horizon, model.best_own_horizon, model.target_sharpe
    tested = model.forecasts.own_horizons
    if not best or not own or any((each.correlation or 0.0) >= each.paying(target) for each in tested):
        return None
    found = [each for each in tested if (each.interval[0] or 0.0) > 0]
    pays_if_free = any((each.correlation or 0.0) >= each.paying(target, with_costs=False) for each in found)
    if not pays_if_free and own.paying(target) < 2 * own.paying(target, with_costs=False):
        return None
    high = best.interval[1]
    is_settled = scores["verdict"] == NO_EDGE and high is not None and high < best.paying(target)
    finding = f"{model.name} found a signal, but it" if found else f"Any signal that {model.name} found"
    verb, bar = "is" if is_settled else "may be", model.backtest.context.panel.summary["bar"]
    return f"{finding} {verb} too small for its costs on {bar} bars. Try {_lighter_costs(model)}."


def _lighter_costs(model: FittedModel) -> str:
    bar = model.backtest.context.panel.summary["bar"]
    if longer := next((each for each in LONGER_BARS if bar_seconds(each) >= 10 * bar_seconds(bar)), None):
        return f"`--bar {longer}`, where a move is larger beside the same cost"
    return "cheaper instruments with `--symbols`"


def _too_short(model: FittedModel, scores: Mapping[str, Any]) -> str | None:
    """The verdict is open for want of test days. The advice depends on how many more it asks for."""
    if scores["verdict"] != TOO_LITTLE_DATA or model.fault or _too_timid(model):
        return None
    more, year = scores["more_days"], model.backtest.any_result.sessions_per_year
    if more is None:
        if not model.best_horizon:
            return None
        return f"The test leaves open whether {model.name}'s forecasts could pay. Give more history."
    if more > MOST_YEARS * year:
        finding = f"It would take about {round(more / year):,} more years of test to settle {model.name}'s verdict."
        return f"{finding} Try {_more_markets(model)} with `--symbols` instead."
    days = more_sessions(more, year)
    finding = f"About {days} would give an even chance of settling {model.name}'s verdict."
    if len(model.backtest.sessions) < MIN_SESSIONS:
        finding = f"The test is too short for a verdict, which takes at least {days}."
    if start := _earlier_start(model, more):
        return f"{finding} Test on more of the history with `--test-from {start}`."
    return f"{finding} Give more history."


def _earlier_start(model: FittedModel, more_days: int) -> str | None:
    """Returns the date that would lengthen the test by about so many days, if there is history to spare.

    Half of the history before the test must remain, and at least a year of daily bars or a quarter of shorter ones.
    """
    context, first = model.backtest.context, model.backtest.sessions[0]
    if context.config.folds.tuned_until or context.config.folds.train:  # Either needs the history that it has.
        return None
    before = int(np.busday_count(context.folds[0].dates["train"][0], first))
    if before - more_days < max(before / 2, 252 if context.panel.summary["bar"] == "1d" else 63):
        return None
    return str(np.busday_offset(first, -more_days, roll="forward"))


def _more_markets(model: FittedModel) -> str:
    return "more markets" if model.backtest.context.panel.is_portfolio else "a portfolio"


def _look_elsewhere(model: FittedModel, scores: Mapping[str, Any]) -> str:
    if scores["verdict"] == EDGE:
        return f"{model.name} has an edge. See whether a learner can add to it, with `--models`."
    finding = f"Nothing points to a fault in {model.name}'s training or costs."
    return f"{finding} Try other features, or {_more_markets(model)} with `--symbols`."
