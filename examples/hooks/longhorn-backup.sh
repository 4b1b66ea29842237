#!/bin/sh
# A beforeHop hook: has Longhorn back every volume up to its backup target, and waits for that.
set -eu
name=hop-$(date +%s)
kubectl create -f - <<END
apiVersion: longhorn.io/v1beta2
kind: SystemBackup
metadata: {name: $name, namespace: longhorn-system}
spec: {volumeBackupPolicy: always}
END
kubectl -n longhorn-system wait "systembackup/$name" --for=jsonpath='{.status.state}'=Ready --timeout=2h
