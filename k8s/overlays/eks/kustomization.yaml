apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: foxhunt
resources: [../../base]
# components: [../../dask, ../../kubeflow]

configMapGenerator:
  - name: foxhunt
    behavior: merge
    literals:
      - AWS_REGION=us-east-1
      # Keep the pools that you have.
      - >-
        FOXHUNT_GPU_POOLS={
        "l40s": {"node.kubernetes.io/instance-type": "g6e.2xlarge"},
        "a100": {"node.kubernetes.io/instance-type": "p4de.24xlarge"},
        "h100": {"node.kubernetes.io/instance-type": "p5.48xlarge"}}

patches:
  # EKS makes no such class by itself: create it, or name your own.
  - target: {kind: PersistentVolumeClaim}
    patch: '[{"op": "add", "path": "/spec/storageClassName", "value": "gp3"}]'
  # To reach S3 with no keys in the Secret, name a role that may use the bucket.
  # - target: {kind: ServiceAccount, name: foxhunt}
  #   patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"eks.amazonaws.com/role-arn": "ARN"}}]'
