{{ $namespace := or .Namespace "default" -}}
{{ template "namespace" $namespace }}
{{ template "local-path" }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Name }}
  namespace: {{ $namespace }}
  {{- with .Node }}
  annotations: {volume.kubernetes.io/selected-node: {{ . }}}
  {{- end }}
spec: {storageClassName: local-path, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
