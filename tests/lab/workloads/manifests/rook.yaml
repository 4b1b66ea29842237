{{ template "namespace" "rook-ceph" }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: rook-ceph-operator, namespace: rook-ceph, labels: {lab.hop/stand-in: "true"}}
spec:
  selector: {matchLabels: {app: rook-ceph-operator}}
  template:
    metadata: {labels: {app: rook-ceph-operator}}
    spec:
      containers: [{name: rook-ceph-operator, image: "rook/ceph:v{{ or .Version "1.20.0" }}"}]
---
{{- range $id, $node := .Nodes }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: rook-ceph-osd-{{ $id }}, namespace: rook-ceph, labels: {lab.hop/stand-in: "true"}}
spec:
  selector: {matchLabels: {app: rook-ceph-osd, ceph-osd-id: "{{ $id }}"}}
  template:
    metadata: {labels: {app: rook-ceph-osd, ceph-osd-id: "{{ $id }}"}}
    spec:
      nodeSelector: {kubernetes.io/hostname: {{ $node }}}
      containers: [{name: osd, image: "quay.io/ceph/ceph:v19.2.3"}]
---
{{- end }}
{{- if .Nodes }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: rook-ceph-osd, namespace: rook-ceph}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: rook-ceph-osd}}}
---
{{- end }}
apiVersion: ceph.rook.io/v1
kind: CephCluster
metadata: {name: rook-ceph, namespace: rook-ceph}
spec: {dataDirHostPath: /var/lib/rook}
