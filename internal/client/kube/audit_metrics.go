package kube

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/model/version"
)

const (
	requestedMetric = "apiserver_requested_deprecated_apis"
	// storedMetric took over from oldStoredMetric in Kubernetes 1.34. That one has the group in its resource label.
	storedMetric    = "apiserver_resource_objects"
	oldStoredMetric = "apiserver_storage_objects"
	featureMetric   = "kubernetes_feature_enabled"
)

// serverMetrics is what one API server says about the APIs in use.
type serverMetrics struct {
	// requested gives each deprecated resource that it has served the minor that removes it, or zero.
	requested  map[schema.GroupVersionResource]version.Line
	stored     map[schema.GroupResource]int
	alphaGates []string
}

// AlphaGates lists the feature gates that the API server calls alpha, or is nil if it does not say.
func (c *Client) AlphaGates(ctx context.Context) []string {
	var metrics serverMetrics
	_ = Retry(ctx, func(ctx context.Context) (err error) {
		metrics, err = parseMetrics(c.Discovery.RESTClient().Get().AbsPath("/metrics").Do(ctx).Raw())
		return err
	})
	return metrics.alphaGates
}

// parseMetrics takes the result of reading /metrics.
func parseMetrics(text []byte, err error) (serverMetrics, error) {
	if err != nil {
		return serverMetrics{}, err
	}
	// The whole is some megabytes of histograms.
	var wanted bytes.Buffer
	for line := range bytes.Lines(text) {
		name, _, _ := bytes.Cut(line, []byte("{"))
		if slices.Contains([]string{requestedMetric, storedMetric, oldStoredMetric, featureMetric}, string(name)) {
			wanted.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return serverMetrics{}, fmt.Errorf("reading its metrics: %w", err)
	}

	metrics := serverMetrics{requested: map[schema.GroupVersionResource]version.Line{}, stored: map[schema.GroupResource]int{}}
	for name, family := range families {
		for _, sample := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range sample.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			resource := schema.GroupResource{Group: labels["group"], Resource: labels["resource"]}
			switch value := int(sample.GetUntyped().GetValue()); {
			case name == featureMetric && labels["stage"] == "ALPHA":
				metrics.alphaGates = append(metrics.alphaGates, labels["name"])
			case name == featureMetric, value <= 0:
			case name == requestedMetric:
				metrics.requested[resource.WithVersion(labels["version"])], _ = version.ParseLine(labels["removed_release"])
			case name == storedMetric:
				metrics.stored[resource] = value
			default:
				metrics.stored[schema.ParseGroupResource(resource.Resource)] = value
			}
		}
	}
	return metrics, nil
}
