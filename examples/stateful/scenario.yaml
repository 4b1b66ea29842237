talos: v1.13.5
kubernetes: v1.36.2
controlPlanes: 3
workers: 4
defaults: {extensions: [iscsi-tools, qemu-guest-agent], platform: nocloud}
workloads:
  - {kind: Longhorn}
  - {kind: LonghornVolume, name: media, nodes: [worker-1, worker-2, worker-3]}
  - {kind: LonghornVolume, name: files, nodes: [worker-1, worker-2]}
  # No pod mounts it, so it is detached and reports no robustness.
  - {kind: LonghornVolume, name: archive, nodes: [worker-1, worker-3]}
  - {kind: App, name: media, claim: media, node: worker-1}
  - {kind: App, name: files, claim: files, node: worker-1}
  - {kind: Postgres, nodes: [worker-1, worker-2], storageClass: longhorn}
  - {kind: Vault}
  - {kind: App, namespace: tunnels, name: shop, replicas: 2}
  # Both replicas start on one node.
  - {kind: App, namespace: tunnels, name: blog, replicas: 2, node: worker-3}
