package workloads

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	defaultReplicas = 3
	// RobustnessAnnotation on a Longhorn Volume replaces the robustness that it reports.
	RobustnessAnnotation = "lab.hop/robustness"
)

type longhornVolume struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size             string `json:"size,omitempty"`
		NumberOfReplicas int    `json:"numberOfReplicas"`
		// NodeID attaches a volume that no pod uses.
		NodeID string `json:"nodeID,omitempty"`
	} `json:"spec"`
}

// volume is what the stand-in remembers of a Longhorn volume.
type volume struct {
	*longhornVolume
	replicas []*replica
	// attachedTo is where the volume's engine runs, and engine the run of the instance manager there.
	attachedTo, engine string
	used               bool
}

type replica struct {
	name, node string
	// process is the run of the instance manager in which the replica was started.
	process string

	healthyAt, lastHealthyAt, failedAt, lastFailedAt time.Time
	rebuilding, moving                               time.Time
}

func (r *replica) healthy() bool { return !r.healthyAt.IsZero() && r.failedAt.IsZero() }

func (v *volume) replicaOn(node string) *replica {
	if i := slices.IndexFunc(v.replicas, func(r *replica) bool { return r.node == node }); i >= 0 {
		return v.replicas[i]
	}
	return nil
}

func (v *volume) wanted() int { return cmp.Or(v.Spec.NumberOfReplicas, defaultReplicas) }

func (s *storage) tendVolumes() {
	for _, object := range all[longhornVolume](s.Workloads, longhornVolumes) {
		v := s.volumes[object.UID]
		if v == nil {
			v = &volume{}
			s.volumes[object.UID] = v
		}
		v.longhornVolume = object
		s.live = append(s.live, v)
	}
	users := s.users()
	for _, v := range s.live {
		s.place(v)
		state, robustness := s.attach(v, cmp.Or(users[v.Name].node, v.Spec.NodeID))
		s.evict(v)
		s.report(v, users[v.Name], state, cmp.Or(v.Annotations[RobustnessAnnotation], robustness))
	}
}

// user is the claim of a volume, and the pod that mounts it.
type user struct{ namespace, claim, pod, node string }

func (s *storage) users() map[string]user {
	users := map[string]user{}
	for _, claim := range all[corev1.PersistentVolumeClaim](s.Workloads, claims) {
		users[claim.Spec.VolumeName] = user{namespace: claim.Namespace, claim: claim.Name}
	}
	for _, pod := range s.pods {
		if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		for _, mount := range pod.Spec.Volumes {
			if mount.PersistentVolumeClaim == nil {
				continue
			}
			if claim := one[corev1.PersistentVolumeClaim](s.Workloads, claims, pod.Namespace, mount.PersistentVolumeClaim.ClaimName); claim != nil {
				users[claim.Spec.VolumeName] = user{pod.Namespace, claim.Name, pod.Name, pod.Spec.NodeName}
			}
		}
	}
	return users
}

// place adds the replicas that a volume lacks, each on a node of its own. A replica that has failed is waited for.
func (s *storage) place(v *volume) {
	for len(v.replicas) < v.wanted() {
		node := s.spareNode(v)
		if listed := listedNodes(v); len(v.replicas) < len(listed) {
			node = listed[len(v.replicas)]
		}
		if node == "" {
			return
		}
		r := &replica{name: fmt.Sprintf("%s-r-%08x", v.Name, len(v.replicas)+1), node: node}
		if !v.used {
			r.healthyAt, r.lastHealthyAt = time.Now(), time.Now()
		}
		v.replicas = append(v.replicas, r)
	}
}

// spareNode is the schedulable node with the fewest replicas, of those that hold none of this volume.
func (s *storage) spareNode(v *volume) string {
	spare := slices.DeleteFunc(slices.Clone(s.nodes), func(node string) bool { return v.replicaOn(node) != nil || s.cordoned(node) })
	if len(spare) == 0 {
		return ""
	}
	load := map[string]int{}
	for _, other := range s.live {
		for _, r := range other.replicas {
			load[r.node]++
		}
	}
	return slices.MinFunc(spare, func(a, b string) int { return cmp.Compare(load[a], load[b]) })
}

// attach moves a volume towards running on a node, or towards being detached if there is none.
func (s *storage) attach(v *volume, node string) (state, robustness string) {
	engine := s.process(node)
	readable := slices.ContainsFunc(v.replicas, func(r *replica) bool { return r.healthy() && s.process(r.node) != "" })
	if node == "" || engine == "" || !readable {
		lost := v.attachedTo == node
		v.engine = ""
		for _, r := range v.replicas {
			r.process, r.rebuilding = "", time.Time{}
		}
		switch {
		case node == "":
			v.attachedTo = ""
			return "detached", "unknown"
		case engine != "" && v.used:
			// The last replicas keep their data, and are salvaged when their node returns.
			v.attachedTo = ""
			return "detached", "faulted"
		case lost:
			return "attached", "unknown"
		default:
			v.attachedTo = ""
			s.await("volume %s to attach", v.Name)
			return "attaching", "unknown"
		}
	}

	if v.engine != engine {
		v.attachedTo, v.engine, v.used = node, engine, true
		for _, r := range v.replicas {
			if r.process = s.process(r.node); r.healthy() && r.process != "" {
				r.lastHealthyAt = time.Now()
			}
		}
	}
	healthy := 0
	for _, r := range v.replicas {
		if s.tend(v, r); r.healthy() {
			healthy++
		}
	}
	if healthy < v.wanted() {
		return "attached", "degraded"
	}
	return "attached", "healthy"
}

// tend fails and rebuilds one replica of an attached volume.
func (s *storage) tend(v *volume, r *replica) {
	now, process := time.Now(), s.process(r.node)
	others := slices.ContainsFunc(v.replicas, func(other *replica) bool {
		return other != r && other.healthy() && s.process(other.node) != ""
	})
	if interrupted := process == "" || process != r.process; interrupted && others && r.failedAt.IsZero() {
		r.failedAt, r.lastFailedAt, r.rebuilding = now, now, time.Time{}
	}
	if r.process = process; process == "" || r.healthy() {
		return
	}
	if r.rebuilding.IsZero() {
		r.rebuilding, r.healthyAt, r.failedAt = now, time.Time{}, time.Time{}
	}
	if s.await("a replica of %s to rebuild", v.Name); s.Rebuild.done(r.rebuilding) {
		r.rebuilding, r.healthyAt, r.lastHealthyAt = time.Time{}, now, now
	}
}

// evict moves replicas off cordoned nodes, where the drain policy asks for it.
func (s *storage) evict(v *volume) {
	for _, r := range v.replicas {
		asked := s.policy == evictAll || s.policy == evictLastReplica && !s.protectedElsewhere(v, r.node)
		if !asked || !s.cordoned(r.node) {
			r.moving = time.Time{}
			continue
		}
		if r.moving.IsZero() {
			r.moving = time.Now()
		}
		if spare := s.spareNode(v); s.process(spare) != "" && s.Rebuild.done(r.moving) {
			*r = replica{name: r.name, node: spare, process: s.process(spare), healthyAt: time.Now(), lastHealthyAt: time.Now()}
		}
	}
}

func (s *storage) report(v *volume, u user, state, robustness string) {
	stamp := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339)
	}
	for _, r := range v.replicas {
		running := "stopped"
		if v.engine != "" && r.process != "" {
			running = "running"
		}
		s.put(longhornReplicas, metav1.ObjectMeta{
			Name: r.name, Namespace: v.Namespace, Labels: map[string]string{"longhornvolume": v.Name}, OwnerReferences: ownedBy(longhornVolumes, v),
		}, fields{
			"volumeName": v.Name, "nodeID": r.node, "active": true, "desireState": running, "evictionRequested": !r.moving.IsZero(),
			"healthyAt": stamp(r.healthyAt), "lastHealthyAt": stamp(r.lastHealthyAt),
			"failedAt": stamp(r.failedAt), "lastFailedAt": stamp(r.lastFailedAt),
		}, fields{"currentState": running, "instanceManagerName": InstanceManager(r.node)})
	}

	var workloads []fields
	if u.pod != "" {
		workloads = []fields{{"podName": u.pod}}
	}
	s.set(longhornVolumes, v, "status", fields{
		"state": state, "robustness": robustness, "currentNodeID": v.attachedTo,
		"kubernetesStatus": fields{"namespace": u.namespace, "pvcName": u.claim, "workloadsStatus": workloads},
	})
}
