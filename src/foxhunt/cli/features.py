from typing import Annotated, Any

from typer import Argument, Exit, Option

from foxhunt.cli.data import history_of
from foxhunt.cli.options import Common, with_common
from foxhunt.cli.printing import emit, show_table, stdout


@with_common
def features(
    common: Common,
    data: Annotated[list[str] | None, Argument(metavar="[DATA...]", help="Use these files, not made-up bars.")] = None,
    check: Annotated[bool, Option("--check", help="Test every family for look-ahead; exit with 1 on a fault.")] = False,
    book: Annotated[bool, Option("--book", help="With no DATA, include what order-book data adds.")] = False,
) -> None:
    """List the features, with what each one means.

    Example: foxhunt features --bar 5m --set features.set=core
    """
    from dataclasses import replace

    from foxhunt.features.catalog import FeatureSet
    from foxhunt.features.checks import ROWS, find_faults
    from foxhunt.features.compute import each_feature
    from foxhunt.features.sample import sample_bars
    from foxhunt.features.tape import Tape, warm_up_for
    from foxhunt.market.config import bar_seconds

    config, _ = common.load()
    if data:
        history = history_of(common, data)
        bars, seconds = history.bars, history.seconds
    else:
        seconds = bar_seconds(config.data.bar or "1m")
        bars = sample_bars(warm_up_for(seconds) + ROWS, seconds)
        bars = bars if book else replace(bars, book={})
    families = FeatureSet.of(config.features).load()
    listed = each_feature(Tape(bars[range(ROWS)], seconds), families)
    content: dict[str, Any] = {"features": [{"name": f.name, "family": of, "meaning": f.meaning} for of, f in listed]}
    if check:
        content["faults"] = find_faults(families, bars, seconds)
    emit(content, common.json, _show_check if check else _show_features)
    if content.get("faults"):
        raise Exit(1)


def _show_features(content: dict[str, Any]) -> None:
    show_table(["Feature", "Family", "Meaning"], [list(feature.values()) for feature in content["features"]], range(3))
    stdout.print(f"\n{len(content['features'])} features")


def _show_check(content: dict[str, Any]) -> None:
    stdout.print("\n".join(content["faults"]) or f"None of the {len(content['features'])} features looks ahead.")
