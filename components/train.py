from components import stage_component


@stage_component
def train(shard: str) -> None:
    """Train one model on one shard of the folds."""
    from foxhunt.stages import pod

    run, _, number = shard.rpartition("#")
    pod.train(run, int(number))
