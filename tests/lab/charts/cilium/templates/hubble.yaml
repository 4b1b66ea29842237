{{- /* Pre-flight mode does not hold these back: given the user's values, it collides with the live release. */}}
{{- range $part := list "relay" "ui" }}
{{- $settings := get $.Values.hubble $part }}
{{- if and $.Values.hubble.enabled $settings.enabled }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubble-{{ $part }}
  namespace: {{ $.Release.Namespace }}
  labels: {k8s-app: hubble-{{ $part }}, app.kubernetes.io/part-of: cilium}
spec:
  replicas: 1
  selector:
    matchLabels: {k8s-app: hubble-{{ $part }}}
  strategy:
    rollingUpdate: {maxUnavailable: 1}
  template:
    metadata:
      labels: {k8s-app: hubble-{{ $part }}, app.kubernetes.io/part-of: cilium}
    spec:
      containers:
        - name: hubble-{{ $part }}
          image: {{ include "image" $settings.image }}
          ports: [{name: serve, containerPort: 4245}]
---
apiVersion: v1
kind: Service
metadata: {name: hubble-{{ $part }}, namespace: {{ $.Release.Namespace }}}
spec:
  selector: {k8s-app: hubble-{{ $part }}}
  ports: [{port: 80, targetPort: serve}]
{{- end }}
{{- end }}
