# What feature gates need. From 1.35 on, a component does not start with a gate on whose dependency is off.
#
# Sources: kubernetes/kubernetes at v1.35, defaultKubernetesFeatureGateDependencies in pkg/features/kube_features.go;
# for `api`, what the 1.33 and 1.34 binaries answer on /readyz. Needs that are new in 1.36 or later are not listed.
removals:
  featureGates:
    APIServerIdentity: {onSince: 1.26}
    ClusterTrustBundleProjection: {needs: {1.35: [ClusterTrustBundle]}}
    ContainerRestartRules: {onSince: 1.35}
    DRADeviceBindingConditions: {needs: {1.35: [DRAResourceClaimDeviceStatus]}}
    DRADeviceTaintRules: {needs: {1.35: [DRADeviceTaints]}}
    DRAResourceClaimDeviceStatus: {onSince: 1.33}
    DeclarativeValidation: {onSince: 1.33}
    DeclarativeValidationTakeover: {needs: {1.35: [DeclarativeValidation]}}
    GangScheduling: {needs: {1.35: [GenericWorkload]}}
    GracefulNodeShutdown: {onSince: 1.21}
    GracefulNodeShutdownBasedOnPodPriority: {onSince: 1.24, needs: {1.35: [GracefulNodeShutdown]}}
    ImageVolume: {onSince: 1.35}
    ImageVolumeWithDigest: {needs: {1.35: [ImageVolume]}}
    InPlacePodLevelResourcesVerticalScaling: {needs: {1.35: [PodLevelResources, NodeDeclaredFeatures]}}
    MatchLabelKeysInPodTopologySpread: {onSince: 1.27}
    MatchLabelKeysInPodTopologySpreadSelectorMerge: {onSince: 1.34, needs: {1.35: [MatchLabelKeysInPodTopologySpread]}}
    MutatingAdmissionPolicy:
      api: {1.32: admissionregistration.k8s.io/v1alpha1, 1.34: admissionregistration.k8s.io/v1beta1, 1.36: ""}
    PodLevelResources: {onSince: 1.34}
    ProcMountType: {onSince: 1.33, needs: {1.35: [UserNamespacesSupport]}}
    RestartAllContainersOnContainerExits: {needs: {1.35: [ContainerRestartRules, NodeDeclaredFeatures]}}
    StorageVersionAPI: {needs: {1.35: [APIServerIdentity]}}
    UnknownVersionInteroperabilityProxy: {needs: {1.35: [APIServerIdentity]}}
    UserNamespacesHostNetworkSupport: {needs: {1.35: [UserNamespacesSupport]}}
    UserNamespacesSupport: {onSince: 1.33}
    WindowsGracefulNodeShutdown: {onSince: 1.34, needs: {1.35: [GracefulNodeShutdown]}}
