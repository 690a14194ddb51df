"""A pipeline's form, which is the list of parameters that a user fills in, and the config that it stands for."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from foxhunt.config import Config, load_config
from foxhunt.errors import InputError
from foxhunt.redaction import shown
from foxhunt.settings_text import parse_settings

# The fields that stand for one setting each. Every other setting is written in the field `overrides`.
SETTING_OF_FIELD = {
    "symbol": "data.symbol",
    "symbols": "data.symbols",
    "instruments": "data.instruments",
    "fx": "data.fx",
    "test_from": "folds.test_from",
    "models": "models",
    "seeds": "seeds",
    "parallel_tasks": "shards",
    "device": "gpu.device",
}


@dataclass(frozen=True)
class Form:
    """The settings that a task was given, by a KFP component or by the flags of a `foxhunt stage` command."""

    profile: str | None = None
    overrides: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    config_file: str | None = None
    workspace: str | None = None

    @classmethod
    def from_fields(cls, profile: str, overrides: str, **fields: Any) -> Self:
        return cls(profile, overrides, {SETTING_OF_FIELD[name]: value for name, value in fields.items()})

    def config(self, defaults: Mapping[str, Any] | None = None) -> Config:
        return config_of(self.profile, self.overrides, self.settings, defaults, self.config_file)


def config_of(
    profile: str | None,
    overrides: str,
    settings: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
    config_file: str | None = None,
) -> Config:
    """Turns a form into a config. An empty field counts as not given, and the overrides win over the other fields."""
    given = {key: value for key, value in settings.items() if value != ""} | read_overrides(overrides)
    config = load_config(profile, config_file, given, defaults=defaults)
    refuse_passwords(tables_of(config).values())
    return config


def tables_of(config: Config) -> dict[str, str]:
    """Returns the files that a run reads besides its market data, each under the words that a message uses for it."""
    tables = {"The table of contract specs": config.data.instruments, "The table of exchange rates": config.data.fx}
    tables |= {f"The outside data {name}": own.file for name, own in config.outside.items()}
    return {what: uri for what, uri in tables.items() if uri}


def read_overrides(text: str) -> dict[str, Any]:
    """Reads settings that have spaces between them, and are quoted as in a shell."""
    try:
        return parse_settings(shlex.split(text))
    except ValueError as error:
        raise InputError(
            f"The overrides cannot be read ({error}). Write them like tft.epochs=3 folds.count=8."
        ) from None


def data_lines(text: str) -> list[str]:
    """Reads the field `data`, whose inputs stand on lines of their own or, as KFP's form has one line, between commas.

    A name may hold a comma or a space, so within a line only a bucket's scheme or an absolute path begins an input.
    """
    parts = [part.strip() for line in text.splitlines() for part in re.split(r"[,;\s]*(?=(?:s3|gs)://)", line)]
    refuse_passwords(parts)
    return [each for part in parts for each in re.split(r"\s*,\s*(?=/)", part) if each]


def screen(fields: Mapping[str, Any]) -> None:
    """Refuses a parameter that Kubernetes would change on its way to a pod, perhaps into the value of a secret."""
    for name, value in fields.items():
        if found := re.search(r"\$[($]", str(value)):
            raise InputError(
                f"The parameter {name} holds {found[0]}, which Kubernetes would expand. Write the value without it."
            )


def refuse_passwords(uris: Iterable[str]) -> None:
    """A pipeline's parameters are stored and shown in plain text, so a URI among them must hold no credentials."""
    for uri in uris:
        if uri != shown(uri):
            raise InputError(f"{shown(uri)} was given with a password. Credentials belong in the Kubernetes Secret.")
