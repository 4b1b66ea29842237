{{- if and (include "envoyRuns" .) (not .Values.preflight.enabled) }}
{{- $listeners := list (dict "name" "health" "port" 9878) (dict "name" "metrics" "port" 9964) }}
{{- $bootstrap := dict "connectTimeout" (printf "%vs" .Values.envoy.connectTimeoutSeconds) "listeners" $listeners }}
[[- if .Since 19 ]]
{{- $_ := set $bootstrap "limits" (dict "connections" 50000) }}
[[- end ]]
apiVersion: v1
kind: ConfigMap
metadata: {name: cilium-envoy-config, namespace: {{ .Release.Namespace }}}
data:
  bootstrap-config.json: |
    {{ toJson $bootstrap }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium-envoy
  namespace: {{ .Release.Namespace }}
  labels: {k8s-app: cilium-envoy, app.kubernetes.io/part-of: cilium}
spec:
  selector:
    matchLabels: {k8s-app: cilium-envoy}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 2}
  template:
    metadata:
      labels: {k8s-app: cilium-envoy, app.kubernetes.io/part-of: cilium}
      {{- if .Values.envoy.rollOutPods }}
      annotations:
        cilium.io/cilium-envoy-configmap-checksum: {{ toJson $bootstrap | sha256sum | quote }}
      {{- end }}
    spec:
      {{- include "podBasics" . | nindent 6 }}
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: cilium-envoy
          image: {{ include "image" .Values.envoy.image }}
          volumeMounts: [{name: config, mountPath: /var/run/cilium/envoy}]
      volumes: [{name: config, configMap: {name: cilium-envoy-config}}]
{{- end }}
