# Each has one reader. What the pipelines' pods share is in object storage, so none of them is tied to a node.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: foxhunt-postgres}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: foxhunt-mlflow}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 200Gi}}
