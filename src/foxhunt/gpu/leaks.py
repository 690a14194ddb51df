"""A leak is allocated memory that rises at the ends of three epochs running."""

from collections.abc import Sequence
from itertools import pairwise

LEAK_EPOCHS = 3


def longest_rise(sizes: Sequence[float]) -> int:
    return max(map(len, "".join("+" if later > earlier else " " for earlier, later in pairwise(sizes)).split(" ")))
