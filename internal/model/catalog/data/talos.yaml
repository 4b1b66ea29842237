# Talos's own client library has no row for releases newer than itself, so the table is kept here.
format: 1
components:
  talos:
    title: Talos
    source: siderolabs/talos, pkg/machinery/compatibility and pkg/machinery/constants/constants.go at each tag
    oneMinorAtATime: true
    releases:
      1.8:
        newest: 1.8.4
        kubernetes: 1.26-1.31
        hosts: 1.5-1.9
        etcdMinors: 3.5-3.6
        etcdImage: "gcr.io/etcd-development/etcd:v"
        etcd: 3.5.16
        since:
          1.8.4: {etcd: 3.5.17}
      1.9:
        newest: 1.9.6
        kubernetes: 1.27-1.32
        hosts: 1.8-1.10
        etcdMinors: 3.5-3.6
        etcdImage: "gcr.io/etcd-development/etcd:v"
        etcd: 3.5.17
        since:
          1.9.3: {etcd: 3.5.18}
          1.9.5: {etcd: 3.5.19}
          1.9.6: {etcd: 3.5.21}
      1.10:
        newest: 1.10.9
        kubernetes: 1.28-1.33
        hosts: 1.8-1.11
        etcdMinors: 3.5-3.6
        etcdImage: "gcr.io/etcd-development/etcd:v"
        etcd: 3.5.21
        since:
          1.10.9: {etcd: 3.5.26}
      1.11:
        newest: 1.11.6
        kubernetes: 1.29-1.34
        hosts: 1.9-1.12
        etcdMinors: 3.5-3.6
        etcdImage: "gcr.io/etcd-development/etcd:v"
        etcd: 3.6.4
        since:
          1.11.3: {etcd: 3.6.5}
      1.12:
        source: tags up to v1.12.11; the release notes of v1.12.12
        newest: 1.12.12
        kubernetes: 1.30-1.35
        hosts: 1.10-1.13
        etcdMinors: 3.5-3.6
        etcdImage: "registry.k8s.io/etcd:v"
        etcd: 3.6.7
        since:
          1.12.5: {etcd: 3.6.8}
          1.12.7: {etcd: 3.6.9}
          1.12.8: {etcd: 3.6.11}
          1.12.12: {etcd: 3.6.14}
        notes:
          config-contract:
            text: Configs generated for Talos 1.12 carry grubUseUKICmdline, which Talos 1.11 rejects.
            next: Generate configs for the oldest Talos that any node runs.
            source: siderolabs/talos v1.12.6, pkg/machinery/config/contract.go
      1.13:
        source: tags up to v1.13.9; the release notes of v1.13.10; later patches by the releases of siderolabs/extensions
        newest: 1.13.14
        kubernetes: 1.31-1.36
        hosts: 1.11-1.14
        etcdMinors: 3.5-3.6
        etcdImage: "registry.k8s.io/etcd:v"
        etcd: 3.6.9
        since:
          1.13.1: {etcd: 3.6.11}
          1.13.4: {etcd: 3.6.12}
        etcdGuessedFrom: 1.13.11
        knownBad:
          1.13.2:
            reason: it adds fields to the scheduler's profiles on which a scheduler before Kubernetes 1.36 exits
            kubernetes: 1.31-1.35
            config: {at: [cluster.scheduler.config.profiles.plugins]}
            fix: 1.13.4
            source: siderolabs/talos#13350
          1.13.3:
            reason: with a whole number in the scheduler's config, it starts no control plane pod
            config: {at: [cluster.scheduler.config], holdsInteger: true}
            fix: 1.13.4
            source: siderolabs/talos#13445
          1.13.8:
            reason: its iscsi-tools cannot read a node's iSCSI records, so Longhorn attaches no volume, and going back does not help
            extension: iscsi-tools
            fix: 1.13.9
            source: siderolabs/extensions#1182
        notes:
          manifest-pruning:
            text: From Talos 1.13, talosctl upgrade-k8s deletes the objects of manifests that have left the machine config.
            next: Pass it --manifests-no-prune after handing an inline manifest over to Helm or Flux.
            source: siderolabs/talos v1.13.9, pkg/cluster/kubernetes/talos_managed.go
      1.14:
        source: tag v1.14.0-rc.1; the release notes of v1.14.1, v1.14.4 and v1.14.7; later patches by the releases of siderolabs/extensions
        newest: 1.14.9
        kubernetes: 1.32-1.37
        hosts: 1.12-1.15
        etcdMinors: 3.6-3.7
        etcdImage: "registry.k8s.io/etcd:"
        etcd: 3.7.1
        since:
          # The notes of 1.14.2, 1.14.5 and 1.14.6 were not read, so each change may have come a patch or two earlier.
          1.14.3: {etcd: 3.7.2, etcdImage: "registry.k8s.io/etcd:v"}
          1.14.7: {etcd: 3.7.4}
        etcdGuessedFrom: 1.14.8
        knownBad:
          1.14.0: &route-loop
            reason: it recreates network routes in a loop
            fix: 1.14.2
            source: user reports, not verified upstream
          1.14.1: *route-loop
        notes:
          etcd-metrics:
            text: etcd's metrics, health and JSON endpoints move from port 2379 to 2383.
            next: Point whatever scrapes etcd at the new port.
            source: &notes-1-14 siderolabs/talos v1.14.0-rc.1, hack/release.toml
          tls-1.3:
            text: etcd and the API server accept only TLS 1.3.
            next: Check old clients, and any proxy that ends TLS in front of the API.
            source: *notes-1-14
          workload-isolation:
            with: longhorn
            text: Configs generated for Talos 1.14 turn on workload isolation, which breaks Longhorn's iSCSI.
            next: This hop leaves it off. Keep it off when you regenerate configs.
            source: user reports, not verified upstream
          multipath:
            extension: multipath-tools
            block: true
            text: >-
              From Talos 1.14, multipathd does not start until the host has /etc/multipath.conf. An ExtensionServiceConfig
              no longer supplies that file.
            next: >-
              Write the file as an EtcFileConfig document, which Talos 1.13 does not take. Apply it to each node as soon
              as that runs 1.14, while hop waits for the node.
            source: siderolabs/extensions#1220; not run
      1.15:
        source: >-
          pkg/machinery/compatibility/talos115 before the release; v1.15.0 by the release of siderolabs/extensions.
          Its etcd is not verified, and is taken to be that of v1.14.7.
        newest: 1.15.0
        kubernetes: 1.33-1.38
        hosts: 1.13-1.16
        etcdMinors: 3.6-3.7
        etcdImage: "registry.k8s.io/etcd:v"
        etcd: 3.7.4
        etcdGuessedFrom: 1.15.0
        notes:
          nvidia-lts:
            extension: nonfree-kmod-nvidia-lts
            block: true
            text: Talos 1.15 has no proprietary NVIDIA LTS driver. The Image Factory puts the open one in its place, under the same schematic.
            next: Check that the open driver supports your GPUs.
            source: siderolabs/extensions, the release notes of v1.15.0
          ipvs:
            config:
              at: [cluster.proxy.mode, cluster.proxy.extraArgs.proxy-mode, KubeProxyConfig.mode, KubeProxyConfig.config.mode]
              is: ipvs
            block: true
            text: Talos 1.15 has IPVS as kernel modules that it does not load by default, and kube-proxy is set to IPVS.
            next: Have the machine config load ip_vs and the module of your scheduler, such as ip_vs_rr, or move kube-proxy to nftables.
            source: siderolabs/talos, hack/release.toml before the release; not verified for v1.15.0
etcd:
  3.6:
    source: etcd.io, Upgrade etcd from v3.5 to v3.6; etcd-io/etcd v3.6.12, server/etcdmain/config.go
    from: 3.5.26
    # The guide has asked for this one since July 2026, for its check of the v2 store. No Talos has it, so it cannot block.
    advised: 3.5.32
    removedFlags: [enable-v2, experimental-enable-v2v3, proxy*]
  3.7:
    source: etcd.io, Upgrade etcd from v3.6 to v3.7; etcd-io/etcd v3.7.1, server/embed/config.go
    from: 3.6.11
    removedFlags: [discovery, discovery-proxy, experimental-*]

# siderolabs/image-factory, internal/profile/profile.go.
renamedExtensions:
  amdgpu-firmware: amdgpu
  gasket: gasket-driver
  i915-ucode: i915
  nonfree-kmod-nvidia: nonfree-kmod-nvidia-lts
  nvidia-container-toolkit: nvidia-container-toolkit-lts
  nvidia-fabricmanager: nvidia-fabric-manager-lts
  nvidia-open-gpu-kernel-modules: nvidia-open-gpu-kernel-modules-lts
  talos-vmtoolsd: vmtoolsd-guest-agent
  usb-modem: usb-modem-drivers
  v4l-uvc: v4l-uvc-drivers
  xe-guest-utilities: xen-guest-agent
