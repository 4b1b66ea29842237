{{- if .Values.migrate }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: before-hook-creation}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {task: migrate}
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: {{ .Values.image | quote }}}]
{{- end }}
