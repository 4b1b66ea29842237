# Other programs that upgrade Talos or Kubernetes, and that may undo a hop.
components:
  talos:
    upgraders:
      tuppr:
        source: &source home-operations/tuppr, internal/controller
        resource: tuppr.home-operations.com/v1alpha1/talosupgrades
        wants: |
          object.metadata.?annotations[?'tuppr.home-operations.com/suspend'].hasValue() ? '' : object.?spec.?talos.?version.orValue('')
        next: &suspend Annotate it with tuppr.home-operations.com/suspend=true, and raise its version before you take that off again.
      system-upgrade-controller: &plans
        source: rancher/system-upgrade-controller, pkg/upgrade/plan/plan.go
        resource: upgrade.cattle.io/v1/plans
        next: It acts on a new node, and on all of them after an edit. Keep its version in step with the stack's, or delete it.
  kubernetes:
    upgraders:
      tuppr:
        source: *source
        resource: tuppr.home-operations.com/v1alpha1/kubernetesupgrades
        wants: |
          object.metadata.?annotations[?'tuppr.home-operations.com/suspend'].hasValue() ? '' : object.?spec.?kubernetes.?version.orValue('')
        next: *suspend
      system-upgrade-controller: *plans
