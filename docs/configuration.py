"""Write the page of settings from their schema: python docs/configuration.py > docs/configuration.md"""

import json

from foxhunt.config import BAR_TABLES, Config, bar_table, forms_of, load_config
from foxhunt.gpu.config import GpuTypeConfig
from foxhunt.market.config import InstrumentConfig, OutsideConfig
from foxhunt.models.registry import learners
from foxhunt.section import Section
from foxhunt.settings_text import flattened

PROFILES = ("smoketest", "localdev", "production")
INTRODUCTION = """\
# Configuration

Settings come from a profile, then from `--config FILE.toml`, then from `--set section.key=value` and the command's own
options. The profile is `localdev` unless `--profile` or the file names another. An unknown key is an error.
`foxhunt config`, with the same options, prints the settings in force and where each came from.

Where three values stand, they are those of `smoketest`, `localdev` and `production`.
This page is written by `docs/configuration.py`.
"""
AUTOMATIC = """\
These settings follow the length of a bar unless you give them. The defaults in the other tables are those for bars of
under an hour. `foxhunt config --bar 1d` shows the result, and a run's `config.json` holds the values that it used.
The TFT's values on this page are those of its sequence form. `foxhunt config --set tft.form=window` shows the other's.
"""


def section(title: str, schema: type[Section], prefix: str) -> list[str]:
    profiles = [dict(flattened(load_config(name).model_dump())) for name in PROFILES]
    lines = [f"## {title}", "", "| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in schema.model_fields.items():
        if field.description:
            values = [profile.get(prefix + name) for profile in profiles]
            shown = ["" if value is None else f"`{json.dumps(value)}`" for value in values]
            lines.append(f"| `{prefix}{name}` | {_by_profile(shown)} | {' '.join(field.description.split())} |")
    return [*lines, ""]


def automatic() -> list[str]:
    """The table of the settings that follow the bar length."""
    columns = [[bar_table(name, table, forms_of(load_config(name))) for name in PROFILES] for table in BAR_TABLES]
    lines = [
        "## Automatic settings",
        "",
        AUTOMATIC,
        "| Setting | Bars of an hour or more | Daily bars |",
        "|---|---|---|",
    ]
    for key in sorted({key for column in columns for table in column for key in table}):
        cells = [
            [f"`{json.dumps(table[key])}`" if key in table else "as below" for table in column] for column in columns
        ]
        lines.append(f"| `{key}` | {' | '.join(map(_by_profile, cells))} |")
    return [*lines, ""]


def _by_profile(shown: list[str]) -> str:
    return " / ".join(shown) if len(set(shown)) > 1 else shown[0]


if __name__ == "__main__":
    page = [INTRODUCTION, *automatic(), *section("The run", Config, "")]
    for name, field in Config.model_fields.items():
        if isinstance(field.default, Section):
            page += section(name, type(field.default), f"{name}.")
    for name, spec in learners().items():
        page += section(name, spec.settings, f"{name}.")
    page += section("outside", OutsideConfig, "outside.NAME.")
    page += section("instruments", InstrumentConfig, "instruments.ROOT.") + section(
        "cards", GpuTypeConfig, "cards.NAME."
    )
    print("\n".join(page), end="")
