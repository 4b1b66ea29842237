package owners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/strvals"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type application struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Source struct {
			Chart, TargetRevision string
			Helm                  struct {
				ReleaseName  string
				ValueFiles   []string
				ValuesObject fields
				Parameters   []struct{ Name, Value string }
			}
		}
		Destination struct{ Namespace string }
		SyncPolicy  struct{ Automated *struct{} }
	}
	// Operation is how a person starts a sync.
	Operation fields
	Status    struct{ History []fields }
}

// sync applies what `helm template` prints, and prunes nothing. The lab's folder stands for the Git repository.
func (o *Owners) sync(ctx context.Context, object *unstructured.Unstructured) error {
	var app application
	if err := decode(object, &app); err != nil {
		return err
	}
	source, _, _ := unstructured.NestedMap(object.Object, "spec", "source")
	revision, attempt := app.Spec.Source.TargetRevision, fmt.Sprint(source)
	// A merge patch would keep what the source no longer has.
	report := func(sync, health string, more fields) error {
		status := fields{"health": fields{"status": health}, "sync": fields{"status": sync, "revision": revision, "comparedTo": fields{"source": source}}}
		maps.Copy(status, more)
		return o.replaceStatus(ctx, object, status)
	}
	switch {
	case o.attempted[object.GetUID()] == attempt:
		return report("Synced", o.health(ctx, app), nil)
	case app.Spec.SyncPolicy.Automated == nil && app.Operation == nil:
		return report("OutOfSync", o.health(ctx, app), nil)
	}

	result := fields{"revision": revision, "source": source}
	manifest, err := o.template(app)
	if err == nil {
		err = o.lab.Plane.Apply(ctx, []byte(manifest))
	}
	if err != nil {
		return errors.Join(err, report("OutOfSync", o.health(ctx, app), fields{"operationState": fields{"phase": "Failed", "syncResult": result}}))
	}
	delete(object.Object, "operation")
	err = report("Synced", "Progressing", fields{"operationState": fields{"phase": "Succeeded", "syncResult": result}, "history": append(app.Status.History, result)})
	if err == nil {
		o.attempted[object.GetUID()] = attempt
	}
	return err
}

func (o *Owners) replaceStatus(ctx context.Context, object *unstructured.Unstructured, changes fields) error {
	status, _, _ := unstructured.NestedMap(object.Object, "status")
	next := fields{}
	maps.Copy(next, status)
	if maps.Copy(next, changes); fmt.Sprint(next) == fmt.Sprint(status) {
		return nil
	}
	object.Object["status"] = next
	_, err := o.lab.Plane.Dynamic().Resource(applications).Namespace(object.GetNamespace()).Update(ctx, object, metav1.UpdateOptions{})
	return err
}

const trackingID = "argocd.argoproj.io/tracking-id"

func (o *Owners) template(app application) (string, error) {
	source, values := app.Spec.Source, fields{}
	for _, file := range source.Helm.ValueFiles {
		more, err := chartutil.ReadValuesFile(filepath.Join(o.lab.Dir, file))
		if err != nil {
			return "", err
		}
		values = chartutil.MergeTables(more, values)
	}
	values = chartutil.MergeTables(source.Helm.ValuesObject, values)
	for _, parameter := range source.Helm.Parameters {
		if err := strvals.ParseInto(parameter.Name+"="+parameter.Value, values); err != nil {
			return "", err
		}
	}
	chart, err := o.chart(source.Chart, source.TargetRevision)
	if err != nil {
		return "", err
	}
	install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
	install.DryRun, install.ClientOnly, install.IncludeCRDs = true, true, true
	install.ReleaseName, install.Namespace = cmp.Or(source.Helm.ReleaseName, app.Metadata.Name), app.Spec.Destination.Namespace
	if install.KubeVersion, err = chartutil.ParseKubeVersion(o.lab.Scenario.Kubernetes); err != nil {
		return "", err
	}
	rendered, err := install.Run(chart, values)
	if err != nil {
		return "", err
	}
	owner := "Application " + app.Metadata.Name
	o.lab.Referee.Owns(owner, "applications/"+app.Metadata.Name)
	return o.claim(owner, rendered.Manifest, func(object *unstructured.Unstructured) {
		kind := object.GroupVersionKind()
		object.SetNamespace(cmp.Or(object.GetNamespace(), install.Namespace))
		annotations := map[string]string{trackingID: fmt.Sprintf("%s:%s/%s:%s/%s", app.Metadata.Name, kind.Group, kind.Kind, object.GetNamespace(), object.GetName())}
		maps.Copy(annotations, object.GetAnnotations())
		object.SetAnnotations(annotations)
	})
}

// health goes by the DaemonSets, which Argo CD never calls Degraded.
func (o *Owners) health(ctx context.Context, app application) string {
	sets, err := o.lab.Kube().AppsV1().DaemonSets(app.Spec.Destination.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "Unknown"
	}
	for _, set := range sets.Items {
		status := set.Status
		done := status.ObservedGeneration == set.Generation && min(status.UpdatedNumberScheduled, status.NumberAvailable) == status.DesiredNumberScheduled
		if !done && strings.HasPrefix(set.Annotations[trackingID], app.Metadata.Name+":") {
			return "Progressing"
		}
	}
	return "Healthy"
}
