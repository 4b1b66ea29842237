replicas: 1
[[- if eq .Name "longhorn" ]]
image: longhornio/longhorn-manager:v[[ .Version ]]
[[- else ]]
image: registry.example/[[ .Name ]]:v[[ .Version ]]
[[- end ]]
# tier is part of the selector, which cannot change.
tier: control
# settings are mounted as a file, and nothing restarts the pods when they change.
settings: {}
token: ""
# migrate runs a Job before each upgrade.
migrate: false
podAnnotations: {}
[[- if .Before 2 ]]
legacyMode: false
[[- end ]]
