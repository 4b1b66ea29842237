# How add-ons report their health, and which of their disruption budgets they release by themselves.
# docs/drain-and-gates.md lists the variables that the expressions see.
gates:
  addons:
    longhorn:
      source: longhorn/longhorn-manager, k8s/pkg/apis/longhorn/v1beta2
      storage: true
      advice: Let Longhorn finish rebuilding, or repair the volume.
      drivers: [driver.longhorn.io]
      resources:
        longhorn.io/v1beta2/volumes:
          # A detached volume reports no robustness. On a single node, a volume that wants more replicas stays degraded.
          problem: |
            cel.bind(state, object.?status.?state.orValue(''),
            cel.bind(robustness, object.?status.?robustness.orValue(''),
              robustness == 'faulted' ? 'is faulted'
              : state in ['detached', 'deleting'] ? ''
              : state != 'attached' ? 'is ' + (state == '' ? 'without a status' : state)
              : robustness == 'healthy' || (robustness == 'degraded' && size(nodes) == 1) ? ''
              : robustness == 'degraded' ? 'is degraded'
              : 'is attached, and its robustness is unknown'))
          # A faulted volume is degraded as it recovers.
          causes: |
            cel.bind(robustness, object.?status.?robustness.orValue(''),
              robustness == 'faulted' ? ['faulted', 'degraded']
              : robustness == 'degraded' && object.?status.?state.orValue('') == 'attached' ? ['degraded'] : [])
        longhorn.io/v1beta2/replicas:
          # Until Longhorn notices a reboot, the volume of a replica that died in it still reads healthy.
          problem: |
            cel.bind(host, object.?spec.?nodeID.orValue(''),
            cel.bind(seen, object.?spec.?lastHealthyAt.orValue(''),
              object.?status.?currentState.orValue('') == 'running' && host in booted && seen != '' && timestamp(seen) < booted[host]
              ? 'has not been seen healthy since ' + host + ' booted' : ''))

    rook:
      source: rook/rook, pkg/apis/ceph.rook.io/v1/types.go
      storage: true
      advice: "`ceph health detail` in Rook's toolbox says more."
      drivers: [.csi.ceph.com]
      resources:
        ceph.rook.io/v1/cephclusters:
          # Rook asks Ceph once a minute, so its health counts only if it is newer than the last reboot. Two kinds of warning
          # say nothing about a reboot. People set noout for that very purpose. The warnings about key types stand until the
          # nodes run Linux 7.0 (rook/rook, pull request 18191).
          problem: |
            cel.bind(phase, object.?status.?phase.orValue('unknown'),
            cel.bind(health, object.?status.?ceph.?health.orValue('no health'),
            cel.bind(details, object.?status.?ceph.?details.orValue({}),
            cel.bind(names, details.map(name, string(name)).sort(),
            cel.bind(checked, object.?status.?ceph.?lastChecked.orValue(''),
            cel.bind(harmless, health == 'HEALTH_WARN' && size(names) > 0 && names.all(name,
                name.startsWith('AUTH_INSECURE_') || name == 'AUTH_EMERGENCY_CIPHERS_SET'
                || details[name].?message.orValue('') == 'noout flag(s) set'),
              !(phase in ['Ready', 'Connected']) ? 'is in phase ' + phase
              : health != 'HEALTH_OK' && !harmless ? 'reports ' + health + (size(names) > 0 ? ' (' + names.join(', ') + ')' : '')
              : checked != '' && booted.exists(n, timestamp(checked) < booted[n]) ? 'has not been checked since the last reboot'
              : ''))))))
          # The message of a daemon that is down begins with their number, and each one more is a cause of its own.
          causes: |
            cel.bind(phase, object.?status.?phase.orValue('unknown'),
            cel.bind(health, object.?status.?ceph.?health.orValue('no health'),
            cel.bind(details, object.?status.?ceph.?details.orValue({}),
            cel.bind(checked, object.?status.?ceph.?lastChecked.orValue(''),
              (phase in ['Ready', 'Connected'] ? [] : ['phase ' + string(phase)])
              + (health == 'HEALTH_OK' || health == 'HEALTH_WARN' && size(details) > 0 ? [] : [string(health)])
              + (checked != '' && booted.exists(n, timestamp(checked) < booted[n]) ? ['not checked since a reboot'] : [])
              + details.map(name, string(name)).sort().map(name,
                cel.bind(message, string(details[name].?message.orValue('')),
                  (name.startsWith('AUTH_INSECURE_') || name == 'AUTH_EMERGENCY_CIPHERS_SET')
                    && details[name].?severity.orValue('') != 'HEALTH_ERR' || message == 'noout flag(s) set' ? []
                  : name == 'OSDMAP_FLAGS' ? [name + ' ' + message]
                  : name in ['OSD_DOWN', 'OSD_HOST_DOWN', 'MON_DOWN'] && message.matches('^[0-9]+[ /]')
                    ? lists.range(int(message.replace('/', ' ').split(' ')[0])).map(n, name + ' ' + string(n + 1))
                  : [name])).flatten()))))

    linstor:
      source: LINBIT/golinstor, client/resource.go; piraeusdatastore/piraeus-operator, pkg/resources/cluster/controller
      storage: true
      advice: "`linstor resource list --faulty` says more."
      drivers: [linstor.csi.linbit.com]
      api:
        selector: app.kubernetes.io/component=linstor-controller
        port: 3370
        path: /v1/view/resources
        name: "'LINSTOR resource ' + object.name + ' on ' + object.node_name"
        problem: |
          cel.bind(behind, object.?volumes.orValue([]).map(v, v.?state.?disk_state.orValue('Unknown')).filter(s, s != 'UpToDate'),
            size(behind) == 0 || object.?layer_object.?type.orValue('DRBD') != 'DRBD'
              || object.?flags.orValue([]).exists(f, f in ['DISKLESS', 'DRBD_DISKLESS', 'TIE_BREAKER', 'INACTIVE']) ? ''
            : 'is ' + behind[0])

    mayastor:
      source: openebs/mayastor-extensions, list_unhealthy_volumes and the chart's api-rest Service
      storage: true
      advice: "`kubectl mayastor get volumes` says more."
      drivers: [io.openebs.csi-mayastor]
      api:
        selector: app=api-rest,openebs.io/release
        port: 8081
        path: /v0/volumes
        query: {max_entries: "200", starting_token: "0"}
        items: entries
        nextPage: next_token
        pageParameter: starting_token
        name: "'Mayastor volume ' + object.spec.uuid"
        problem: "object.state.status in ['Degraded', 'Faulted'] ? 'is ' + object.state.status.lowerAscii() : ''"
        causes: "object.state.status == 'Faulted' ? ['faulted', 'degraded'] : ['degraded']"

    cloudnative-pg:
      source: cloudnative-pg/cloudnative-pg, api/v1/cluster_types.go and docs/src/kubernetes_upgrade.md
      advice: "`kubectl cnpg status` says more."
      resources:
        postgresql.cnpg.io/v1/clusters:
          # The operator's count may be from before the reboot, so the pods are counted too.
          problem: |
            cel.bind(phase, object.?status.?phase.orValue('unknown'),
            cel.bind(ready, [object.?status.?readyInstances.orValue(0), size(pods.filter(p, p.ready
                && p.labels[?'cnpg.io/cluster'].orValue('') == object.metadata.name
                && p.labels[?'cnpg.io/podRole'].orValue('') == 'instance'))].sort()[0],
              object.metadata.?annotations[?'cnpg.io/hibernation'].orValue('') == 'on' ? ''
              : object.?status.?currentPrimary.orValue('') != object.?status.?targetPrimary.orValue('') ? 'is switching over'
              : ready < object.spec.instances ? 'has %d of %d instances ready'.format([ready, object.spec.instances])
              : phase != 'Cluster in healthy state' ? 'is in phase "' + phase + '"'
              : ''))
          causes: |
            cel.bind(own, pods.filter(p, p.labels[?'cnpg.io/cluster'].orValue('') == object.metadata.name
                && p.labels[?'cnpg.io/podRole'].orValue('') == 'instance'),
            cel.bind(ready, node != '' ? size(own.filter(p, p.ready || p.stuck))
                : [object.?status.?readyInstances.orValue(0), size(own.filter(p, p.ready))].sort()[0],
              ['unhealthy']
              + (object.?status.?currentPrimary.orValue('') != object.?status.?targetPrimary.orValue('') ? ['switchover'] : [])
              + lists.range(ready < object.spec.instances ? int(object.spec.instances) - int(ready) : 0).map(n, string(n + 1) + ' missing')))
          # An instance whose volume is on the drained node comes back only after the reboot.
          afterDrain: |
            cel.bind(own, pods.filter(p, p.labels[?'cnpg.io/cluster'].orValue('') == object.metadata.name
                && p.labels[?'cnpg.io/podRole'].orValue('') == 'instance'),
              object.metadata.?annotations[?'cnpg.io/hibernation'].orValue('') == 'on' || own.exists(p, p.node == node) ? ''
              : own.exists(p, p.ready) && object.?status.?currentPrimary.orValue('') != object.?status.?targetPrimary.orValue('')
                ? 'is switching over'
              : size(own.filter(p, p.ready || p.stuck)) < object.spec.instances
                ? 'has %d of %d instances ready'.format([size(own.filter(p, p.ready)), object.spec.instances])
              : '')
          # The primary's budget selects by role, and for a moment in a switchover no pod has that role.
          keep: |
            cel.bind(primary, object.?status.?currentPrimary.orValue(''),
            cel.bind(target, object.?status.?targetPrimary.orValue(''),
            cel.bind(heirs, pods.filter(p, p.ready && p.name != primary
                && p.labels[?'cnpg.io/cluster'].orValue('') == object.metadata.name
                && p.labels[?'cnpg.io/podRole'].orValue('') == 'instance'),
              object.spec.instances < 2 || (!object.spec.?enablePDB.orValue(true) && size(heirs) == 0) ? [] : [primary, target])))

    vault:
      source: hashicorp/vault-helm, templates/server-statefulset.yaml
      advice: Without auto-unseal, a restarted Vault pod stays sealed until a person runs `vault operator unseal` in it.
      resources:
        apps/v1/statefulsets:
          selector: app.kubernetes.io/name=vault
          problem: |
            cel.bind(ready, object.?status.?readyReplicas.orValue(0),
              ready < object.spec.replicas ? 'has %d of %d members unsealed'.format([ready, object.spec.replicas]) : '')
          causes: |
            lists.range(int(object.spec.replicas) - int(object.?status.?readyReplicas.orValue(0))).map(n, string(n + 1) + ' sealed')

    argo-cd:
      source: argoproj/argo-cd, pkg/apis/application/v1alpha1/types.go
      advice: "`argocd app get` says more."
      resources:
        argoproj.io/v1alpha1/applications:
          # OutOfSync follows from git, and not from a hop.
          problem: |
            cel.bind(health, object.?status.?health.?status.orValue('Unknown'),
              health in ['Healthy', 'Suspended'] ? '' : 'is ' + health)
          # A degraded Application is Progressing whenever its pods move.
          causes: "object.?status.?health.?status.orValue('') == 'Degraded' ? ['unhealthy', 'Degraded'] : ['unhealthy']"

    flux:
      source: fluxcd/kustomize-controller, docs/spec/v1; fluxcd/helm-controller, docs/spec/v2
      advice: "`flux get all --all-namespaces` says more."
      resources:
        kustomize.toolkit.fluxcd.io/v1/kustomizations: &flux
          # A condition's message may quote a manifest, so only its reason is shown.
          problem: |
            cel.bind(ready, object.?status.?conditions.orValue([]).filter(c, c.type == 'Ready'),
              object.?spec.?suspend.orValue(false) ? ''
              : size(ready) == 0 ? 'has not been reconciled'
              : ready[0].status != 'True' ? 'is not ready (' + ready[0].?reason.orValue('no reason given') + ')'
              : object.status.?observedGeneration.orValue(0) != object.metadata.generation ? 'has not been reconciled since it changed'
              : '')
          # The reason changes with each attempt to reconcile.
          causes: "['not ready']"
        helm.toolkit.fluxcd.io/v2/helmreleases: *flux

  budgets:
    longhorn:
      source: longhorn/longhorn-manager, controller/instance_manager_controller.go
      matches: object.metadata.name.startsWith('instance-manager-')
      related: [longhorn.io/v1beta2/replicas, longhorn.io/v1beta2/settings]
      blocks: |
        related['longhorn.io/v1beta2/settings'].exists(s, s.metadata.name == 'node-drain-policy'
          && !(s.?value.orValue('') in ['', 'block-if-contains-last-replica'])) ? '' :
        cel.bind(replicas, related['longhorn.io/v1beta2/replicas'],
        cel.bind(elsewhere, replicas.filter(r, !(r.spec.?nodeID.orValue('') in ['', node])).map(r, r.spec.volumeName),
        cel.bind(last, replicas.filter(r, r.spec.?nodeID.orValue('') == node && r.spec.?healthyAt.orValue('') != ''
              && !(r.spec.volumeName in elsewhere))
            .map(r, string(r.spec.volumeName)).distinct().sort(),
          size(last) == 0 ? ''
          : 'It holds the only replica of Longhorn volume ' + last[0]
            + (size(last) > 1 ? ' and %d more'.format([size(last) - 1]) : '')
            + ', so Longhorn will not release budget %s/%s.'.format([object.metadata.namespace, object.metadata.name]))))
      waits: |
        related['longhorn.io/v1beta2/settings'].exists(s, s.metadata.name == 'node-drain-policy'
          && !(s.?value.orValue('') in ['', 'block-if-contains-last-replica'])) ? '' :
        cel.bind(healthy, related['longhorn.io/v1beta2/replicas'].filter(r,
            r.spec.?healthyAt.orValue('') != '' && r.spec.?failedAt.orValue('') == ''),
        cel.bind(elsewhere, healthy.filter(r, r.spec.?nodeID.orValue('') != node).map(r, r.spec.volumeName),
        cel.bind(last, healthy.filter(r, r.spec.?nodeID.orValue('') == node && !(r.spec.volumeName in elsewhere)),
          size(last) == 0 ? ''
          : 'It holds the last healthy replica of Longhorn volume %s, so the drain will wait until another is rebuilt.'
              .format([last[0].spec.volumeName]))))
      advice: Give each volume a healthy replica on another node

    cloudnative-pg:
      source: cloudnative-pg/cloudnative-pg, docs/src/kubernetes_upgrade.md
      matches: |
        object.metadata.name.endsWith('-primary') && object.spec.?selector.?matchLabels[?'cnpg.io/cluster'].hasValue()
      related: [postgresql.cnpg.io/v1/clusters]
      blocks: |
        cel.bind(name, object.spec.selector.matchLabels['cnpg.io/cluster'],
        cel.bind(own, pods.filter(p, p.labels[?'cnpg.io/cluster'].orValue('') == name && p.labels[?'cnpg.io/podRole'].orValue('') == 'instance'),
        cel.bind(budget, object.metadata.namespace + '/' + object.metadata.name,
          size(own) == 1 && related['postgresql.cnpg.io/v1/clusters'].exists(c,
              c.metadata.namespace == object.metadata.namespace && c.metadata.name == name && c.spec.instances == 1)
            ? '%s/%s is the only instance behind budget %s.'.format([object.metadata.namespace, own[0].name, budget])
          : size(own) > 1 && own.all(p, p.node == node && p.stuck)
            ? 'Every instance is tied to this node, so the primary behind budget ' + budget + ' cannot switch over.'
          : '')))
      waits: |
        size(pods.filter(p, p.ready && p.labels[?'cnpg.io/podRole'].orValue('') == 'instance'
          && p.labels[?'cnpg.io/cluster'].orValue('') == object.spec.selector.matchLabels['cnpg.io/cluster'])) > 1 ? ''
        : 'The primary behind budget %s/%s has no ready replica, so the drain will wait for one.'
            .format([object.metadata.namespace, object.metadata.name])
      advice: Run an instance on another node

    rook:
      source: rook/rook, design/ceph/ceph-managed-disruptionbudgets.md
      # Once one OSD is down, Rook swaps this budget for ones that let the rest of its failure domain go.
      matches: object.metadata.name == 'rook-ceph-osd' || object.metadata.name.startsWith('rook-ceph-osd-')
      waits: |
        object.metadata.name == 'rook-ceph-osd' ? ''
        : 'Rook holds budget %s/%s while Ceph recovers, so the drain will wait.'.format([object.metadata.namespace, object.metadata.name])
      advice: Let Ceph recover
      protectsData: true

    kubevirt:
      source: kubevirt/kubevirt, the disruption budget controller and the webhook virt-launcher-eviction-interceptor
      # A refused eviction starts the VM's migration, and its pod ends once that is over.
      matches: object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'VirtualMachineInstance')
      related: [kubevirt.io/v1/virtualmachineinstances]
      blocks: |
        cel.bind(owner, object.metadata.ownerReferences.filter(o, o.kind == 'VirtualMachineInstance')[0],
        cel.bind(vm, object.metadata.namespace + '/' + owner.name,
        cel.bind(fixed, related['kubevirt.io/v1/virtualmachineinstances']
            .filter(i, i.metadata.namespace == object.metadata.namespace && i.metadata.name == owner.name
              && i.?spec.?evictionStrategy.orValue('') != 'External')
            .map(i, i.?status.?conditions.orValue([]).filter(c, c.type == 'LiveMigratable' && c.status == 'False')).flatten(),
          size(fixed) > 0 ? 'The VM %s cannot migrate (%s), so KubeVirt will not release it.'.format([vm, fixed[0].?reason.orValue('no reason given')])
          : pods.exists(p, p.node == node && p.stuck && p.labels[?'kubevirt.io/created-by'].orValue('') == owner.uid)
            ? 'No other node can take the VM %s, so KubeVirt will not release it.'.format([vm])
          : '')))
      advice: Shut the VM down for the hop, or make it migratable
      protectsData: true
