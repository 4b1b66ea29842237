format: 1
components:
  kubernetes:
    title: Kubernetes
    source: tags of kubernetes/kubernetes for 1.30 to 1.33; user reports from 1.34 on; older ones are not verified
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
      1.34: {newest: 1.34.12}
      1.35: {newest: 1.35.9}
      1.36: {newest: 1.36.5}
      1.37: {newest: 1.37.1}
