from components import stage_component


@stage_component
def train(shard: str) -> None:
    """Check the card, and train one model on one shard of the folds."""
    from foxhunt.console import as_task
    from foxhunt.stages import pod

    run, _, number = shard.rpartition("#")
    with as_task():
        pod.train(run, int(number))
