"""The commands that check a card."""

from typing import Annotated, Any

from typer import Option

from foxhunt.cli.options import Settings, with_common
from foxhunt.cli.printing import emit, show_table, stdout
from foxhunt.errors import InputError


@with_common
def vram(
    common: Settings,
    mode: Annotated[str, Option(metavar="baseline|checkpointing|compare", help="What to measure.")] = "compare",
    epochs: Annotated[int, Option(min=1, help="Epochs of each case. A leak shows in 4 or more.")] = 5,
    steps: Annotated[int, Option(min=1, help="Updates in an epoch.")] = 50,
    batch_size: Annotated[int | None, Option(min=1, help="Windows in one update. Default: 32.")] = None,
    hidden_dim: Annotated[int | None, Option(min=1, help="The TFT's width. Default: 256.")] = None,
    largest: Annotated[bool, Option(help="Search for the largest batch, which takes minutes.")] = True,
) -> None:
    """Measure the TFT's memory and speed on noise of 225 features, each case in a fresh process.

    Example: foxhunt vram --mode compare --set gpu.memory_limit=4
    """
    import math

    from foxhunt.stages import vram as stage

    if mode not in stage.MODES:
        raise InputError(f"There is no mode {mode}. Choose one of {', '.join(stage.MODES)}.")
    shape = {"tft.batch_size": 32, "tft.hidden_dim": 256, "tft.run_length": math.gcd(batch_size or 32, 8)}
    flags = {"tft.batch_size": batch_size, "tft.hidden_dim": hidden_dim}
    config, workspace = common.load(flags, default_profile="production", defaults=shape)
    emit(stage.vram(config, workspace, mode, epochs, steps, largest), common.json, _show_vram)


def _show_vram(result: dict[str, Any]) -> None:
    from foxhunt.judging.memory_table import memory_rows

    limit = f", limited to {result['memory_limit']:g} GiB" if result["memory_limit"] else ""
    stdout.print(f"\n{result['path']}{limit}; hidden {result['hidden_dim']}\n")
    show_table(["", *result["cases"]], memory_rows(result["cases"]))
    stdout.print(f"\nResult: {result['file']}")
