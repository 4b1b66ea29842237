{{- if and .Values.agent (not .Values.preflight.enabled) }}
{{- $v := .Values }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: cilium-config
  namespace: {{ .Release.Namespace }}
data:
  debug: {{ $v.debug.enabled | quote }}
  cluster-name: {{ $v.cluster.name | quote }}
  cluster-id: {{ $v.cluster.id | quote }}
  identity-allocation-mode: crd
  ipam: {{ $v.ipam.mode | quote }}
  {{- if eq $v.ipam.mode "cluster-pool" }}
  cluster-pool-ipv4-cidr: {{ join " " $v.ipam.operator.clusterPoolIPv4PodCIDRList | quote }}
  {{- end }}
  routing-mode: {{ $v.routingMode | default "tunnel" | quote }}
  tunnel-protocol: {{ $v.tunnelProtocol | default "vxlan" | quote }}
  {{- with $v.ipv4NativeRoutingCIDR }}
  ipv4-native-routing-cidr: {{ quote . }}
  {{- end }}
  enable-ipv4: {{ $v.ipv4.enabled | quote }}
  enable-ipv6: {{ $v.ipv6.enabled | quote }}
  enable-ipv4-masquerade: {{ $v.enableIPv4Masquerade | quote }}
  {{- if not (kindIs "invalid" $v.bpf.masquerade) }}
  enable-bpf-masquerade: {{ $v.bpf.masquerade | quote }}
  {{- end }}
  {{- if not (kindIs "invalid" $v.bpf.hostLegacyRouting) }}
  enable-host-legacy-routing: {{ $v.bpf.hostLegacyRouting | quote }}
  {{- end }}
  kube-proxy-replacement: {{ $v.kubeProxyReplacement | quote }}
  bpf-lb-sock: {{ $v.socketLB.enabled | quote }}
  cgroup-root: {{ $v.cgroup.hostRoot | quote }}
  enable-hubble: {{ $v.hubble.enabled | quote }}
  external-envoy-proxy: {{ include "envoyRuns" . | default "false" | quote }}
  enable-l2-neigh-discovery: {{ $v.l2NeighDiscovery.enabled | quote }}
  mesh-auth-enabled: {{ $v.authentication.enabled | quote }}
  node-port-bind-protection: {{ $v.nodePort.bindProtection | quote }}
  {{- if $v.gatewayAPI.enabled }}
  enable-gateway-api: "true"
  {{- end }}
  {{- if $v.encryption.enabled }}
  enable-{{ $v.encryption.type }}: "true"
  {{- end }}
[[- if .Before 18 ]]
  {{- if $v.hostPort.enabled }}
  enable-host-port: "true"
  {{- end }}
[[- else ]]
  policy-default-local-cluster: "[[ .Since 19 ]]"
[[- end ]]
[[- if .Before 19 ]]
  {{- if $v.nodePort.enabled }}
  enable-node-port: "true"
  {{- end }}
  enable-svc-source-range-check: {{ $v.svcSourceRangeCheck | quote }}
[[- else ]]
  policy-deny-response: none
  {{- if $v.encryption.strictMode.egress.enabled }}
  enable-encryption-strict-mode-egress: "true"
  {{- end }}
[[- end ]]
[[- if .Before 20 ]]
  {{- if $v.encryption.strictMode.enabled }}
  enable-encryption-strict-mode: "true"
  {{- end }}
[[- else ]]
  {{- if or $v.envoy.xdsMode (include "defaultsOf" (list . "1.20")) }}
  envoy-xds-mode: {{ $v.envoy.xdsMode | default "ads" | quote }}
  {{- end }}
[[- end ]]
  {{- range $key, $value := $v.extraConfig }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
{{- end }}
