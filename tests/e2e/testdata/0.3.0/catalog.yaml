format: 1
components:
  talos:
    releases:
      1.13:
        knownBad:
          1.13.12: {reason: the overlay says so, fix: 1.13.13, source: made up for this test}
upstream:
  read: 2027-01-04
  feeds:
    kubernetes: 2027-01-04
  newest:
    kubernetes: [1.35.40]
  known:
    kubernetes:
      - {version: 1.35.40, since: 2027-01-04T02:00:00Z}
