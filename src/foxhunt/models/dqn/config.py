from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from foxhunt.training.config import TrainingConfig

LARGEST_BATCH = 8192
FEWEST_EPISODES, MOST_EPISODES = 32, 16_384
SMALLEST_REPLAY = 1024
QUIET_EPOCHS = 5  # Before the learning rate adapts.
_DETAILS = {"cvar": "iqn", "iql_expectile": "iql", "her_goal": "her", "her_share": "her"}
_DETAILS |= {"priority_beta": "priority_alpha", "n_step": "gamma"}


class DqnConfig(TrainingConfig):
    hidden_dims: list[Annotated[int, Field(ge=1, le=8192)]] = Field([512, 256, 256], min_length=1, max_length=16)
    """The width of each layer of the trunk."""
    max_position: int = Field(1, ge=1, le=10)
    """Actions are the target positions from this many contracts short to this many long."""
    gamma: float = Field(0.9, ge=0, lt=1)
    """The discount a bar."""
    tau: float = Field(0.1, gt=0, le=1)
    """How far the target network moves towards the learning one after each update."""
    q_clip: float = Field(50.0, gt=0)
    """The Q-values that are learned towards are clipped to this, in volatilities."""

    batch_size: int | None = Field(None, ge=1, le=LARGEST_BATCH)
    """Transitions in one update. By default, the power of two that comes nearest to `updates_per_pass`."""
    updates_per_pass: int = Field(16, ge=1)
    """The updates that one pass over the training range should give, where the batch is sized automatically."""
    episodes: int | None = Field(None, ge=FEWEST_EPISODES, le=MOST_EPISODES)
    """Episodes collected at once, before each epoch. By default, enough to cover the training range."""
    episode_length: int = Field(256, ge=2, le=4096)
    """Bars in an episode."""
    replay_size: int | None = Field(None, ge=SMALLEST_REPLAY, le=2**31 - 1)
    """Entries in the replay, and never more than training can fill. By default, four epochs of experience."""
    min_replay: int = Field(1000, ge=1)
    """Experience is collected until the replay holds this much, before the first update."""
    epsilon_start: float = Field(1.0, ge=0, le=1)
    """The share of random actions in the first epoch. It halves its distance to `epsilon_end` with each one."""
    epsilon_end: float = Field(0.05, ge=0, le=1)
    """The share of random actions in the long run. With `all_actions`, only `cql` and `iql` learn from actions."""
    priority_alpha: float = Field(0.5, ge=0, le=1)
    """A transition is sampled in proportion to this power of its error. 0 samples evenly."""
    priority_beta: float = Field(1.0, ge=0, le=1)
    """How much of the bias of that sampling is corrected."""

    learn_from: Literal["all_actions", "action_taken"] = "all_actions"
    """A sampled bar gives the exact reward of every action; `action_taken` is classical Q-learning."""
    n_step: int = Field(1, ge=1, le=64)
    """Rewards summed before bootstrapping. More than 1 needs `action_taken`."""
    reward: Literal["bar", "trade"] = "bar"
    """`trade` pays a trade's whole P&L when it is completed, and needs `action_taken`."""
    her: Literal["random", "future", "final"] | None = None
    """Give episodes a profit goal, and relabel it in hindsight by this strategy. It needs `action_taken`."""
    her_goal: float = Field(5.0, gt=0)
    """An episode's profit goal, in volatilities."""
    her_share: float = Field(0.8, ge=0, le=1)
    """The share of transitions whose goal is relabelled."""
    dueling: bool = False
    """Learn a bar's value apart from each action's advantage."""
    iqn: bool = False
    """Learn the distribution of returns with an implicit quantile head."""
    cvar: float = Field(1.0, gt=0, le=1)
    """With `iqn`, act on the mean of this worst share of outcomes. 1 is neutral to risk."""
    cql: float = Field(0.0, ge=0)
    """The weight of the conservative penalty on actions that the replay does not hold."""
    iql: bool = False
    """Bootstrap from an expectile value function, in place of the best next action."""
    iql_expectile: float = Field(0.9, ge=0.5, lt=1)
    """Near 1 the value is that of the best action in the replay, and at 0.5 that of the average one."""
    attention: bool = False
    """Add self-attention among the feature families to the trunk's inputs."""
    spectral_norm: bool = False
    """Hold the largest singular value of each layer of the trunk at 1."""
    regime_heads: bool = False
    """Three heads mixed by the regime features, with TD errors scaled by regime. It needs `features.set = "full"`."""
    vaccine: bool = False
    """Every 10th update loses the part that opposes the gradient of another stretch of the training range."""
    adaptive_learning_rate: bool = False
    """After 5 epochs, move the learning rate with validation Sharpe, by up to 3 times either way."""
    sensitivity: bool = True
    """After training, replace each feature family in turn and report how Q-values and actions move."""

    @model_validator(mode="after")
    def _pairings(self) -> Self:
        for name in ("n_step", "reward", "her"):
            if self._is_set(name) and self.learn_from != "action_taken":
                raise ValueError(f"{name} follows the path that was taken, so it needs dqn.learn_from=action_taken")
        for detail, option in _DETAILS.items():
            if self._is_set(detail) and not getattr(self, option):
                raise ValueError(f"{detail} does nothing unless dqn.{option} is on")
        if self.adaptive_learning_rate and self.epochs <= QUIET_EPOCHS:
            raise ValueError(f"adaptive_learning_rate does nothing unless dqn.epochs is above {QUIET_EPOCHS}")
        if self.n_step > self.episode_length:
            raise ValueError("n_step cannot be longer than episode_length")
        if self.replay_size and self.min_replay > self.replay_size:
            raise ValueError("min_replay cannot be more than replay_size")
        return self

    def _is_set(self, name: str) -> bool:
        return bool(getattr(self, name) != DqnConfig.model_fields[name].default)
