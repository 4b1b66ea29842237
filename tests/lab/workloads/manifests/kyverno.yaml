{{ template "namespace" "kyverno" }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: kyverno-admission-controller, namespace: kyverno, labels: {lab.hop/stand-in: "true"}}
spec:
  replicas: {{ or .Replicas 1 }}
  selector: {matchLabels: {app: kyverno-admission-controller}}
  template:
    metadata: {labels: {app: kyverno-admission-controller}}
    spec:
      containers: [{name: kyverno, image: "reg.kyverno.io/kyverno/kyverno:v{{ or .Version "1.18.0" }}"}]
      {{ template "prefer" .Node }}
---
apiVersion: v1
kind: Service
metadata: {name: kyverno-svc, namespace: kyverno, labels: {lab.hop/stand-in: "true"}}
spec: {selector: {app: kyverno-admission-controller}, ports: [{name: https, port: 443, targetPort: 9443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: kyverno-resource-validating-webhook-cfg}
webhooks:
- name: validate.kyverno.svc-fail
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  admissionReviewVersions: [v1]
  clientConfig: {service: {namespace: kyverno, name: kyverno-svc, path: /validate/fail}}
  namespaceSelector:
    matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kyverno]}]
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE]}]
