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
