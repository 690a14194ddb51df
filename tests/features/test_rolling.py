import numpy as np
import pandas as pd
import pytest

from foxhunt.features import rolling

X, Y = np.random.default_rng(0).standard_normal((2, 700))


@pytest.mark.parametrize("bars", [1, 2, 5, 16, 17, 60, 1380])
def test_windows_equal_pandas(bars):
    window = pd.Series(X).rolling(bars, min_periods=1)
    pairs = {rolling.total: window.sum(), rolling.mean: window.mean(), rolling.highest: window.max()}
    pairs |= {rolling.lowest: window.min(), rolling.deviation: window.std(ddof=0)}
    for ours, theirs in pairs.items():
        np.testing.assert_allclose(ours(X, bars), theirs, atol=1e-9)


def test_correlation_and_the_exponential_average_equal_pandas():
    np.testing.assert_allclose(rolling.correlation(X, Y, 30)[30:], pd.Series(X).rolling(30).corr(pd.Series(Y))[30:])
    np.testing.assert_allclose(rolling.ema(X, 12), pd.Series(X).ewm(span=12).mean(), atol=1e-5)


def test_a_row_has_the_same_bits_wherever_the_array_starts():
    assert np.array_equal(rolling.total(X, 60)[300:], rolling.total(X[123:], 60)[177:])
    assert np.array_equal(rolling.ema(X, 12)[300:], rolling.ema(X[123:], 12)[177:])
