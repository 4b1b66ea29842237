{{- if and .Values.hubble.ui.enabled (not .Values.hubble.relay.enabled) }}
{{- fail "hubble.ui.enabled needs hubble.relay.enabled" }}
{{- end }}
[[- if .Since 18 ]]
{{- if .Values.enableCiliumEndpointSlice }}
{{- fail "enableCiliumEndpointSlice is gone: set ciliumEndpointSlice.enabled" }}
{{- end }}
[[- end ]]
