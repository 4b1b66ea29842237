name: hop-yaml
description: Talos and Kubernetes hops from a YAML program. It needs the plugin installed (`make install`).
runtime: yaml

config:
  talosVersion: {type: string}
  kubeVersion: {type: string}

resources:
  talos:
    type: hop:TalosVersion
    properties:
      targetVersion: ${talosVersion}
      rollout:
        order: workersFirst
  kubernetes:
    type: hop:KubernetesVersion
    properties:
      targetVersion: ${kubeVersion}
      # Kubernetes waits for Talos, and its preview is judged against the Talos version above.
      planned:
        talos: ${talos.targetVersion}

outputs:
  talosVersion: ${talos.currentVersion}
  kubeVersion: ${kubernetes.currentVersion}
