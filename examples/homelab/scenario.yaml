talos: v1.11.0
kubernetes: v1.34.0
controlPlanes: 3
workers: 4
workloads:
  - {kind: Flux, version: 2.9.0}
  - {kind: MetricsServer}
  # Each database is one instance on a local volume, behind a budget that allows no disruption.
  - {kind: Postgres, name: photos, version: 1.30.0, nodes: [worker-2], storageClass: local-path}
  - {kind: Postgres, name: wiki, version: 1.30.0, nodes: [worker-3], storageClass: local-path}
  - {kind: App, name: dashboard, replicas: 14}
  - {kind: Kyverno, version: 1.18.0, node: worker-1}
manifests: [corefile.yaml]
configPatches:
  - "machine: {sysctls: {fs.inotify.max_user_instances: '8192'}}"
