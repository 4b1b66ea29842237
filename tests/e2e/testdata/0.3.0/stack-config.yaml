encryptionsalt: v1:fBJakfyhjv0=:v1:frlh2LwXSVcWqlRk:WQrXC1r4icctwTT1NA8z8JZ1dD2ctA==
config:
    cluster-upgrade:addons:
        - chart: widgets
          namespace: widgets
          repository: /srv/cluster/charts
          version: 1.2.0
    cluster-upgrade:ciliumRepository: /srv/cluster/charts
    cluster-upgrade:ciliumValues:
        cgroup:
            autoMount:
                enabled: false
            hostRoot: /sys/fs/cgroup
        cluster:
            name:
                secure: v1:+0wjz11zE2+kqCP2:1YKHRomUZ3hDUJzSTGv1KA0BzUROR98txqwPhYg=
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
    cluster-upgrade:kubeVersion: v1.35.9
    cluster-upgrade:machineConfigPatches:
        - machine:
            nodeLabels:
                rack: a
    cluster-upgrade:rollout:
        deleteBehind:
            - db/*
        rebalance: true
        retry: manual
    cluster-upgrade:talosInstallVersion: v1.13.5
    cluster-upgrade:talosVersion: v1.13.11
    hop:backupDir: /srv/cluster/backups
    hop:catalogFile: /srv/cluster/catalog.yaml
    hop:clusterId: 00000000-0000-4000-8000-000000000000
