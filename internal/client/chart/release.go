package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// ErrNoRelease is wrapped by the error for a release that does not exist.
var ErrNoRelease = errors.New("there is no Helm release")

// markLabel holds the number of a revision that hop wrote. Helm copies labels to later revisions, whoever writes them,
// so the label counts only on the revision that it names.
const markLabel = "hop-revision"

// Release is a Helm release with its history.
type Release struct {
	Name, Namespace string
	// History runs from old to new, and is never empty.
	History []Revision
}

func (r *Release) String() string { return r.Namespace + "/" + r.Name }

// Revision is one state of a release.
type Revision struct {
	Number              int
	Chart               string
	Version, AppVersion version.Version
	Status              release.Status
	Since               time.Time
	// ByHop is true when hop wrote it.
	ByHop bool
	// Values are those that its user supplied.
	Values cluster.Values

	stored *release.Release
	// record is the revision as its Secret holds it.
	record []byte
}

// Deployed reports whether Helm applied the revision to the end, and none after it.
func (r Revision) Deployed() bool { return r.Status == release.StatusDeployed }

// Busy reports whether Helm began to work on the revision and has not said that it ended.
func (r Revision) Busy() bool { return r.Status.IsPending() || r.Status == release.StatusUninstalling }

// Defaults are the values of the revision's chart. Helm does not store those of subcharts.
func (r Revision) Defaults() cluster.Values { return r.stored.Chart.Values }

// Mentions reports whether a template of the revision's chart names the value.
func (r Revision) Mentions(key cluster.ValueKey) bool { return mentions(r.stored.Chart.Templates, key) }

// Build is what follows the plus sign in the version of the revision's chart.
func (r Revision) Build() (build string) {
	if metadata := r.stored.Chart.Metadata; metadata != nil {
		_, build, _ = strings.Cut(metadata.Version, "+")
	}
	return build
}

// Manifest is the text of the revision's objects. It holds their Secrets.
func (r Revision) Manifest() string { return r.stored.Manifest }

// Last is the newest revision, whatever became of it.
func (r *Release) Last() Revision { return r.History[len(r.History)-1] }

// Base is the revision that Helm would upgrade from: the deployed one, or else the newest.
func (r *Release) Base() Revision {
	for _, revision := range slices.Backward(r.History) {
		if revision.Deployed() {
			return revision
		}
	}
	return r.Last()
}

// Interrupted reports whether hop left the newest revision half applied.
func (r *Release) Interrupted() bool { return r.Last().ByHop && !r.Last().Deployed() }

// Revision finds a revision by its number.
func (r *Release) Revision(number int) (Revision, bool) {
	i := slices.IndexFunc(r.History, func(r Revision) bool { return r.Number == number })
	if i < 0 {
		return Revision{}, false
	}
	return r.History[i], true
}

// Find reads a release. Without a namespace, it looks for the one that holds a release of that name.
func Find(ctx context.Context, client *kube.Client, name, namespace string) (*Release, error) {
	found, err := releases(ctx, client, namespace, map[string]string{"name": name})
	// `helm uninstall --keep-history` leaves revisions of what is gone.
	found = slices.DeleteFunc(found, func(r *Release) bool { return r.Last().Status == release.StatusUninstalled })
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%w %s", ErrNoRelease, strings.TrimPrefix(namespace+"/"+name, "/"))
	case len(found) > 1:
		return nil, fmt.Errorf("there are releases %s and %s: set namespace", found[0], found[1])
	}
	return found[0], nil
}

// Remains is whatever holds a release's name, even an uninstall that was cut short. It is nil when the name is free.
func Remains(ctx context.Context, client *kube.Client, name, namespace string) (r *Release, err error) {
	err = kube.Retry(ctx, func(ctx context.Context) error {
		found, err := releases(ctx, client, namespace, map[string]string{"name": name})
		if len(found) > 0 {
			r = found[0]
		}
		return err
	})
	return r, err
}

// All reads every release of the cluster, each with its deployed revision alone.
func All(ctx context.Context, client *kube.Client) ([]*Release, error) {
	return releases(ctx, client, "", map[string]string{"status": release.StatusDeployed.String()})
}

// oneSecret has Helm's storage decode a record that has been read already.
type oneSecret struct {
	typedcorev1.SecretInterface
	secret corev1.Secret
}

func (s oneSecret) List(context.Context, metav1.ListOptions) (*corev1.SecretList, error) {
	return &corev1.SecretList{Items: []corev1.Secret{s.secret}}, nil
}

func releases(ctx context.Context, client *kube.Client, namespace string, selected labels.Set) ([]*Release, error) {
	selected["owner"] = "helm"
	records, err := kube.List[corev1.Secret](ctx, client.Core.CoreV1().Secrets(namespace).List, metav1.ListOptions{LabelSelector: selected.String()})
	if err != nil {
		return nil, fmt.Errorf("reading Helm releases: %w", err)
	}
	var revisions []Revision
	for _, secret := range records {
		// Helm passes over a record that it cannot decode.
		if stored, _ := driver.NewSecrets(oneSecret{secret: secret}).Query(nil); len(stored) == 1 && stored[0].Chart != nil && stored[0].Chart.Metadata != nil && stored[0].Info != nil {
			revisions = append(revisions, revisionOf(stored[0], secret.Data[recordKey]))
		}
	}
	slices.SortFunc(revisions, func(a, b Revision) int { return cmp.Compare(a.Number, b.Number) })
	byName := map[string]*Release{}
	for _, revision := range revisions {
		one := revision.stored
		key := one.Namespace + "/" + one.Name
		byName[key] = cmp.Or(byName[key], &Release{Name: one.Name, Namespace: one.Namespace})
		byName[key].History = append(byName[key].History, revision)
	}
	var found []*Release
	for _, key := range slices.Sorted(maps.Keys(byName)) {
		found = append(found, byName[key])
	}
	return found, nil
}

func revisionOf(stored *release.Release, record []byte) Revision {
	// A chart whose version is none stays at the zero Version, which passes no guard.
	v, _ := version.Parse(stored.Chart.Metadata.Version)
	return Revision{
		Number: stored.Version, Chart: stored.Chart.Name(), Version: v, AppVersion: appVersion(stored.Chart),
		Status: stored.Info.Status, Since: stored.Info.LastDeployed.Time, ByHop: stored.Labels[markLabel] == strconv.Itoa(stored.Version),
		Values: stored.Config, stored: stored, record: record,
	}
}
