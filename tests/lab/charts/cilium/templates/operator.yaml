{{- if .Values.operator.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cilium-operator
  namespace: {{ .Release.Namespace }}
  labels: {io.cilium/app: operator, app.kubernetes.io/part-of: cilium}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {io.cilium/app: operator, name: cilium-operator}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: {{ if eq (int .Values.operator.replicas) 1 }}100%{{ else }}50%{{ end }}}
  template:
    metadata:
      labels: {io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium}
      {{- if .Values.operator.rollOutPods }}
      annotations:
        cilium.io/cilium-configmap-checksum: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
      {{- end }}
    spec:
      {{- include "podBasics" . | nindent 6 }}
      tolerations:
[[- if .Since 18 ]]
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node.kubernetes.io/not-ready, operator: Exists}
[[- else ]]
        - {operator: Exists}
[[- end ]]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {io.cilium/app: operator}}}
      containers:
        - name: cilium-operator
          {{- $image := .Values.operator.image }}
          image: {{ include "image" (merge (dict "repository" (print $image.repository "-generic")) $image) }}
          env:
            {{- include "endpoint" . | nindent 12 }}
          volumeMounts: [{name: config, mountPath: /tmp/cilium/config-map}]
      volumes: [{name: config, configMap: {name: cilium-config}}]
{{- end }}
