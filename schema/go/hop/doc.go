// Guarded upgrades of a running Talos cluster: Talos, Kubernetes, Cilium, add-on charts and machine config.
package hop
