# Written by `python -m pipelines`.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: foxhunt-nightly-auto
spec:
  schedules:
  - 0 2 * * *
  timezone: UTC
  concurrencyPolicy: Forbid
  workflowSpec:
    workflowTemplateRef:
      name: foxhunt-nightly
