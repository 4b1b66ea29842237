// Package owners holds stand-ins for Flux's helm-controller and Argo CD's application controller. They drive real Helm
// over a lab's chart folder, and read and write the fields that the published CRDs have. They know no Git: applying an
// object is what a merge would come to. They have no version ranges, no remediation and no pruning.
package owners

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/tests/lab"
	"github.com/hop-cluster/hop/tests/lab/charts"
)

const pause = 100 * time.Millisecond

var (
	helmReleases     = schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"}
	helmRepositories = schema.GroupVersionResource{Group: "source.toolkit.fluxcd.io", Version: "v1", Resource: "helmrepositories"}
	ociRepositories  = schema.GroupVersionResource{Group: "source.toolkit.fluxcd.io", Version: "v1", Resource: "ocirepositories"}
	applications     = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}
)

const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[4]s}
  versions:
  - {name: %[3]s, served: true, storage: true, subresources: {%[5]s}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

// Owners runs both stand-ins in a lab of simulated nodes.
type Owners struct {
	// Repository is the address, on loopback, of a Helm repository with the lab's charts.
	Repository string

	lab *lab.Lab
	// attempted is what was last tried for each object, so that a failure is not tried again.
	attempted map[types.UID]string
	// looking is held for each round over the objects.
	looking sync.Mutex
}

// Together has the owners see a change to several objects as one.
func (o *Owners) Together(change func()) {
	o.looking.Lock()
	defer o.looking.Unlock()
	change()
}

// AwaitRound returns once the owners have finished what they are applying, and have written its status.
func (o *Owners) AwaitRound() { o.Together(func() {}) }

// Start defines their kinds, and runs them until the test ends.
func Start(t testing.TB, l *lab.Lab) *Owners {
	t.Helper()
	for kind, r := range map[string]schema.GroupVersionResource{
		"HelmRelease": helmReleases, "HelmRepository": helmRepositories, "OCIRepository": ociRepositories, "Application": applications,
	} {
		status := "status: {}"
		if r == applications {
			status = ""
		}
		require.NoError(t, l.Plane.Apply(t.Context(), fmt.Appendf(nil, definition, r.Resource, r.Group, r.Version, kind, status)))
	}
	o := &Owners{lab: l, attempted: map[types.UID]string{}}
	server := httptest.NewServer(http.HandlerFunc(o.serve))
	t.Cleanup(server.Close)
	o.Repository = server.URL

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(pause) {
			o.looking.Lock()
			err := errors.Join(o.each(ctx, helmReleases, o.reconcile), o.each(ctx, applications, o.sync))
			o.looking.Unlock()
			if err != nil && ctx.Err() == nil {
				t.Log("an owner will try again:", err)
			}
		}
	})
	return o
}

func (o *Owners) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/index.yaml" {
		http.FileServer(http.Dir(o.lab.Charts)).ServeHTTP(w, r)
		return
	}
	index, err := repo.IndexDirectory(o.lab.Charts, "")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(index) // The client has gone.
}

func (o *Owners) each(ctx context.Context, resource schema.GroupVersionResource, do func(context.Context, *unstructured.Unstructured) error) error {
	list, err := o.lab.Plane.Dynamic().Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, object := range list.Items {
		err = errors.Join(err, do(ctx, &object))
	}
	return err
}

func (o *Owners) chart(name, version string) (*helmchart.Chart, error) {
	return loader.Load(charts.Archive(o.lab.Charts, name, version))
}

// fields is a part of a custom resource, which has no Go type here.
type fields = map[string]any

func (o *Owners) patch(ctx context.Context, resource schema.GroupVersionResource, object metav1.Object, patch fields, subresources ...string) error {
	text, err := json.Marshal(patch)
	if err == nil {
		_, err = o.lab.Plane.Dynamic().Resource(resource).Namespace(object.GetNamespace()).
			Patch(ctx, object.GetName(), types.MergePatchType, text, metav1.PatchOptions{}, subresources...)
	}
	return err
}

func decode(object *unstructured.Unstructured, into any) error {
	text, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// claim marks each object of a manifest, and tells the referee whose it is.
func (o *Owners) claim(owner, manifest string, mark func(*unstructured.Unstructured)) (string, error) {
	var marked []string
	for _, document := range releaseutil.SplitManifests(manifest) {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document+"\n"), &object.Object); err != nil {
			return "", err
		} else if len(object.Object) == 0 {
			continue
		}
		mark(object)
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		o.lab.Referee.Owns(owner, resource.Resource+"/"+object.GetName())
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return "", err
		}
		marked = append(marked, string(text))
	}
	// Namespaces and definitions go first.
	slices.SortStableFunc(marked, func(a, b string) int { return cmp.Or(late(a)-late(b), strings.Compare(a, b)) })
	return strings.Join(marked, "---\n"), nil
}

func late(document string) int {
	if strings.Contains(document, "\nkind: Namespace\n") || strings.Contains(document, "\nkind: CustomResourceDefinition\n") {
		return 0
	}
	return 1
}
