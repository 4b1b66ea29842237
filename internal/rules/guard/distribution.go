package guard

import "fmt"

const reachMachines = "Set hop:talosconfig for Talos, or hop:ssh for kubeadm."

// OtherDistribution refuses inputs that are for one distribution, on a cluster that hop reaches as another.
func OtherDistribution(inputs, wanted, reached string, noMachines bool) Finding {
	if noMachines {
		return Finding{
			Guard: Credentials, Level: Refuse, Next: "If this cluster runs " + wanted + ", give hop its credentials. " + reachMachines,
			Seen: fmt.Sprintf("%s needs the machines of a %s cluster, and hop has only a kubeconfig.", inputs, wanted),
		}
	}
	return Finding{
		Guard: WrongCluster, Level: Refuse, Next: "Take it out.",
		Seen: fmt.Sprintf("%s is only for %s, and this is a %s cluster.", inputs, wanted, reached),
	}
}

// NoMachines refuses a hop or a backup with a kubeconfig alone.
func NoMachines() Finding {
	return Finding{
		Guard: Credentials, Level: Refuse, Next: reachMachines,
		Seen: "hop has only a kubeconfig, so it cannot back up etcd. It changes nothing without a backup.",
	}
}
