from components import stage_component


@stage_component
def extract(run: str) -> None:
    """Fill the feature cache."""
    from foxhunt.stages import pod

    pod.extract(run)
