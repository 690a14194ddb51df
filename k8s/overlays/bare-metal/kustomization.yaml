apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: foxhunt
resources: [../../base]
# components: [../../dask, ../../kubeflow]

configMapGenerator:
  - name: foxhunt
    behavior: merge
    literals:
      # Your own S3 server, such as SeaweedFS or Ceph.
      - AWS_ENDPOINT_URL=http://s3.storage:8333
      # Keep the pools that you have, and label their nodes: kubectl label node NODE foxhunt/gpu-type=a5000
      - >-
        FOXHUNT_GPU_POOLS={
        "a5000": {"foxhunt/gpu-type": "a5000"},
        "a6000": {"foxhunt/gpu-type": "a6000"}}
