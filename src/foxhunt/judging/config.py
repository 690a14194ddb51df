from foxhunt.section import Section


class VerdictConfig(Section):
    min_sharpe: float = 1.0
    """A model whose Sharpe interval lies wholly below this has no edge worth having."""
