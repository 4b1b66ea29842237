# A range is what upstream tested: outside it means untested, not broken. minKubernetes is a hard limit.
# A release without `newest` has no known patch. The images under `detect` were checked against upstream's
# manifests only for CloudNativePG, Rook, Argo CD and Cilium.
format: 1
components:
  cilium:
    title: Cilium
    source: cilium/cilium, Documentation/network/kubernetes/compatibility.rst; minKubernetes from each Chart.yaml; patches from endoflife.date
    critical: true
    oneMinorAtATime: true
    newestPatchFirst: true
    chart: cilium
    detect: {image: cilium/cilium, workload: cilium}
    releases:
      1.15: {newest: 1.15.19, kubernetes: 1.26-1.29, minKubernetes: 1.16, source: the range is not verified}
      1.16: {newest: 1.16.19, kubernetes: 1.27-1.30, minKubernetes: 1.21, source: the range is not verified}
      1.17: {newest: 1.17.18, kubernetes: 1.29-1.32, minKubernetes: 1.21, source: the range is not verified}
      1.18:
        newest: 1.18.18
        kubernetes: 1.30-1.33
        minKubernetes: 1.21
        knownBad:
          1.18.8:
            reason: on Talos, its agent crashes with kube-proxy replacement and the transparent DNS proxy
            fix: 1.18.10
            source: cilium/cilium#45208, a user report; 1.18.10 is the oldest later patch reported to work
      1.19:
        source: the range from 1.19.3's documentation
        newest: 1.19.12
        kubernetes: 1.32-1.35
        minKubernetes: 1.21
      1.20:
        source: the range is from user reports, several of which agree
        newest: 1.20.6
        kubernetes: 1.33-1.36
        minKubernetes: 1.21
        knownBad:
          1.20.2:
            reason: endpoints lose their policy when the agent restarts
            fix: 1.20.3
            source: cilium/cilium#49019, a user report
        notes:
          nodeport-policy:
            text: >-
              With kube-proxy replacement, and socket load balancing off or limited to the host namespace, traffic from
              a pod to a NodePort is now balanced at the client.
            next: Network policies must let such clients reach the backend pods directly.
            source: cilium/cilium 1.20, Documentation/operations/upgrade-current.inc

  longhorn:
    title: Longhorn
    source: longhorn/website, best-practices.md of each patch
    critical: true
    gated: true
    oneMinorAtATime: true
    noWayBack: patch
    chart: longhorn
    detect: {image: longhornio/longhorn-manager}
    releases:
      1.7:
        newest: 1.7.3
        kubernetes: 1.26-1.28
        minKubernetes: 1.21
        since:
          1.7.1: {kubernetes: 1.27-1.30} # upstream's list leaves out 1.29
          1.7.3: {kubernetes: 1.30-1.32}
      1.8:
        newest: 1.8.2
        kubernetes: 1.29-1.31
        minKubernetes: 1.25
        since:
          1.8.1: {kubernetes: 1.30-1.32}
          1.8.2: {kubernetes: 1.31-1.33}
      1.9:
        newest: 1.9.2
        kubernetes: 1.30-1.33
        minKubernetes: 1.25
        since:
          1.9.2: {kubernetes: 1.31-1.33}
        knownBad:
          1.9.0: {reason: its recurring jobs fail, fix: 1.9.1, source: "longhorn/longhorn#11016, and the release's important notes"}
      1.10:
        newest: 1.10.2
        kubernetes: 1.30-1.33
        minKubernetes: 1.25
        knownBad:
          1.10.0:
            reason: longhorn-manager can crash again and again, and then starts no share manager
            fix: 1.10.2
            source: longhorn/longhorn#11939, and the release's important notes
          1.10.1:
            reason: longhorn-manager can crash, and the migration of a block volume can hang
            fix: 1.10.2
            source: longhorn/longhorn#12233 and longhorn/longhorn#12311, and the release's important notes
      1.11:
        newest: 1.11.3
        kubernetes: 1.32-1.35
        minKubernetes: 1.25
        since:
          1.11.3: {kubernetes: 1.34-1.36, minKubernetes: 1.34}
        knownBad:
          1.11.0:
            reason: its instance managers leak memory until their nodes run out
            fix: 1.11.1
            source: longhorn/longhorn#12573
      1.12:
        source: longhorn/website#1403 for the minimum; the patch 1.12.2 is not verified, and its notes are said to give 1.25
        newest: 1.12.2
        kubernetes: 1.33-1.36
        minKubernetes: 1.25
        since:
          1.12.1: {kubernetes: 1.34-1.36, minKubernetes: 1.34}
      1.13:
        source: longhorn/website#1403, and the documentation as it stood before the release; the patch 1.13.1 is not verified
        newest: 1.13.1
        kubernetes: 1.34-1.36
        minKubernetes: 1.34

  rook:
    title: Rook
    source: rook/rook, prerequisites.md at each minor's newest patch
    critical: true
    gated: true
    oneMinorAtATime: true # not verified
    chart: rook-ceph
    detect: {image: rook/ceph, workload: operator}
    operands: {selector: rook_cluster, versionLabel: rook-version}
    releases:
      1.15: {kubernetes: 1.26-1.31}
      1.16: {kubernetes: 1.27-1.32}
      1.17: {kubernetes: 1.28-1.33}
      1.18: {kubernetes: 1.29-1.34}
      1.19: {kubernetes: 1.30-1.35}
      1.20:
        source: rook/rook, Documentation/Upgrade/rook-upgrade.md
        kubernetes: 1.31-1.36
        upgradeFrom: 1.19.5
        notes:
          csi-drivers:
            block: true
            text: >-
              Rook 1.20 leaves the CSI drivers to a new chart, ceph-csi-drivers. Until that is installed, no volume is
              provisioned or attached.
            next: >-
              Prepare its values by Rook's upgrade guide. Install it as soon as the new operator runs, while hop's gates
              wait for the drivers' pods, and before you upgrade rook-ceph-cluster.
            source: rook/rook, Documentation/Upgrade/rook-upgrade.md, and a user report
      1.21:
        source: rook/rook#18331
        kubernetes: 1.32-1.37
        notes:
          msgr2:
            text: Rook 1.21 requires Ceph's msgr2 protocol by default, which the kernel's clients speak from Linux 5.11 on.
            next: Check the kernel of every client. If one is older, set requireMsgr2 to false before you upgrade rook-ceph-cluster.
            source: Rook 1.21's upgrade guide; rook/rook#18090
          chart-tags:
            text: From Rook 1.21 on, the tags of its OCI charts have no v in front.
            next: Write such a tag as 1.21.0.
            source: Rook 1.21's upgrade guide

  rook-ceph-cluster:
    title: Rook's Ceph cluster
    source: rook/rook, Documentation/Upgrade/ceph-upgrade.md
    gated: true
    noWayBack: patch # the chart sets Ceph's image
    chart: rook-ceph-cluster

  calico:
    title: Calico
    source: docs.tigera.io, the system requirements of each minor
    critical: true
    chart: tigera-operator
    detect: {image: calico/node}
    releases:
      3.28: {kubernetes: 1.27-1.30}
      3.29: {kubernetes: 1.29-1.32}
      3.30: {kubernetes: 1.31-1.35}
      3.31: {kubernetes: 1.32-1.35}
      3.32: {kubernetes: 1.34-1.36}

  kyverno:
    title: Kyverno
    source: endoflife.date/kyverno, a secondary source
    chart: kyverno
    chartNumberedApart: true
    detect: {image: kyverno/kyverno}
    releases:
      1.13: {kubernetes: 1.28-1.31}
      1.14: {kubernetes: 1.29-1.32}
      1.15: {kubernetes: 1.30-1.33}
      1.16: {kubernetes: 1.31-1.34}
      1.17: {kubernetes: 1.32-1.35}
      1.18: {kubernetes: 1.33-1.35}
      1.19: {kubernetes: 1.33-1.35}

  cloudnative-pg:
    title: CloudNativePG
    source: cloudnative-pg/cloudnative-pg, supported_releases.md
    gated: true
    chart: cloudnative-pg
    chartNumberedApart: true
    detect: {image: cloudnative-pg/cloudnative-pg}
    releases:
      1.24: {kubernetes: 1.28-1.31}
      1.25: {kubernetes: 1.29-1.32}
      1.26: {kubernetes: 1.30-1.33}
      1.27: {kubernetes: 1.31-1.33}
      1.28: {kubernetes: 1.32-1.35}
      1.29: {kubernetes: 1.33-1.35}
      1.30: {kubernetes: 1.34-1.36}

  cert-manager:
    title: cert-manager
    source: cert-manager/website, releases/README.md and installation/upgrade.md
    oneMinorAtATime: true
    chart: cert-manager
    detect: {image: jetstack/cert-manager-controller}
    releases:
      1.15: {kubernetes: 1.25-1.32}
      1.16: {kubernetes: 1.25-1.32}
      1.17: {kubernetes: 1.29-1.33}
      1.18: {kubernetes: 1.29-1.33}
      1.19: {kubernetes: 1.31-1.35}
      1.20: {kubernetes: 1.32-1.35}
      1.21: {kubernetes: 1.33-1.36}

  argo-cd:
    title: Argo CD
    source: argoproj/argo-cd, tested-kubernetes-versions.md
    gated: true
    chart: argo-cd
    chartNumberedApart: true
    detect: {image: argoproj/argocd, workload: application-controller}
    releases:
      2.13: {kubernetes: 1.27-1.30}
      2.14: {kubernetes: 1.28-1.31}
      3.0: {kubernetes: 1.29-1.32}
      3.1: {kubernetes: 1.31-1.34}
      3.2: {kubernetes: 1.31-1.34}
      3.3: {kubernetes: 1.32-1.35}
      3.4: {kubernetes: 1.32-1.35}
      3.5: {kubernetes: 1.33-1.36}

  flux:
    title: Flux
    source: fluxcd.io, the announcement of each release
    gated: true
    chart: flux2
    chartNumberedApart: true
    # Each controller's image has a version of its own.
    detect: {image: fluxcd/kustomize-controller, versionLabel: app.kubernetes.io/version}
    releases:
      2.4: {kubernetes: 1.29-1.31}
      2.5: {kubernetes: 1.30-1.32}
      2.6: {kubernetes: 1.31-1.33}
      2.7: {kubernetes: 1.32-1.34}
      2.8: {kubernetes: 1.33-1.35}
      2.9: {kubernetes: 1.34-1.36}

  envoy-gateway:
    title: Envoy Gateway
    source: envoyproxy/gateway, matrix.md
    chart: gateway-helm
    detect: {image: envoyproxy/gateway}
    releases:
      1.2: {kubernetes: 1.28-1.31}
      1.3: {kubernetes: 1.29-1.32}
      1.4: {kubernetes: 1.30-1.33}
      1.5: {kubernetes: 1.30-1.33}
      1.6: {kubernetes: 1.30-1.33}
      1.7: {kubernetes: 1.32-1.35}
      1.8: {kubernetes: 1.32-1.35}
      1.9: {kubernetes: 1.33-1.36}
