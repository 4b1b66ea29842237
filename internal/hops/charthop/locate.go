package charthop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/engine/session"
)

// Locate makes a hop, still without a target, of a name: a chart's, a release's, or namespace/release.
// Whoever applies that release now is taken to apply the hop too.
func Locate(ctx context.Context, s *session.Observation, name string) (Hop, error) {
	all, err := installed(ctx, s)
	if err != nil {
		return Hop{}, err
	}
	var names []string
	for _, h := range all {
		names = append(names, h.ReleaseName)
	}
	found := slices.DeleteFunc(slices.Clone(all), func(h Hop) bool { return h.ReleaseName != name && h.Namespace+"/"+h.ReleaseName != name })
	if len(found) == 0 {
		found = slices.DeleteFunc(all, func(h Hop) bool { return h.Chart != name })
	}
	if len(found) > 1 {
		return Hop{}, fmt.Errorf("%s may be %s/%s or %s/%s: name one of those", name, found[0].Namespace, found[0].ReleaseName, found[1].Namespace, found[1].ReleaseName)
	}
	h := append(found, Hop{Chart: name})[0]
	if h.ByOwner {
		return h, nil
	}
	workloads, err := h.lookalikes(ctx, s)
	if err != nil {
		return h, err
	} else if len(found)+len(workloads) == 0 {
		return h, spelling.Unknown("release", name, names)
	}
	claims, err := h.claims(ctx, s, workloads)
	h.ByOwner = len(claims) > 0 || len(found) == 0
	return h, err
}

// installed lists every release once, whether an owner declares it or Helm has a record of it.
func installed(ctx context.Context, s *session.Observation) (all []Hop, err error) {
	declared, err := gitops.Declarations(ctx, s.Kube)
	if err != nil {
		return nil, err
	}
	for _, d := range declared {
		if d.Chart != "" {
			all = append(all, Hop{Chart: d.Chart, ReleaseName: d.Name, Namespace: d.Namespace, ByOwner: true})
		}
	}
	recorded, err := chart.All(ctx, s.Kube)
	for _, r := range recorded {
		if !slices.ContainsFunc(all, func(h Hop) bool { return h.ReleaseName == r.Name && h.Namespace == r.Namespace }) {
			all = append(all, Hop{Chart: r.Base().Chart, ReleaseName: r.Name, Namespace: r.Namespace})
		}
	}
	return all, err
}

// Proposed is the hop that a pull request asks for. Its target is zero where the version is a range.
func Proposed(d *gitops.Declaration) Hop {
	return Hop{Chart: cmp.Or(d.Chart, d.Live.Chart), ReleaseName: d.Live.Name, Namespace: d.Live.Namespace, Target: d.Exact(), ByOwner: true, Proposal: d}
}
