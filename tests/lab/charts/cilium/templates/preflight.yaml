{{- if .Values.preflight.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cilium-pre-flight-check, namespace: {{ .Release.Namespace }}}
spec:
  selector:
    matchLabels: {k8s-app: cilium-pre-flight-check}
  template:
    metadata:
      labels: {k8s-app: cilium-pre-flight-check}
    spec:
      {{- include "podBasics" . | nindent 6 }}
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {k8s-app: cilium}}}
      containers:
        - name: cilium-pre-flight-check
          image: {{ include "image" .Values.preflight.image }}
{{- if .Values.preflight.validateCNPs }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cilium-pre-flight-check, namespace: {{ .Release.Namespace }}}
spec:
  selector:
    matchLabels: {k8s-app: cilium-pre-flight-check-deployment}
  template:
    metadata:
      labels: {k8s-app: cilium-pre-flight-check-deployment}
    spec:
      {{- include "podBasics" . | nindent 6 }}
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: cnp-validator
          image: {{ include "image" .Values.preflight.image }}
          env:
            {{- include "endpoint" . | nindent 12 }}
{{- end }}
{{- end }}
