format: 1
components:
  talos:
    releases:
      1.13:
        knownBad:
          1.13.12: {reason: the overlay says so, fix: 1.13.13, source: made up for this test}
upstream:
  read: 2026-12-29
  newest:
    kubernetes: [1.36.5]
  withdrawn:
    talos: [1.13.14]
