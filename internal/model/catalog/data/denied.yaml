# The flags that Talos keeps for itself. It takes a config that has one in extraArgs, and then cannot start the
# component with it. `since` is the first Talos minor that does so, where older ones allow the flag.
#
# Source: siderolabs/talos at v1.13.9 and v1.14.0-rc.1, each MergeDenied in internal/app/machined/pkg/controllers/k8s
# and the deny list in internal/app/machined/pkg/system/services/etcd.go.
deniedFlags:
  etcd:
    auto-tls: {}
    cert-file: {}
    cipher-suites: {since: 1.14, why: "Talos has etcd speak only TLS 1.3, and etcd then exits on a list of ciphers"}
    client-cert-auth: {}
    data-dir: {}
    experimental-compact-hash-check-enabled: {}
    experimental-initial-corrupt-check: {}
    experimental-watch-progress-notify-interval: {}
    feature-gates: {since: 1.14}
    key-file: {}
    listen-client-http-urls: {since: 1.14}
    listen-client-urls: {}
    listen-peer-urls: {}
    name: {}
    peer-auto-tls: {}
    peer-cert-file: {}
    peer-client-cert-auth: {}
    peer-key-file: {}
    peer-trusted-ca-file: {}
    tls-min-version: {since: 1.14}
    trusted-ca-file: {}
    watch-progress-notify-interval: {since: 1.14}
  kube-apiserver:
    authorization-config: {}
    client-ca-file: {}
    encryption-provider-config: {}
    etcd-cafile: {}
    etcd-certfile: {}
    etcd-keyfile: {}
    etcd-servers: {}
    kubelet-client-certificate: {}
    kubelet-client-key: {}
    proxy-client-cert-file: {}
    proxy-client-key-file: {}
    requestheader-client-ca-file: {}
    service-account-key-file: {}
    service-account-signing-key-file: {}
    tls-cert-file: {}
    tls-min-version: {since: 1.14}
    tls-private-key-file: {}
  kube-controller-manager:
    authentication-kubeconfig: {}
    authorization-kubeconfig: {}
    cluster-signing-cert-file: {}
    cluster-signing-key-file: {}
    root-ca-file: {}
    service-account-private-key-file: {}
  kube-proxy:
    kubeconfig: {}
  kube-scheduler:
    authentication-kubeconfig: {}
    authorization-kubeconfig: {}
    config: {}
    kubeconfig: {}
  kubelet:
    bootstrap-kubeconfig: {}
    cert-dir: {}
    config: {}
    container-runtime: {}
    container-runtime-endpoint: {}
    kubeconfig: {}

# With a flag that begins like one of these, Talos changes the component's other flags. So hop cannot rehearse it.
#
# Source: siderolabs/talos at v1.13.9, handleKubeAPIServerAuthorizationFlags.
rewritingFlags:
  kube-apiserver: [authorization-mode, authorization-webhook-]
