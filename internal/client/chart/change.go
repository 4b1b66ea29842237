package chart

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// None of these methods takes a context. Helm answers a cancel by marking the release failed while it goes on applying
// in the background, so a write that has begun is left to finish. Each request has its own deadline.

// maxHistory is the helm command's default.
const maxHistory = 10

// Change is an upgrade that was rendered and reviewed.
type Change struct {
	Chart     *Chart
	Values    cluster.Values
	Rendering *Rendering
	// Generated is what differs between two renderings, and so may differ once more.
	Generated diff.Diff
	// HookTimeout bounds each of the chart's own hooks.
	HookTimeout time.Duration
}

// Upgrade writes the release's next revision and applies it, without waiting for pods. Helm renders anew: nothing is
// written unless that comes out as reviewed, and nobody else has written a revision since r was read.
func (h *Helm) Upgrade(r *Release, change Change) error {
	config, err := h.actions(change.Rendering.capabilities)
	if err != nil {
		return err
	}
	loaded, err := h.load(change.Chart)
	if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.MaxHistory, upgrade.Timeout = r.Namespace, maxHistory, change.HookTimeout
	// The values are complete, and the API server has already tried every object.
	upgrade.ResetValues, upgrade.DisableOpenAPIValidation = true, true
	upgrade.PostRenderer = inspector(func(manifest string) error {
		objects, err := h.Objects(manifest)
		if err != nil {
			return err
		}
		return errors.Join(change.matches(objects), unchanged(config, r))
	})
	written, err := upgrade.Run(r.Name, loaded, change.Values)
	if err == nil {
		h.passOnMethod(r, written.Manifest)
	}
	return plain(err)
}

// inspector is a post-renderer that changes nothing.
type inspector func(manifest string) error

func (i inspector) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	return manifest, i(manifest.String())
}

func (c Change) matches(objects diff.Objects) error {
	// Charts stamp annotations with the time or the revision, and two quick renderings do not show that.
	differences := diff.Compare(c.Rendering.Objects, objects).Without(c.Generated).Keep(func(_ diff.ID, change diff.Change) bool {
		return change.Op != diff.Modify || !slices.Contains(change.Path, "annotations")
	})
	var names []string
	for _, object := range differences {
		randomName := object.Op != diff.Modify && slices.ContainsFunc(c.Generated, func(o diff.Object) bool {
			return o.Op != diff.Modify && o.ID.Kind == object.ID.Kind
		})
		if !randomName {
			names = append(names, object.ID.String())
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("%s no longer renders as it was compared, so nothing was applied: preview again", strings.Join(names, ", "))
	}
	return nil
}

func unchanged(config *action.Configuration, r *Release) error {
	last, err := config.Releases.Last(r.Name)
	if err == nil && last.Version != r.Last().Number {
		return fmt.Errorf("someone else has written revision %d of release %s meanwhile, so hop leaves it alone: preview again", last.Version, r)
	}
	return err
}

var errorList = regexp.MustCompile(`\d+ errors? occurred:\n\t\* `)

// plain puts a cause on the error's first line, where Helm makes a list of them. It also cuts off the API server's
// echo of a patch that it could not read, which holds the whole object.
func plain(err error) error {
	if err == nil {
		return nil
	}
	text := strings.TrimSpace(strings.ReplaceAll(errorList.ReplaceAllString(err.Error(), ""), "\n\t* ", "\n"))
	if before, _, found := strings.Cut(text, "patch: Invalid value: "); found {
		text = before + "the patch does not fit the object"
	}
	if text == err.Error() {
		return err
	}
	return errors.New(text)
}

// Rollback writes a revision that repeats an earlier one, and applies it. r must be as the release stands.
func (h *Helm) Rollback(r *Release, to Revision, hookTimeout time.Duration) error {
	config, err := h.actions(nil)
	if err == nil {
		err = unchanged(config, r)
	}
	if err != nil {
		return err
	}
	rollback := action.NewRollback(config)
	rollback.Version, rollback.MaxHistory, rollback.Timeout = to.Number, maxHistory, hookTimeout
	if err = rollback.Run(r.Name); err == nil {
		h.passOnMethod(r, to.Manifest())
	}
	return plain(err)
}

// Abandon marks the newest revision as failed. While it is pending, Helm refuses to touch the release.
func (h *Helm) Abandon(r *Release) error {
	config, err := h.actions(nil)
	if err != nil {
		return err
	}
	last := r.Last().stored
	last.SetStatus(release.StatusFailed, "Interrupted: the hop that wrote it was stopped")
	return config.Releases.Update(last)
}

// Install makes a new release, without waiting for pods. Helm refuses if one of its objects exists already.
func (h *Helm) Install(name string, chart *Chart, values cluster.Values) error {
	config, err := h.actions(h.capabilities)
	if err != nil {
		return err
	}
	loaded, err := h.load(chart)
	if err != nil {
		return err
	}
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace = name, h.namespace
	install.DisableOpenAPIValidation, install.DisableHooks, install.SkipCRDs = true, true, true
	_, err = install.Run(loaded, values)
	return plain(err)
}

// Uninstall removes a release with its history. One that does not exist is no error.
func (h *Helm) Uninstall(name string) error {
	config, err := h.actions(nil)
	if err != nil {
		return err
	}
	// Helm only logs why it could not delete an object.
	var cause string
	config.Log = func(format string, args ...any) {
		if text, failed := strings.CutPrefix(fmt.Sprintf(format, args...), "uninstall: Failed to delete release: "); failed {
			cause = text
		}
	}
	// IgnoreNotFound would also take an API server that does not answer for a release that is gone.
	uninstall := action.NewUninstall(config)
	uninstall.DisableHooks, uninstall.DeletionPropagation = true, "background"
	switch _, err = uninstall.Run(name); {
	case errors.Is(err, driver.ErrReleaseNotFound):
		return nil
	case cause != "":
		return fmt.Errorf("%w: %s", err, cause)
	}
	return err
}
