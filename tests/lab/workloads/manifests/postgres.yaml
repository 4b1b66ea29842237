{{ $namespace := or .Namespace "db" -}}
{{ template "namespace" "cnpg-system" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cnpg-controller-manager
  namespace: cnpg-system
  labels: {app.kubernetes.io/name: cloudnative-pg, lab.hop/stand-in: "true"}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: cloudnative-pg}}
  template:
    metadata: {labels: {app.kubernetes.io/name: cloudnative-pg}}
    spec:
      containers: [{name: manager, image: "ghcr.io/cloudnative-pg/cloudnative-pg:{{ or .Version "1.30.0" }}"}]
---
{{ template "namespace" $namespace }}
{{ if eq .StorageClass "local-path" }}{{ template "local-path" }}{{ end }}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: {{ or .Name "pg" }}, namespace: {{ $namespace }}, annotations: {lab.hop/nodes: "{{ join .Nodes }}"}}
spec:
  instances: {{ or .Instances (len .Nodes) 1 }}
  enablePDB: {{ not .NoBudget }}
  storage: {size: 1Gi, storageClass: "{{ .StorageClass }}"}
