metadata:
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "10257"
