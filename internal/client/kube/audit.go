package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Audit is a search for the users of the APIs that a hop removes.
type Audit struct {
	// From and To are the minors of the API servers before and after the hop.
	From, To version.Line
	// Gone are the kinds that are known to end in between. An API server may name more.
	Gone []schema.GroupVersionKind
	// Deprecated tells the APIs that the search must not call, or the next search would find this one's requests.
	Deprecated    func(schema.GroupVersionKind) bool
	ControlPlanes []cluster.Node
}

// search is an Audit under way.
type search struct {
	*Client
	Audit

	mu     sync.Mutex
	result cluster.APIAudit
}

// AuditAPIs looks at live objects, Helm releases and each API server's metrics. What it cannot read is in the result.
func (c *Client) AuditAPIs(ctx context.Context, audit Audit) cluster.APIAudit {
	s := &search{Client: c, Audit: audit, result: cluster.APIAudit{Unread: map[string]string{}, Unasked: map[string]string{}}}
	var (
		searches   sync.WaitGroup
		unlistable []schema.GroupVersionKind
		stored     map[schema.GroupResource]int
	)
	searches.Go(func() { stored = s.searchMetrics(ctx) })
	if len(audit.Gone) > 0 {
		searches.Go(func() { s.unread("Helm releases", Retry(ctx, s.searchReleases)) })
		searches.Go(func() { unlistable = s.searchObjects(ctx) })
	}
	searches.Wait()

	for _, kind := range unlistable {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		if count := stored[resource.GroupResource()]; count > 0 {
			s.found(kind, cluster.Stored, fmt.Sprintf("%d %s", count, resource.Resource))
		}
	}
	return s.result
}

func (s *search) found(kind schema.GroupVersionKind, evidence cluster.Evidence, user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Uses = append(s.result.Uses, cluster.APIUse{Kind: kind, Evidence: evidence, User: user})
}

func (s *search) unread(what string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.result.Unread[what] = err.Error()
	}
}

// searchObjects reads each kind through a version that stays. It returns the kinds that the cluster serves only in
// versions that end with this hop.
func (s *search) searchObjects(ctx context.Context) (unlistable []schema.GroupVersionKind) {
	for _, kind := range s.Gone {
		served, err := s.Mapper.RESTMappings(kind.GroupKind())
		if meta.IsNoMatchError(err) {
			continue
		}
		if i := slices.IndexFunc(served, func(m *meta.RESTMapping) bool { return !s.Deprecated(m.GroupVersionKind) }); i >= 0 {
			err = s.searchKind(ctx, kind, served[i].Resource)
		} else if !slices.ContainsFunc(served, func(m *meta.RESTMapping) bool { return !slices.Contains(s.Gone, m.GroupVersionKind) }) {
			unlistable = append(unlistable, kind)
		}
		s.unread(kind.GroupKind().String(), err)
	}
	return unlistable
}

func (s *search) searchKind(ctx context.Context, kind schema.GroupVersionKind, through schema.GroupVersionResource) error {
	var objects []unstructured.Unstructured
	err := Retry(ctx, func(ctx context.Context) (err error) {
		objects, err = s.Objects(ctx, through, metav1.NamespaceAll, "")
		return err
	})
	// Reviews are kinds without objects.
	if apierrors.IsMethodNotSupported(err) {
		return nil
	}
	for i := range objects {
		if writers := writersWith(&objects[i], kind.GroupVersion().String()); len(writers) > 0 {
			name := strings.TrimPrefix(objects[i].GetNamespace()+"/"+objects[i].GetName(), "/")
			s.found(kind, cluster.WrittenWith, fmt.Sprintf("%s (by %s)", name, strings.Join(writers, ", ")))
		}
	}
	return err
}

// writersWith names whose last write to an object went through an API version. A writer that has moved on keeps its
// old entry for each field that it has not changed since.
func writersWith(object metav1.Object, apiVersion string) []string {
	entries := object.GetManagedFields()
	var writers []string
	for _, entry := range entries {
		movedOn := slices.ContainsFunc(entries, func(later metav1.ManagedFieldsEntry) bool {
			return later.Manager == entry.Manager && later.APIVersion != apiVersion && !later.Time.Before(entry.Time)
		})
		if entry.APIVersion == apiVersion && !movedOn && !checkedElsewhere(entry.Manager) {
			writers = append(writers, entry.Manager)
		}
	}
	slices.Sort(writers)
	writers = slices.Compact(writers)
	var applied metav1.TypeMeta
	if len(writers) == 0 && json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) == nil && applied.APIVersion == apiVersion {
		return []string{"kubectl apply"}
	}
	return writers
}

// checkedElsewhere tells Kubernetes's own components, which move with the hop, and the writers whose manifests are
// searched instead: those write nothing when only the apiVersion changes, so their entries never catch up.
func checkedElsewhere(manager string) bool {
	return slices.Contains(cluster.Processes(), cluster.Process(manager)) || strings.HasPrefix(manager, "api-priority-and-fairness-") ||
		slices.Contains([]string{"helm", "helm-controller", "talos"}, manager)
}

// searchMetrics asks every API server, since each knows only the requests that it served itself. It returns how many
// objects of each resource are stored.
func (s *search) searchMetrics(ctx context.Context) map[schema.GroupResource]int {
	metrics := make([]serverMetrics, len(s.ControlPlanes))
	failures := make([]error, len(s.ControlPlanes))
	var asking sync.WaitGroup
	for i, node := range s.ControlPlanes {
		asking.Go(func() { metrics[i], failures[i] = parseMetrics(s.metricsAt(ctx, node)) })
	}
	asking.Wait()

	names := cluster.Names(s.ControlPlanes)
	if !slices.Contains(failures, nil) {
		shared, err := parseMetrics(s.Discovery.RESTClient().Get().AbsPath("/metrics").Do(ctx).Raw())
		s.unread("the API servers' metrics", err)
		if err != nil {
			return nil
		}
		if len(names) == 1 {
			metrics[0], failures[0] = shared, nil
		} else {
			metrics, names = append(metrics, shared), append(names, "one of the control planes")
		}
	}
	stored := map[schema.GroupResource]int{}
	for i, name := range names {
		if i < len(failures) && failures[i] != nil {
			s.result.Unasked[name] = failures[i].Error()
		}
		for resource, removed := range metrics[i].requested {
			if kind, listed := s.kindOf(resource); listed || (s.From.Less(removed) && !s.To.Less(removed)) {
				s.found(kind, cluster.Requested, name)
			}
		}
		for resource, count := range metrics[i].stored {
			stored[resource] = max(stored[resource], count)
		}
	}
	return stored
}

// metricsAt gives up soon on an address that is out of reach, and waits longer for the metrics, which are large.
func (s *search) metricsAt(ctx context.Context, node cluster.Node) ([]byte, error) {
	probe, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if _, err := s.GetAt(probe, node, "/version"); Transient(err) {
		return nil, errors.New("it does not answer on its node's address")
	}
	return s.GetAt(ctx, node, "/metrics")
}

// kindOf finds a resource among the kinds that end. Any other keeps its resource's name.
func (s *search) kindOf(resource schema.GroupVersionResource) (kind schema.GroupVersionKind, listed bool) {
	for _, kind := range s.Gone {
		if guessed, _ := meta.UnsafeGuessKindToResource(kind); guessed == resource {
			return kind, true
		}
	}
	return resource.GroupVersion().WithKind(resource.Resource), false
}
