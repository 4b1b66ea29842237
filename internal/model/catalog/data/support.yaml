# How long each minor is supported, and where its release notes are. The dates and the counts of supported minors are
# from endoflife.date, a secondary source, as of 2026-08-22. Talos's count is from its support matrix, for community support.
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
  cilium:
    releaseNotes: "https://github.com/cilium/cilium/releases/tag/v{version}"
    supportedMinors: 3
  longhorn:
    releaseNotes: "https://github.com/longhorn/longhorn/releases/tag/v{version}"
    releases:
      1.7: {endOfLife: 2025-09-04}
      1.8: {endOfLife: 2026-07-22}
      1.9: {endOfLife: 2026-11-27}
      1.10: {endOfLife: 2027-03-25}
      1.11: {endOfLife: 2027-07-29}
      1.12: {endOfLife: 2027-12-02}
  calico:
    releaseNotes: "https://github.com/projectcalico/calico/releases/tag/v{version}"
    supportedMinors: 2
  cert-manager:
    releaseNotes: "https://github.com/cert-manager/cert-manager/releases/tag/v{version}"
    supportedMinors: 2
  rook:
    releaseNotes: "https://github.com/rook/rook/releases/tag/v{version}"
  kyverno: {supportedMinors: 3}
  argo-cd: {supportedMinors: 3}
  flux: {supportedMinors: 3}
