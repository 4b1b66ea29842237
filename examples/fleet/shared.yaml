# yaml-language-server: $schema=../../schema/hop.schema.json
# Paths start at the folder of each hop.yaml.
catalogFile: ../catalog.yaml
backupDir: ~/hop-backups
backupKeep: 10
notify:
  - {fromEnv: HOP_NOTIFY}
rollout:
  window: {schedule: "0 2 * * *", duration: 3h, timeZone: Europe/Berlin}
  retry: manual
