package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// otherUpgraders finds the programs that would take the component to another version.
func (p *evaluatedPlan) otherUpgraders(ctx context.Context, s *session.Observation) (findings []guard.Finding, err error) {
	upgraders := s.Catalog.Components[s.Component].Upgraders
	target, _ := version.Parse(p.To)
	for _, name := range slices.Sorted(maps.Keys(upgraders)) {
		err := kube.Retry(ctx, func(ctx context.Context) error {
			orders, err := s.Kube.Objects(ctx, upgraders[name].Resource.Kind(), "", "")
			findings = append(findings, guard.OtherUpgrader(name, upgraders[name], orders, target)...)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("looking for %s: %w", name, err)
		}
	}
	return findings, nil
}

// ungatedStorage finds the storage that a reboot may degrade unseen. gates names those that apply.
func (p *evaluatedPlan) ungatedStorage(ctx context.Context, s *session.Observation, gates []string) (findings []guard.Finding, err error) {
	if len(p.Disrupts(plan.Reboot)) == 0 {
		return nil, nil
	}
	var watched []string
	for _, gate := range gates {
		watched = append(watched, s.Catalog.Gates.Addons[gate].Drivers...)
	}
	err = kube.Retry(ctx, func(ctx context.Context) error {
		volumes, err := kube.List[corev1.PersistentVolume](ctx, s.Kube.Core.CoreV1().PersistentVolumes().List, metav1.ListOptions{})
		findings = guard.UngatedStorage(volumes, watched)
		return err
	})
	return findings, err
}
