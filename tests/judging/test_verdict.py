import numpy as np

from foxhunt.judging.bootstrap import best_of_p_values
from foxhunt.judging.config import VerdictConfig
from foxhunt.judging.scores import Book
from foxhunt.judging.verdict import judge_models
from foxhunt.market.instruments import BUILT_IN
from foxhunt.market.sessions import DAY
from tests.support import make_bars


def verdicts(days):
    rng = np.random.default_rng(0)
    move = rng.normal(4, 10, days)  # A rising market.
    bars = make_bars(np.cumsum(move) - move, np.cumsum(move), step=DAY)
    held = {
        "flat": 0 * move,
        "mostly long": 1.0 * (rng.random(days) < 0.9),
        "seer": np.sign(move),
        "wrong": -np.sign(move),
    }
    books = {name: Book(series, bars, BUILT_IN["ES"].terms(), 365) for name, series in held.items()}
    return {name: verdict.verdict for name, verdict in judge_models(books, VerdictConfig()).items()}


def test_being_long_in_a_rising_market_is_not_an_edge():
    seen = verdicts(300)
    assert seen.pop("mostly long") != "edge"
    assert seen == {"flat": "no edge", "seer": "edge", "wrong": "no edge"}


def test_a_few_sessions_are_too_little_data():
    assert verdicts(10)["seer"] == "too little data"


def test_the_best_of_ten_worthless_strategies_seldom_passes():
    rng = np.random.default_rng(0)
    assert np.mean([best_of_p_values(rng.standard_t(4, (60, 10))).min() <= 0.025 for _ in range(300)]) <= 0.05


def test_a_worthless_strategy_that_trades_in_one_fold_seldom_passes():
    rng = np.random.default_rng(0)
    sparse = (np.append(rng.standard_normal(21), np.zeros(87))[:, None] for _ in range(400))
    assert np.mean([best_of_p_values(daily)[0] <= 0.025 for daily in sparse]) <= 0.04


def test_a_candidate_that_hardly_trades_does_not_hide_a_true_edge():
    daily = np.column_stack([np.random.default_rng(0).normal(0.6, 1, 108), np.zeros(108)])
    daily[[0, 50], 1] = 4, -17
    assert best_of_p_values(daily)[0] < 0.005
