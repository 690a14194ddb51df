import subprocess
import sys

import pytest

from foxhunt import InputError
from foxhunt.config import changed, departures, for_bars, load_config, validated
from foxhunt.settings_text import parse_settings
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
    assert [load_config(name).tft.hidden_dim for name in ("smoketest", "localdev", "production")] == [8, 32, 64]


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


def test_automatic_settings_follow_the_bar_length_unless_they_are_given():
    config = load_config()
    assert [for_bars(config, seconds).features.set for seconds in (60, 3600, 86_400)] == ["full", "full", "slow"]
    assert departures(for_bars(config, 86_400)) == {}
    for given in (load_config(settings={"features.set": "full"}), changed(config, {"features.set": "full"})):
        assert for_bars(given, 86_400).features.set == "full"
        assert departures(for_bars(given, 86_400)) == {"features.set": "full"}
    assert for_bars(load_config(settings={"dqn.regime_heads": True}), 86_400).features.set == "full"


def test_a_config_stored_by_the_first_release_keeps_every_value():
    stored = validated(load_config().model_dump(mode="json", exclude={"automatic"}))
    assert for_bars(stored, 86_400) == stored
    assert departures(stored) == {}


@pytest.mark.parametrize(
    ("profile", "given", "seeds"),
    [
        ("production", {"data.symbols": "all"}, 8),
        ("production", {"data.symbols": "all", "seeds": 1}, 1),
        ("production", {"data.symbol": "ES"}, 1),
        ("localdev", {"data.symbols": "all"}, 1),
    ],
)
def test_production_gives_a_portfolio_eight_seeds_unless_the_user_says_otherwise(profile, given, seeds):
    config = load_config(profile, settings=given)
    assert (config.seeds, for_bars(config, 86_400).seeds) == (seeds, seeds)
    assert load_config(profile, settings=departures(config)) == config


@pytest.mark.parametrize("name", ["dqn.learning_rate", "tft.learning_rate", "dqn.weight_decay"])
def test_a_rate_that_32_bits_cannot_hold_is_refused(name):
    with pytest.raises(InputError, match=f"{name}.*1e\\+300 is too large"):
        load_config(settings={name: 1e300})
