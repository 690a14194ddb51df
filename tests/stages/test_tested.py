import numpy as np
import pandas as pd
import pytest

from foxhunt.errors import Damaged
from foxhunt.record import POSITIONS
from foxhunt.stages.scoring import tested


@pytest.mark.parametrize("rows", [777, 10**6])
def test_positions_are_read_whatever_their_row_groups(copied, rows):
    positions = pd.read_parquet(file := (copied / POSITIONS).uri)
    positions.to_parquet(file, row_group_size=rows)
    books = tested.Tested(copied).seeds
    for (model, seed), own in positions.groupby(["model", "seed"]):
        np.testing.assert_array_equal(books[model][seed].held, own.held)
    positions[:-1].to_parquet(file)
    with pytest.raises(Damaged, match="has been changed"):
        tested.Tested(copied)
