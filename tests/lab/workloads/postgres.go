package workloads

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	clusterLabel = "cnpg.io/cluster"
	roleLabel    = "cnpg.io/instanceRole"

	phaseHealthy    = "Cluster in healthy state"
	phaseWaiting    = "Waiting for the instances to become active"
	phaseSwitchover = "Switchover in progress"
	phaseFailover   = "Failing over"
)

type postgresCluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Instances int   `json:"instances"`
		EnablePDB *bool `json:"enablePDB"`
		Storage   struct {
			StorageClass string `json:"storageClass"`
		} `json:"storage"`
	} `json:"spec"`
}

// database is what the stand-in remembers of a CloudNativePG cluster.
type database struct {
	*postgresCluster
	primary, target string
	// promotion is the phase of a change of primary that is under way, and began its start.
	promotion string
	began     time.Time
	// started holds the instances that have had a pod, and served says that all were once ready.
	started map[string]bool
	served  bool
}

func (d *database) instance(n int) string { return fmt.Sprint(d.Name, "-", n+1) }

// role leaves the old primary without one during a promotion, so that the primary's budget covers no pod.
func (d *database) role(instance string) string {
	switch {
	case instance != d.primary:
		return "replica"
	case d.primary != d.target:
		return "unhealthy"
	default:
		return "primary"
	}
}

func (p *pass) postgres() {
	for _, cluster := range all[postgresCluster](p.Workloads, postgresClusters) {
		d := p.databases[cluster.UID]
		if d == nil {
			d = &database{primary: cluster.Name + "-1", target: cluster.Name + "-1", started: map[string]bool{}}
			p.databases[cluster.UID] = d
		}
		d.postgresCluster = cluster
		p.database(d)
	}
}

func (p *pass) database(d *database) {
	hibernating := d.Annotations["cnpg.io/hibernation"] == "on"
	var names []string
	ready := map[string]*corev1.Pod{}
	for n := range d.Spec.Instances {
		names = append(names, d.instance(n))
		if pod := one[corev1.Pod](p.Workloads, pods, d.Namespace, d.instance(n)); serving(pod) {
			ready[pod.Name] = pod
		}
	}
	d.served = d.served || len(ready) == len(names)
	if d.served && !hibernating {
		p.choosePrimary(d, ready)
	}
	if d.promotion != "" {
		delete(ready, d.primary)
	}

	phase := phaseHealthy
	if !hibernating && len(ready) < len(names) {
		phase = cmp.Or(d.promotion, phaseWaiting)
		p.await("database %s: %s", d.Name, phase)
	}
	p.set(postgresClusters, d, "status", fields{
		"phase": phase, "instances": len(names), "instanceNames": names, "readyInstances": len(ready),
		"currentPrimary": d.primary, "targetPrimary": d.target,
	})
	for n, name := range names {
		if hibernating {
			p.remove(pods, d.Namespace, name)
		} else {
			p.instance(d, n)
		}
	}
	p.databaseBudget(d, d.Name+"-primary", "primary", 1)
	p.databaseBudget(d, d.Name, "replica", d.Spec.Instances-2)
}

// choosePrimary follows the operator: it fails over at once, but leaves a cordoned node only when every instance is
// ready and the replicas are elsewhere.
func (p *pass) choosePrimary(d *database, ready map[string]*corev1.Pod) {
	if d.promotion != "" {
		if ready[d.target] != nil && p.Switchover.done(d.began) {
			d.primary, d.promotion = d.target, ""
			p.poke()
		}
		return
	}
	primary := ready[d.primary]
	candidates := slices.DeleteFunc(slices.Sorted(maps.Keys(ready)), func(name string) bool {
		return primary != nil && ready[name].Spec.NodeName == primary.Spec.NodeName
	})
	promotion := phaseFailover
	if primary != nil {
		if !p.cordoned(primary.Spec.NodeName) || len(candidates) < d.Spec.Instances-1 {
			return
		}
		promotion = phaseSwitchover
		candidates = slices.DeleteFunc(candidates, func(name string) bool { return p.cordoned(ready[name].Spec.NodeName) })
	}
	if len(candidates) > 0 {
		d.target, d.promotion, d.began = candidates[0], promotion, time.Now()
		p.poke()
	}
}

func (p *pass) instance(d *database, n int) {
	name := d.instance(n)
	if pod := p.cached(pods, d.Namespace, name); pod != nil {
		d.started[name] = true
		if role := d.role(name); pod.GetLabels()[roleLabel] != role {
			p.set(pods, pod, "metadata", fields{"labels": fields{roleLabel: role, "role": role}})
		}
		return
	}

	var firstNode string
	if listed := listedNodes(d); n < len(listed) && !d.started[name] {
		firstNode = listed[n]
	}
	meta := metav1.ObjectMeta{Name: name, Namespace: d.Namespace, OwnerReferences: ownedBy(postgresClusters, d), Labels: map[string]string{
		clusterLabel: d.Name, "cnpg.io/instanceName": name, "cnpg.io/podRole": "instance", roleLabel: d.role(name), "role": d.role(name),
	}}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		NodeName:   firstNode,
		Containers: []corev1.Container{{Name: "postgres", Image: "ghcr.io/cloudnative-pg/postgresql:17"}},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{clusterLabel: d.Name}}, TopologyKey: corev1.LabelHostname,
			}}},
		}},
	}}
	if class := d.Spec.Storage.StorageClass; class != "" {
		if firstNode != "" {
			meta.Annotations = map[string]string{selectedNode: firstNode}
		}
		p.create(claims, &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}})
		pod.Spec.Volumes = []corev1.Volume{{Name: "pgdata", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
		}}}
	}
	p.create(pods, pod)
}

func (p *pass) databaseBudget(d *database, name, role string, minAvailable int) {
	if minAvailable < 1 || d.Spec.EnablePDB != nil && !*d.Spec.EnablePDB {
		if budget := p.cached(budgets, d.Namespace, name); budget != nil && metav1.IsControlledBy(budget, d) {
			p.remove(budgets, d.Namespace, name)
		}
		return
	}
	p.keepBudget(metav1.ObjectMeta{
		Name: name, Namespace: d.Namespace, Labels: map[string]string{clusterLabel: d.Name}, OwnerReferences: ownedBy(postgresClusters, d),
	}, map[string]string{clusterLabel: d.Name, roleLabel: role}, minAvailable)
}
