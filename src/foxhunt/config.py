"""Every package's settings, joined. A profile comes first, then a config file, then single settings."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, field_validator, model_validator

from foxhunt import settings_text as text
from foxhunt.backtest.config import PortfolioConfig, TradingConfig
from foxhunt.errors import InputError
from foxhunt.features.config import FeaturesConfig
from foxhunt.folds import FoldsConfig
from foxhunt.gpu.config import GpuConfig, GpuTypeConfig
from foxhunt.market.config import DataConfig, InstrumentConfig, OutsideConfig, bar_class
from foxhunt.models.own.naming import check_own_models, with_own_models
from foxhunt.models.own.spec import KINDS, RECORDS, OwnConfig
from foxhunt.models.registry import as_network, baselines, learners, networks, spec_of
from foxhunt.models.spec import LearnerSpec, TrainedSpec
from foxhunt.section import Section
from foxhunt.settings_text import flattened, nested, read_toml
from foxhunt.storage.workspace import Location

# Programs and compiled pipelines that were written for version 0.1.0 import these from here.
as_toml, format_settings, parse_settings = text.as_toml, text.format_settings, text.parse_settings

Profile = Literal["smoketest", "localdev", "production"]
GpuTypeName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?$")]
OutsideName = Annotated[str, Field(pattern=r"^\w{1,100}$")]
DEFAULT_PROFILE: Profile = "localdev"
BLEND = "blend"  # The name of the model that the setting `blend` makes.
PORTFOLIO_TABLE = "in_a_portfolio"  # The table of a profile whose settings hold only with `data.symbols`.
BAR_TABLES = ("hourly", "daily")  # The tables of a profile that hold its automatic settings.
Forms = Mapping[str, Any]  # The form of each learner that has several, such as {"tft.form": "window"}.
_EXAMPLES = {
    "hours": "08:30-15:00",
    "session_start": "17:00",
    "delay": "15m, 2h, 3d or 1w",
    "[key]": "a5000, in small letters",
}


class VerdictConfig(Section):
    """The settings of the verdict."""

    min_sharpe: float = Field(1.0, ge=0.01)
    """The smallest Sharpe ratio worth having. A model that is shown to fall short of it has `no edge`."""


class NightlyConfig(Section):
    """The limits of the nightly check of GPU memory and speed."""

    memory_growth: float = Field(0.05, ge=0)
    """The share by which a case's memory may pass the baseline's."""
    time_growth: float = Field(0.10, ge=0)
    """The share by which a step may be slower than the baseline's."""
    peak_gib: float = Field(3.2, gt=0)
    """The most memory that the checkpointed TFT may reserve."""
    steady_gib: float = Field(3.0, gt=0)
    """The most that it may keep reserved between epochs."""


class TrackingConfig(Section):
    """What goes to MLflow, and where."""

    enabled: bool = True
    """Whether runs go to MLflow as they proceed. If not, `foxhunt sync` can still deliver them later."""
    experiment: str = Field("foxhunt", min_length=1, max_length=200)
    """The MLflow experiment that runs go to."""


@cache
def _schema_of(sections: tuple[tuple[str, type[Section]], ...]) -> type[BaseModel]:
    """Returns a schema that has these sections and refuses any other key."""
    fields: dict[str, Any] = {
        f"section_{number}": (schema, Field(alias=name, default_factory=schema))  # A name may be one of pydantic's.
        for number, (name, schema) in enumerate(sections)
    }
    return create_model("LearnerSections", __base__=Section, **fields)


class Config(Section):
    """All the settings of a run. Besides the sections below, it has one for each built-in or user's model."""

    model_config = ConfigDict(extra="allow")

    profile: Profile = DEFAULT_PROFILE
    """The preset that the other settings start from."""
    models: list[str] = [name for name, spec in learners().items() if spec.by_default]
    """The models to train: built-in ones, or [your own](own-models.md) as MODULE:OBJECT. The baselines always run."""
    blend: list[str] = []
    """Two or more of the run's models, whose signals are averaged before sizing. The result is the model `blend`."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The first seed."""
    seeds: int = Field(1, ge=1, le=100)
    """How many seeds each learner is trained with; it trades their mean. A portfolio has 8 with `production`."""
    shards: int = Field(1, ge=1)
    """Into how many tasks each learner's folds are divided. Results do not depend on it."""
    processes: int | None = Field(None, ge=1, le=256)
    """The most processes that train at once on this machine. By default, its cores decide. No result depends on it."""
    checkpoint_seconds: float = Field(60, ge=0)
    """How often a job saves all of its state, to go on from after a kill."""
    data: DataConfig = DataConfig()
    instruments: dict[str, InstrumentConfig] = {}
    outside: dict[OutsideName, OutsideConfig] = {}
    features: FeaturesConfig = FeaturesConfig()
    folds: FoldsConfig = FoldsConfig()
    trading: TradingConfig = TradingConfig()
    portfolio: PortfolioConfig = PortfolioConfig()
    gpu: GpuConfig = GpuConfig()
    cards: dict[GpuTypeName, GpuTypeConfig] = {}
    verdict: VerdictConfig = VerdictConfig()
    nightly: NightlyConfig = NightlyConfig()
    tracking: TrackingConfig = TrackingConfig()
    # This is a record and not a setting. It names the settings that follow the bar length or a learner's form and that
    # the user did not give, which foxhunt may therefore fill in. Where it is None, every setting keeps its value.
    automatic: list[str] | None = None

    @property
    def is_portfolio(self) -> bool:
        """Whether positions are sized by risk over `data.symbols`, and not held as one contract of one instrument."""
        return self.data.symbols is not None

    def of_model(self, name: str) -> Any:
        """Returns a model's own section."""
        return (self.model_extra or {})[name]

    @property
    def own_models(self) -> dict[str, OwnConfig]:
        """The sections of the user's own models, by name."""
        return {name: own for name, own in (self.model_extra or {}).items() if isinstance(own, OwnConfig)}

    def spec(self, name: str) -> TrainedSpec:
        """Returns the spec of a built-in model, or of one of the user's. It imports none of the user's code."""
        return spec_of(name, vars(self.own_models[name]) if name in self.own_models else {})

    def learner(self, name: str) -> LearnerSpec:
        """Returns the spec of a model that has to be a network."""
        return as_network(self.spec(name))

    @model_validator(mode="before")
    @classmethod
    def _add_learner_sections(cls, content: Mapping[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in content.items() if key not in cls.model_fields}
        own = {name: KINDS[each["kind"]] for name, each in given.items() if _is_own_model(each)}
        specs = own | learners()
        sections = _schema_of(tuple((name, spec.settings) for name, spec in specs.items())).model_validate(given)
        return {**content, **dict(zip(specs, dict(sections).values(), strict=True))}

    @model_validator(mode="after")
    def _learners_have_their_features(self) -> Self:
        for name, spec in learners().items():
            spec.check(self.of_model(name), self.features)
        for name in self.models:
            self.spec(name)
        return self

    @field_validator("blend", mode="before")
    @classmethod
    def _two_or_more_names(cls, names: Any) -> Any:
        if not isinstance(names, str | list | tuple):
            return names
        given = [_model_name(name) for name in (names.split(",") if isinstance(names, str) else names)]
        given = sorted(filter(None, given))
        if len(given) == 1 or len(set(given)) < len(given):
            raise ValueError("name two or more different models, such as trend,carry")
        return given

    @field_validator("models", mode="before")
    @classmethod
    def _learner_names(cls, names: Any) -> Any:
        """Accepts a list or a comma-separated string, and drops the baselines, which always run."""
        if isinstance(names, str):
            names = names.split(",")
        if not isinstance(names, list):
            return names
        return sorted(set(map(_model_name, names)) - baselines().keys())


def _model_name(given: Any) -> str:
    """A built-in model may be named in any case. A user's model keeps the case of its name."""
    name = str(given).strip()
    return name.lower() if name.lower() in {*learners(), *baselines()} else name


def _is_own_model(section: Any) -> bool:
    return isinstance(section, Mapping) and "fingerprint" in section and str(section.get("kind")) in KINDS


def load_config(
    profile: str | None = None,
    file: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    default_profile: str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Config:
    """Joins a profile, a config file and single settings. A command's own `defaults` come just after the profile."""
    (_, preset), *layers = layers_of(profile, file, settings, default_profile, defaults)
    given = {key: value for _, layer in layers for key, value in layer.items()}
    if any(key.partition(".")[0] == "automatic" for key in given):
        raise InputError("There is no setting automatic. A setting that you do not give is chosen for you.")
    automatic = sorted(_may_be_automatic(given["profile"]) - given.keys())
    given = with_own_models(given, Config.model_fields)
    config = validated(nested(preset | given | {"automatic": automatic}))
    check_own_models(config.own_models)
    return config


def for_bars(config: Config, seconds: int) -> Config:
    """The config with its automatic settings filled in for bars of this length. What the user gave stays."""
    chosen = automatic_settings(config, seconds)
    return validated(nested(settings_of(config) | chosen | {"automatic": config.automatic})) if chosen else config


def automatic_settings(config: Config, seconds: int) -> dict[str, Any]:
    """The settings that `for_bars` fills in. They depend on the config and the bar length, and never on the data."""
    automatic, folds = config.automatic or [], config.folds
    chosen = bar_table(config.profile, bar_class(seconds), forms_of(config))
    if folds.test_from:
        chosen["folds.count"] = "auto"
    # Folds that the user has described are cut in the same way at every bar length.
    if folds.train or ("folds.count" not in automatic and folds.count != "auto"):
        chosen.pop("folds.count", None)
        chosen.pop("folds.window", None)
    elif "folds.window" not in automatic and folds.window == "rolling" and not folds.test_from:
        chosen.pop("folds.count", None)
    if "features.set" in chosen and not _learners_accept(config, chosen["features.set"]):
        del chosen["features.set"]
    return {key: value for key, value in chosen.items() if key in automatic}


def _learners_accept(config: Config, feature_set: str) -> bool:
    """Whether this set of features has all that the learners' options need."""
    try:
        changed(config, {"features.set": feature_set})
    except InputError:
        return False
    return True


@cache
def _profile_file(name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files("foxhunt") / "profiles" / f"{name}.toml").read_text())


def bar_table(profile: str, table: str, forms: Forms) -> dict[str, Any]:
    """A profile's automatic settings for `hourly` or `daily` bars. Minute bars have none."""
    general, own = (_in_forms(_flat(_profile_file(name).get(table, {})), forms) for name in ("bar_lengths", profile))
    return general | own


def _preset(profile: str, forms: Forms) -> dict[str, Any]:
    """A profile's settings for minute bars."""
    tables = {key: value for key, value in _profile_file(profile).items() if key not in (*BAR_TABLES, PORTFOLIO_TABLE)}
    return _in_forms(_flat(tables), forms) | dict(forms)


def _for_symbols(profile: str, symbols: Any) -> dict[str, Any]:
    """What a profile changes for a run with this setting of `data.symbols`."""
    return {} if symbols is None else _flat(_profile_file(profile).get(PORTFOLIO_TABLE, {}))


def _in_forms(table: Mapping[str, Any], forms: Forms) -> dict[str, Any]:
    """Resolves a profile's tables such as [tft.window], which hold only for that form of that learner."""
    shared, own = {}, {}
    for key, value in table.items():
        model, *steps = key.split(".")
        if len(steps) < 2 or f"{model}.form" not in forms:
            shared[key] = value
        elif steps[0] == forms[f"{model}.form"]:
            own[f"{model}.{steps[1]}"] = value
    return shared | own


def _forms_given(profile: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Each learner's form: the one that is given, or else that a given setting implies, or else the profile's."""
    forms = {}
    for name, spec in networks().items():
        if usual := _profile_file(profile).get(name, {}).get("form"):
            implied = (form for setting, form in spec.implied_forms.items() if f"{name}.{setting}" in given)
            forms[f"{name}.form"] = given.get(f"{name}.form", next(implied, usual))
    return forms


def _forms_when_tuned(profile: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The first release's `foxhunt tune` named no form, and what it found holds only for the form that it had."""
    models = [key.partition(".")[0] for key in _forms_given(profile, {})]
    tuned = [name for name in models if given.get("folds.tuned_until") and f"{name}.learning_rate" in given]
    return {f"{name}.form": networks()[name].settings.model_fields["form"].default for name in tuned}


def forms_of(config: Config, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The form of each learner that has several, as it would be after the user gave these `settings` too."""
    given = {key: value for key, value in settings_of(config).items() if key not in (config.automatic or [])}
    return _forms_given(config.profile, given | dict(settings or {}))


def _may_be_automatic(profile: str) -> set[str]:
    """The settings that follow the bar length or a learner's form, and the forms themselves."""
    forms, files = _forms_given(profile, {}), (_profile_file("bar_lengths"), _profile_file(profile))
    by_bars = [key for file in files for table in BAR_TABLES for key in _flat(file.get(table, {}))]
    by_form = [key for key in _flat(files[1]) if f"{key.split('.')[0]}.form" in forms and key.count(".") == 2]
    return {*forms, *(f"{key.split('.')[0]}.{key.split('.')[-1]}" for key in (*by_bars, *by_form))}


def layers_of(
    profile: str | None,
    file: str | os.PathLike[str] | None,
    settings: Mapping[str, Any] | None,
    default_profile: str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> list[tuple[str, dict[str, Any]]]:
    """Each source of settings, with what it gives. A later one wins."""
    written = _flat(read_toml(Location.of(file))) if file else {}
    typed = _flat(settings or {}) | ({"profile": profile} if profile else {})
    name = (written | typed).get("profile", default_profile or DEFAULT_PROFILE)
    if name not in get_args(Profile):
        raise InputError(f"There is no profile {name}. Choose one of {', '.join(get_args(Profile))}.")
    own = {"profile": name, **(defaults or {}), **_forms_when_tuned(name, written | typed)}
    given = own | written | typed
    preset = _preset(name, _forms_given(name, given)) | _for_symbols(name, given.get("data.symbols"))
    return [(f"profile {name}", preset), ("default", own), (str(file), written), ("command line", typed)]


def _flat(content: Mapping[str, Any]) -> dict[str, Any]:
    """With instruments in capitals and outside inputs in small letters, however they were written."""

    def spelt(match: re.Match[str]) -> str:
        return match[0].lower() if match[1] == "outside" else f"{match[1]}.{match[2].upper()}"

    return {re.sub(r"^(instruments|outside)\.([^.]+)", spelt, key): value for key, value in flattened(content)}


def settings_of(config: Config) -> dict[str, Any]:
    """Every setting, by its dotted name."""
    return dict(flattened(config.model_dump(mode="json", exclude={"automatic"})))


def departures(config: Config) -> dict[str, Any]:
    """The settings that must be given on top of the profile to get this config again.

    Automatic settings are left out. A setting that could be automatic and that the user gave is always included, even
    where it has the profile's value.
    """
    in_its_forms = load_config(config.profile, settings=forms_of(config))
    preset, own = settings_of(in_its_forms) | _forms_given(config.profile, {}), settings_of(config)
    preset |= _for_symbols(config.profile, config.data.symbols)
    for name, section in config.own_models.items():
        defaults = {key: each.default for key, each in type(section).model_fields.items()}
        preset |= dict(flattened(defaults | section.model_dump(include={*RECORDS}), f"{name}."))
    automatic = config.automatic or []
    fixed = set() if config.automatic is None else _may_be_automatic(config.profile)
    preset |= {f"outside.{name}.stamp": "open" for name in config.outside}
    return {key: v for key, v in own.items() if key not in automatic and (v != preset.get(key) or key in fixed)}


def changed(config: Config, settings: Mapping[str, Any]) -> Config:
    """The config with these settings, which from then on count as given by the user."""
    automatic = None if config.automatic is None else [key for key in config.automatic if key not in settings]
    values, forms = settings_of(config) | dict(settings), forms_of(config, settings)
    if automatic and forms != forms_of(config):
        before, after = _preset(config.profile, forms_of(config)), _preset(config.profile, forms)
        stale = {key for key in automatic if before.get(key) != after.get(key)}
        values = after | {key: value for key, value in values.items() if key not in stale}
    return validated(nested(values | {"automatic": automatic}))


def validated(content: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(content)
    except ValidationError as error:
        own = {name: each for name, each in content.items() if _is_own_model(each)}
        raise InputError(" ".join(_explain(problem, own) for problem in error.errors())) from None


def _explain(problem: Mapping[str, Any], own_models: Mapping[str, Any]) -> str:
    path = [str(step) for step in problem["loc"]]
    key = ".".join(path)
    if problem["type"] == "string_pattern_mismatch":
        return f"Setting {key} = {problem['input']!r}: write it like {_EXAMPLES.get(path[-1], '20D, 2W, 6M or 1Y')}."
    if problem["type"] != "extra_forbidden":
        value = "" if isinstance(problem["input"], dict) else f" = {problem['input']!r}"
        subject = f"Setting {key}{value}" if key else "The settings clash"
        return f"{subject}: {problem['msg'].removeprefix('Value error, ')}."
    if isinstance(problem["input"], dict) and problem["input"]:
        key = next(flattened(problem["input"], f"{key}."))[0]
    if path[0] in own_models:
        names = KINDS[own_models[path[0]]["kind"]].settings.model_fields.keys() - {*RECORDS, "params"}
        choices = ", ".join([*sorted(names), f"and a parameter of the object as {path[0]}.params.{path[-1]}"])
        return f"There is no setting {key}. {path[0]} takes {choices}."
    examples: dict[str, Any] = {"instruments": {}, "cards": {}, "outside": {"symbol": "NQ"}}
    known = Config.model_validate({path[0]: {path[1]: examples[path[0]]}} if path[0] in examples else {})
    nearest = difflib.get_close_matches(key.lower(), settings_of(known), n=1, cutoff=0)
    return f"There is no setting {key}. Did you mean {nearest[0]}?"
