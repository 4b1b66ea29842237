package workloads

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type cephCluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Ceph struct {
			Health  string `json:"health"`
			Details fields `json:"details"`
		} `json:"ceph"`
	} `json:"status"`
}

// rook warns while an OSD is down. Any other ill health is a test's doing, and stays.
func (p *pass) rook() {
	const osdDown = "OSD_DOWN"
	now := time.Now()
	for _, c := range all[cephCluster](p.Workloads, cephClusters) {
		down := slices.ContainsFunc(p.pods, func(pod *corev1.Pod) bool {
			return pod.Namespace == c.Namespace && pod.Labels["app"] == "rook-ceph-osd" && !serving(pod)
		})
		ceph := fields{"lastChecked": now.UTC().Format(time.RFC3339)}
		status := fields{"ceph": ceph}
		switch health := c.Status.Ceph.Health; {
		case health == "":
			status["phase"], ceph["health"] = "Ready", "HEALTH_OK"
		case down && health == "HEALTH_OK":
			ceph["health"], ceph["details"] = "HEALTH_WARN", fields{osdDown: fields{"message": "1 osds down", "severity": "HEALTH_WARN"}}
		case !down && c.Status.Ceph.Details[osdDown] != nil:
			ceph["health"], ceph["details"] = "HEALTH_OK", nil
			p.await("Ceph to recover")
		}
		p.set(cephClusters, c, "status", status)
		time.AfterFunc(time.Until(now.Truncate(time.Second).Add(time.Second)), p.poke)
	}
}

type application struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            fields `json:"status"`
}

func (p *pass) argo() {
	for _, app := range all[application](p.Workloads, applications) {
		if len(app.Status) == 0 {
			p.set(applications, app, "status", fields{
				"health": fields{"status": "Healthy"}, "sync": fields{"status": "Synced"}, "operationState": fields{"phase": "Succeeded"},
			})
		}
	}
}

type fluxObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status conditions `json:"status"`
}

// flux answers each request to reconcile, and leaves a Ready condition as it finds it.
func (p *pass) flux() {
	for _, k := range []kind{kustomizations, helmReleases} {
		for _, object := range all[fluxObject](p.Workloads, k) {
			if object.Spec.Suspend {
				continue
			}
			status := fields{"observedGeneration": object.Generation}
			if request := object.Annotations["reconcile.fluxcd.io/requestedAt"]; request != "" {
				status["lastHandledReconcileAt"] = request
			}
			if len(object.Status.Conditions) == 0 {
				status["conditions"] = []metav1.Condition{{
					Type: "Ready", Status: metav1.ConditionTrue, Reason: "ReconciliationSucceeded", LastTransitionTime: object.CreationTimestamp,
				}}
			}
			p.set(k, object, "status", status)
		}
	}
}
