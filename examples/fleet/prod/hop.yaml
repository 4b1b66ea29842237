# yaml-language-server: $schema=../../../schema/hop.schema.json
include: ../shared.yaml
clusterId: # `hop init` fills this in
talosconfig: {fromEnv: TALOSCONFIG_PROD}
follows: {project: ../dev, for: 48h}
heartbeat: {fromEnv: HOP_HEARTBEAT}

talosVersion: v1.13.14 # The night raises the patch. Only a person raises the minor.
kubeVersion: v1.36.8
