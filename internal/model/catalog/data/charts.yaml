charts:
  cilium:
    repository: https://helm.cilium.io
    source: the chart's templates/cilium-configmap.yaml, 1.17 to 1.20
    datapath:
      ipam: {governs: IPAM, default: cluster-pool}
      cluster-pool-ipv4-cidr: {governs: IPAM}
      cluster-pool-ipv4-mask-size: {governs: IPAM}
      cluster-pool-ipv6-cidr: {governs: IPAM}
      cluster-pool-ipv6-mask-size: {governs: IPAM}
      enable-ipv4: {governs: IPAM, default: "true"}
      enable-ipv6: {governs: IPAM, default: "false"}
      routing-mode: {governs: routing, default: tunnel}
      tunnel-protocol: {governs: routing, default: vxlan}
      tunnel-port: {governs: routing}
      datapath-mode: {governs: routing, default: veth}
      cni-chaining-mode: {governs: routing, default: none}
      auto-direct-node-routes: {governs: routing, default: "false"}
      enable-endpoint-routes: {governs: routing, default: "false"}
      ipv4-native-routing-cidr: {governs: routing}
      ipv6-native-routing-cidr: {governs: routing}
      enable-ipv4-masquerade: {governs: masquerading, default: "true"}
      enable-ipv6-masquerade: {governs: masquerading, default: "true"}
      enable-bpf-masquerade: {governs: masquerading, default: "false"}
      enable-ip-masq-agent: {governs: masquerading, default: "false"}
      egress-masquerade-interfaces: {governs: masquerading}
      enable-ipsec: {governs: encryption, default: "false"}
      enable-wireguard: {governs: encryption, default: "false"}
      enable-ztunnel: {governs: encryption, default: "false"}
      encrypt-node: {governs: encryption, default: "false"}
      enable-encryption-strict-mode-egress: {governs: encryption, default: "false", formerly: enable-encryption-strict-mode}
      enable-encryption-strict-mode-ingress: {governs: encryption, default: "false"}
      encryption-strict-egress-cidr: {governs: encryption, formerly: encryption-strict-mode-cidr}
      kube-proxy-replacement: {governs: kube-proxy replacement, default: "false"}
      cluster-name: {governs: cluster identity, default: default}
      cluster-id: {governs: cluster identity, default: "0"}
      identity-allocation-mode: {governs: cluster identity, default: crd}
      max-connected-clusters: {governs: cluster identity, default: "255"}

    hazards:
      load-balancer-on-node-address:
        source: cilium/cilium#44430
        from: 1.19.0-0
        before: 1.19.5
        resources: [services]
        matches: >-
          object.?status.?loadBalancer.?ingress.orValue([]).exists(i, i.?ip.orValue("") in addresses) &&
          (has(object.spec.loadBalancerClass)
            ? object.spec.loadBalancerClass in ["io.cilium/l2-announcer", "io.cilium/bgp-control-plane"]
            : config[?"default-lb-service-ipam"].orValue("lbipam") == "lbipam")
        seen: a LoadBalancer on a node's own address makes Cilium drop that node's other traffic, its Talos and Kubernetes APIs included.
        next: Set 1.19.5 or later.
      tls-route-v1alpha2:
        source: cilium/cilium#45139
        before: 1.20.0-0
        latent: true
        resources: &crds [customresourcedefinitions.apiextensions.k8s.io]
        named: tlsroutes.gateway.networking.k8s.io
        withConfig: enable-gateway-api
        matches: '!object.spec.versions.exists(v, v.name == "v1alpha2" && v.served)'
        seen: the operator does not start while this CRD does not serve v1alpha2.
        next: Apply the TLSRoute CRD of Gateway API's experimental channel, which does.
      reference-grant-v1beta1:
        source: cilium/cilium, operator/pkg/gateway-api
        before: 1.20.0-0
        latent: true
        resources: *crds
        named: referencegrants.gateway.networking.k8s.io
        withConfig: enable-gateway-api
        matches: '!object.spec.versions.exists(v, v.name == "v1beta1" && v.served)'
        seen: Gateway API needs this CRD to serve v1beta1, and it does not.
        next: Apply a ReferenceGrant CRD that does.
      grpc-route-v1:
        source: cilium/cilium, operator/pkg/gateway-api
        from: 1.16.0
        latent: true
        resources: *crds
        named: grpcroutes.gateway.networking.k8s.io
        withConfig: enable-gateway-api
        matches: '!object.spec.versions.exists(v, v.name == "v1" && v.served)'
        seen: Gateway API needs this CRD to serve v1, and it does not.
        next: Apply the GRPCRoute CRD of Gateway API 1.1 or later.

    releases:
      1.16:
        source: values.yaml and templates of charts 1.15.19 and 1.16.19; cilium/cilium, Documentation/operations/upgrade.rst
        removed:
          encryption.keyFile: encryption.ipsec.keyFile
          encryption.mountPath: encryption.ipsec.mountPath
          encryption.secretName: encryption.ipsec.secretName
          encryption.interface: encryption.ipsec.interface
          proxy.prometheus: envoy.prometheus
          endpointStatus: ""
          remoteNodeIdentity: ""
          containerRuntime.integration: ""
          etcd.managed: ""
          egressGateway.installRoutes: ""
          operator.skipCNPStatusStartupClean: ""
        objects:
          node-config-v2alpha1:
            resources: [ciliumnodeconfigs.cilium.io]
            writtenAs: v2alpha1
            warn: true
            seen: &deprecated it is written as cilium.io/v2alpha1, which is deprecated for this kind.
            next: &useV2 After the hop, change its manifest to cilium.io/v2.

      1.17:
        source: values.yaml and templates of charts 1.16.19 and 1.17.18; cilium/cilium, Documentation/operations/upgrade.rst
        removed:
          bgp: bgpControlPlane
          externalIPs.enabled: ""
          encryption.wireguard.userspaceFallback: ""
        objects:
          proxy-visibility:
            resources: [pods]
            at: [metadata, annotations, policy.cilium.io/proxy-visibility]
            seen: the annotation policy.cilium.io/proxy-visibility has no effect any more.
            next: Remove it, and write an L7 policy where you need that visibility.
          rule-without-lists:
            resources: &policies [ciliumnetworkpolicies.cilium.io, ciliumclusterwidenetworkpolicies.cilium.io]
            at: [spec|specs]
            lacks: [ingress, ingressDeny, egress, egressDeny]
            seen: a rule without ingress, ingressDeny, egress or egressDeny makes the policy invalid.
            next: Give the rule one of them, or remove it.

      1.18:
        source: values.yaml and templates of charts 1.17.18 and 1.18.12; cilium/cilium, Documentation/operations/upgrade.rst
        removed:
          enableCiliumEndpointSlice: ciliumEndpointSlice.enabled
          ciliumEndpointSlice.sliceMode: ""
          hostPort.enabled: kubeProxyReplacement
          externalWorkloads: ""
          highScaleIPcache: ""
          enableRuntimeDeviceDetection: ""
          enableK8sTerminatingEndpoint: ""
          hubble.relay.dialTimeout: ""
          l2NeighDiscovery.refreshPeriod: ""
          loadBalancer.experimental: ""
          eni.updateEC2AdapterLimitViaAPI: ""
        objects:
          bgp-v2alpha1:
            resources:
              - ciliumcidrgroups.cilium.io
              - ciliumbgpclusterconfigs.cilium.io
              - ciliumbgppeerconfigs.cilium.io
              - ciliumbgpadvertisements.cilium.io
              - ciliumbgpnodeconfigoverrides.cilium.io
            writtenAs: v2alpha1
            warn: true
            seen: *deprecated
            next: *useV2

      1.19:
        source: values.yaml and templates of charts 1.18.12 and 1.19.6; cilium/cilium, Documentation/operations/upgrade.rst and pkg/policy/api
        removed:
          nodePort.enabled: kubeProxyReplacement
          l2podAnnouncements.interface: l2podAnnouncements.interfacePattern
          sessionAffinity: ""
          svcSourceRangeCheck: ""
          customCalls: ""
          enableK8sEndpointSlice: ""
          loadBalancer.standalone: ""
          loadBalancer.protocolDifferentiation: ""
          clustermesh.apiserver.tls.client: ""
        objects:
          bgp-peering-policy:
            resources: [ciliumbgppeeringpolicies.cilium.io]
            seen: this kind is gone, and its peering would stop without an error.
            next: Move it to CiliumBGPClusterConfig, CiliumBGPPeerConfig and CiliumBGPAdvertisement first.
          requires:
            resources: *policies
            at: [spec|specs, ingress|ingressDeny|egress|egressDeny, fromRequires|toRequires]
            seen: fromRequires and toRequires are gone, and this policy uses one.
            next: Put those labels into its fromEndpoints or toEndpoints first.
          fqdn-double-wildcard:
            resources: *policies
            at: [spec|specs, egress|egressDeny, toFQDNs, matchPattern]
            startsWith: "**."
            seen: &wider a pattern that starts with "**." spans several labels, so this policy would allow more names.
            next: &narrow Write "*." to keep its meaning.
          dns-double-wildcard:
            resources: *policies
            at: [spec|specs, ingress|ingressDeny|egress|egressDeny, toPorts, rules, dns, matchPattern]
            startsWith: "**."
            seen: *wider
            next: *narrow
          ip-pool-v2alpha1:
            resources: [ciliumloadbalancerippools.cilium.io]
            writtenAs: v2alpha1
            warn: true
            seen: *deprecated
            next: *useV2

      1.20:
        source: values.yaml and templates of charts 1.19.6 and 1.20.0; cilium/cilium, Documentation/operations/upgrade-current.inc
        removed:
          encryption.strictMode.enabled: encryption.strictMode.egress.enabled
          encryption.strictMode.cidr: encryption.strictMode.egress.cidr
          encryption.strictMode.allowRemoteNodeIdentities: encryption.strictMode.egress.allowRemoteNodeIdentities
          encryption.ipsec.interface: ""
          encryption.ipsec.encryptedOverlay: ""
          clustermesh.enableMCSAPISupport: clustermesh.mcsapi.enabled
          clustermesh.apiserver.tls.enableSecrets: ""
          clustermesh.apiserver.tls.server.cert: ""
          clustermesh.apiserver.tls.admin.cert: ""
          clustermesh.apiserver.tls.remote.cert: ""
          hubble.redact.kafka: ""
          hubble.ui.backend.livenessProbe: ""
          hubble.ui.backend.readinessProbe: ""
          preflight.tofqdnsPreCache: ""
        objects:
          kafka-and-generic-l7:
            resources: *policies
            at: [spec|specs, ingress|ingressDeny|egress|egressDeny, toPorts, rules, kafka|l7|l7proto]
            seen: Kafka and generic L7 rules (kafka, l7, l7proto) are gone, and this policy has one.
            next: Delete that rules block first.
          empty-policy:
            resources: *policies
            lacks: [spec, specs]
            seen: a policy with neither spec nor specs is rejected when it is next written.
            next: Give it a rule, or delete it.
          node-config-v2alpha1:
            resources: [ciliumnodeconfigs.cilium.io]
            writtenAs: v2alpha1
            seen: cilium.io/v2alpha1 is gone for this kind, and this object is written in it.
            next: Apply it as cilium.io/v2 first.
          node-config-stored-version:
            resources: *crds
            named: ciliumnodeconfigs.cilium.io
            at: [status, storedVersions]
            startsWith: v2alpha1
            warn: true
            seen: v2alpha1 is gone, and this CRD still lists it as a stored version.
            next: Write each CiliumNodeConfig once more, then take v2alpha1 out of the CRD's status.storedVersions.
          gateway-api:
            resources: *crds
            named: gateways.gateway.networking.k8s.io
            withConfig: enable-gateway-api
            at: [metadata, annotations, gateway.networking.k8s.io/bundle-version]
            below: 1.6.1
            seen: Gateway API needs its CRDs at 1.6.1 or newer, and these are older.
            next: Upgrade the Gateway API CRDs first, from the experimental channel. The standard one does not serve TLSRoute v1alpha2, without which the running operator would not restart.
          tls-route-v1alpha2:
            resources: [tlsroutes.gateway.networking.k8s.io]
            withConfig: enable-gateway-api
            writtenAs: v1alpha2
            warn: true
            seen: a TLSRoute written as v1alpha2 stays readable only with the experimental Gateway API CRDs.
            next: Keep the experimental TLSRoute CRD, or write the route in a newer version.

  longhorn:
    repository: https://charts.longhorn.io
    source: longhorn/charts, README.md

  rook-ceph-cluster:
    source: rook/rook, deploy/charts/rook-ceph-cluster and Documentation/Upgrade
    majors:
      Ceph:
        kind: CephCluster
        at: [spec, cephVersion, image]
        next: Pin cephImage.tag in the values at what runs now. Upgrade Ceph in a hop of its own, by Rook's guide, as it cannot go back.
    releases:
      1.20:
        needs:
          ceph-csi-drivers: From Rook 1.20 on, no volume is provisioned or attached without it.
