"""Several runs' models beside each other, on the test days that they share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from foxhunt.config import settings_of
from foxhunt.errors import InputError
from foxhunt.judging.scores import Book
from foxhunt.judging.tries import Try
from foxhunt.judging.verdict import Judgement
from foxhunt.record import RunFolder
from foxhunt.stages.scoring.tested import Tested


def side_by_side(runs: Sequence[RunFolder]) -> dict[str, Any]:
    tested = [Tested(run) for run in runs]
    if len({each.instrument for each in tested}) > 1:
        markets = ", ".join(f"{t.run.root.name} on {'simulated ' * t.instrument[1]}{t.instrument[0]}" for t in tested)
        raise InputError(f"The runs are on different markets: {markets}. Compare runs of one instrument.")
    days = reduce(np.intersect1d, (np.unique(each.bars.session) for each in tested))
    if not len(days):
        spans = ", ".join(f"{t.run.root.name} on {t.bars.session[0]} to {t.bars.session[-1]}" for t in tested)
        raise InputError(f"The runs share no test day: {spans}. Give them the same data and folds.")
    cost = max(each.terms.cost for each in tested)  # Or the run that assumed the least would win.
    books = [{model: _on_days(book, days).at_cost(cost) for model, book in each.policies.items()} for each in tested]
    tried = {t.key: t for ledger in {each.ledger for each in tested} for t in ledger.overlapping(days)}
    # A policy is one try, whether on all of its days or on the shared ones.
    for each, cut in zip(tested, books, strict=True):
        for model, book in each.policies.items():
            if tried.pop(Try.of(book).key, None):
                tried[Try.of(cut[model]).key] = Try.of(cut[model])
    settings = {each: settings_of(each.frozen.config) for each in tested}
    names = {name for own in settings.values() for name in own}
    differing, rows = {name for name in names if len({str(own.get(name)) for own in settings.values()}) > 1}, []
    for each, cut in zip(tested, books, strict=True):
        judgement = Judgement(cut, list(tried.values()), each.frozen.config.verdict)
        models = {model: book.scores() | judgement.of_model(model) for model, book in cut.items()}
        own = {name: value for name, value in settings[each].items() if name in differing}
        rows.append(
            {
                "run": each.run.root.uri,
                "settings": own,
                **judgement.of_run(each.models, each.is_outside),
                "models": models,
            }
        )
    symbol, simulated = tested[0].instrument
    shared = {"first": str(days[0]), "last": str(days[-1]), "sessions": len(days)}
    return {"data": {"symbol": symbol, "simulated": simulated}, "test": shared, "cost": cost, "runs": rows}


def _on_days(book: Book, days: Any) -> Book:
    kept = np.isin(book.bars.session, days)
    bars = book.bars.from_columns({name: column[kept] for name, column in book.bars.columns().items()})
    return replace(book, held=book.held[kept], bars=bars)
