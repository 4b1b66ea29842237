apiVersion: v1
data:
  component: talos
  currentVersion: v1.13.11
  format: "1"
  hop.talos: '{"phase":"Completed","from":"v1.13.5","to":"v1.13.11","message":"done","started":"2026-12-25T08:56:03Z","backup":"/srv/cluster/backups/20261225T085603Z-talos-v1.13.11","baseline":["workload/Deployment
    kube-system/cilium-operator/redundant","workload/Deployment kube-system/cilium-operator/whole"]}'
  message: done
  phase: Completed
  targetVersion: v1.13.11
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hop
  name: hop-status
  namespace: kube-system
