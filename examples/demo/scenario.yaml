talos: v1.13.5
kubernetes: v1.35.9
cilium: {version: 1.19.8}
controlPlanes: 1
workers: 2
