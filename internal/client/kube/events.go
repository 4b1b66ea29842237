package kube

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	eventTimeout = 2 * time.Second
	// eventLength is what the newer Events API takes.
	eventLength = 1024
)

// Event is a line about a node or, without one, about the progress record.
type Event struct {
	Reason, Node, Message string
	Warning               bool
}

// Event tries once, and briefly.
func (c *Client) Event(ctx context.Context, e Event) {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	about, kind := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: Namespace, Name: progressName}, corev1.EventTypeNormal
	if e.Node != "" {
		// With its name for a UID, as the kubelet writes it, `kubectl describe node` shows the Event.
		about = corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: e.Node, UID: types.UID(e.Node)}
	}
	if e.Warning {
		kind = corev1.EventTypeWarning
	}
	now := metav1.Now()
	_, _ = c.Core.CoreV1().Events(cmp.Or(about.Namespace, metav1.NamespaceDefault)).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", about.Name, now.UnixNano()), Labels: Labels()},
		InvolvedObject: about, Type: kind, Reason: e.Reason, Message: strings.ToValidUTF8(e.Message[:min(len(e.Message), eventLength)], ""),
		Source: corev1.EventSource{Component: "hop"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
}
