import numpy as np
import pyarrow as pa
import pytest

from foxhunt import InputError
from foxhunt.config import load_config
from foxhunt.features.catalog import BUILT_IN
from foxhunt.features.compute import compute_features
from foxhunt.features.tape import Tape
from foxhunt.market.simulator import simulate
from foxhunt.market.sources import find_sources
from foxhunt.stages.extract import Workers, fill_cache
from foxhunt.workspace import Location, Workspace

TABLE = simulate(46, 0.1, seed=2).table  # January, February, and four sessions of March.


def extracted(file, workspace, workers=2, settings=None):
    sources = find_sources([str(file)], workspace)
    return fill_cache(sources, load_config(settings=settings), workspace, Workers(workers))


def written(path, table=TABLE):
    Location.of(path).write_parquet(table)
    return path


def everything(dataset):
    return dataset.features(range(len(dataset)))


def test_parts_are_the_same_with_any_number_of_workers_and_match_a_single_pass(tmp_path):
    file = written(tmp_path / "m.parquet")
    one, three = (extracted(file, Workspace.at(tmp_path / str(n)), workers=n)[0] for n in (1, 3))
    assert everything(one) == everything(three)
    parts = everything(one)
    for name, values in compute_features(Tape(one.bars(), 60), BUILT_IN).items():
        np.testing.assert_allclose(parts[name], values, rtol=1e-5, atol=1e-5, err_msg=name)


def test_a_new_day_rebuilds_one_part_and_changes_no_old_row(tmp_path, workspace):
    before, built = extracted(written(tmp_path / "m.parquet", TABLE[: -2 * 1380]), workspace)
    assert built == 3
    after, built = extracted(written(tmp_path / "m.parquet"), workspace)
    assert built == 1
    assert len(after) > len(before)
    assert everything(after)[: len(before)] == everything(before)


def test_a_renamed_file_hits_and_a_changed_config_misses(tmp_path, workspace):
    extracted(written(tmp_path / "a.parquet"), workspace)
    assert extracted((tmp_path / "a.parquet").rename(tmp_path / "b.parquet"), workspace)[1] == 0
    assert extracted(tmp_path / "b.parquet", workspace, settings={"data.bar": "5m"})[1] == 3


def test_a_damaged_part_is_named(market, workspace):
    dataset, _ = extracted(market, workspace)
    (dataset.parts()[0].folder / "features.arrow").write_table(pa.table({"x": [1]}))
    with pytest.raises(InputError, match=r"features\.arrow is damaged"):
        everything(dataset)
