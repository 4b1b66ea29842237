# How long each minor is supported, and where its release notes are. The dates and the counts of supported minors are
# from endoflife.date, a secondary source, but for Kubernetes from 1.34 on, which is from kubernetes.io/releases.
# Talos's count is from its support matrix, for community support.
format: 1
components:
  talos:
    releaseNotes: "https://github.com/siderolabs/talos/releases/tag/v{version}"
    supportedMinors: 1
  kubernetes:
    releaseNotes: "https://github.com/kubernetes/kubernetes/blob/master/CHANGELOG/CHANGELOG-{minor}.md"
    releases:
      1.26: {endOfLife: 2024-02-28}
      1.27: {endOfLife: 2024-06-28}
      1.28: {endOfLife: 2024-10-28}
      1.29: {endOfLife: 2025-02-28}
      1.30: {endOfLife: 2025-07-15}
      1.31: {endOfLife: 2025-11-11}
      1.32: {endOfLife: 2026-02-28}
      1.33: {endOfLife: 2026-06-28}
      1.34: {endOfLife: 2026-10-27}
      1.35: {endOfLife: 2027-02-28}
      1.36: {endOfLife: 2027-06-28}
      1.37: {endOfLife: 2027-10-28}
      1.38: {endOfLife: 2028-02-28}
  cilium:
    releaseNotes: "https://github.com/cilium/cilium/releases/tag/v{version}"
    supportedMinors: 3
    releases:
      1.15: {endOfLife: 2025-07-29}
      1.16: {endOfLife: 2026-02-03}
      1.17: {endOfLife: 2026-07-29}
  longhorn:
    releaseNotes: "https://github.com/longhorn/longhorn/releases/tag/v{version}"
    releases:
      1.7: {endOfLife: 2025-09-04}
      1.8: {endOfLife: 2026-07-22}
      1.9: {endOfLife: 2026-11-27}
      1.10: {endOfLife: 2027-03-25}
      1.11: {endOfLife: 2027-07-29}
      1.12: {endOfLife: 2027-08-14}
      1.13: {endOfLife: 2027-11-29}
  calico:
    releaseNotes: "https://github.com/projectcalico/calico/releases/tag/v{version}"
    supportedMinors: 2
  cert-manager:
    releaseNotes: "https://github.com/cert-manager/cert-manager/releases/tag/v{version}"
    supportedMinors: 2
  rook:
    releaseNotes: "https://github.com/rook/rook/releases/tag/v{version}"
  kyverno: {supportedMinors: 3}
  argo-cd:
    supportedMinors: 3
    releases:
      3.0: {endOfLife: 2026-02-02}
      3.1: {endOfLife: 2026-05-05}
      3.2: {endOfLife: 2026-08-04}
      3.3: {endOfLife: 2026-11-04}
  flux: {supportedMinors: 3}
