"""Several runs' models beside each other, on the test days that they share."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from foxhunt.config import settings_of
from foxhunt.errors import InputError
from foxhunt.judging.tries import Try
from foxhunt.judging.verdict import Judgement
from foxhunt.record import RunFolder
from foxhunt.stages.scoring.tested import Tested

OUTSIDE_SETTINGS = ("data.", "instruments.", "verdict.")  # No others bear on a file of positions.


def side_by_side(runs: Sequence[RunFolder]) -> dict[str, Any]:
    tested = [Tested(run) for run in runs]
    if len({each.instrument for each in tested}) > 1:
        markets = ", ".join(f"{t.run.root.name} on {'simulated ' * t.instrument[1]}{t.instrument[0]}" for t in tested)
        raise InputError(f"The runs are on different markets: {markets}. Compare runs of one instrument.")
    days = reduce(np.intersect1d, (each.sessions for each in tested))
    if not len(days):
        spans = ", ".join(f"{t.run.root.name} on {t.sessions[0]} to {t.sessions[-1]}" for t in tested)
        raise InputError(f"The runs share no test day: {spans}. Give them the same data and folds.")
    cost = max(each.terms.cost for each in tested)  # Or the run that assumed the least would win.
    books = [Tested(run, cost, days).policies for run in runs]
    tried = {t.key: t for ledger in {each.ledger for each in tested} for t in ledger.overlapping(days)}
    # A policy is one try, whether on all of its days or on the shared ones.
    for each, cut in zip(tested, books, strict=True):
        for model, book in each.policies.items():
            if tried.pop(Try.of(book).key, None):
                tried[Try.of(cut[model]).key] = Try.of(cut[model])
    rows = []
    for each, cut, own in zip(tested, books, _differences(tested), strict=True):
        judgement = Judgement(cut, list(tried.values()), each.frozen.config.verdict)
        models = {model: book.scores() | judgement.of_model(model) for model, book in cut.items()}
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


def _differences(tested: Sequence[Tested]) -> list[dict[str, Any]]:
    """Each run's settings in which it differs from another that they bear on."""
    settings = {each: settings_of(each.frozen.config) for each in tested}

    def differs(each: Tested, name: str) -> bool:
        concerned = [other for other in tested if name.startswith(OUTSIDE_SETTINGS) or not other.is_outside]
        return each in concerned and any(settings[other].get(name) != settings[each][name] for other in concerned)

    return [{name: value for name, value in settings[each].items() if differs(each, name)} for each in tested]
