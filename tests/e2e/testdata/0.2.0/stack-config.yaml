encryptionsalt: v1:sW97RQxi6no=:v1:oxPpmWB9keDQlF9O:dw4NBdVKTqYUkhWO5DTtBkh/njKv2Q==
config:
    cluster-upgrade:addons:
        - chart: widgets
          namespace: widgets
          repository: /srv/cluster/charts
          version: 1.2.0
    cluster-upgrade:checks:
        - name: dns
          object:
            apiVersion: apps/v1
            expression: object.status.readyReplicas >= 1
            kind: Deployment
            name: coredns
            namespace: kube-system
    cluster-upgrade:ciliumRepository: /srv/cluster/charts
    cluster-upgrade:ciliumValues:
        cgroup:
            autoMount:
                enabled: false
            hostRoot: /sys/fs/cgroup
        cluster:
            name:
                secure: v1:EzOenfMtGLAJWOEi:/G8IwPX4XYwLW3BTwtAL+7UyzNl2gzUt15DdHuA=
        ipam:
            mode: kubernetes
        securityContext:
            capabilities:
                ciliumAgent:
                    - CHOWN
                    - KILL
                    - NET_ADMIN
                    - NET_RAW
                    - IPC_LOCK
                    - SYS_ADMIN
                    - SYS_RESOURCE
                    - DAC_OVERRIDE
                    - FOWNER
                    - SETGID
                    - SETUID
                cleanCiliumState:
                    - NET_ADMIN
                    - SYS_ADMIN
                    - SYS_RESOURCE
    cluster-upgrade:ciliumVersion: 1.19.6
    cluster-upgrade:hooks:
        - at: finally
          command:
            - "true"
    cluster-upgrade:kubeTrial: true
    cluster-upgrade:kubeVersion: v1.36.5
    cluster-upgrade:machineConfigPatches:
        - |
          machine: {nodeLabels: {rack: a}}
    cluster-upgrade:rollout:
        confirmRollback: true
        pauseAfter:
            - canary
        reboot: powerCycle
        retry: manual
        soak: 1s
        window:
            duration: 48h
            schedule: 0 0 * * *
            timeZone: Europe/Berlin
    cluster-upgrade:talosInstallVersion: v1.13.5
    cluster-upgrade:talosVersion: v1.13.11
    cluster-upgrade:waivers:
        - check: dns
          component: kubernetes
          guard: addon-window
          reason: made up for this test
          subject: cilium
          target: v1.36.5
    hop:backupDir: /srv/cluster/backups
    hop:backupKeep: 5
    hop:catalogFile: /srv/cluster/catalog.yaml
    hop:clusterId: 00000000-0000-4000-8000-000000000000
