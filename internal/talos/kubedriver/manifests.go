package kubedriver

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/internal/hops/kubehop"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
	"github.com/hop-cluster/hop/internal/talos/manifests"
)

const skipHint = "To make the hop without them, set bootstrapManifests to skip"

// readManifests asks each control plane that answers. The one with the newest Talos comes first.
func (r *rollout) readManifests(ctx context.Context, s *session.Observation) ([][]cluster.Manifest, error) {
	nodes := slices.DeleteFunc(s.Cluster.ControlPlanes(), func(n cluster.Node) bool { return n.Unreachable != "" })
	slices.SortStableFunc(nodes, func(a, b cluster.Node) int { return b.OS.Version.Compare(a.OS.Version) })
	rendered := make([][]cluster.Manifest, len(nodes))
	reads, ctx := errgroup.WithContext(ctx)
	for i, node := range nodes {
		reads.Go(func() (err error) {
			if rendered[i], err = r.client.Manifests(ctx, node.Address); err != nil {
				return fmt.Errorf("reading the bootstrap manifests of %s: %w", node.Name, err)
			}
			return nil
		})
	}
	return rendered, reads.Wait()
}

// syncer compares the manifests with a cluster whose API servers run the target.
func (r *rollout) syncer(s *session.Observation, rendered [][]cluster.Manifest) manifests.Syncer {
	return manifests.Syncer{
		Kube: s.Kube, Rendered: rendered, Unrendered: unrendered(s.Cluster.ControlPlanes(), slices.Concat(rendered...)), Previewed: r.previewed,
		Deprecated: func(kind schema.GroupVersionKind) bool { return s.Catalog.Removals.Deprecated(kind, r.Target.Line()) },
	}
}

// unrendered names a manifest of a config that Talos has left out, as it does when a download fails.
func unrendered(controlPlanes []cluster.Node, rendered []cluster.Manifest) string {
	for _, node := range controlPlanes {
		config, err := machineconfig.Parse(node.Config)
		if err != nil {
			continue
		}
		for _, name := range config.ManifestNames() {
			// Talos puts a priority before the name.
			if !slices.ContainsFunc(rendered, func(m cluster.Manifest) bool { return strings.HasSuffix(m.Name, "-"+name) }) {
				return machineconfig.Printable(name)
			}
		}
	}
	return ""
}

// planManifests shows what the sync would do, and backs up the objects that it would change.
func (r *rollout) planManifests(ctx context.Context, s *session.Observation, p *plan.Plan) error {
	if !r.Final || r.SkipManifests {
		return nil
	}
	if err := cluster.NoControlPlaneAnswers(s.Cluster.Nodes); err != nil {
		return err
	}
	var preview *manifests.Plan
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		if r.rendered, err = r.readManifests(ctx, s); err == nil {
			preview, err = r.syncer(s, r.rendered).Plan(ctx)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("comparing the bootstrap manifests: %w\n%s", err, skipHint)
	}
	r.previewed = preview
	cilium, err := charthop.EvaluateInline(ctx, s, r.Target, preview.Find)
	if err != nil {
		return err
	}
	p.Findings = append(p.Findings, cilium...)
	text := cmp.Or(strings.Join(preview.Lines(), "\n"), "the bootstrap manifests need no change")
	p.Rows = append(p.Rows, report.Row{Label: "sync", Text: text})

	p.Saves = map[string][]byte{}
	for _, change := range preview.Changes(manifests.Update, manifests.Prune) {
		// Windows allows no colon in a file name, and RBAC names have them.
		name := strings.ReplaceAll(strings.Join([]string{change.Kind, change.Namespace, change.Name}, "_"), ":", "-")
		if p.Saves[path.Join("bootstrap-manifests", name+".yaml")], err = yaml.Marshal(change.Live.Object); err != nil {
			return err
		}
	}
	return nil
}

// finishClusterWide does what belongs to no node, once every node is at the target.
func (r *rollout) finishClusterWide(ctx context.Context, env plan.Env) error {
	if !slices.ContainsFunc(r.Moves(), func(m kubehop.Move) bool { return m.Process == cluster.Proxy }) {
		// kube-proxy does not run, or is someone else's. Should that change, it must not come back at an old version.
		stale := slices.DeleteFunc(slices.Clone(r.pins), func(p pin) bool { return !p.stale(r.Target) })
		if err := movePins(ctx, env, stale, r.Target, ""); err != nil {
			return err
		}
	}
	if r.SkipManifests {
		return nil
	}
	rendered, err := r.readManifests(ctx, env.Observation)
	if err != nil {
		return err
	}
	// The new API servers may serve other versions.
	env.Kube.Mapper.Reset()
	done, err := r.syncer(env.Observation, rendered).Sync(ctx)
	for _, line := range done.Lines() {
		env.Say("bootstrap manifests: %s", line)
	}
	if err != nil {
		return fmt.Errorf("syncing the bootstrap manifests: %w\n%s", err, skipHint)
	}
	for _, change := range done.Changes(manifests.Create, manifests.Update) {
		if change.Group != "apps" || !slices.Contains([]string{"DaemonSet", "Deployment", "StatefulSet"}, change.Kind) {
			continue
		}
		changed := diff.ID{Group: change.Group, Kind: change.Kind, Namespace: change.Namespace, Name: change.Name}
		if err := kubehop.AwaitRollout(ctx, env, changed, env.Policy.Rollout.Timeouts.Node); err != nil {
			return fmt.Errorf("a bootstrap workload did not roll out %w\nThe hop's backup has it as it was, under bootstrap-manifests/", err)
		}
	}
	return nil
}
