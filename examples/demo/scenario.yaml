talos: v1.13.5
kubernetes: v1.35.12
cilium: {version: 1.19.12}
controlPlanes: 1
workers: 2
