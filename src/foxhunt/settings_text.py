"""Settings as people write them: dotted names, `--set` pairs and TOML files. Nothing here knows what they mean."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from foxhunt.errors import InputError
from foxhunt.storage.workspace import Location


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """Reads pairs of the form `section.key=value`, where the value is TOML or else plain text."""
    settings = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair}: write it as section.key=value, such as tft.epochs=3.")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = text.strip()
    return settings


def format_settings(settings: Mapping[str, Any]) -> list[str]:
    """Writes the pairs that `parse_settings` reads."""
    return [f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in settings.items()]


def as_toml(settings: Mapping[str, Any]) -> str:
    """Writes the settings as a config file."""

    def quoted(key: str) -> str:
        return ".".join(
            step if re.fullmatch(r"[\w-]+", step, re.ASCII) else json.dumps(step) for step in key.split(".")
        )

    return "".join(
        f"{quoted(key)} = {json.dumps(value, ensure_ascii=False, default=str)}\n" for key, value in settings.items()
    )


def flattened(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each value of these nested tables, with its dotted name."""
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turns dotted names back into nested tables."""
    content: dict[str, Any] = {}
    for key, value in flat.items():
        *path, name = key.split(".")
        section = content
        for step in path:
            section = section.setdefault(step, {})
            if not isinstance(section, dict):
                raise InputError(f"{key}: {step} is a single setting, not a section.")
        section[name] = value
    return content


def read_toml(file: Location) -> dict[str, Any]:
    if not file.exists():
        raise InputError(f"{file}: no such config file.")
    try:
        return tomllib.loads(file.read().to_pybytes().decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
