package owners

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	"helm.sh/helm/v3/pkg/strvals"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/tests/lab/charts"
)

type helmRelease struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Chart struct {
			Spec struct{ Chart, Version string }
		}
		ChartRef                                       struct{ Name string }
		ReleaseName, TargetNamespace, StorageNamespace string
		Suspend                                        bool
		Timeout                                        metav1.Duration
		ValuesFrom                                     []struct{ Kind, Name, ValuesKey, TargetPath string }
		Values                                         fields
	}
	Status struct{ History []fields }
}

// reconcile makes one attempt for each chart and values, and waits for the pods as Flux has Helm do.
func (o *Owners) reconcile(ctx context.Context, object *unstructured.Unstructured) error {
	var r helmRelease
	if err := decode(object, &r); err != nil || r.Spec.Suspend {
		return err
	}
	name, version, err := o.source(ctx, r)
	if err != nil {
		return err
	}
	values, err := o.values(ctx, r)
	attempt := fmt.Sprint(object.GetGeneration(), name, version, values)
	if err != nil || o.attempted[object.GetUID()] == attempt {
		return err
	}
	condition := func(kind, status, reason string) fields {
		return fields{"type": kind, "status": status, "reason": reason}
	}
	if err := o.patch(ctx, helmReleases, object, fields{"status": fields{
		"lastAttemptedRevision": version, "lastAttemptedGeneration": object.GetGeneration(),
		"conditions": []fields{condition("Reconciling", "True", "Progressing"), condition("Ready", "Unknown", "Progressing")},
	}}, "status"); err != nil {
		return err
	}

	o.attempted[object.GetUID()] = attempt
	// Helm is not told when the lab ends: a cancelled action goes on, and two of its goroutines then write one release.
	var released *release.Release
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		released, err = o.release(r, name, version, values)
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-ended:
	}
	status := fields{"observedGeneration": object.GetGeneration(), "conditions": []fields{
		condition("Ready", "True", "UpgradeSucceeded"), condition("Released", "True", "UpgradeSucceeded"),
	}}
	if err != nil {
		status["conditions"] = []fields{
			condition("Stalled", "True", "RetriesExceeded"), condition("Ready", "False", "UpgradeFailed"), condition("Released", "False", "UpgradeFailed"),
		}
	}
	if released != nil {
		status["history"] = slices.Insert(r.Status.History, 0, fields{"chartName": name, "chartVersion": version, "status": released.Info.Status, "version": released.Version})
	}
	return errors.Join(err, o.patch(ctx, helmReleases, object, fields{"status": status}, "status"))
}

// source takes a chart from the lab's folder, whatever address names it.
func (o *Owners) source(ctx context.Context, r helmRelease) (name, version string, err error) {
	if r.Spec.ChartRef.Name == "" {
		return r.Spec.Chart.Spec.Chart, r.Spec.Chart.Spec.Version, nil
	}
	object, err := o.lab.Plane.Dynamic().Resource(ociRepositories).Namespace(r.Metadata.Namespace).Get(ctx, r.Spec.ChartRef.Name, metav1.GetOptions{})
	if err != nil {
		return "", "", err
	}
	address, _, _ := unstructured.NestedString(object.Object, "spec", "url")
	version, _, err = unstructured.NestedString(object.Object, "spec", "ref", "tag")
	return path.Base(address), version, err
}

func (o *Owners) values(ctx context.Context, r helmRelease) (fields, error) {
	values, core := fields{}, o.lab.Kube().CoreV1()
	for _, from := range r.Spec.ValuesFrom {
		key, text := cmp.Or(from.ValuesKey, "values.yaml"), ""
		if from.Kind == "Secret" {
			secret, err := core.Secrets(r.Metadata.Namespace).Get(ctx, from.Name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			text = string(secret.Data[key])
		} else if config, err := core.ConfigMaps(r.Metadata.Namespace).Get(ctx, from.Name, metav1.GetOptions{}); err != nil {
			return nil, err
		} else {
			text = config.Data[key]
		}
		if from.TargetPath != "" {
			if err := strvals.ParseInto(from.TargetPath+"="+text, values); err != nil {
				return nil, err
			}
		} else if more, err := chartutil.ReadValues([]byte(text)); err != nil {
			return nil, err
		} else {
			values = chartutil.MergeTables(more, values)
		}
	}
	return chartutil.MergeTables(r.Spec.Values, values), nil
}

type postRenderer func(string) (string, error)

func (p postRenderer) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	text, err := p(manifest.String())
	return bytes.NewBufferString(text), err
}

func (o *Owners) release(r helmRelease, chartName, version string, values fields) (*release.Release, error) {
	own := r.Metadata
	name := cmp.Or(r.Spec.ReleaseName, strings.TrimPrefix(r.Spec.TargetNamespace+"-"+own.Name, "-"))
	namespace, timeout := cmp.Or(r.Spec.TargetNamespace, own.Namespace), cmp.Or(r.Spec.Timeout.Duration, 5*time.Minute)
	chart, err := o.chart(chartName, version)
	if err != nil {
		return nil, err
	}
	helm, err := charts.Helm(o.lab.Plane.Admin(), namespace)
	if err != nil {
		return nil, err
	}
	helm.Releases.Driver = driver.NewSecrets(o.lab.Kube().CoreV1().Secrets(cmp.Or(r.Spec.StorageNamespace, own.Namespace)))
	owner := "HelmRelease " + own.Name
	history, _ := helm.Releases.History(name) // There is none before the first install.
	o.lab.Referee.Owns(owner, "helmreleases/"+own.Name)
	o.lab.Referee.Owns(owner, fmt.Sprintf("secrets/sh.helm.release.v1.%s.v%d", name, len(history)+1))
	labelled := postRenderer(func(manifest string) (string, error) {
		return o.claim(owner, manifest, func(object *unstructured.Unstructured) {
			labels := map[string]string{"helm.toolkit.fluxcd.io/name": own.Name, "helm.toolkit.fluxcd.io/namespace": own.Namespace}
			maps.Copy(labels, object.GetLabels())
			object.SetLabels(labels)
		})
	})

	if len(history) == 0 {
		install := action.NewInstall(helm)
		install.ReleaseName, install.Namespace, install.PostRenderer = name, namespace, labelled
		install.Wait, install.Timeout, install.DisableOpenAPIValidation, install.TakeOwnership = true, timeout, true, true
		return install.Run(chart, values)
	}
	upgrade := action.NewUpgrade(helm)
	upgrade.Namespace, upgrade.PostRenderer, upgrade.ResetValues = namespace, labelled, true
	upgrade.Wait, upgrade.Timeout, upgrade.DisableOpenAPIValidation, upgrade.TakeOwnership = true, timeout, true, true
	return upgrade.Run(name, chart, values)
}
