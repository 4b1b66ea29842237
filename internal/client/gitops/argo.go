package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/client/checkout"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// The types hold the fields that hop reads of Argo CD's pkg/apis/application/v1alpha1.

type argoDirectory struct {
	Recurse          bool
	Include, Exclude string
}

type argoSource struct {
	RepoURL, Chart, TargetRevision, Path string
	Directory                            argoDirectory
	Kustomize                            json.RawMessage
	Plugin                               *struct{}
	// read is nil without the repository.
	read checkout.Reader
	Helm struct {
		ReleaseName, Namespace, Values string
		ValuesObject                   json.RawMessage
		ValueFiles                     []string
		FileParameters                 []struct{ Name, Path string }
		Parameters                     []struct {
			Name, Value string
			ForceString bool
		}
		SkipCRDs, IgnoreMissingValueFiles, SkipSchemaValidation bool
		KubeVersion                                             string
		APIVersions                                             []string
	}
}

// argoSources is one source or several, with the revisions that they resolved to.
type argoSources struct {
	Source    argoSource
	Sources   []argoSource
	Revision  string
	Revisions []string
}

type application struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		argoSources
		Destination struct{ Server, Name, Namespace string }
		SyncPolicy  struct{ Automated *struct{ Enabled *bool } }
	}
	Status struct {
		Sync struct {
			argoSources
			Status     string
			ComparedTo argoSources
		}
		Resources      []struct{ Kind string }
		Health         struct{ Status string }
		History        []argoSources
		OperationState struct {
			Phase      string
			SyncResult argoSources
		}
	}
}

func (s argoSources) all() []argoSource {
	if len(s.Sources) > 0 {
		return s.Sources
	}
	return []argoSource{s.Source}
}

func (s argoSources) revisions() []string { return append(slices.Clone(s.Revisions), s.Revision) }

// of finds the source of a chart, with its revision as the version.
func (s argoSources) of(chart string) (source argoSource, found bool) {
	for i, source := range s.all() {
		if source.chart() != chart {
			continue
		}
		revision := s.Revision
		if i < len(s.Revisions) {
			revision = s.Revisions[i]
		}
		// That of a plain OCI source is a digest.
		if _, err := version.Parse(revision); err == nil {
			source.TargetRevision = revision
		}
		return source, true
	}
	return source, false
}

// chart is empty for a source in Git.
func (s argoSource) chart() string {
	if s.Chart == "" && strings.HasPrefix(s.RepoURL, "oci://") {
		return path.Base(s.RepoURL)
	}
	return s.Chart
}

func (o objects) argo(object unstructured.Unstructured) (all []*Declaration, err error) {
	var app application
	if err := decode(object, &app); err != nil {
		return nil, err
	}
	if !o.isLocal(app) {
		return nil, nil
	}
	owner := cluster.Claim{Manager: cluster.ArgoApplication, Namespace: object.GetNamespace(), Name: object.GetName()}
	for _, source := range app.Spec.all() {
		if source.chart() == "" {
			continue
		}
		d := app.declare(owner, source)
		if synced, found := app.synced().of(d.Chart); found {
			d.Synced = app.declare(owner, synced)
		}
		all = append(all, d)
	}
	return all, nil
}

const localServer = "https://kubernetes.default.svc"

func (o objects) isLocal(app application) bool {
	to := app.Spec.Destination
	return to.Name == "in-cluster" || slices.Contains(o.localNames, to.Name) || strings.HasPrefix(to.Server, localServer)
}

// registeredAsLocal reads Argo CD's list of clusters, if an Application names one that is not the default.
func (o objects) registeredAsLocal(ctx context.Context) (names []string, err error) {
	if !slices.ContainsFunc(o.live, func(object unstructured.Unstructured) bool {
		name, _, _ := unstructured.NestedString(object.Object, "spec", "destination", "name")
		return name != "" && name != "in-cluster"
	}) {
		return nil, nil
	}
	registered, err := o.kube.Objects(ctx, corev1.SchemeGroupVersion.WithResource("secrets"), "", "argocd.argoproj.io/secret-type=cluster")
	if apierrors.IsForbidden(err) {
		// Credentials that read no Secret judge no chart, and say so.
		return nil, nil
	}
	for _, secret := range registered {
		if fields, _ := contents(&secret); strings.HasPrefix(fields["server"], localServer) && fields["name"] != "" {
			names = append(names, fields["name"])
		}
	}
	return names, err
}

// makesOwners reports whether it has applied an object that installs charts.
func (a application) makesOwners() bool {
	return slices.ContainsFunc(a.Status.Resources, func(resource struct{ Kind string }) bool {
		return slices.Contains([]string{applications.name, applicationSets.name, helmReleases.name}, resource.Kind)
	})
}

// synced is what runs: a change that needed no sync leaves no entry in the history.
func (a application) synced() (sources argoSources) {
	if sync := a.Status.Sync; sync.Status == "Synced" {
		sources = sync.ComparedTo
		sources.Revision, sources.Revisions = sync.Revision, sync.Revisions
	} else if history := a.Status.History; len(history) > 0 {
		sources = history[len(history)-1]
	}
	return sources
}

func (a application) declare(owner cluster.Claim, source argoSource) *Declaration {
	d := &Declaration{
		Owner: owner, Name: cmp.Or(source.Helm.ReleaseName, owner.Name), Namespace: cmp.Or(source.Helm.Namespace, a.Spec.Destination.Namespace),
		Chart: source.chart(), Repository: source.RepoURL, Version: source.TargetRevision, VersionAt: "targetRevision of " + owner.String(),
		values:      func(context.Context) (Values, error) { return source.values() },
		SkipsSchema: source.Helm.SkipSchemaValidation, Kubernetes: source.Helm.KubeVersion, APIs: source.Helm.APIVersions,
	}
	for _, above := range a.Metadata.OwnerReferences {
		// The ApplicationSet would undo an edit to its Application.
		if above.Kind == applicationSets.name {
			d.VersionAt = fmt.Sprintf("targetRevision in ApplicationSet %s/%s, which generates %s", owner.Namespace, above.Name, owner)
		}
	}
	if !strings.Contains(d.Repository, "://") {
		d.Repository = "oci://" + d.Repository
	}
	if source.Helm.SkipCRDs {
		d.SkipsCRDs = "the Application sets skipCrds"
	}
	if unread := slices.DeleteFunc(slices.Clone(source.Helm.ValueFiles), source.reads); len(unread) > 0 {
		d.hide("valueFiles that are not in this repository", unread)
	}
	if len(source.Helm.FileParameters) > 0 {
		d.hide("fileParameters", source.Helm.FileParameters)
	}
	d.hideUnmerged(source)
	d.progress = func(target version.Version) Progress { return a.progress(d, target) }
	return d
}

func (s argoSource) reads(valuesFile string) bool {
	return s.read != nil && s.valuesFile(valuesFile) != ""
}

var looseComma = regexp.MustCompile(`\\?,`)

// values are those that Argo CD hands to `helm template`. There valuesObject replaces values, and is not laid over it.
func (s argoSource) values() (v Values, err error) {
	for _, file := range s.Helm.ValueFiles {
		if !s.reads(file) {
			v.Unseen = append(v.Unseen, "the file "+file)
			continue
		}
		values, err := readValues(s.read, s.valuesFile(file))
		if err != nil && (!s.Helm.IgnoreMissingValueFiles || !errors.Is(err, fs.ErrNotExist)) {
			return v, err
		}
		v.Merged = laid(v.Merged, values)
	}
	for _, parameter := range s.Helm.FileParameters {
		v.Unseen = append(v.Unseen, "the file parameter "+parameter.Name)
	}
	v.Partial = len(v.Unseen) > 0
	text := []byte(s.Helm.Values)
	if s.Helm.ValuesObject != nil {
		text = s.Helm.ValuesObject
	}
	values, err := chart.ParseValues(text)
	v.Merged = laid(v.Merged, values)
	for _, parameter := range s.Helm.Parameters {
		set, value := strvals.ParseInto, parameter.Value
		if parameter.ForceString {
			set = strvals.ParseIntoString
		}
		if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
			value = looseComma.ReplaceAllLiteralString(value, `\,`)
		}
		if strings.Contains(value, "$ARGOCD_") {
			v.Unseen, v.Partial = append(v.Unseen, "the substitution in "+parameter.Name), true
		} else if set(parameter.Name+"="+value, v.Merged) != nil {
			return v, fmt.Errorf("parameter %s cannot be set, as by Helm's --set", parameter.Name)
		}
	}
	return v, err
}

func (a application) progress(d *Declaration, target version.Version) Progress {
	at := func(sources argoSources) bool {
		source, found := sources.of(d.Chart)
		return found && (&Declaration{Version: source.TargetRevision}).Exact() == target
	}
	sync, operation, health := a.Status.Sync, a.Status.OperationState, a.Status.Health.Status
	resolved := a.Spec.argoSources
	resolved.Revision, resolved.Revisions = sync.Revision, sync.Revisions
	p := Progress{HasTarget: d.Exact() == target || d.Exact().IsZero() && at(resolved)}
	says := fmt.Sprintf("; `argocd app get %s` says why", d.Owner.Name)
	switch synced, automated := at(a.synced()), a.Spec.SyncPolicy.Automated; {
	case operation.Phase == "Running" || operation.Phase == "Terminating":
		p.Waiting = "is syncing"
	case synced && health == "Degraded":
		// An autoscaler without metrics, or a CronJob's failed run, is enough for that, and passes.
		p.Waiting = "is Degraded" + says
	case synced && health != "Healthy" && health != "Suspended":
		p.Waiting = "is " + cmp.Or(health, "of unknown health")
	case synced:
	case at(operation.SyncResult) && operation.Phase != "Succeeded":
		p.Failure = "has failed to sync" + says
	case automated == nil || !ptr.Deref(automated.Enabled, true):
		p.Waiting = fmt.Sprintf("waits for `argocd app sync %s`", d.Owner.Name)
	default:
		p.Waiting = "has not begun"
	}
	return p
}
