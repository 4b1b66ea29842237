apiVersion: v1
data:
  component: kubernetes
  currentVersion: v1.36.5
  format: "1"
  hop.kubernetes: '{"phase":"Completed","from":"v1.35.2","to":"v1.36.5","message":"done","started":"2026-12-29T20:12:23Z","backup":"/srv/cluster/backups/20261229T201223Z-kubernetes-v1.36.5","trial":"v1.35.2"}'
  hop.talos: '{"phase":"Completed","from":"v1.13.5","to":"v1.13.11","message":"done","started":"2026-12-29T20:12:10Z","backup":"/srv/cluster/backups/20261229T201210Z-talos-v1.13.11"}'
  message: done
  phase: Completed
  targetVersion: v1.36.5
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hop
  name: hop-status
  namespace: kube-system
