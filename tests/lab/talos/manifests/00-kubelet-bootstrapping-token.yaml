apiVersion: v1
kind: Secret
metadata: {name: "bootstrap-token-{{.TokenID}}", namespace: kube-system}
type: bootstrap.kubernetes.io/token
stringData:
  token-id: "{{.TokenID}}"
  token-secret: "{{.TokenSecret}}"
  usage-bootstrap-authentication: "true"
  auth-extra-groups: system:bootstrappers:nodes
