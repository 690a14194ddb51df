from components import stage_component


@stage_component
def extract(run: str) -> None:
    """Fill the feature cache."""
    from foxhunt.console import as_task
    from foxhunt.stages import pod

    with as_task():
        pod.extract(run)
