"""Whether a family keeps the two rules: it never looks ahead, and it forgets what lies before the warm-up."""

from collections.abc import Iterator, Mapping

import numpy as np

from foxhunt.arrays import Array, changes, shifted
from foxhunt.features.compute import compute_features
from foxhunt.features.tape import Family, Tape, warm_up_for
from foxhunt.market.bars import Bars

CUTS = 8
ROWS = 3000


def find_faults(families: Mapping[str, Family], bars: Bars, seconds: int) -> list[str]:
    bars = bars[range(min(len(bars), warm_up_for(seconds) + ROWS))]
    return [
        f"Feature {name} of family {family} {fault}."
        for family, compute in families.items()
        for name, fault in dict(_faults({family: compute}, bars, seconds)).items()
    ]


def _faults(family: Mapping[str, Family], bars: Bars, seconds: int) -> Iterator[tuple[str, str]]:
    whole, warm_up = compute_features(Tape(bars, seconds), family), warm_up_for(seconds)
    if (late := (len(bars) - warm_up) // 2) > 0:
        for name, values in compute_features(Tape(bars[range(late, len(bars))], seconds), family).items():
            if not np.allclose(values[warm_up:], whole[name][late + warm_up :], 1e-3, 1e-3 * whole[name].std() + 1e-6):
                yield name, f"remembers more than {warm_up:,} bars, or depends on where the tape's prices start"
    for stop in _cuts(bars, whole):
        for name, values in compute_features(Tape(bars[range(stop)], seconds), family).items():
            if not np.array_equal(values, whole[name][:stop]):
                yield name, "looks ahead: its values change when later bars are taken away"


def _cuts(bars: Bars, features: Mapping[str, Array]) -> list[int]:
    """A leak may show on a few rows only, so the bars are also cut where the market or a feature stands out."""
    first = len(bars) // 4 + 1

    def largest(values: Array, count: int) -> list[int]:
        return (first + np.argsort(-abs(values[first:]), kind="stable")[:count]).tolist()

    anywhere = np.random.default_rng(0).integers(first, len(bars) + 1, CUTS).tolist()
    before_events = [*largest(bars.change, CUTS), *largest(changes(bars.session).astype(int), 2)]
    oddities = (odd for values in features.values() for odd in (values - np.median(values), values - shifted(values)))
    return sorted({*anywhere, *before_events, *(row + 1 for odd in oddities for row in largest(odd, 1))})
