config:
  talosInstallVersion: v1.13.5
  talosVersion: v1.13.5
  kubeVersion: v1.36.2
  ciliumVersion: 1.18.10
  # The node lacks fuse3. The next Talos hop adds it.
  talosSchematic: |
    customization:
      systemExtensions:
        officialExtensions: [siderolabs/fuse3, siderolabs/iscsi-tools, siderolabs/util-linux-tools]
  checks:
    - name: src-valid-mark
      nodeFile: {path: /proc/sys/net/ipv4/conf/all/src_valid_mark, equals: "0"}
    - name: dns-under-policy
      podExec: {namespace: default, selector: app=login, command: [nslookup, id.example.com]}
    - name: oidc-login
      podExec: {namespace: default, selector: app=login, command: [oidc-login], contains: logged in}
    - name: hubble
      podExec: {namespace: kube-system, selector: k8s-app=cilium, container: cilium-agent, command: [hubble, status], contains: Ok}
    - name: tproxy
      podExec: {namespace: kube-system, selector: k8s-app=cilium, container: cilium-agent, command: [iptables-save], contains: TPROXY}
  hooks:
    - at: beforeHop
      command: [sh, -c, 'pulumi stack export --file "$HOP_BACKUP_DIR/stack.json"']
  waivers:
    - {guard: addon-window, component: kubernetes, target: v1.37.4, subject: cilium, check: dns-under-policy, reason: No Cilium lists 1.37 yet; the checks exercise it.}
    - {guard: addon-window, component: kubernetes, target: v1.37.4, subject: longhorn, reason: No Longhorn lists 1.37 yet; its gate watches the volumes.}
