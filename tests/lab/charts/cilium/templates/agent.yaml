{{- if and .Values.agent (not .Values.preflight.enabled) }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: cilium, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cilium}
rules:
  - {apiGroups: [""], resources: [pods, nodes, services], verbs: [get, list, watch]}
  - apiGroups: [cilium.io]
    resources:
[[- if .Before 19 ]]
      - ciliumbgppeeringpolicies
[[- end ]]
      - ciliumnetworkpolicies
      - ciliumclusterwidenetworkpolicies
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cilium}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cilium}
subjects: [{kind: ServiceAccount, name: cilium, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium
  namespace: {{ .Release.Namespace }}
  labels: {k8s-app: cilium, app.kubernetes.io/part-of: cilium}
spec:
  selector:
    matchLabels: {k8s-app: cilium}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 2}
  template:
    metadata:
      labels: {k8s-app: cilium, app.kubernetes.io/part-of: cilium}
      annotations:
        {{- if .Values.rollOutCiliumPods }}
        cilium.io/cilium-configmap-checksum: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "podBasics" . | nindent 6 }}
      tolerations: [{operator: Exists}]
      serviceAccountName: cilium
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
      securityContext: {appArmorProfile: {type: Unconfined}}
      {{- end }}
      initContainers:
        # Like the real one, it reads cilium-config through the API, so no volume shows that the agent depends on it.
        - name: config
          image: {{ include "image" .Values.image }}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
        - name: clean-cilium-state
          image: {{ include "image" .Values.image }}
          securityContext:
            capabilities: {add: {{ toJson .Values.securityContext.capabilities.cleanCiliumState }}}
      containers:
        - name: cilium-agent
          image: {{ include "image" .Values.image }}
          env:
            {{- include "endpoint" . | nindent 12 }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
[[- if .Since 19 ]]
          ports: [{name: health, containerPort: 9879}]
[[- end ]]
          readinessProbe:
            httpGet: {path: /healthz, port: [[ if .Since 19 ]]health[[ else ]]9879[[ end ]]}
          resources: {{ toJson .Values.resources }}
          securityContext:
            capabilities: {add: {{ toJson .Values.securityContext.capabilities.ciliumAgent }}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
{{- end }}
