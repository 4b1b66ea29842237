{{- $app := .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  settings.yaml: {{ toYaml .Values.settings | quote }}
[[- if .Before 2 ]]
  legacy-mode: {{ .Values.legacyMode | quote }}
[[- end ]]
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-token
stringData:
  token: {{ .Values.token | quote }}
---
apiVersion: apps/v1
[[- if eq .Name "longhorn" ]]
{{- $app = "longhorn-manager" }}
kind: DaemonSet
metadata:
  name: longhorn-manager
spec:
[[- else ]]
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
[[- end ]]
  selector:
    matchLabels: {app: {{ $app }}, tier: {{ .Values.tier }}}
  template:
    metadata:
      labels: {app: {{ $app }}, tier: {{ .Values.tier }}}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      containers:
        - name: manager
          image: {{ .Values.image }}
          volumeMounts: [{name: settings, mountPath: /etc/addon}]
      volumes: [{name: settings, configMap: {name: {{ .Release.Name }}-settings}}]
