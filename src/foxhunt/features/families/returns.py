from collections.abc import Iterator

import numpy as np

from foxhunt.features.rolling import ema, lag, mean, total
from foxhunt.features.tape import Feature, Tape


def returns(tape: Tape) -> Iterator[Feature]:
    for n in (1, 2, *tape.windows):
        moved = tape.scaled(total(tape.change, n), n)
        yield Feature(f"return_{n}", f"Change over {n} bars, in volatilities", moved)
    for n in range(1, 5):
        yield Feature(f"return_lag_{n}", f"The one-bar return of {n} bars ago", lag(tape.move, n))
    for n in tape.windows[:3]:
        yield Feature(f"return_ema_{n}", f"Exponential average of returns, span {n}", ema(tape.move, n))
    for n in tape.windows[:4]:
        moved = total(tape.change, n)
        speeding = tape.scaled(moved - lag(moved, n), 2 * n)
        yield Feature(f"acceleration_{n}", f"Change over {n} bars less that over the {n} before", speeding)
    for n in tape.windows:
        yield Feature(f"up_share_{n}", f"Up bars less down bars, as a share of {n}", mean(np.sign(tape.change), n))
    yield Feature("gap", "Open less the previous close, in volatilities", tape.scaled(tape.open - tape.prev_close))
