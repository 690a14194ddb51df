import subprocess
import sys

import pytest

from foxhunt import InputError
from foxhunt.config import load_config, parse_settings
from tests.support import ROOT


def test_a_setting_beats_a_file_which_beats_the_profile(tmp_path):
    (tmp_path / "c.toml").write_text(
        'profile = "smoketest"\n[tft]\nepochs = 7\nlookback = 9\n[instruments.es]\ncommission = 1'
    )
    config = load_config(
        file=tmp_path / "c.toml", settings=parse_settings(["tft.epochs=8", "trading.hours=08:30-15:00"])
    )
    assert (config.tft.epochs, config.tft.lookback, config.tft.hidden_dim) == (8, 9, 8)
    assert (config.trading.hours, config.instruments["ES"].commission) == ("08:30-15:00", 1)


def test_the_profiles_grow():
    assert [load_config(name).tft.hidden_dim for name in ("smoketest", "localdev", "production")] == [8, 32, 128]


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("tft.hiden_dim=3", "Did you mean tft.hidden_dim"),
        ("trding.hours=08:00-09:00", "Did you mean trading.hours"),
        ("instruments.ES.comission=1", "Did you mean instruments.ES.commission"),
        ("tft.epochs=0", "tft.epochs = 0"),
        ("tft.heads=5", "must divide hidden_dim"),
        ("folds.train=6M", "together"),
        ("data.timezone=Mars/Olympus", "IANA"),
        ("models=dqn,lstm", "'dqn' or 'tft'"),
        ("tft.epochs.x=1", "single setting"),
        ("epochs", "section.key=value"),
    ],
)
def test_a_bad_setting_is_named(pair, message):
    with pytest.raises(InputError, match=message):
        load_config(settings=parse_settings([pair]))


def test_the_page_of_settings_is_current():
    written = subprocess.check_output([sys.executable, ROOT / "docs/configuration.py"], text=True)
    assert written == (ROOT / "docs/configuration.md").read_text()
