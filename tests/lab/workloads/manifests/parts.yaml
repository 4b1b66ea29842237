{{- define "namespace" -}}
{apiVersion: v1, kind: Namespace, metadata: {name: {{ . }}}}
---
{{- end }}

{{- define "prefer" -}}
{{- if . -}}
affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [{{ . }}]}]}
{{- end -}}
{{- end }}

{{- define "local-path" -}}
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local-path}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
---
{{- end }}
