name: PROJECT
description: Upgrades a running Talos cluster with hop. The versions are in each stack's config.
runtime: yaml

resources:
  cluster:
    type: hop:Cluster
    properties:
      useStackConfig: true

outputs:
  clusterId: ${cluster.clusterId}
  talosVersion: ${cluster.talosVersion}
  kubeVersion: ${cluster.kubeVersion}
  kubeEmulatedVersion: ${cluster.kubeEmulatedVersion}
  ciliumVersion: ${cluster.ciliumVersion}
  addonVersions: ${cluster.addonVersions}
