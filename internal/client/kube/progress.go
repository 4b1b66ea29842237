package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// The progress record is a ConfigMap. Its plain keys are for people, and describe the latest hop of any kind.
// Each "hop.<component>" key holds that component's cluster.Record as JSON.
const (
	progressName   = "hop-status"
	progressFormat = "1"
	recordPrefix   = "hop."
)

// Summary is what a person reads in the progress record.
type Summary struct {
	Component       cluster.Component
	Phase           cluster.Phase
	Current, Target string
	Message         string
}

// Progress reads what earlier runs wrote down.
func (c *Client) Progress(ctx context.Context) (cluster.Progress, error) {
	stored, err := c.Core.CoreV1().ConfigMaps(Namespace).Get(ctx, progressName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return cluster.Progress{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the progress record: %w", err)
	}
	if format := stored.Data["format"]; format != "" && format != progressFormat {
		return nil, fmt.Errorf("ConfigMap %s/%s has format %q, which a newer hop wrote; upgrade hop", Namespace, progressName, format)
	}
	progress := cluster.Progress{}
	for key, value := range stored.Data {
		if component, ok := strings.CutPrefix(key, recordPrefix); ok {
			var record cluster.Record
			if err := json.Unmarshal([]byte(value), &record); err != nil {
				return nil, fmt.Errorf("key %s of ConfigMap %s/%s is damaged: %w; fix it, or remove it if no hop is under way", key, Namespace, progressName, err)
			}
			progress[cluster.Component(component)] = record
		}
	}
	return progress, nil
}

// Summary reads the part that is for people. It is zero before the first hop.
func (c *Client) Summary(ctx context.Context) (Summary, error) {
	stored, err := c.Core.CoreV1().ConfigMaps(Namespace).Get(ctx, progressName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Summary{}, nil
	} else if err != nil {
		return Summary{}, fmt.Errorf("reading the progress record: %w", err)
	}
	data := stored.Data
	return Summary{cluster.Component(data["component"]), cluster.Phase(data["phase"]), data["currentVersion"], data["targetVersion"], data["message"]}, nil
}

// WriteProgress replaces the summary and, unless record is nil, the record under a key. Other keys stay.
func (c *Client) WriteProgress(ctx context.Context, summary Summary, key cluster.Component, record *cluster.Record) error {
	data := map[string]string{
		"format":         progressFormat,
		"component":      string(summary.Component),
		"phase":          string(summary.Phase),
		"currentVersion": summary.Current,
		"targetVersion":  summary.Target,
		"message":        summary.Message,
	}
	if record != nil {
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		data[recordPrefix+string(key)] = string(encoded)
	}
	whole := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: progressName, Labels: Labels()}, Data: data}
	patch, err := json.Marshal(whole)
	if err != nil {
		return err
	}

	configMaps := c.Core.CoreV1().ConfigMaps(Namespace)
	err = Retry(ctx, func(ctx context.Context) error {
		_, err := configMaps.Patch(ctx, progressName, types.MergePatchType, patch, metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			_, err = configMaps.Create(ctx, whole, metav1.CreateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("writing the progress record: %w", err)
	}
	return nil
}

// Labels mark the objects that hop keeps in a cluster.
func Labels() map[string]string { return map[string]string{"app.kubernetes.io/managed-by": "hop"} }
