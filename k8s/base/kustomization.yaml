apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, accounts.yaml, storage.yaml, postgres.yaml, mlflow.yaml, network.yaml, ../argo]

generatorOptions:
  disableNameSuffixHash: true  # The pipelines ask for the ConfigMap by name.
configMapGenerator:
  - name: foxhunt
    envs: [settings.env]
  - name: foxhunt-postgres
    files: [databases.sql]

replacements:
  - source: {kind: ConfigMap, name: foxhunt, fieldPath: data.FOXHUNT_IMAGE}
    targets:
      - select: {kind: WorkflowTemplate}
        fieldPaths: ["spec.arguments.parameters.[name=image].value"]
  - source: {kind: ConfigMap, name: foxhunt, fieldPath: data.FOXHUNT_CPU_IMAGE}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.image]
