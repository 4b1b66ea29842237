# What `hop check`, `hop status` and `hop history` read. It grants no Secret and no write.
# docs/command.md says how to bind it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hop-reader
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [hop-status, extension-apiserver-authentication], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hop-lock], verbs: [get]}
  - {apiGroups: [""], resources: [nodes, pods, services], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [list]}
  # The add-ons that the built-in gates read.
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [list]}
  - {apiGroups: [ceph.rook.io], resources: [cephclusters], verbs: [list]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list]}
  - {apiGroups: [longhorn.io], resources: [replicas, volumes], verbs: [list]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [list]}
