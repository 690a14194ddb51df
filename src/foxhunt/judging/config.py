from pydantic import Field

from foxhunt.section import Section


class VerdictConfig(Section):
    min_sharpe: float = Field(1.0, ge=0.01)
    """A model whose Sharpe interval lies wholly below this has no edge worth having."""
