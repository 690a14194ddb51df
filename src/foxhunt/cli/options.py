"""The options that several commands share, and the way that they become a config."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from foxhunt.console import show_logs
from foxhunt.models.registry import learners

if TYPE_CHECKING:
    from foxhunt.config import Config
    from foxhunt.storage.workspace import Workspace


def _show_details(wanted: bool) -> bool:
    if wanted:
        show_logs(verbose=True)
    return wanted


LEARNERS = "|".join([*learners(), "MODULE:OBJECT"])
Text = str | None
Verbose = Annotated[
    bool, Option("--verbose", callback=_show_details, help="Also log each epoch, the memory plan and the GPU's state.")
]
Data = Annotated[list[str], Argument(metavar="DATA...", help="Market data: files, folders, globs or bucket URIs.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object, and nothing else.")]
WorkspacePath = Annotated[
    Text,
    Option(
        metavar="DIR",
        help="The folder for the cache and the runs. Default: $FOXHUNT_WORKSPACE, or else ./foxhunt-workspace.",
    ),
]
Blend = Annotated[
    Text,
    Option(
        metavar="A,B",
        help="Also judge the mean of these models' signals, as the model `blend`. With --symbol it holds the mean of "
        "their positions, which may be a fraction of a contract.",
    ),
]
Models = Annotated[
    Text,
    Option(
        metavar="A,B",
        help=f"The models to train: {', '.join(learners())}, or your own as MODULE:OBJECT. The baselines always run.",
    ),
]
RunName = Annotated[
    Text, Option(metavar="TEXT", help="A name for the run, which MLflow shows and other commands accept in its place.")
]
Outside = Annotated[
    list[str] | None,
    Option(
        "--with",
        metavar="[NAME=]FILE|SYMBOL",
        help="Outside series, or another instrument, as features from when each value was known. Repeat it for more.",
    ),
]
Trials = Annotated[int, Option(min=1, max=100_000, help="The total number of trials, including earlier ones.")]
WorkerCount = Annotated[int | None, Option(min=1, help="The number of worker processes. Default: one for each core.")]
Scheduler = Annotated[
    Text, Option(metavar="ADDRESS", help="Use this Dask scheduler. Its workers must see the data and the workspace.")
]


@dataclass(frozen=True)
class Choices:
    """The options that choose settings: a profile, a config file and single settings."""

    profile: Annotated[
        Text, Option(metavar="NAME", help="The preset to start from: smoketest, localdev or production.")
    ] = None
    config: Annotated[Text, Option(metavar="FILE.toml", help="A file of settings, which override the profile.")] = None
    set: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Change one setting, such as tft.epochs=3. Repeat it for more."),
    ] = None
    device: Annotated[
        Text, Option(metavar="auto|cpu|cuda", help="Where to train. auto uses a GPU if there is one.")
    ] = None
    seed: Annotated[int | None, Option(help="The first random seed.")] = None
    json: Json = False

    def flags(self) -> dict[str, Any]:
        """Maps settings to the options that stand for them. An option that was not given is None."""
        return {"gpu.device": self.device, "seed": self.seed}

    def given(self, flags: dict[str, Any] | None = None) -> dict[str, Any]:
        """The settings that the command line gives. `flags` adds a command's own options, as `self.flags` does."""
        from foxhunt.settings_text import parse_settings

        named = {key: value for key, value in (self.flags() | (flags or {})).items() if value is not None}
        return parse_settings(self.set or []) | named


@dataclass(frozen=True)
class Settings(Choices):
    """The options of a command that needs settings and a workspace, but no market data."""

    workspace: WorkspacePath = None

    def load(
        self, flags: dict[str, Any] | None = None, default_profile: Text = None, defaults: dict[str, Any] | None = None
    ) -> tuple["Config", "Workspace"]:
        """Builds the config. `default_profile` and `defaults` are the command's own, and the user's override them."""
        from foxhunt.config import load_config
        from foxhunt.storage.workspace import Workspace

        config = load_config(self.profile, self.config, self.given(flags), default_profile, defaults)
        return config, Workspace.at(self.workspace)


@dataclass(frozen=True)
class Reading:
    """The options that say how to read market data files."""

    symbol: Annotated[Text, Option(help="The instrument to read, such as ES.")] = None
    symbols: Annotated[
        Text, Option(metavar="A,B|all", help="The instruments of a portfolio, whose positions are sized by risk.")
    ] = None
    instruments: Annotated[Text, Option(metavar="FILE", help="A table of contract specs, one row for each symbol.")] = (
        None
    )
    fx: Annotated[Text, Option(metavar="FILE", help="A table of exchange rates, in US dollars per unit.")] = None
    timezone: Annotated[
        Text, Option(metavar="ZONE", help="The time zone of timestamps that have none, such as America/Chicago.")
    ] = None
    stamp: Annotated[
        Text, Option(metavar="open|close", help="Whether a timestamp marks the start or the end of its bar.")
    ] = None
    date_order: Annotated[
        Text, Option(metavar="day-first|month-first", help="How to read a date such as 01/02/2024.")
    ] = None
    decimal: Annotated[Text, Option(metavar="point|comma", help="The decimal mark in text files.")] = None
    columns: Annotated[
        Text, Option(metavar="ROLE=HEADING,...", help="Say which column is which, as in time=Data,close=Zamkniecie.")
    ] = None
    price_scale: Annotated[
        Text, Option(metavar="FACTOR", help="Multiply the files' prices by this, such as 100 for corn in dollars.")
    ] = None
    bad_prices: Annotated[
        Text, Option(metavar="stop|drop|keep", help="What to do about an impossible price. Default: stop.")
    ] = None
    outside: Outside = None

    def reading(self) -> dict[str, Any]:
        return {field.name: value for field in fields(Reading) if (value := getattr(self, field.name))}


@dataclass(frozen=True)
class OnData(Choices, Reading):
    """The options of a command that needs settings and market data, but no local workspace."""

    bar: Annotated[Text, Option(metavar="1m", help="The length of a bar. Finer data is resampled to it.")] = None
    test_from: Annotated[
        Text, Option(metavar="YYYY-MM-DD", help="The first test session. Earlier data serves only for fitting.")
    ] = None

    def flags(self) -> dict[str, Any]:
        from foxhunt.market.config import outside_settings

        options: dict[str, Any] = self.reading() | {"bar": self.bar}
        data = outside_settings(options.pop("outside", [])) | {f"data.{name}": v for name, v in options.items()}
        return super().flags() | data | {"folds.test_from": self.test_from}


@dataclass(frozen=True)
class Common(Settings, OnData):
    """The options of a command that reads market data into a workspace."""


@dataclass(frozen=True)
class Training(Common):
    """The options of a command that trains models."""

    verbose: Verbose = False


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a group of shared options as its first argument.

    Each field of that argument's class becomes an option of the command, and the command receives them as one object.
    """
    first, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(first.annotation).parameters

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(first.annotation(**{name: given.pop(name) for name in shared}), **given)

    wrapper.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared.values()]}
    return wrapper
