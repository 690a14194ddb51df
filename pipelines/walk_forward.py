from kfp import dsl

from components.compare import compare
from components.extract import extract
from components.plan import plan
from components.split import split
from components.train import train
from pipelines.placement import on_cpu, on_gpu


@dsl.pipeline(name="foxhunt-walk-forward")
def walk_forward(
    data: str,
    symbol: str = "",
    models: str = "dqn,tft",
    profile: str = "production",
    seeds: int = 1,
    parallel_tasks: int = 1,
    overrides: str = "",
    device: str = "cuda",
) -> str:
    """Train a DQN and a TFT on walk-forward folds, and compare them with baselines after costs.

    Args:
        data: The URI of a file, folder or glob of market data. Put several on lines of their own.
        symbol: The instrument to read, such as ES. Leave it empty if the data holds only one.
        models: The learners to train, with commas between them. The baselines always run.
        profile: smoketest, localdev or production.
        seeds: How many seeds each learner is trained with.
        parallel_tasks: Into how many GPU tasks each learner's folds are divided.
        overrides: Settings with spaces between them, such as tft.epochs=3 folds.count=8.
        device: With cuda, a training task fails if it gets no GPU. cpu is for tests.
    """
    run = on_cpu(
        plan(
            data=data,
            symbol=symbol,
            models=models,
            profile=profile,
            seeds=seeds,
            parallel_tasks=parallel_tasks,
            overrides=overrides,
            device=device,
        )
    ).output
    extracted = on_cpu(extract(run=run))
    shards = on_cpu(split(run=run)).after(extracted).output
    with dsl.ParallelFor(shards) as shard:
        trained = on_gpu(train(shard=shard))
    return on_cpu(compare(run=run)).after(trained).outputs["Output"]
