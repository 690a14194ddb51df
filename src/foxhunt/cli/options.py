"""The options that commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from foxhunt.config import Config
    from foxhunt.workspace import Workspace

Text = str | None
Data = Annotated[list[str], Argument(metavar="DATA...", help="Files, folders, globs or s3:// URIs.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
WorkspacePath = Annotated[
    Text, Option(metavar="DIR", help="Where the cache and runs go. Default: $FOXHUNT_WORKSPACE or ./foxhunt-workspace.")
]
Models = Annotated[Text, Option(metavar="dqn,tft", help="The learners to train. The baselines always run.")]
WorkerCount = Annotated[int | None, Option(min=1, help="Local workers. Default: one for each core.")]
Scheduler = Annotated[
    Text, Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the data and workspace.")
]


@dataclass(frozen=True)
class Common:
    symbol: Annotated[Text, Option(help="The instrument to read, such as ES.")] = None
    bar: Annotated[Text, Option(metavar="1m", help="The length of a bar. Finer data is resampled.")] = None
    timezone: Annotated[Text, Option(metavar="ZONE", help="The zone of times written without one.")] = None
    stamp: Annotated[Text, Option(metavar="open|close", help="Which end of a bar its time marks.")] = None
    date_order: Annotated[Text, Option(metavar="day-first|month-first", help="How to read 01/02/2024.")] = None
    decimal: Annotated[Text, Option(metavar="point|comma", help="The decimal mark in text files.")] = None
    profile: Annotated[Text, Option(metavar="NAME", help="smoketest, localdev (the default) or production.")] = None
    config: Annotated[Text, Option(metavar="FILE.toml", help="Settings on top of the profile.")] = None
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="One setting, such as tft.epochs=3.")] = None
    device: Annotated[Text, Option(metavar="auto|cpu|cuda", help="Where to train.")] = None
    seed: Annotated[int | None, Option(help="The first seed.")] = None
    workspace: WorkspacePath = None
    json: Json = False

    def load(self, flags: dict[str, Any] | None = None, default_profile: Text = None) -> tuple["Config", "Workspace"]:
        """`flags` maps settings to a command's own options, which are None when not given."""
        from foxhunt.config import load_config, parse_settings
        from foxhunt.workspace import Workspace

        data = {
            f"data.{name}": getattr(self, name)
            for name in ("symbol", "bar", "timezone", "stamp", "date_order", "decimal")
        }
        flags = data | {"gpu.device": self.device, "seed": self.seed} | (flags or {})
        settings = parse_settings(self.set or []) | {key: value for key, value in flags.items() if value is not None}
        return load_config(self.profile, self.config, settings, default_profile), Workspace.at(self.workspace)


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """Show the fields of `Common` as options of the command, and pass them to it as its first argument."""
    shared = inspect.signature(Common).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(Common(**{name: given.pop(name) for name in shared}), **given)

    wrapper.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared.values()]}
    return wrapper
