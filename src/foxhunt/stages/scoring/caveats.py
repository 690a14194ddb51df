"""What the test cannot see, and a reader of the verdict should know."""

from collections.abc import Iterator, Sequence

from foxhunt.judging.tries import Try
from foxhunt.record import TUNED, RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.stages.scoring.tested import Tested


def caveats(tested: Tested, tried: Sequence[Try]) -> list[str]:
    found, days = [*tested.split.get("warnings", []), *_tunings(tested)], {*tested.sessions.astype(str)}
    if not tested.terms.cost:
        found.append("Trading costs nothing in this run, so its figures are before costs.")
    if longer := [len(each.sessions) for each in tried if days < {*each.sessions}]:
        found.append(
            f"The test days are {len(days)} of {max(longer)} that were scored before. "
            "If they were chosen after seeing that, the verdict is too kind."
        )
    return found


def _tunings(tested: Tested) -> Iterator[str]:
    """Settings can be copied by hand, and so lose the day that `run` would refuse them by."""
    for tuning in RunFolder.all_in(tested.run.workspace, ["tunings"]):
        if (tuning / TUNED).exists():
            other, seen = Frozen(tuning), tuning.output_of("split", "folds.json")["folds"][0]["dates"]
            same = other.dataset.instrument == tested.instrument
            overlap = seen["validation"][1] >= str(tested.sessions[0]) and seen["train"][0] <= str(tested.sessions[-1])
            if same and overlap and other.config.models[0] in tested.frozen.config.models:
                yield f"The tuning {tuning.root.name} has seen some of the test days. Use none of its settings here."
