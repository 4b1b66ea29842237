upgradeCompatibility: null
agent: true
rollOutCiliumPods: false
image: {repository: quay.io/cilium/cilium, tag: "v[[ .Version ]]", override: null}
imagePullSecrets: []
podAnnotations: {}
nodeSelector: {kubernetes.io/os: linux}
extraConfig: {}
extraEnv: []
resources: {}
debug: {enabled: false}
cluster: {name: default, id: 0}
k8sServiceHost: ""
k8sServicePort: ""
kubeProxyReplacement: "false"
routingMode: ""
tunnelProtocol: ""
ipv4NativeRoutingCIDR: ""
ipv4: {enabled: true}
ipv6: {enabled: false}
enableIPv4Masquerade: true
ipam:
  mode: cluster-pool
  operator:
    clusterPoolIPv4PodCIDRList: [10.0.0.0/8]
bpf: {masquerade: null, hostLegacyRouting: null}
socketLB: {enabled: false}
gatewayAPI: {enabled: false}
l2NeighDiscovery: {enabled: [[ .Before 18 ]]}
authentication: {enabled: [[ .Before 19 ]]}
cgroup:
  autoMount: {enabled: true}
  hostRoot: /run/cilium/cgroupv2
securityContext:
  capabilities:
    ciliumAgent: [CHOWN, KILL, NET_ADMIN, NET_RAW, SYS_MODULE, SYS_ADMIN[[ if .Since 19 ]], SYSLOG[[ end ]] ]
    cleanCiliumState: [NET_ADMIN, SYS_MODULE, SYS_ADMIN]
encryption:
  enabled: false
  type: ipsec
  strictMode:
[[- if .Before 20 ]]
    enabled: false
    cidr: ""
[[- end ]]
[[- if .Since 19 ]]
    egress: {enabled: false, cidr: ""}
[[- end ]]
[[- if .Before 18 ]]
hostPort: {enabled: false}
enableCiliumEndpointSlice: false
[[- end ]]
nodePort:
  bindProtection: true
[[- if .Before 19 ]]
  enabled: false
svcSourceRangeCheck: true
[[- end ]]
tls:
  ca: {cert: "", key: ""}
operator:
  enabled: true
  replicas: 2
  rollOutPods: false
  image: {repository: quay.io/cilium/operator, tag: "v[[ .Version ]]", override: null}
envoy:
  enabled: null
  rollOutPods: false
  connectTimeoutSeconds: 2
  image: {repository: quay.io/cilium/cilium-envoy, tag: "v1.[[ .Version.Minor ]]0.[[ .Version.Patch ]]", override: null}
[[- if .Since 20 ]]
  xdsMode: null
[[- end ]]
hubble:
  enabled: true
  relay:
    enabled: false
    image: {repository: quay.io/cilium/hubble-relay, tag: "v[[ .Version ]]", override: null}
  ui:
    enabled: false
    image: {repository: quay.io/cilium/hubble-ui, tag: v0.13.0, override: null}
preflight:
  enabled: false
  validateCNPs: true
  image: {repository: quay.io/cilium/cilium, tag: "v[[ .Version ]]", override: null}
