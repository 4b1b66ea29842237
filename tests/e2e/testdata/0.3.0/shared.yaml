catalogFile: catalog.yaml
rollout:
  retry: manual
  window: {schedule: "0 0 * * *", duration: 48h}
