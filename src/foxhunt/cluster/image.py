"""The image that this pod really runs, since a tag moves."""

import logging
import os

from foxhunt.errors import InputError

log = logging.getLogger(__name__)


def own_image() -> str | None:
    """With its digest. Outside a pipeline's pod there is none."""
    if not (pod := os.environ.get("FOXHUNT_POD")):
        return None
    from foxhunt.cluster.argo import client, kubernetes

    try:
        with kubernetes() as api:
            found = client.CoreV1Api(api).read_namespaced_pod(pod, os.environ["FOXHUNT_NAMESPACE"], _request_timeout=10)
        digests = [status.image_id for status in found.status.container_statuses or [] if status.name == "main"]
        if not any(digests):
            raise InputError("The pod's status does not show it.")
    except InputError as error:
        log.warning("The image's digest is not recorded. %s", error)
        return None
    return str(digests[0])
