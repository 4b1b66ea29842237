config:
  talosVersion: v1.11.0
  kubeVersion: v1.34.0
  # What `hop drift` compares every node with.
  machineConfigPatches:
    - "machine: {sysctls: {fs.inotify.max_user_instances: '8192'}}"
  rollout:
    # A lone instance can never be evicted. Deleting it stops it cleanly, and it comes back with its node.
    deleteBehind: [db/*-primary]
    # The last worker to reboot would otherwise be left empty.
    rebalance: true
