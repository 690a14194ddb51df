"""From what a user asks of `submit` or `schedule` to the parameters of a pipeline, refusing what cannot work."""

import logging
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from croniter import CroniterError, croniter

from foxhunt.cluster.compiled_pipelines import KfpVersion, check_image
from foxhunt.cluster.daily import READING_FIELDS, DailyForm
from foxhunt.cluster.form import SETTING_OF_FIELD, data_lines, refuse_passwords, screen, tables_of
from foxhunt.cluster.pods import GPU_CHECKS, ON_ARGO, TASKS
from foxhunt.config import Config, layers_of, load_config
from foxhunt.errors import InputError
from foxhunt.market.calendars import day_of
from foxhunt.models.registry import learners
from foxhunt.settings_text import format_settings

log = logging.getLogger(__name__)
DEFAULT_PROFILE, DEFAULT_TRIALS = "production", 50
# The flags by what they are about. `_takes_flag` names the few that belong to no group. The rest say how to read data.
SENDING_FLAGS = {"to", "namespace", "service_account", "image", "dry_run", "json"}
SETTINGS_FLAGS = {"profile", "config", "set", "device", "seed"}
FOLD_FLAGS = {"bar", "test_from", "parallel_tasks", "bars", "markets"}
DAILY_FLAGS = ("model", "holding", "as_of", "record", "run")
# A cron field that the controllers of KFP and Argo both read: numbers, ranges, steps, and names of months and days.
CRON_FIELD = r"(\*|\d+|[a-z]{3})(-(\d+|[a-z]{3}))?(/\d+)?"


@dataclass(frozen=True)
class Request:
    """What a user has asked for. `settings` come from the command line, and `flags` names the flags that it had."""

    pipeline: str = "walk-forward"
    data: Sequence[str] = ()
    profile: str | None = None
    config_file: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    flags: Collection[str] = ()
    image: str | None = None
    trials: int | None = None
    baseline: str | None = None
    bars: int | None = None
    markets: int | None = None
    daily: Mapping[str, str] = field(default_factory=dict)  # The values of those DAILY_FLAGS that were given.
    to: str = "kfp"
    kfp_version: str | None = None
    host: str | None = None
    namespace: str | None = None
    service_account: str | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Submission:
    """A pipeline, the parameters that it is sent with, and the config that its pods will make of them."""

    pipeline: str
    parameters: dict[str, Any]
    config: Config

    @classmethod
    def of(cls, request: Request, gpu_type: str = "auto") -> Self:
        """Checks a request and builds its parameters. A config file goes into `overrides`, as pods cannot see it."""
        _check_request(request)
        sources = request.profile, request.config_file, request.settings, DEFAULT_PROFILE
        config = load_config(*sources)
        refuse_passwords(tables_of(config).values())
        if request.markets and config.data.symbols != ["all"]:
            raise InputError("--markets only says how many instruments --symbols all stands for. Leave it out.")
        if request.pipeline == "daily":
            return cls._daily(request, config, gpu_type)
        given = {key: value for _, layer in layers_of(*sources)[2:] for key, value in layer.items()}
        fields = _fields(request, config)
        in_fields = {"profile", *(SETTING_OF_FIELD.get("models" if name == "model" else name) for name in fields)}
        overrides = format_settings({key: value for key, value in given.items() if key not in in_fields})

        parameters = {"gpu_type": gpu_type.lower(), "image": request.image, "baseline": request.baseline}
        parameters = {name: value for name, value in parameters.items() if value}
        parameters |= fields | {"overrides": shlex.join(overrides)}
        _check_parameters(parameters)
        _warn_about(request, config)
        return cls(request.pipeline, parameters, config)

    @classmethod
    def _daily(cls, request: Request, config: Config, gpu_type: str) -> Self:
        """The model has its own settings, so of `config` only what it says about reading the data counts."""
        if gpu_type != "auto":
            raise InputError("--gpu-type does nothing in the daily pipeline, which runs on CPUs.")
        if "model" not in request.daily:
            raise InputError("Name the model with --model, such as models:/NAME@champion.")
        day_of(request.daily.get("as_of"))
        settings = dict(request.settings)
        fields = {name: settings.pop(f"data.{name}", "") for name in READING_FIELDS}
        overrides, data = shlex.join(format_settings(settings)), "\n".join(request.data)
        form = DailyForm(data=data, overrides=overrides, **fields, **request.daily)
        files = form.files()
        parameters = vars(form) | ({"image": request.image} if request.image else {})
        _check_parameters(parameters)
        _warn_if_local(files if form.model.startswith(("models:/", "runs:/")) else [form.model, *files])
        return cls(request.pipeline, parameters, config)


def _check_parameters(parameters: Mapping[str, Any]) -> None:
    screen(parameters)
    for name, value in parameters.items():
        if "{{" in str(value):
            raise InputError(f"The parameter {name} holds {{{{, which the cluster would take for a template.")


def _check_request(request: Request) -> None:
    pipeline, to = request.pipeline, request.to
    if to not in ("kfp", "argo"):
        raise InputError(f"--to takes kfp or argo, not {to}.")
    offered = ON_ARGO if to == "argo" else TASKS
    if pipeline not in offered:
        raise InputError(f"There is no pipeline {pipeline} for {to}. Choose one of {', '.join(offered)}.")
    for flag in request.flags:
        if not _takes_flag(pipeline, to, flag):
            raise InputError(f"--{flag.replace('_', '-')} does nothing in the {pipeline} pipeline on {to}.")
    if request.kfp_version:
        KfpVersion.of(request.kfp_version)
    if request.image:
        check_image(request.image)
    elif to == "kfp" and not request.dry_run:
        raise InputError("Name the image that you have pushed, with --image or FOXHUNT_IMAGE.")
    if request.data and pipeline in GPU_CHECKS:
        raise InputError(f"The {pipeline} pipeline makes its own data. Give none.")
    if not request.data and pipeline not in GPU_CHECKS:
        raise InputError("No data was given. Name an s3:// or gs:// URI that the pods can read.")


def _takes_flag(pipeline: str, to: str, flag: str) -> bool:
    """Whether a flag has any effect on this pipeline."""
    special = {
        "trials": pipeline == "tune",
        "baseline": pipeline == "qualify",
        "seeds": pipeline == "walk-forward",
        "models": pipeline not in ("nightly", "daily"),
        **dict.fromkeys(("host", "kfp_version"), to == "kfp"),
        **dict.fromkeys(SENDING_FLAGS, True),
        **dict.fromkeys(SETTINGS_FLAGS, pipeline != "daily"),
        **dict.fromkeys(FOLD_FLAGS, pipeline in ("walk-forward", "tune")),
        **dict.fromkeys(DAILY_FLAGS, pipeline == "daily"),
    }
    return special.get(flag, pipeline not in GPU_CHECKS)


def _fields(request: Request, config: Config) -> dict[str, Any]:
    """Returns the fields of the pipeline's form that describe the work, apart from the overrides."""
    general = {"device": "cpu" if config.gpu.device == "cpu" else "cuda", "profile": config.profile}
    if request.pipeline in GPU_CHECKS:
        return general
    fields: dict[str, Any] = {
        "data": "\n".join(data_lines("\n".join(request.data))),
        "symbol": config.data.symbol or "",
        "symbols": ",".join(config.data.symbols or []),
        "instruments": config.data.instruments or "",
        "fx": config.data.fx or "",
        "test_from": str(config.folds.test_from or ""),
    }
    models = [_reference(config, name) for name in config.models]
    if request.pipeline == "walk-forward":
        fields |= {"models": ",".join(models), "seeds": config.seeds}
    elif len(config.models) == 1:
        fields |= {"model": models[0], "trials": request.trials or DEFAULT_TRIALS}
    else:
        raise InputError(f"Tune one model at a time: give --models {' or --models '.join(learners())}.")
    return fields | {"parallel_tasks": config.shards} | general


def _reference(config: Config, model: str) -> str:
    """Returns the words by which a pod finds a model."""
    if model not in config.own_models:
        return model
    source = config.own_models[model].source
    return source if source.endswith(f":{model}") else f"{model}={source}"


def _warn_if_local(files: Sequence[str]) -> None:
    for file in files:
        if not file.startswith(("s3://", "gs://")):
            log.warning("%s is not an s3:// or gs:// URI, so the pods must have it mounted.", file)


def _warn_about(request: Request, config: Config) -> None:
    """Warns of what works on this machine but may not in a pod."""
    from foxhunt.features.catalog import own_families

    _warn_if_local([*request.data, *tables_of(config).values()])
    if request.data and (families := own_families()):
        log.warning("The image must hold your features too: %s.", ", ".join(families))
    if sources := [own.source for own in config.own_models.values()]:
        log.warning("The image must hold your models too: %s.", ", ".join(sources))
    if config.gpu.device == "cpu":
        log.warning("--device cpu is for tests. The pods still ask for their GPUs.")


@dataclass(frozen=True)
class Cron:
    """A schedule in UTC, as cron's five fields: minute, hour, day, month and weekday."""

    five_fields: str

    @classmethod
    def of(cls, text: str) -> Self:
        """Reads a schedule. Cron takes 0 or 7 for Sunday, but the controllers take only 0, so a 7 is rewritten."""
        fields = text.split()
        parts = ",".join(fields).lower().split(",")
        try:
            if len(fields) != 5 or not all(re.fullmatch(CRON_FIELD, part) for part in parts):
                raise ValueError
            if "7" in fields[4]:
                fields[4] = ",".join(map(str, croniter(text).expanded[4]))
            cron = cls(" ".join(fields))
            cron.next_times()  # It fails for a date that never comes, such as 30 February.
        except (CroniterError, ValueError):
            wanted = "minute, hour, day, month and weekday, such as '0 2 * * *'"
            raise InputError(f"--cron {text}: give five fields that name a possible time: {wanted}.") from None
        return cron

    @property
    def six_fields(self) -> str:
        """The same schedule as KFP takes it, with the seconds first."""
        return f"0 {self.five_fields}"

    def next_times(self, count: int = 3) -> list[str]:
        times = croniter(self.five_fields, datetime.now(UTC))
        return [f"{times.get_next(datetime):%Y-%m-%dT%H:%MZ}" for _ in range(count)]
