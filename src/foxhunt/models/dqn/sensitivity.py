"""What the trained agent leans on, and whether its expectations come true. Neither feeds back into training."""

import numpy as np

from foxhunt.arrays import Array

BINS = 10


def sensitivity(worth: Array, held: Array, changed_worth: Array, changed_held: Array) -> dict[str, float]:
    """How far Q-values move, in volatilities, and on what share of bars the position does."""
    return {"q": float(abs(changed_worth - worth).mean()), "actions": float(np.mean(changed_held != held))}


def predicted_and_realised(worth: Array, realised: Array) -> list[list[float]]:
    """For each tenth of the bars: half of what long is worth over short, and the mean move that followed."""
    predicted = (worth[:, 1] - worth[:, 2]) / 2
    bins = np.array_split(np.argsort(predicted, kind="stable"), BINS)
    return [[float(predicted[rows].mean()), float(realised[rows].mean())] for rows in bins if len(rows)]
