package gitops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/strvals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/hop-cluster/hop/internal/client/chart"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// The types hold the fields that hop reads of Argo CD's pkg/apis/application/v1alpha1.

type argoSource struct {
	RepoURL, Chart, TargetRevision string
	Helm                           struct {
		ReleaseName, Namespace, Values string
		ValuesObject                   json.RawMessage
		ValueFiles                     []string
		FileParameters                 []struct{ Name string }
		Parameters                     []struct {
			Name, Value string
			ForceString bool
		}
		SkipCRDs bool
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
	Spec struct {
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

func argo(object unstructured.Unstructured) (all []*Declaration, err error) {
	var app application
	if err := decode(object, &app); err != nil {
		return nil, err
	}
	if to := app.Spec.Destination; to.Name != "in-cluster" && !strings.HasPrefix(to.Server, "https://kubernetes.default.svc") {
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
		values: func(context.Context) (Values, error) { return source.values() },
	}
	if !strings.Contains(d.Repository, "://") {
		d.Repository = "oci://" + d.Repository
	}
	if source.Helm.SkipCRDs {
		d.SkipsCRDs = "the Application sets skipCrds"
	}
	d.progress = func(target version.Version) Progress { return a.progress(d, target) }
	return d
}

var looseComma = regexp.MustCompile(`\\?,`)

// values are those that Argo CD hands to `helm template`. There valuesObject replaces values, and is not laid over it.
func (s argoSource) values() (v Values, err error) {
	for _, file := range s.Helm.ValueFiles {
		v.Unseen = append(v.Unseen, "the file "+file)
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
	v.Merged = laid(nil, values)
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
		p.Failure = "is Degraded" + says
	case synced && health != "Healthy":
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
