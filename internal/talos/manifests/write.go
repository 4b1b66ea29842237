package manifests

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/hop-cluster/hop/internal/client/kube"
)

// write is one request that brings an object in line.
type write struct {
	object *unstructured.Unstructured
	// replace sends the whole object, as talosctl does before Talos 1.13. Server-side apply cannot remove a field
	// that was not set by server-side apply.
	replace bool
	// force takes fields over. It is set only once every conflict is known to be with Talos's own earlier writes.
	force bool
}

func (w write) send(ctx context.Context, client dynamic.ResourceInterface, dryRun ...string) (*unstructured.Unstructured, error) {
	if !w.replace {
		return client.Apply(ctx, w.object.GetName(), w.object, metav1.ApplyOptions{FieldManager: FieldManager, Force: w.force, DryRun: dryRun})
	}
	return client.Update(ctx, w.object, metav1.UpdateOptions{FieldManager: FieldManager, DryRun: dryRun})
}

func (c Change) carryOut(ctx context.Context) error {
	if c.Action != Prune {
		_, err := c.write.send(ctx, c.client)
		return err
	}
	err := c.client.Delete(ctx, c.Name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions:     &metav1.Preconditions{UID: new(c.Live.GetUID()), ResourceVersion: new(c.Live.GetResourceVersion())},
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// conflict is a field that a manifest would change and that another manager set.
type conflict struct{ manager, field string }

var conflictManager = regexp.MustCompile(`^conflict with "([^"]*)"`)

func conflictsIn(err error) []conflict {
	var conflicts []conflict
	for _, cause := range causes(err) {
		if cause.Type != metav1.CauseTypeFieldManagerConflict {
			continue
		}
		found := conflict{manager: "someone", field: cause.Field}
		if match := conflictManager.FindStringSubmatch(cause.Message); match != nil {
			found.manager = match[1]
		}
		conflicts = append(conflicts, found)
	}
	return conflicts
}

func causes(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Details == nil {
		return nil
	}
	return status.Status().Details.Causes
}

// rejected tells the API server's verdict on an object from a failure that trying again may fix.
func rejected(err error) bool {
	return errors.As(err, new(apierrors.APIStatus)) && !apierrors.IsConflict(err) && (!kube.Transient(err) || malformed(err))
}

// withoutValues rewords the API server's refusal of an object, since that quotes the values that it did not like.
func withoutValues(err error) error {
	if !rejected(err) {
		return err
	}
	var fields []string
	for _, cause := range causes(err) {
		if cause.Field != "" {
			fields = append(fields, cause.Field)
		}
	}
	if len(fields) > 0 {
		return fmt.Errorf("%s cannot take that value", strings.Join(fields, ", "))
	}
	if malformed(err) {
		return errors.New("it does not fit the schema of its kind")
	}
	return fmt.Errorf("the reason given is %q", apierrors.ReasonForError(err))
}

// malformed tells an object that does not fit its schema, which server-side apply reports as an internal error.
func malformed(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}
