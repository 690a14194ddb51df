# Optional: name it under `components` in an overlay, and extraction runs on these workers.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [dask.yaml]

configMapGenerator:
  - name: foxhunt
    behavior: merge
    literals: ["FOXHUNT_DASK_SCHEDULER=tcp://foxhunt-dask:8786"]

replacements:
  - source: {kind: ConfigMap, name: foxhunt, fieldPath: data.FOXHUNT_CPU_IMAGE}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.image]
