"""Count the money and the tries, and write the result, the report and what MLflow is to show."""

from foxhunt.judging.verdict import Judgement
from foxhunt.record import RunFolder
from foxhunt.stages.scoring.caveats import caveats
from foxhunt.stages.scoring.result import Findings
from foxhunt.stages.scoring.summaries import log_model, log_result
from foxhunt.stages.scoring.tested import Tested


def judge(run: RunFolder) -> None:
    """A finished run is judged again if the workspace has tried more on its days since."""
    tested = Tested(run)
    alone = (book for seeds in tested.seeds.values() for book in seeds.values())  # Any of them could be picked later.
    tested.ledger.enter([*tested.policies.values(), *alone], run.root.name)
    tried = tested.ledger.overlapping(tested.sessions)
    if not run.is_finished() or run.result()["candidates"] < len(tried):
        from foxhunt.stages.scoring.page import write_report  # Matplotlib takes a moment.

        judgement = Judgement(tested.policies, tried, tested.frozen.config.verdict)
        result = Findings(tested, judgement, caveats(tested, tried)).result()
        charts = write_report(tested, result)
        for model in result["models"]:
            log_model(tested, model, result, charts.get(model, {}))
        (run / "result.json").write_manifest(result)
    log_result(run)
