// Package manifests brings the cluster in line with Talos's bootstrap manifests: CoreDNS, kube-proxy, Flannel, and
// the inline and extra manifests of the machine config. Nodes only create what is missing, so without this step a
// newer Talos never updates CoreDNS.
//
// talosctl forces every object back to the manifest. This package asks the API server who last wrote each field, and
// leaves alone any object that another tool manages or that has been edited where the manifest differs. It writes
// under Talos's own field manager and keeps Talos's inventory, so talosctl can take over at any time.
//
// Inline manifests are part of a machine config, so no value of theirs is ever shown: only field paths and images.
package manifests

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// FieldManager is the name under which Talos writes its objects.
const FieldManager = "talos"

const parallelReads = 16

// Action is what a sync does with an object.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Prune  Action = "prune"
	Leave  Action = "leave"
	// keep is for an object that is as its manifest has it, or that is gone like its manifest.
	keep Action = "keep"
)

// Ref names an object in any version of its API.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

func refOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

// Change is the decision on one object.
type Change struct {
	Ref
	Action Action
	// Detail is what an update changes, or why the object is left alone.
	Detail string
	// Live is the object as it is now, or nil. It may hold secrets.
	Live *unstructured.Unstructured

	// manifest names the manifest that has the object, if any still does.
	manifest string
	// managed says that another tool is in charge of the object.
	managed bool
	client  dynamic.ResourceInterface
	write   write
}

// Syncer compares one cluster with its bootstrap manifests.
type Syncer struct {
	Kube *kube.Client
	// Rendered holds each control plane's manifests. The first one's are applied. An object is pruned only when none
	// has it, since a node that fails to download an extra manifest just leaves it out.
	Rendered [][]cluster.Manifest
	// Unrendered names a manifest that is configured, and that no control plane has. Nothing tells which objects were its.
	Unrendered string
	// Previewed, if set, is the plan that was reviewed and backed up. Only what that prunes is pruned.
	Previewed *Plan
	// Deprecated tells the APIs that must not be called: the API server would then report them as in use.
	Deprecated func(schema.GroupVersionKind) bool
}

// Plan is a decision on every object that Talos renders or once applied.
type Plan struct {
	changes   []Change
	inventory *inventory
}

// Changes lists the decisions that have one of the actions, in the order in which they are carried out.
func (p *Plan) Changes(actions ...Action) []Change {
	return slices.DeleteFunc(slices.Clone(p.changes), func(c Change) bool { return !slices.Contains(actions, c.Action) })
}

// Find gives an object of the manifests as it is, and as the sync would write it. Where that leaves it, both are one.
func (p *Plan) Find(kind, name string) (live, next *unstructured.Unstructured) {
	for _, c := range p.changes {
		if c.Kind == kind && c.Name == name && (c.Action == Create || c.Action == Update) {
			return c.Live, c.write.object
		} else if c.Kind == kind && c.Name == name {
			return c.Live, c.Live
		}
	}
	return nil, nil
}

// Plan decides by dry runs, and changes nothing.
func (s Syncer) Plan(ctx context.Context) (*Plan, error) {
	if len(s.Rendered) == 0 || len(s.Rendered[0]) == 0 {
		return nil, errors.New("no control plane lists any bootstrap manifest")
	}
	listed, err := readInventory(ctx, s.Kube)
	if err != nil {
		return nil, fmt.Errorf("reading Talos's inventory: %w", err)
	}
	wanted := s.wanted()
	stale := listed.without(s.Rendered)

	plan := &Plan{changes: make([]Change, len(wanted)+len(stale)), inventory: listed}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i := range plan.changes {
		reads.Go(func() (err error) {
			if i < len(wanted) {
				plan.changes[i], err = s.decide(readCtx, wanted[i], listed)
			} else {
				plan.changes[i], err = s.decideStale(readCtx, stale[i-len(wanted)])
			}
			if err != nil {
				return fmt.Errorf("%s: %w", plan.changes[i].Ref, err)
			}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	plan.spareTakenOver()
	return plan, plan.spareUsed(ctx, s.Kube)
}

// spareTakenOver creates nothing from a manifest that another tool has taken over: what is missing, it removed.
func (p *Plan) spareTakenOver() {
	takenOver := map[string]bool{}
	for _, c := range p.changes {
		takenOver[c.manifest] = takenOver[c.manifest] || c.managed
	}
	for i, c := range p.changes {
		if c.Action == Create && takenOver[c.manifest] {
			p.changes[i] = c.leave(fmt.Sprintf("it is missing, but another tool has taken over manifest %s", c.manifest))
		}
	}
}

func (c Change) leave(why string) Change {
	c.Action, c.Detail = Leave, why
	return c
}

// Sync plans afresh and carries the plan out. Each write is conditional on the object being as it was judged, and a
// conflict starts over. It returns all that it did and all that it left.
func (s Syncer) Sync(ctx context.Context) (*Plan, error) {
	result := &Plan{}
	err := kube.Retry(ctx, func(ctx context.Context) error {
		plan, err := s.Plan(ctx)
		if err != nil {
			return err
		}
		for _, change := range plan.Changes(Create, Update, Prune) {
			if err := change.carryOut(ctx); err != nil {
				return fmt.Errorf("cannot %s %s: %w", change.Action, change.Ref, withoutValues(err))
			}
			result.changes = append(result.changes, change)
		}
		if err := plan.inventory.update(ctx, s.Kube, plan.changes); err != nil {
			return fmt.Errorf("updating Talos's inventory: %w", err)
		}
		result.changes = append(result.changes, plan.Changes(Leave)...)
		return nil
	})
	return result, err
}
