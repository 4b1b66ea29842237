{{- define "image" -}}
{{ .override | default (printf "%s:%s" .repository .tag) | quote }}
{{- end }}

{{- /* "true" when the defaults of the given minor apply, which upgradeCompatibility can hold back. */ -}}
{{- define "defaultsOf" -}}
{{- $first := (index . 0).Values.upgradeCompatibility | default "[[ .Version.Major ]].[[ .Version.Minor ]]" -}}
{{- if semverCompare (printf ">=%s" (index . 1)) $first }}true{{ end -}}
{{- end }}

{{- define "envoyRuns" -}}
{{- if kindIs "invalid" .Values.envoy.enabled }}{{ include "defaultsOf" (list . "1.16") }}
{{- else if .Values.envoy.enabled }}true{{ end -}}
{{- end }}

{{- define "podBasics" -}}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
hostNetwork: true
{{- end }}

{{- define "endpoint" -}}
- {name: K8S_NAMESPACE, value: {{ .Release.Namespace | quote }}}
{{- if .Values.k8sServiceHost }}
- {name: KUBERNETES_SERVICE_HOST, value: {{ .Values.k8sServiceHost | quote }}}
- {name: KUBERNETES_SERVICE_PORT, value: {{ .Values.k8sServicePort | quote }}}
{{- end }}
{{- end }}
