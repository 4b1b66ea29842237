{{- $names := list }}
{{- if and .Values.hubble.enabled .Values.agent }}{{ $names = append $names "hubble-server-certs" }}{{ end }}
{{- if and .Values.hubble.enabled .Values.hubble.relay.enabled }}{{ $names = append $names "hubble-relay-client-certs" }}{{ end }}
{{- if $names }}
{{- /* The authority is the user's, else the live one, else new. Elliptic keys are far quicker to make than RSA. */}}
{{- $ca := dict }}
{{- $live := (lookup "v1" "Secret" .Release.Namespace "cilium-ca").data }}
{{- if .Values.tls.ca.cert }}
{{- $ca = buildCustomCert .Values.tls.ca.cert .Values.tls.ca.key }}
{{- else if $live }}
{{- $ca = buildCustomCert (get $live "ca.crt") (get $live "ca.key") }}
{{- else }}
{{- $ca = genCAWithKey "Lab CA" 1095 (genPrivateKey "ecdsa") }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: cilium-ca
  namespace: {{ .Release.Namespace }}
[[- if .Since 19 ]]
  labels: {cilium.io/helm-template-non-idempotent: "true"}
[[- end ]]
data:
  ca.crt: {{ b64enc $ca.Cert }}
  ca.key: {{ b64enc $ca.Key }}
{{- range $name := $names }}
{{- $data := dict }}
[[- if .Since 18 ]]
{{- $data = (lookup "v1" "Secret" $.Release.Namespace $name).data }}
[[- end ]]
{{- if not $data }}
{{- $leaf := genSignedCertWithKey $name nil (list $name) 365 $ca (genPrivateKey "ecdsa") }}
{{- $data = dict "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
[[- if .Since 19 ]]
  labels: {cilium.io/helm-template-non-idempotent: "true"}
[[- end ]]
data:
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ get $data "tls.crt" }}
  tls.key: {{ get $data "tls.key" }}
{{- end }}
{{- end }}
