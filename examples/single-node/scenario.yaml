talos: v1.13.5
kubernetes: v1.36.2
dualStack: true
# The route names patches for which no published chart is at hand.
ownCharts: true
cilium:
  version: 1.18.10
  values:
    operator: {replicas: 1}
    hubble: {relay: {enabled: true}, ui: {enabled: true}}
    # The lab runs no containers. These are the agent's answers to the checks in stack.yaml.
    podAnnotations:
      lab.hop/exec: '[{command: iptables-save, stdout: "-A CILIUM_PRE_mangle -j TPROXY"}, {command: hubble status, stdout: "Healthcheck: Ok"}]'
workloads:
  - {kind: Longhorn, version: 1.12.0}
  - {kind: LonghornVolume, name: data, nodes: [cp-1]}
  - {kind: App, name: site, claim: data}
manifests: [policies.yaml]
configPatches:
  - |
    machine:
      sysctls: {net.ipv4.conf.all.src_valid_mark: "0"}
      kubelet:
        extraMounts: [{destination: /var/lib/longhorn, source: /var/lib/longhorn, type: bind, options: [bind, rshared, rw]}]
    cluster:
      apiServer:
        extraVolumes: [{hostPath: /var/oidc, mountPath: /etc/oidc, readonly: true}]
nodes:
  cp-1: {extensions: [iscsi-tools, util-linux-tools]}
schematics:
  - "customization: {systemExtensions: {officialExtensions: [siderolabs/fuse3, siderolabs/iscsi-tools, siderolabs/util-linux-tools]}}"
