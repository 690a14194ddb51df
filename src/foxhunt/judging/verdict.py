"""Edge, no edge, or too little data, with the reason in one sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foxhunt.judging.bootstrap import best_of_p_values, sharpe_interval
from foxhunt.judging.config import VerdictConfig
from foxhunt.judging.scores import Book

EDGE, NO_EDGE, TOO_LITTLE_DATA = "edge", "no edge", "too little data"
LEVEL = 0.025
MIN_SESSIONS = 20


@dataclass(frozen=True)
class Verdict:
    verdict: str
    reason: str


def judge_models(books: Mapping[str, Book], config: VerdictConfig) -> dict[str, Verdict]:
    # A position that never changes is no candidate: all that is left of its P&L is its costs.
    excess = {
        name: book.daily_excess for name, book in books.items() if np.ptp(book.held) and len(book.daily) >= MIN_SESSIONS
    }
    p_values = (
        dict(zip(excess, best_of_p_values(np.column_stack(list(excess.values()))), strict=True)) if excess else {}
    )
    return {name: _judge(book, p_values.get(name, 1.0), config) for name, book in books.items()}


def _judge(book: Book, p_value: float, config: VerdictConfig) -> Verdict:
    sessions = len(book.daily)
    if not book.held.any():
        return Verdict(NO_EDGE, "It never trades.")
    if np.ptp(book.held) == 0:
        return Verdict(NO_EDGE, "Its position never changes, so it earns only what the market does.")
    if sessions < MIN_SESSIONS:
        return Verdict(TOO_LITTLE_DATA, f"It was tested on {sessions} sessions, and a verdict needs {MIN_SESSIONS}.")
    if book.pnl.sum() > 0 and p_value <= LEVEL:
        return Verdict(EDGE, f"It makes money after costs, and more than luck explains (p = {p_value:.4f}).")
    low, high = sharpe_interval(book.daily, book.sessions_per_year)
    interval = f"Its Sharpe ratio lies between {low:.1f} and {high:.1f}"
    if high < config.min_sharpe:
        return Verdict(NO_EDGE, f"{interval}, wholly below {config.min_sharpe:g}.")
    return Verdict(TOO_LITTLE_DATA, f"{interval}, and {sessions} sessions cannot tell that from luck.")


def judge_run(verdicts: Mapping[str, Verdict], models: Sequence[str]) -> Verdict:
    """The best verdict among `models`."""
    for verdict, sentence in {
        EDGE: "{} made money on unseen data after costs, and more than luck explains.",
        TOO_LITTLE_DATA: "The test sessions are too few to tell the result of {} from luck.",
        NO_EDGE: "{} showed no edge on unseen data after costs.",
    }.items():
        if names := [name for name in models if verdicts[name].verdict == verdict]:
            return Verdict(verdict, sentence.format(" and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))))
    raise ValueError("a run has at least one model")
