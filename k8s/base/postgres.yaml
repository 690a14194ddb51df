apiVersion: apps/v1
kind: StatefulSet
metadata: {name: foxhunt-postgres}
spec:
  serviceName: foxhunt-postgres
  selector: {matchLabels: {app: foxhunt-postgres}}
  template:
    metadata: {labels: {app: foxhunt-postgres, sidecar.istio.io/inject: "false"}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - {name: POSTGRES_USER, value: mlflow}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: foxhunt, key: POSTGRES_PASSWORD}}}
            - {name: OPTUNA_PASSWORD, valueFrom: {secretKeyRef: {name: foxhunt, key: OPTUNA_PASSWORD}}}
          ports: [{containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready, -h, 127.0.0.1, -U, mlflow]}}
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: first-start, mountPath: /docker-entrypoint-initdb.d}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: foxhunt-postgres}}
        - {name: first-start, configMap: {name: foxhunt-postgres}}
---
apiVersion: v1
kind: Service
metadata: {name: foxhunt-postgres}
spec:
  selector: {app: foxhunt-postgres}
  ports: [{name: tcp-postgres, port: 5432}]
