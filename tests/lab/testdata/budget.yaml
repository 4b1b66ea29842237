apiVersion: apps/v1
kind: Deployment
metadata: {name: database, namespace: default}
spec:
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      containers:
        - {name: database, image: example.com/database:1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: database, namespace: default}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: database}
