"""The shape of recent returns."""

from collections.abc import Iterator

from foxhunt.features.rolling import correlation, deviation, lag, log_ratio, mean, ratio, total
from foxhunt.features.tape import Feature, Tape


def statistics(tape: Tape) -> Iterator[Feature]:
    change, square = tape.change, tape.change**2
    for n in tape.windows[1:4]:
        # About zero, since the mean of so few returns is noise.
        second, third, fourth = mean(square, n), mean(square * change, n), mean(square**2, n)
        yield Feature(f"skew_{n}", f"Skewness of {n} changes, about zero", ratio(third, second**1.5))
        yield Feature(f"kurtosis_{n}", f"Logarithm of the kurtosis of {n} changes", log_ratio(fourth, 3 * second**2))
        yield Feature(
            f"autocorrelation_{n}", f"Correlation of {n} changes with those before", correlation(change, lag(change), n)
        )
    for n in tape.windows[2:]:
        trending = log_ratio(mean(total(change, 4) ** 2, n), 4 * mean(square, n))
        yield Feature(f"variance_ratio_{n}", f"Variance of 4-bar against 1-bar changes over {n} bars", trending)
    for n in tape.windows[2:4]:
        unusual = ratio(tape.close - mean(tape.close, n), deviation(tape.close, n))
        yield Feature(f"zscore_{n}", f"The close's standard score among the last {n}", unusual)
