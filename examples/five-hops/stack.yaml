config:
  talosVersion: v1.14.9
  kubeVersion: v1.32.8
  addons:
    - {chart: longhorn, version: 1.10.1, namespace: longhorn-system, repository: "${CHARTS}"}
  # Nodes, etcd, kube-system, Longhorn, Argo CD and the database operator are gates without any setting.
  checks:
    - name: route
      http: {url: "${SITE}"}
    - name: policy
      command: [kubectl, run, smoke-test, --image=example.com/app:1, --dry-run=server]
    - name: fresh-pods
      network: {within: 10s}
    - name: volumes
      object: {apiVersion: longhorn.io/v1beta2, kind: Volume, expression: object.status.robustness == 'healthy'}
