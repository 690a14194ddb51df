"""One pass of the families over a stretch of bars."""

import copy
import traceback
from collections.abc import Iterator, Mapping

import numpy as np

from foxhunt.arrays import Array
from foxhunt.errors import InputError
from foxhunt.features.catalog import BUILT_IN
from foxhunt.features.tape import Family, Feature, Tape


def each_feature(tape: Tape, families: Mapping[str, Family]) -> Iterator[tuple[str, Feature]]:
    """With its family's name, as float32, and checked."""
    taken = {"ts"}
    for family, compute in families.items():
        for name, meaning, values in _converted(family, compute, tape):
            if name in taken:
                raise InputError(f"Family {family} yields {name}, and that name is taken. Rename it.")
            if values.shape != tape.ts.shape:
                raise InputError(f"Feature {name} of family {family} has shape {values.shape}, not one value a bar.")
            if not np.isfinite(values).all():
                raise InputError(f"Feature {name} of family {family} is NaN or infinite. Give early bars a value too.")
            taken.add(name)
            yield family, Feature(name, meaning, values)


def compute_features(tape: Tape, families: Mapping[str, Family]) -> dict[str, Array]:
    return {feature.name: feature.values for _, feature in each_feature(tape, families)}


def _converted(family: str, compute: Family, tape: Tape) -> Iterator[Feature]:
    try:
        for name, meaning, values in compute(tape if family in BUILT_IN else copy.deepcopy(tape)):  # It may write.
            yield Feature(str(name), str(meaning), np.asarray(values, dtype=np.float32))
    except Exception as error:
        if family in BUILT_IN:
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(f"Family {family} failed at {place.filename}:{place.lineno}: {error!r}") from error
