config:
  talosVersion: v1.13.5
  rollout: {order: workersFirst}
  checks:
    - {name: shop, http: {url: "${SHOP}"}}
    - {name: blog, http: {url: "${BLOG}"}}
  hooks:
    # On real VMs this would be: virsh snapshot-create-as "$HOP_NODE"
    - at: beforeNode
      command: [sh, -c, 'echo "$HOP_NODE" >> "$HOP_BACKUP_DIR/vm-snapshots.txt"']
