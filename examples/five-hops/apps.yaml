{apiVersion: v1, kind: Namespace, metadata: {name: apps}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: site, namespace: apps},
 spec: {storageClassName: longhorn, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: site, namespace: apps}
spec:
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      containers: [{name: main, image: "example.com/site:1"}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: site}}]
---
{apiVersion: v1, kind: Service, metadata: {name: site, namespace: apps}, spec: {selector: {app: site}, ports: [{name: http, port: 80}]}}
---
# Eight local volumes stand for the original's 124. No drain can move their pods.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shards, namespace: apps}
spec:
  replicas: 8
  podManagementPolicy: Parallel
  serviceName: shards
  selector: {matchLabels: {app: shards}}
  template:
    metadata: {labels: {app: shards}}
    spec:
      containers: [{name: main, image: "example.com/shard:1"}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: local-path, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: pg, namespace: apps}
spec: {instances: 2, storage: {size: 1Gi, storageClass: local-path}}
---
# As `kubectl apply` left it, from a file in an API version that Kubernetes 1.34 removes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: replica-limit
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"admissionregistration.k8s.io/v1beta1","kind":"ValidatingAdmissionPolicy"}'
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]
  validations: [{expression: object.spec.replicas <= 50}]
