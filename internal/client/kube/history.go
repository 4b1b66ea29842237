package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/model/cluster"
)

// The history is a key of the progress record's ConfigMap. It holds the hops whose records later hops have replaced.
const (
	historyKey    = "history"
	historyFormat = 1
	// The oldest hops go beyond either limit. A ConfigMap holds 1 MiB.
	historyHops  = 50
	historyBytes = 200 << 10
)

type storedHistory struct {
	Format int             `json:"format"`
	Hops   cluster.History `json:"hops"`
}

var errHistory = fmt.Errorf("key %s of ConfigMap %s/%s is damaged, or a newer hop wrote it; upgrade hop, or remove the key", historyKey, Namespace, progressName)

// History reads the earlier hops. It lacks the latest one of each component, which Progress has.
func (c *Client) History(ctx context.Context) (cluster.History, error) {
	stored, err := c.Core.CoreV1().ConfigMaps(Namespace).Get(ctx, progressName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && stored.Data[historyKey] == "" {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the history: %w", err)
	}
	var history storedHistory
	if json.Unmarshal([]byte(stored.Data[historyKey]), &history) != nil || history.Format != historyFormat {
		return nil, errHistory
	}
	return history.Hops, nil
}

// addToHistory leaves a history alone that it cannot read. That must not stop a hop.
func (c *Client) addToHistory(ctx context.Context, data map[string]string, entry cluster.Entry) error {
	var hops cluster.History
	err := Retry(ctx, func(ctx context.Context) (err error) {
		hops, err = c.History(ctx)
		return err
	})
	if errors.Is(err, errHistory) {
		return nil
	} else if err != nil {
		return err
	}
	for hops = hops.Add(entry); ; hops = hops[1:] {
		text, err := json.Marshal(storedHistory{historyFormat, hops})
		if err != nil || len(hops) <= historyHops && len(text) <= historyBytes {
			data[historyKey] = string(text)
			return err
		}
	}
}
