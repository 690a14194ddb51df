"""Searches a learner's settings with Optuna, on the first fold's training and validation ranges alone."""

import json
import logging
import os
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from foxhunt.config import Config, changed, departures, forms_of
from foxhunt.errors import InputError, ModelFailed, requiring
from foxhunt.models.registry import learners
from foxhunt.models.spec import DirectSpec
from foxhunt.redaction import redacted
from foxhunt.runs.context import RunContext
from foxhunt.runs.failures import trained_models
from foxhunt.settings_text import as_toml, flattened, format_settings
from foxhunt.stages.local import prepare
from foxhunt.stages.plan import plan
from foxhunt.storage.events import DESCRIPTION, EventLog
from foxhunt.storage.run_folder import TUNED, RunFolder
from foxhunt.storage.workspace import Location, Workspace
from foxhunt.tracking.descriptions import as_description
from foxhunt.tracking.follower import tracked

with requiring("tune"):
    import optuna
    from optuna.storages import BaseStorage, JournalStorage, RDBStorage
    from optuna.storages.journal import JournalFileBackend
    from optuna.trial import TrialState

if TYPE_CHECKING:
    from foxhunt.training.fold_data import FoldData

log = logging.getLogger(__name__)
STORAGE = "FOXHUNT_OPTUNA_STORAGE"
ENDED = (TrialState.COMPLETE, TrialState.PRUNED)


def tune(
    data: Sequence[str], config: Config, workspace: Workspace, given: Sequence[str], trials: int, output: str | None
) -> dict[str, Any]:
    """Runs a whole search on this machine, and copies the tuned config to `output` if that is given."""
    file = Location.of(output) if output else None
    if file:
        file.parent.require_writable()
    run = plan_tuning(data, config, workspace, given)
    prepare(run)
    search(run, trials)
    result = conclude(run)
    if file:
        file.write((run / TUNED).read())
        result["config"] = file.uri
    return result


def plan_tuning(data: Sequence[str], config: Config, workspace: Workspace, given: Sequence[str]) -> RunFolder:
    """Creates the tuning's folder and its study, or finds them if the same search was begun before.

    The settings named in `given` are not searched. The first trial uses the config's own values.
    """
    if len(config.models) != 1:
        raise InputError(f"Tune one model at a time: {' or '.join(learners())}.")
    (model,) = config.models
    space = config.spec(model).search_space(config.of_model(model))
    searched = [name for name in space if f"{model}.{name}" not in given]
    if not searched:
        raise InputError(f"Every setting of {model} that can be tuned is fixed by --set. Leave one out.")
    key = [searched, [repr(space[name]) for name in searched]]
    run = plan(data, config, workspace, "tuning", {"searched": searched}, key=key)
    with (run / "study").lock():  # The storage's tables and the study are made once.
        _study(run)
    return run


def _storage(run: RunFolder) -> BaseStorage:
    if url := os.environ.get(STORAGE):
        from sqlalchemy.exc import SQLAlchemyError

        try:
            return RDBStorage(url, {"pool_pre_ping": True})
        except (SQLAlchemyError, ImportError, RuntimeError, ValueError) as error:
            cause = redacted(str(error.__cause__ or error), url).splitlines()[0]
            raise InputError(f"Optuna's database in {STORAGE} must be one of its own, and fails: {cause}") from None
    if not run.root.is_local:
        raise InputError(f"A study cannot live in {run.root}. Set {STORAGE} to a database, such as postgresql://...")
    return JournalStorage(JournalFileBackend((run / "study.log").uri))


def _study(run: RunFolder) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    name = f"{run.root.name}-{run.output_of('plan', 'inputs.json')['id'][:8]}"
    pruner = optuna.pruners.MedianPruner(n_startup_trials=4)
    return optuna.create_study(
        storage=_storage(run), study_name=name, direction="maximize", pruner=pruner, load_if_exists=True
    )


def search(run: RunFolder, trials: int) -> None:
    """Runs trials until the study has `trials` of them. Any number of processes may do this at once."""
    from foxhunt.training.fold_data import FoldData

    context, study, worker = RunContext(run), _study(run), uuid.uuid4().hex[:8]
    if len(study.get_trials(False, ENDED)) >= trials:
        return
    (model,), first = trained_models(context), context.folds[0]
    data = FoldData.load(context.panel, first.without_test(), context.config.trading)
    with tracked(run, [f"{model}/{worker}"]):
        while len(study.get_trials(False, ENDED)) < trials:
            TuningTrial(context, study, worker).run(data)


class TuningTrial:
    """One choice of settings, which is trained on the first fold and scored on its validation range."""

    def __init__(self, context: RunContext, study: optuna.Study, worker: str) -> None:
        self.context, self.study, (self.model,), self.trial = context, study, context.config.models, study.ask()
        number, section = self.trial.number, context.config.of_model(self.model)
        # The seed follows the trial's number, so that workers differ and a resumed search does not repeat itself.
        study.sampler = optuna.samplers.TPESampler(seed=(context.config.seed + number) % 2**32, n_startup_trials=8)
        space, self.settings = context.config.spec(self.model).search_space(section), {}
        present = dict(flattened(section.model_dump(mode="json")))
        for name in context.run.output_of("plan", "inputs.json")["searched"]:
            if number or present.get(name) is not None:  # The first trial leaves a user's object as it is.
                self.settings[name] = self._suggest(name, space[name], present.get(name))
        self.trial.set_user_attr("settings", self.settings)
        self.events = EventLog(context.run.root / f"models/{self.model}/{worker}/trial-{number}")
        tags = {"kind": "trial", "model": self.model, "mlflow.runName": f"{self.model}/trial-{number}"}
        self.events.begin({"trial": number, **self.settings}, tags)

    def _suggest(self, name: str, values: Any, present: Any) -> Any:
        """Draws a value from an entry of the search space. The first trial keeps the `present` value."""
        first = self.trial.number == 0
        if isinstance(values, tuple) and all(isinstance(end, int) for end in values):
            return present if first else self.trial.suggest_int(name, *values, log=True)
        # Zero has no place on a log scale, and every trial must use the same scale.
        if isinstance(values, tuple) and not (first and present <= 0 < values[0]):
            return self.trial.suggest_float(name, *((present, present) if first else values), log=values[0] > 0)
        if first:
            return present
        return json.loads(self.trial.suggest_categorical(name, [json.dumps(value) for value in values]))

    def run(self, data: "FoldData") -> None:
        from foxhunt.training.loop import Diverged

        config = changed(self.context.config, {f"{self.model}.{name}": v for name, v in self.settings.items()})
        label, score, outcome = f"trial {self.trial.number}", None, "complete"
        try:
            score = self._score(config, data, label)
        except (optuna.TrialPruned, Diverged) as error:
            outcome = "diverged" if isinstance(error, Diverged) else "pruned"
        except BaseException as error:
            # A user's model may fail at some settings of its search space, but not as it was given.
            if not isinstance(error, ModelFailed) or self.trial.number == 0:
                self.study.tell(self.trial, state=TrialState.FAIL)
                raise
            outcome = "failed"
            log.warning("%s failed at %s", label, error)
        self.events.metrics("result", {"score": score})
        self.events.end([], {"outcome": outcome})
        self.study.tell(self.trial, score, TrialState.PRUNED if score is None else TrialState.COMPLETE)
        log.info("%s: %s with %s", label, outcome if score is None else f"score {score:.4f}", json.dumps(self.settings))

    def _score(self, config: Config, data: "FoldData", label: str) -> float | None:
        from foxhunt.gpu.accelerator import Accelerator
        from foxhunt.runs.direct import fit_directly
        from foxhunt.runs.fitting import Fitter, fit
        from foxhunt.training.fold_data import Layout

        if isinstance(config.spec(self.model), DirectSpec):
            return fit_directly(config, self.model, data, config.seed).score()
        layout = Layout.of([self.context.folds[0].without_test()], self.context.panel)
        with closing(Fitter(self.model, config, layout, Accelerator.of(config.gpu))) as fitter:
            progress = fitter.attempt(lambda new: fit(new, data, config.seed, label, on_reading=self._report))
        self.events.kept(progress.best, progress.step)
        return progress.best_score

    def _report(self, progress: Any, machine: Mapping[str, float]) -> None:
        self.events.reading(progress.readings[-1], machine)
        if progress.best_score is not None:
            self.trial.report(progress.best_score, progress.step)
            if self.trial.should_prune():
                raise optuna.TrialPruned


def conclude(run: RunFolder) -> dict[str, Any]:
    """Writes the best settings as a config for `foxhunt run`, together with the last session that they have seen."""
    context, study = RunContext(run), _study(run)
    ended, (model,) = study.get_trials(False, ENDED), context.config.models
    if not any(trial.state == TrialState.COMPLETE for trial in ended):
        if isinstance(context.config.spec(model), DirectSpec):
            raise InputError(f"Every trial of {model} has failed. Correct its code or its search space.")
        raise InputError(f"No trial has finished without diverging. Try more, or lower {model}.learning_rate.")
    best, seen = study.best_trial, run.output_of("split", "folds.json")["folds"][0]["dates"]["validation"][1]
    seen = max(seen, str(context.config.folds.tuned_until or ""))
    tuned = {f"{model}.{name}": value for name, value in best.user_attrs["settings"].items()}
    only_for_tuning: tuple[str, ...] = ("models", "shards", "processes", "gpu.device", "tracking.enabled")
    if context.config.seeds == 1:  # The tuning pipeline says so, and a portfolio's run should keep its own number.
        only_for_tuning += ("seeds",)
    kept = {key: value for key, value in departures(context.config).items() if key not in only_for_tuning}
    kept |= forms_of(context.config)
    if not context.config.spec(model).by_default:
        kept["models"] = [model]
    (run / TUNED).write(
        as_toml({"profile": context.config.profile} | kept | tuned | {"folds.tuned_until": seen}).encode()
    )
    with tracked(run, [], closes_run=True):
        events = run.events()
        outcome = f"Trial {best.number} is the best of {len(ended)}, with {', '.join(format_settings(tuned))}."
        tags = {"model": model, DESCRIPTION: as_description(outcome)}
        events.judged(len(ended), {"best_score": best.value, "trials": len(ended)}, tags, [TUNED])
        events.end([])
    pruned = sum(trial.state == TrialState.PRUNED for trial in ended)
    places = {"run": run.root.uri, "config": (run / TUNED).uri, "mlflow_run_id": run.mlflow_run_id()}
    counts = {"trials": len(ended), "pruned": pruned, "best_trial": best.number, "score": best.value}
    return places | counts | {"settings": tuned, "tuned_until": seen}
