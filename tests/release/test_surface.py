"""Everything that a release offered to other programs is still offered. More may have been added."""

import shutil

import pytest

from foxhunt.cluster.compiled_pipelines import compiled
from foxhunt.config import load_config, settings_of
from foxhunt.settings_text import flattened
from tests.release import surface
from tests.release.stored import RELEASES, released_pipelines, released_surface, released_yaml, unpack_files
from tests.support import ROOT, foxhunt_json


@pytest.mark.parametrize("release", RELEASES)
def test_every_command_takes_its_released_arguments_and_flags_and_needs_no_others(release):
    present = surface.commands()
    for command, released in released_surface(release)["commands"].items():
        assert set(released) <= set(present[command]), command
        for name, how in present[command].items():
            if name in released:  # It may have become optional.
                assert how in (released[name], released[name].removesuffix(", required")), (command, name)
            else:
                assert "required" not in how, (command, name)


@pytest.mark.parametrize("profile", ["smoketest", "localdev", "production"])
@pytest.mark.parametrize("release", RELEASES)
def test_every_released_setting_is_taken_with_its_released_value(profile, release):
    stored = released_surface(release)["settings"][profile]
    released = dict(flattened({name: value for name, value in stored.items() if name != "automatic"}))
    released |= {f"cards.h100.{name}": 2.0 for name in ("gib", "price", "speed")}
    released |= {f"instruments.XY.{name}": 2.0 for name in ("tick", "multiplier", "commission", "slippage_ticks")}
    released |= {"instruments.XY.timezone": "Asia/Tokyo", "instruments.XY.session_start": "08:45"}
    present = settings_of(load_config(settings=released))
    assert {name: present[name] for name in released} == released


def test_the_functions_for_settings_as_text_are_still_imported_from_config():
    from foxhunt.config import as_toml, flattened, format_settings, parse_settings

    settings = dict(flattened({"tft": {"epochs": 3}}))
    assert parse_settings(format_settings(settings)) == {"tft.epochs": 3}
    assert as_toml(settings) == "tft.epochs = 3\n"


@pytest.mark.parametrize("release", RELEASES)
def test_the_python_api_takes_the_released_calls(release):
    def positional(parameters):
        return [each for each in parameters if "POSITIONAL" in each]

    present = surface.python_api()
    for name, released in released_surface(release)["python_api"].items():
        assert (present[name] is None) == (released is None), name
        if released:
            assert set(released) <= set(present[name]), name
            assert positional(present[name])[: len(positional(released))] == positional(released), name
            added = [each.split(maxsplit=2) for each in set(present[name]) - set(released)]
            assert all(len(words) == 3 or words[1].startswith("VAR_") for words in added), f"{name} needs more"


@pytest.mark.parametrize(("release", "file"), [(each, file) for each in RELEASES for file in released_pipelines(each)])
def test_a_pipeline_has_its_released_parameters_and_defaults_and_needs_no_others(release, file):
    system, name = file.split("/")
    if system == "kfp":
        present, released = map(surface.kfp_form, [compiled(name.replace("_", "-")), released_yaml(file, release)])
    else:
        texts = [(ROOT / f"k8s/argo/{name}.yaml").read_text(), released_yaml(file, release)]
        present, released = map(surface.argo_form, texts)
    released["image"] = ("STRING", present["image"][1])  # Its default follows the version.
    assert {field: present[field] for field in released} == released
    assert all(present[field][1] is not None for field in present.keys() - released.keys())


@pytest.mark.slow
@pytest.mark.parametrize("tour", ["data", "model", "training", "gpu", "portfolio"])
def test_every_command_prints_its_released_json_keys(tour, tmp_path, monkeypatch, ready_store):
    unpack_files(tmp_path / "released")
    shutil.copy(tmp_path / "released/bars.parquet", tmp_path)
    monkeypatch.chdir(tmp_path)
    first, second = (released_surface(release)["json_keys"] for release in RELEASES)

    def run(*words):
        """Shortens `train` with a setting that 0.1.0 lacks. A shorter `run` would not trade, and print fewer keys."""
        return foxhunt_json(*words, *["--set=tft.bars_per_epoch=1024"] * (words[0] == "train"))

    missing = {
        name: {*first.get(name, []), *second[name]} - surface.key_paths(printed)
        for name, printed in getattr(surface, f"{tour}_tour")(run).items()
    }
    assert {name: sorted(keys) for name, keys in missing.items() if keys} == {}
