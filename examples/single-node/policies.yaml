# Cilium's operator would define these kinds.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ciliumnetworkpolicies.cilium.io}
spec:
  group: cilium.io
  scope: Namespaced
  names: {kind: CiliumNetworkPolicy, plural: ciliumnetworkpolicies}
  versions:
    - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ciliumloadbalancerippools.cilium.io}
spec:
  group: cilium.io
  scope: Cluster
  names: {kind: CiliumLoadBalancerIPPool, plural: ciliumloadbalancerippools}
  versions:
    - {name: v2, served: true, storage: true, schema: &any {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    - {name: v2alpha1, served: true, storage: false, schema: *any}
---
apiVersion: cilium.io/v2alpha1
kind: CiliumLoadBalancerIPPool
metadata: {name: public}
spec: {blocks: [{cidr: 192.0.2.8/29}]}
---
# From Cilium 1.19, "**." matches more names than it did.
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata: {name: login, namespace: default}
spec:
  endpointSelector: {matchLabels: {app: login}}
  egress:
    - toPorts: [{ports: [{port: "53"}], rules: {dns: [{matchPattern: "*"}]}}]
    - toFQDNs: [{matchPattern: "**.example.com"}]
---
# A pod under that policy, for the checks to run in.
apiVersion: apps/v1
kind: Deployment
metadata: {name: login, namespace: default}
spec:
  selector: {matchLabels: {app: login}}
  template:
    metadata:
      labels: {app: login}
      annotations:
        lab.hop/exec: '[{command: nslookup, stdout: "Address: 192.0.2.1"}, {command: oidc-login, stdout: "logged in"}]'
    spec:
      containers: [{name: login, image: example.com/login:1}]
