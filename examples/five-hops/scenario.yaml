talos: v1.14.9
kubernetes: v1.32.8
controlPlanes: 3
workers: 4
manifests: [addons.yaml, apps.yaml]
# Flags that have been there for years. Kubernetes 1.35 drops the first, and 1.37 the second.
configPatches:
  - "{apiVersion: v1alpha1, kind: KubeletConfig, extraArgs: {pod-infra-container-image: 'registry.k8s.io/pause:3.10'}}"
nodes:
  cp-1: &control-plane
    configPatches:
      - "{apiVersion: v1alpha1, kind: KubeControllerManagerConfig, extraArgs: {concurrent-service-syncs: '2'}}"
  cp-2: *control-plane
  cp-3: *control-plane
