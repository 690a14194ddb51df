from pydantic import Field

from foxhunt.section import Section


class TrackingConfig(Section):
    experiment: str = Field("foxhunt", min_length=1, max_length=200)
    """The MLflow experiment that runs go to."""
