format: 1
components:
  kubernetes:
    title: Kubernetes
    source: tags of kubernetes/kubernetes for 1.30 to 1.33; kubernetes.io/releases and the GitHub release feed from 1.35 on; older ones are not verified
    oneMinorAtATime: true
    noWayBack: minor
    releases:
      1.26: {newest: 1.26.15}
      1.27: {newest: 1.27.16}
      1.28: {newest: 1.28.15}
      1.29: {newest: 1.29.15}
      1.30: {newest: 1.30.14}
      1.31: {newest: 1.31.14}
      1.32: {newest: 1.32.13}
      1.33: {newest: 1.33.13}
      1.34: {newest: 1.34.13, source: the patch is not verified}
      1.35: {newest: 1.35.12}
      1.36:
        newest: 1.36.8
        knownBad:
          1.36.0: &kubelet-leak
            reason: the kubelet leaks memory each time that it syncs a pod
            fix: 1.36.3
            source: kubernetes/kubernetes#140066
          1.36.1: *kubelet-leak
          1.36.2: *kubelet-leak
      1.37: {newest: 1.37.4}
      1.38: {newest: 1.38.0}
