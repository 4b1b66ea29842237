config:
  talosVersion: v1.12.12
  kubeVersion: v1.35.12
  addons:
    - {chart: portal, version: 1.0.0, repository: "${CHARTS}", dependsOn: [identity]}
    - {chart: identity, version: 1.0.0, repository: "${CHARTS}"}
