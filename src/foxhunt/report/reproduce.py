"""What a reader needs to repeat a run: its command, and the settings that had an effect on it."""

import shlex
from collections.abc import Mapping
from typing import Any

from foxhunt.config import departures, settings_of
from foxhunt.evaluation.side_by_side import EXTERNAL_SETTINGS
from foxhunt.models.registry import learners
from foxhunt.runs.backtest import Backtest
from foxhunt.settings_text import format_settings

FLAGS = {
    "data.symbol": "--symbol",
    "data.symbols": "--symbols",
    "data.instruments": "--instruments",
    "data.fx": "--fx",
    "folds.test_from": "--test-from",
}
# These change no result.
NO_EFFECT = ("nightly.", "tracking.", "cards.", "shards", "processes", "checkpoint_seconds")


def command(backtest: Backtest, inputs: Mapping[str, Any]) -> str:
    """Returns the shell command that repeats the run. `inputs` is the content of its `inputs.json`."""
    config, words = backtest.context.config, ["foxhunt", "run"]
    settings = departures(config)
    if backtest.is_external:
        words = ["foxhunt", "compare", "--positions", inputs["positions"]]
        if inputs.get("until"):
            words += ["--until", inputs["until"]]
        settings.pop("models", None)
    words += [file["uri"] for file in inputs["files"]]
    for key, flag in FLAGS.items():
        if value := settings.pop(key, None):
            words += [flag, ",".join(value) if isinstance(value, list) else value]
    for name, own in config.outside.items():
        words += ["--with", f"{name}={settings.pop(f'outside.{name}.file' if own.file else f'outside.{name}.symbol')}"]
    words += ["--profile", config.profile]
    for pair in format_settings(settings):
        words += ["--set", pair]
    return shlex.join(words)


def settings_that_matter(backtest: Backtest, used_a_gpu: bool) -> dict[str, Any]:
    """Returns the run's settings, without those of models, hardware and options that it did not use."""
    config, changed = backtest.context.config, departures(backtest.context.config)
    settings = settings_of(config)
    unused = [*NO_EFFECT, *(f"{name}." for name in learners() if name not in config.models)]
    # A learner's setting such as `dqn.her_goal` is a detail of the option `dqn.her`, and does nothing if that is off.
    for key, value in settings.items():
        if key.partition(".")[0] in config.models and (value is None or value is False):
            unused.append(f"{key}_")
    if not used_a_gpu:
        unused.append("gpu.")
    if not config.models:
        unused.append("seed")
    if not config.is_portfolio:
        unused += [key for key in settings if key.startswith("portfolio.") and key != "portfolio.capital"]
    if backtest.is_external:
        unused += [key for key in settings if not key.startswith(EXTERNAL_SETTINGS) and key != "folds.test_from"]
    return {
        key: value
        for key, value in settings.items()
        if not key.startswith(tuple(unused)) and value not in (None, []) and (value is not False or key in changed)
    }
