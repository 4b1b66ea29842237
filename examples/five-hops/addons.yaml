# Stand-ins for the add-ons, each at the version that the story starts with.
{apiVersion: v1, kind: Namespace, metadata: {name: longhorn-system}}
---
# The story's Helm release takes this over.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: longhorn-manager
  namespace: longhorn-system
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: longhorn, meta.helm.sh/release-namespace: longhorn-system}
spec:
  selector: {matchLabels: {app: longhorn-manager, tier: control}}
  template:
    metadata: {labels: {app: longhorn-manager, tier: control}}
    spec:
      containers: [{name: manager, image: "longhornio/longhorn-manager:v1.10.1"}]
---
apiVersion: longhorn.io/v1beta2
kind: Setting
metadata: {name: node-drain-policy, namespace: longhorn-system}
value: block-if-contains-last-replica
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: longhorn}
provisioner: driver.longhorn.io
parameters: {numberOfReplicas: "3"}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local-path}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
---
{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: argocd-application-controller, namespace: argocd}
spec:
  serviceName: argocd-application-controller
  selector: {matchLabels: {app.kubernetes.io/name: argocd-application-controller}}
  template:
    metadata: {labels: {app.kubernetes.io/name: argocd-application-controller}}
    spec:
      containers: [{name: main, image: "quay.io/argoproj/argocd:v3.0.6"}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: apps, namespace: argocd}
spec: {project: default}
---
{apiVersion: v1, kind: Namespace, metadata: {name: cnpg-system}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cnpg-controller-manager, namespace: cnpg-system}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: cloudnative-pg}}
  template:
    metadata: {labels: {app.kubernetes.io/name: cloudnative-pg}}
    spec:
      containers: [{name: main, image: "ghcr.io/cloudnative-pg/cloudnative-pg:1.25.1"}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: kyverno}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kyverno-admission-controller, namespace: kyverno}
spec:
  selector: {matchLabels: {app: kyverno-admission-controller}}
  template:
    metadata: {labels: {app: kyverno-admission-controller}}
    spec:
      containers: [{name: main, image: "reg.kyverno.io/kyverno/kyverno:v1.14.1"}]
---
apiVersion: v1
kind: Service
metadata: {name: kyverno-svc, namespace: kyverno}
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
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
