"""The batch, the episodes and the replay, from the profile and the data; and what they ask of memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from foxhunt.errors import InputError
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.planner import Footprint
from foxhunt.models.dqn import iqn
from foxhunt.models.dqn.config import FEWEST_EPISODES, LARGEST_BATCH, MOST_EPISODES, SMALLEST_REPLAY, DqnConfig
from foxhunt.models.dqn.market import REWARD_HORIZON
from foxhunt.training.fold_data import Layout

REPLAY_EPOCHS = 4
COLLECTED_AT_ONCE = 2**18
POLICY_ROWS = 8192


@dataclass(frozen=True)
class Sizes:
    batch: int
    episodes: int
    length: int
    rounds: int  # The replay holds so many collections.
    first_rounds: int  # So many come before the first update.

    @property
    def experience(self) -> int:
        return self.episodes * self.length

    @property
    def replay(self) -> int:
        return self.rounds * self.experience

    @property
    def updates(self) -> int:
        """In an epoch."""
        return max(self.experience // self.batch, 1)


def sizes_for(config: DqnConfig, layout: Layout, most_replay: int | None = None) -> Sizes:
    rows, room = layout.longest_train, min(config.replay_size or math.inf, most_replay or math.inf)
    if layout.shortest_train <= REWARD_HORIZON:
        raise InputError(f"A training range has {layout.shortest_train} bars, and the DQN needs 3. Give more data.")
    batch = config.batch_size or min(max(2 ** round(math.log2(rows / config.updates_per_pass)), 32), LARGEST_BATCH)
    length = int(min(config.episode_length, layout.shortest_train - REWARD_HORIZON, room / FEWEST_EPISODES))
    wanted = config.episodes or min(max(math.ceil(rows / length), FEWEST_EPISODES), MOST_EPISODES)
    episodes = int(min(wanted, room / length))
    first = math.ceil(max(config.min_replay, SMALLEST_REPLAY) / (episodes * length))
    kept = max(REPLAY_EPOCHS, first) if config.replay_size is None else math.inf
    rounds = int(min(kept, first + config.epochs - 1, room / (episodes * length)))
    return Sizes(batch, episodes, length, rounds, min(first, rounds))


def shortfalls(config: DqnConfig, layout: Layout, sizes: Sizes) -> Iterator[str]:
    """Where `sizes` are less than the config and the data ask for."""
    wanted = sizes_for(config.model_copy(update={"replay_size": None}), layout)
    if sizes.experience < wanted.experience:
        yield (
            f"The replay holds {sizes.episodes:,} episodes of {sizes.length:,} bars, where {wanted.episodes:,} of "
            f"{wanted.length:,} are wanted. So an epoch has {sizes.updates:,} updates, and not {wanted.updates:,}."
        )
    if (filled := sizes.first_rounds * sizes.experience) < max(config.min_replay, sizes.batch):
        yield f"Learning starts from {filled:,} entries, fewer than min_replay or the batch."
    if sizes.length < config.n_step:
        yield f"Episodes have {sizes.length} bars, so no return is summed over {config.n_step}."


def footprint(config: DqnConfig, layout: Layout, accelerator: Accelerator) -> Footprint:
    """The factors are fitted to measured peaks: see `benchmarks/memory.py`."""
    sizes, features, actions = sizes_for(config, layout), len(layout.features), 2 * config.max_position + 1
    widths = [features + 400 * config.attention, *config.hidden_dims]
    weights = sum(width * out for width, out in pairwise(widths))
    outcomes = actions * (iqn.QUANTILES**2 if config.iqn else actions)
    deciding = 5 * POLICY_ROWS * sum(widths) + (60 + 30 * actions) * min(sizes.experience, COLLECTED_AT_ONCE)

    def working(micro_batch: int, checkpointing: bool) -> float:
        step = micro_batch * ((3 if checkpointing else 3.2) * sum(widths) + 4 * outcomes) * accelerator.bulk
        return 104 * 2**20 + 22 * weights + step * (1 + config.vaccine) + deciding + 8 * actions * layout.longest_train

    entry = 14 + 4 * (config.reward == "trade") + 4 * bool(config.her)
    least = min(sizes.replay, max(FEWEST_EPISODES * sizes.length, config.min_replay))
    return Footprint(sizes.batch, working, layout.rows * (features + 10), 1, sizes.replay, least, entry)
