from pydantic import Field

from foxhunt.section import Section


class VerdictConfig(Section):
    min_sharpe: float = Field(1.0, ge=0.01)
    """A model whose Sharpe interval lies wholly below this has no edge worth having."""


class NightlyConfig(Section):
    memory_growth: float = Field(0.05, ge=0)
    """The share by which a case's memory may pass the baseline's."""
    time_growth: float = Field(0.10, ge=0)
    """The share by which a step may be slower than the baseline's."""
    peak_gib: float = Field(3.2, gt=0)
    """The most memory that the checkpointed TFT may reserve."""
    steady_gib: float = Field(3.0, gt=0)
    """The most that it may keep reserved between epochs."""
