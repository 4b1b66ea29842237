{{ $namespace := or .Namespace "default" -}}
{{ template "namespace" $namespace }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Name }}, namespace: {{ $namespace }}, annotations: {lab.hop/nodes: "{{ join .Nodes }}"}}
spec: {storageClassName: longhorn, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
