package kube

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/base/wait"
)

const (
	// CrashLimit is how many restarts end the wait for a pod that needs nothing else to start. They take about a minute.
	CrashLimit = 3
	// LenientCrashLimit is for a pod that may crash until another is up. They take about five minutes.
	LenientCrashLimit = 5
)

// Crashes tells a crash loop during a wait from the restarts that a pod had before it.
type Crashes map[types.UID]int

// Loop is a final error once a crashing pod has been restarted limit more times.
func (c Crashes) Loop(rollout Rollout, limit int) error {
	for _, pod := range rollout.Pods {
		container, restarts := Crashing(pod)
		if container == "" || pod.DeletionTimestamp != nil {
			continue
		}
		if atFirst, seen := c[pod.UID]; !seen {
			c[pod.UID] = restarts
		} else if restarts-atFirst >= limit {
			return wait.Final(fmt.Errorf("%s keeps crashing on %s: container %s of pod %s was restarted %d times",
				rollout.ID, pod.Spec.NodeName, container, pod.Name, restarts))
		}
	}
	return nil
}
