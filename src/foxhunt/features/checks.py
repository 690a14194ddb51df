"""Whether a family keeps the two rules: it never looks ahead, and it forgets what lies before the warm-up."""

from collections.abc import Iterator, Mapping

import numpy as np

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
    for stop in np.random.default_rng(0).integers(len(bars) // 2 + 1, len(bars) + 1, CUTS).tolist():
        for name, values in compute_features(Tape(bars[range(stop)], seconds), family).items():
            if not np.array_equal(values, whole[name][:stop]):
                yield name, "looks ahead: its values change when later bars are taken away"
