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

// Progress reads what earlier runs wrote down.
func (c *Client) Progress(ctx context.Context) (progress cluster.Progress, summary cluster.Summary, err error) {
	stored, err := c.Core.CoreV1().ConfigMaps(Namespace).Get(ctx, progressName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return cluster.Progress{}, summary, nil
	} else if err != nil {
		return nil, summary, fmt.Errorf("reading the progress record: %w", err)
	}
	data := stored.Data
	if format := data["format"]; format != "" && format != progressFormat {
		return nil, summary, fmt.Errorf("ConfigMap %s/%s has format %q, which a newer hop wrote; upgrade hop", Namespace, progressName, format)
	}
	progress = cluster.Progress{}
	for key, value := range data {
		if component, ok := strings.CutPrefix(key, recordPrefix); ok {
			if progress[cluster.Component(component)], err = decodeRecord(value); err != nil {
				return nil, summary, fmt.Errorf("key %s of ConfigMap %s/%s is damaged: %w; fix it, or remove it if no hop is under way", key, Namespace, progressName, err)
			}
		}
	}
	return progress, cluster.Summary{
		Component: cluster.Component(data["component"]), Phase: cluster.Phase(data["phase"]),
		Current: data["currentVersion"], Target: data["targetVersion"], Message: data["message"], Requester: data["requester"],
	}, nil
}

func decodeRecord(text string) (cluster.Record, error) {
	var stored struct {
		cluster.Record
		// Undone is the one failed step that 0.2.0 kept.
		Undone string `json:"undone"`
	}
	err := json.Unmarshal([]byte(text), &stored)
	if stored.Undone != "" {
		stored.FailedSteps = []string{stored.Undone}
	}
	return stored.Record, err
}

// WriteProgress replaces the summary and, unless record is nil, the record under a key. Other keys stay.
// The hop whose record it replaces, if one is given, goes into the history with the same write.
func (c *Client) WriteProgress(ctx context.Context, summary cluster.Summary, key cluster.Component, record *cluster.Record, replaced ...cluster.Entry) error {
	data := map[string]string{
		"format":         progressFormat,
		"component":      string(summary.Component),
		"phase":          string(summary.Phase),
		"currentVersion": summary.Current,
		"targetVersion":  summary.Target,
		"message":        summary.Message,
		"requester":      summary.Requester,
	}
	if record != nil {
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		data[recordPrefix+string(key)] = string(encoded)
	}
	for _, entry := range replaced {
		if err := c.addToHistory(ctx, data, entry); err != nil {
			return err
		}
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
