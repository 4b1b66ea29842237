{{ $replicas := or .Replicas 3 -}}
{{ template "namespace" "vault" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: vault, namespace: vault, labels: {app.kubernetes.io/name: vault, lab.hop/stand-in: "true"}}
spec:
  replicas: {{ $replicas }}
  serviceName: vault-internal
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app.kubernetes.io/name: vault, component: server}}
  template:
    metadata: {labels: {app.kubernetes.io/name: vault, component: server}}
    spec:
      containers: [{name: vault, image: "hashicorp/vault:1.20.4"}]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {component: server}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: vault, namespace: vault}
spec:
  maxUnavailable: {{ if lt $replicas 3 }}0{{ else }}1{{ end }}
  selector: {matchLabels: {app.kubernetes.io/name: vault, component: server}}
