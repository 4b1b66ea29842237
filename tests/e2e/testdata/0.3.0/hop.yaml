# yaml-language-server: $schema=https://raw.githubusercontent.com/hop-cluster/hop/main/schema/hop.schema.json
# Edit a version, read `hop preview`, and run `hop up`.
clusterId: 00000000-0000-4000-8000-000000000000
talosVersion: v1.13.11
kubeVersion: v1.35.9
ciliumVersion: 1.19.6
ciliumValuesFiles:
  - cilium-values.yaml
ciliumRepository: /srv/cluster/charts
include: shared.yaml
