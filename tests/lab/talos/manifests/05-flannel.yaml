apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-flannel
  namespace: kube-system
  labels: {k8s-app: flannel, tier: node}
spec:
  selector:
    matchLabels: {k8s-app: flannel, tier: node}
  template:
    metadata:
      labels: {k8s-app: flannel, tier: node}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations:
        - {operator: Exists, effect: NoSchedule}
        - {operator: Exists, effect: NoExecute}
      containers:
        - name: kube-flannel
          image: ghcr.io/siderolabs/flannel:v0.27.4
