talos: v1.12.12
kubernetes: v1.35.12
# Without workers, the control planes take the pods.
controlPlanes: 3
defaults: {extensions: [iscsi-tools]}
workloads:
  - {kind: App, name: console, replicas: 3, minAvailable: 2}
schematics:
  - "customization: {systemExtensions: {officialExtensions: [siderolabs/iscsi-tools, siderolabs/nfsd]}}"
