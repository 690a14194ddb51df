from typing import Literal

from foxhunt.section import Section


class FeaturesConfig(Section):
    set: Literal["core", "full"] = "full"
    """`core` has 201 features, and `full` adds 24 of the market's regime."""
    exclude: list[str] = []
    """Families to leave out, built in or your own. `foxhunt features` lists them."""
