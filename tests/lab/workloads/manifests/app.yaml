{{ $namespace := or .Namespace "default" -}}
{{ template "namespace" $namespace }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Name }}, namespace: {{ $namespace }}, labels: {lab.hop/stand-in: "true"}}
spec:
  replicas: {{ or .Replicas 1 }}
  selector: {matchLabels: {app: {{ .Name }}}}
  template:
    metadata: {labels: {app: {{ .Name }}}}
    spec:
      containers: [{name: main, image: "example.com/{{ .Name }}:1"}]
      {{ template "prefer" .Node }}
      {{- with .Claim }}
      volumes: [{name: data, persistentVolumeClaim: {claimName: {{ . }}}}]
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Name }}, namespace: {{ $namespace }}, labels: {lab.hop/stand-in: "true"}}
spec: {selector: {app: {{ .Name }}}, ports: [{name: http, port: 80}]}
{{- if .MinAvailable }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ .Name }}, namespace: {{ $namespace }}}
spec: {minAvailable: {{ .MinAvailable }}, selector: {matchLabels: {app: {{ .Name }}}}}
{{- end }}
