apiVersion: v1
data:
  component: kubernetes
  currentVersion: v1.35.9
  format: "1"
  history: '{"format":1,"hops":[{"component":"talos","from":"v1.13.5","to":"v1.13.9","result":"completed","started":"2027-01-04T09:59:37Z","summary":"2
    nodes, one at a time","runs":[{"operator":"ops@laptop","commit":"b3a73d7d","hopVersion":"0.3.0","started":"2027-01-04T09:59:37Z","seconds":5,"result":"completed","backup":"20270104T095937Z-talos-v1.13.9"}],"runCount":1,"seconds":5,"gates":["etcd","nodes","workloads"]}]}'
  hop.kubernetes: '{"phase":"Completed","from":"v1.35.2","to":"v1.35.9","requesters":["laptop:/srv/cluster/hop.yaml/kubernetes"],"message":"done","started":"2027-01-04T09:59:47Z","backup":"/srv/cluster/.hop/backups/20270104T095948Z-kubernetes-v1.35.9","summary":"2
    nodes, kubelets in place","runs":[{"operator":"ops@laptop","hopVersion":"0.3.0","started":"2027-01-04T09:59:47Z","seconds":4,"result":"completed","backup":"20270104T095948Z-kubernetes-v1.35.9"}],"runCount":1,"seconds":4,"gates":["etcd","nodes","workloads"]}'
  hop.talos: '{"phase":"Completed","from":"v1.13.9","to":"v1.13.11","requesters":["cluster-upgrade/stored-stack/talos"],"message":"done","started":"2027-01-04T09:59:42Z","backup":"/srv/cluster/backups/20270104T095943Z-talos-v1.13.11","summary":"2
    nodes, one at a time","runs":[{"operator":"ops@laptop","commit":"b3a73d7d","hopVersion":"0.3.0","started":"2027-01-04T09:59:42Z","seconds":5,"result":"completed","backup":"20270104T095943Z-talos-v1.13.11"}],"runCount":1,"seconds":5,"gates":["etcd","nodes","workloads"]}'
  message: done
  phase: Completed
  requester: laptop:/srv/cluster/hop.yaml/kubernetes
  targetVersion: v1.35.9
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: hop
  name: hop-status
  namespace: kube-system
