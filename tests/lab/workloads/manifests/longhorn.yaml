{{ template "namespace" "longhorn-system" }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: longhorn-manager, namespace: longhorn-system, labels: {app: longhorn-manager, lab.hop/stand-in: "true"}}
spec:
  selector: {matchLabels: {app: longhorn-manager}}
  template:
    metadata: {labels: {app: longhorn-manager}}
    spec:
      containers: [{name: longhorn-manager, image: "longhornio/longhorn-manager:v{{ or .Version "1.12.0" }}"}]
---
apiVersion: longhorn.io/v1beta2
kind: Setting
metadata: {name: node-drain-policy, namespace: longhorn-system}
value: {{ or .DrainPolicy "block-if-contains-last-replica" }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: longhorn}
provisioner: driver.longhorn.io
parameters: {numberOfReplicas: "3"}
