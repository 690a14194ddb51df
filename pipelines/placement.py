"""Where a task runs and what it is told of the cluster."""

from kfp import dsl, kubernetes

SETTINGS = "foxhunt"  # The name of both the ConfigMap and the Secret.
GPU = "nvidia.com/gpu"


def on_cpu(task: dsl.PipelineTask) -> dsl.PipelineTask:
    public = ["FOXHUNT_WORKSPACE", "MLFLOW_TRACKING_URI"]
    kubernetes.use_config_map_as_env(task, SETTINGS, {name: name for name in public})
    storage = ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
    kubernetes.use_secret_as_env(task, SETTINGS, {name: name for name in storage}, optional=True)
    # KFP's cache looks at parameters, not at the data behind a URI. foxhunt's own cache knows the content.
    return task.set_caching_options(False)


def on_gpu(task: dsl.PipelineTask) -> dsl.PipelineTask:
    kubernetes.add_node_selector(task, "foxhunt/pool", "gpu")
    kubernetes.add_toleration(task, key=GPU, operator="Exists", effect="NoSchedule")
    return on_cpu(task).set_accelerator_type(GPU).set_accelerator_limit(1)
