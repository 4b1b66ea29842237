# What Kubernetes 1.30 to 1.37 no longer accept. Each date is the first minor without the thing.
#
# Sources: up to 1.34, what that minor's binaries answer when given the flag; from 1.35, kubernetes/kubernetes at
# v1.35.4, v1.36.3 and v1.37.2, in the place that each section names.
removals:
  upTo: 1.37

  # cmd/*/app/options. A flag without a date is only deprecated.
  flags:
    kube-apiserver:
      admission-control: {instead: --enable-admission-plugins}
      apiserver-count: {}
      audit-webhook-batch-initial-backoff: {instead: --audit-webhook-initial-backoff}
      cloud-config: {removed: 1.33}
      cloud-provider: {removed: 1.33, setByTalos: true}
      cloud-provider-gce-l7lb-src-cidrs: {removed: 1.31}
      cloud-provider-gce-lb-src-cidrs: {removed: 1.31}
      default-watch-cache-size: {}
      kubelet-port: {}
      kubelet-read-only-port: {}
    kube-controller-manager:
      allow-untagged-cloud: {}
      cloud-provider-gce-lb-src-cidrs: {removed: 1.31}
      concurrent-service-syncs: {removed: 1.37}
      horizontal-pod-autoscaler-downscale-delay: {removed: 1.31}
      horizontal-pod-autoscaler-upscale-delay: {removed: 1.31}
      node-sync-period: {}
      volume-host-allow-local-loopback: {removed: 1.31}
      volume-host-cidr-denylist: {removed: 1.31}
    kube-proxy:
      healthz-port: {instead: --healthz-bind-address}
      metrics-port: {instead: --metrics-bind-address}
      proxy-port-range: {removed: 1.31}
    kubelet:
      application-metrics-count-limit: {removed: 1.37}
      azure-container-registry-config: {removed: 1.30}
      boot-id-file: {removed: 1.37}
      cloud-config: {removed: 1.34}
      container-hints: {removed: 1.37}
      containerd: {removed: 1.37}
      containerd-namespace: {removed: 1.37}
      enable-load-reader: {removed: 1.37}
      event-storage-age-limit: {removed: 1.37}
      event-storage-event-limit: {removed: 1.37}
      experimental-allocatable-ignore-eviction: {}
      experimental-mounter-path: {}
      global-housekeeping-interval: {removed: 1.37}
      iptables-drop-bit: {removed: 1.31}
      iptables-masquerade-bit: {removed: 1.31}
      keep-terminated-pod-volumes: {removed: 1.31}
      log-cadvisor-usage: {removed: 1.37}
      machine-id-file: {removed: 1.37}
      maximum-dead-containers: {instead: evictionHard or evictionSoft}
      maximum-dead-containers-per-container: {instead: evictionHard or evictionSoft}
      minimum-container-ttl-duration: {instead: evictionHard or evictionSoft}
      pod-infra-container-image: {removed: 1.35}
      register-schedulable: {removed: 1.34}
      storage-driver-buffer-duration: {removed: 1.37}
      storage-driver-db: {removed: 1.37}
      storage-driver-host: {removed: 1.37}
      storage-driver-password: {removed: 1.37}
      storage-driver-secure: {removed: 1.37}
      storage-driver-table: {removed: 1.37}
      storage-driver-user: {removed: 1.37}

  # pkg/kubeapiserver/options/plugins.go
  admissionPlugins:
    JobValidation: 1.37
    PersistentVolumeLabel: 1.31
    PodGroupWorkloadExists: 1.37
    SecurityContextDeny: 1.30

  # pkg/apis. An API server does not start while --runtime-config names one of these.
  apiVersions:
    coordination.k8s.io/v1alpha1: 1.32
    networking.k8s.io/v1alpha1: 1.34
    resource.k8s.io/v1alpha2: 1.31
    scheduling.k8s.io/v1alpha1: 1.36
    scheduling.k8s.io/v1alpha2: 1.37
    storagemigration.k8s.io/v1alpha1: 1.35

  # pkg/registry/*/rest; dates before 1.35 are not checked against binaries. Only kinds that k8s.io/api no longer has
  # are listed here: the others carry their dates themselves, and an entry here would override that.
  apis:
    certificates.k8s.io/v1alpha1: {PodCertificateRequest: 1.35}
    coordination.k8s.io/v1alpha1: {LeaseCandidate: 1.32}
    networking.k8s.io/v1alpha1: {IPAddress: 1.33, ServiceCIDR: 1.33}
    resource.k8s.io/v1alpha2: {PodSchedulingContext: 1.31, ResourceClaim: 1.31, ResourceClaimTemplate: 1.31, ResourceClass: 1.31}
    resource.k8s.io/v1alpha3: {DeviceClass: 1.34, PodSchedulingContext: 1.32, ResourceClaim: 1.34, ResourceClaimTemplate: 1.34, ResourceSlice: 1.34}
    scheduling.k8s.io/v1alpha1: {Workload: 1.36}
    scheduling.k8s.io/v1alpha2: {PodGroup: 1.37, Workload: 1.37}
    storagemigration.k8s.io/v1alpha1: {StorageVersionMigration: 1.35}

  # test/compatibility_lifecycle/reference/versioned_feature_list.yaml. A locked gate may be named, but not switched.
  featureGates:
    APIListChunking: {removed: 1.33}
    APIPriorityAndFairness: {removed: 1.31}
    APISelfSubjectReview: {removed: 1.30}
    APIServerTracing: {lockedOn: 1.34, removed: 1.37}
    AdmissionWebhookMatchConditions: {lockedOn: 1.30, removed: 1.33}
    AggregatedDiscoveryEndpoint: {lockedOn: 1.30, removed: 1.33}
    AggregatedDiscoveryRemoveBetaType: {lockedOn: 1.35}
    AllowOverwriteTerminationGracePeriodSeconds: {lockedOff: 1.35}
    AllowServiceLBStatusOnNonLB: {lockedOff: 1.32, removed: 1.35}
    AnonymousAuthConfigurableEndpoints: {lockedOn: 1.34, removed: 1.37}
    AnyVolumeDataSource: {lockedOn: 1.33, removed: 1.37}
    AppArmor: {lockedOn: 1.31, removed: 1.33}
    AppArmorFields: {lockedOn: 1.31, removed: 1.33}
    AuthorizeNodeWithSelectors: {lockedOn: 1.34, removed: 1.37}
    AuthorizeWithSelectors: {lockedOn: 1.34, removed: 1.37}
    BtreeWatchCache: {lockedOn: 1.33, removed: 1.37}
    CPUManager: {removed: 1.33}
    CPUManagerPolicyOptions: {lockedOn: 1.33}
    CRDValidationRatcheting: {lockedOn: 1.33}
    CSIMigrationAzureFile: {removed: 1.30}
    CSIMigrationPortworx: {lockedOn: 1.33, removed: 1.36}
    CSIMigrationRBD: {removed: 1.31}
    CSINodeExpandSecret: {removed: 1.31}
    CSIServiceAccountTokenSecrets: {lockedOn: 1.36}
    CloudDualStackNodeIPs: {lockedOn: 1.30, removed: 1.32}
    ComponentSLIs: {lockedOn: 1.32, removed: 1.35}
    ConsistentHTTPGetHandlers: {lockedOn: 1.30, removed: 1.31}
    ConsistentListFromCache: {lockedOn: 1.34, removed: 1.37}
    CronJobsScheduledAnnotation: {lockedOn: 1.32, removed: 1.35}
    CustomResourceFieldSelectors: {lockedOn: 1.32}
    CustomResourceValidationExpressions: {removed: 1.31}
    DRAAdminAccess: {lockedOn: 1.36}
    DRAControlPlaneController: {removed: 1.32}
    DRAExtendedResource: {lockedOn: 1.37}
    DRAPrioritizedList: {lockedOn: 1.37}
    DRAResourceClaimDeviceStatus: {lockedOn: 1.37}
    DeclarativeValidation: {lockedOn: 1.36}
    DeclarativeValidationTakeover: {lockedOff: 1.37}
    DefaultHostNetworkHostPortsInPodTemplates: {removed: 1.31}
    DevicePluginCDIDevices: {lockedOn: 1.31, removed: 1.34}
    DisableAllocatorDualWrite: {lockedOn: 1.35}
    DisableCPUQuotaWithExclusiveCPUs: {lockedOn: 1.37}
    DisableCloudProviders: {lockedOn: 1.31, removed: 1.33}
    DisableKubeletCloudCredentialProviders: {lockedOn: 1.31, removed: 1.33}
    DisableNodeKubeProxyVersion: {lockedOn: 1.36}
    DynamicResourceAllocation: {lockedOn: 1.35}
    EfficientWatchResumption: {removed: 1.33}
    ElasticIndexedJob: {lockedOn: 1.31, removed: 1.34}
    ExecProbeTimeout: {lockedOn: 1.35}
    ExpandedDNSConfig: {removed: 1.30}
    ExperimentalHostUserNamespaceDefaulting: {removed: 1.30}
    ExternalServiceAccountTokenSigner: {lockedOn: 1.36}
    GangScheduling: {removed: 1.37}
    GitRepoVolumeDriver: {lockedOff: 1.36}
    HPAConfigurableTolerance: {lockedOn: 1.37}
    HPAContainerMetrics: {lockedOn: 1.30, removed: 1.32}
    HonorPVReclaimPolicy: {lockedOn: 1.33, removed: 1.36}
    HostnameOverride: {lockedOn: 1.37}
    IPTablesOwnershipCleanup: {removed: 1.30}
    ImageMaximumGCAge: {lockedOn: 1.35}
    ImageVolume: {lockedOn: 1.36}
    InPlacePodVerticalScaling: {lockedOn: 1.35}
    InPlacePodVerticalScalingAllocatedStatus: {removed: 1.36}
    InPlacePodVerticalScalingInitContainers: {lockedOn: 1.37}
    InTreePluginAWSUnregister: {removed: 1.31}
    InTreePluginAzureDiskUnregister: {removed: 1.31}
    InTreePluginAzureFileUnregister: {removed: 1.31}
    InTreePluginGCEUnregister: {removed: 1.31}
    InTreePluginOpenStackUnregister: {removed: 1.31}
    InTreePluginPortworxUnregister: {removed: 1.36}
    InTreePluginRBDUnregister: {removed: 1.31}
    InTreePluginvSphereUnregister: {removed: 1.31}
    JobBackoffLimitPerIndex: {lockedOn: 1.33, removed: 1.37}
    JobManagedBy: {lockedOn: 1.35}
    JobPodFailurePolicy: {lockedOn: 1.31, removed: 1.33}
    JobPodReplacementPolicy: {lockedOn: 1.34, removed: 1.37}
    JobReadyPods: {removed: 1.31}
    JobSuccessPolicy: {lockedOn: 1.33, removed: 1.37}
    KMSv2: {removed: 1.32}
    KMSv2KDF: {removed: 1.32}
    KubeProxyDrainingTerminatingNodes: {lockedOn: 1.31, removed: 1.33}
    KubeletCgroupDriverFromCRI: {lockedOn: 1.34}
    KubeletFineGrainedAuthz: {lockedOn: 1.36}
    KubeletPSI: {lockedOn: 1.36}
    KubeletPodResources: {removed: 1.30}
    KubeletPodResourcesDynamicResources: {lockedOn: 1.36}
    KubeletPodResourcesGet: {lockedOn: 1.36}
    KubeletPodResourcesGetAllocatable: {removed: 1.30}
    KubeletTracing: {lockedOn: 1.34}
    LegacyServiceAccountTokenCleanUp: {lockedOn: 1.30, removed: 1.32}
    LegacyServiceAccountTokenTracking: {removed: 1.30}
    LegacySidecarContainers: {removed: 1.34}
    LoadBalancerIPMode: {lockedOn: 1.32, removed: 1.35}
    LogarithmicScaleDown: {lockedOn: 1.31, removed: 1.37}
    MatchLabelKeysInPodAffinity: {lockedOn: 1.33}
    MemoryManager: {lockedOn: 1.32, removed: 1.36}
    MinDomainsInPodTopologySpread: {lockedOn: 1.30, removed: 1.32}
    MinimizeIPTablesRestore: {removed: 1.30}
    MultiCIDRServiceAllocator: {lockedOn: 1.34}
    MutableCSINodeAllocatableCount: {lockedOn: 1.36}
    NFTablesProxyMode: {lockedOn: 1.33}
    NewVolumeManagerReconstruction: {lockedOn: 1.30, removed: 1.32}
    NodeDeclaredFeatures: {lockedOn: 1.37}
    NodeInclusionPolicyInPodTopologySpread: {lockedOn: 1.33}
    NodeLogQuery: {lockedOn: 1.36}
    NodeOutOfServiceVolumeDetach: {removed: 1.32}
    NodeSwap: {lockedOn: 1.34}
    OrderedNamespaceDeletion: {lockedOn: 1.34, removed: 1.37}
    PDBUnhealthyPodEvictionPolicy: {lockedOn: 1.31, removed: 1.33}
    PLEGOnDemandRelist: {lockedOn: 1.37}
    PersistentVolumeLastPhaseTransitionTime: {lockedOn: 1.31, removed: 1.33}
    PodDisruptionConditions: {lockedOn: 1.31, removed: 1.34}
    PodHostIPs: {lockedOn: 1.30, removed: 1.32}
    PodIndexLabel: {lockedOn: 1.32, removed: 1.35}
    PodLifecycleSleepAction: {lockedOn: 1.34, removed: 1.37}
    PodLifecycleSleepActionAllowZero: {lockedOn: 1.34, removed: 1.37}
    PodObservedGenerationTracking: {lockedOn: 1.35}
    PodReadyToStartContainersCondition: {lockedOn: 1.37}
    PodSchedulingReadiness: {lockedOn: 1.30}
    PreferSameTrafficDistribution: {lockedOn: 1.35}
    PreventStaticPodAPIReferences: {removed: 1.37}
    ProbeHostPodSecurityStandards: {removed: 1.35}
    ProcMountType: {lockedOn: 1.36}
    ProxyTerminatingEndpoints: {removed: 1.30}
    ReadWriteOncePod: {removed: 1.31}
    RecoverVolumeExpansionFailure: {lockedOn: 1.34}
    RecursiveReadOnlyMounts: {lockedOn: 1.33}
    RelaxedDNSSearchValidation: {lockedOn: 1.34, removed: 1.37}
    RelaxedEnvironmentVariableValidation: {lockedOn: 1.34}
    RelaxedServiceNameValidation: {lockedOn: 1.37}
    RemainingItemCount: {removed: 1.33}
    RemoveSelfLink: {removed: 1.30}
    ResilientWatchCacheInitialization: {lockedOn: 1.34, removed: 1.37}
    RetryGenerateName: {lockedOn: 1.32, removed: 1.37}
    SELinuxChangePolicy: {lockedOn: 1.36}
    SELinuxMountReadWriteOncePod: {lockedOn: 1.36}
    SchedulerQueueingHints: {lockedOn: 1.34, removed: 1.37}
    SecurityContextDeny: {removed: 1.30}
    SeparateCacheWatchRPC: {lockedOff: 1.36}
    SeparateTaintEvictionController: {lockedOn: 1.34}
    ServerSideApply: {removed: 1.32}
    ServerSideFieldValidation: {removed: 1.32}
    ServiceAccountTokenJTI: {lockedOn: 1.32}
    ServiceAccountTokenNodeBinding: {lockedOn: 1.33}
    ServiceAccountTokenNodeBindingValidation: {lockedOn: 1.32}
    ServiceAccountTokenPodNodeInfo: {lockedOn: 1.32}
    ServiceNodePortStaticSubrange: {removed: 1.31}
    ServiceTrafficDistribution: {lockedOn: 1.33, removed: 1.36}
    SidecarContainers: {lockedOn: 1.33, removed: 1.37}
    SizeMemoryBackedVolumes: {lockedOn: 1.32, removed: 1.35}
    SkipReadOnlyValidationGCE: {removed: 1.31}
    StableLoadBalancerNodeSet: {lockedOn: 1.30, removed: 1.32}
    StatefulSetAutoDeletePVC: {lockedOn: 1.32, removed: 1.35}
    StatefulSetStartOrdinal: {lockedOn: 1.31, removed: 1.34}
    StreamingCollectionEncodingToJSON: {lockedOn: 1.34, removed: 1.37}
    StreamingCollectionEncodingToProtobuf: {lockedOn: 1.34, removed: 1.37}
    StrictCostEnforcementForVAP: {lockedOn: 1.32, removed: 1.35}
    StrictCostEnforcementForWebhooks: {lockedOn: 1.32, removed: 1.35}
    StructuredAuthenticationConfiguration: {lockedOn: 1.34, removed: 1.37}
    StructuredAuthorizationConfiguration: {lockedOn: 1.32, removed: 1.36}
    SupplementalGroupsPolicy: {lockedOn: 1.35}
    SystemdWatchdog: {lockedOn: 1.35}
    TopologyAwareHints: {lockedOn: 1.33, removed: 1.36}
    TopologyManagerPolicyOptions: {lockedOn: 1.36}
    UserNamespacesPodSecurityStandards: {removed: 1.35}
    UserNamespacesSupport: {lockedOn: 1.36}
    ValidatingAdmissionPolicy: {lockedOn: 1.30, removed: 1.32}
    VolumeAttributesClass: {lockedOn: 1.36}
    VolumeCapacityPriority: {removed: 1.33}
    WatchBookmark: {removed: 1.33}
    WatchCacheInitializationPostStartHook: {lockedOn: 1.37}
    WatchFromStorageWithoutResourceVersion: {lockedOff: 1.33, removed: 1.36}
    WinDSR: {lockedOn: 1.34}
    WinOverlay: {lockedOn: 1.34}
    WorkloadAwarePreemption: {removed: 1.37}
    ZeroLimitedNominalConcurrencyShares: {lockedOn: 1.30, removed: 1.32}
