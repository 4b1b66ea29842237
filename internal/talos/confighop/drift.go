package confighop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/talos"
)

// NodeDrift is how one node stands against the configs and patches. It holds no secret.
type NodeDrift struct {
	Node       string   `json:"node"`
	Talos      string   `json:"talos"`
	Kubernetes string   `json:"kubernetes"`
	Schematic  string   `json:"schematic,omitempty"`
	Extensions []string `json:"extensions,omitempty"`
	// Managed is false for a node that no config or patch is for.
	Managed bool `json:"managed"`
	// Fields has a line for each change that a hop would make.
	Fields []string `json:"fields,omitempty"`
	// Stale has a line for each image in the node's rendered config that is not the node's. hop never applies those.
	Stale []string `json:"stale,omitempty"`
	// Staged says that the node's next boot has another config than the one that it runs.
	Staged bool `json:"staged,omitempty"`
	// Unrendered says what of the node's config Talos has taken, but could not put into effect.
	Unrendered string `json:"unrendered,omitempty"`

	// Runs holds its Kubernetes components. Trial is the version that an open trial emulates, or zero.
	Runs  map[cluster.Process]cluster.Running `json:"-"`
	Trial version.Version                     `json:"-"`

	summary string
}

// InSync reports whether the node runs the wanted config, and will after its next boot.
func (d NodeDrift) InSync() bool { return len(d.Fields) == 0 && !d.Staged && d.Unrendered == "" }

// String is one line about the node.
func (d NodeDrift) String() string {
	extensions := "no extensions"
	if len(d.Extensions) > 0 {
		extensions = strings.Join(d.Extensions, ", ")
	}
	return fmt.Sprintf("%s: %s (Talos %s, Kubernetes %s, %s)", d.Node, d.summary, d.Talos, d.Kubernetes, extensions)
}

// Compared reports whether any node had a config or a patch to be compared with.
func Compared(drifts []NodeDrift) bool {
	return slices.ContainsFunc(drifts, func(d NodeDrift) bool { return d.Managed })
}

// Drift compares every node with the configs and patches, and changes nothing. A node that does not answer is an error.
func Drift(ctx context.Context, s *session.Session, h Hop) ([]NodeDrift, error) {
	if err := s.Require(talos.Name, "Drift of machine configs"); err != nil {
		return nil, err
	}
	c, err := s.Observe(ctx)
	if err != nil {
		return nil, err
	}
	for _, node := range c.Nodes {
		if node.Unreachable != "" {
			return nil, fmt.Errorf("%w: %s does not answer (%s), so it is not known to be in sync", session.ErrUnreachable, node.Name, node.Unreachable)
		}
	}
	observed, err := h.observe(&session.Observation{Session: s, Cluster: c, Policy: policy.Default()})
	if err != nil {
		return nil, err
	}
	if observed.unknownNodes != nil {
		return nil, observed.unknownNodes
	}
	drifts := make([]NodeDrift, len(observed.targets))
	for i, t := range observed.targets {
		if fields := t.wanted.Placeholders(t.live); len(fields) > 0 {
			return nil, fmt.Errorf("the config for %s has a placeholder that was never filled in, in %s; give hop the rendered files", t.Name, spelling.Some(fields, 3, ", "))
		}
		drifts[i] = t.drift()
		drifts[i].Runs, drifts[i].Trial = t.Runs, c.Trial()
	}
	return drifts, nil
}

func (t target) drift() NodeDrift {
	drift := NodeDrift{
		Node: t.Name, Talos: t.OS.Version.Tag(), Kubernetes: t.KubernetesVersion().Tag(), Schematic: t.Talos.Schematic,
		Managed: t.managed, Staged: t.staged != nil, Unrendered: t.Unrendered, summary: t.summary(),
	}
	for _, extension := range t.Talos.Extensions {
		drift.Extensions = append(drift.Extensions, strings.TrimSpace(extension.Name+" "+extension.Version))
	}
	for _, change := range t.changes {
		drift.Fields = append(drift.Fields, change.String())
	}
	for _, image := range t.overruled {
		// A node that names no image runs Talos's default, which the file may well spell out.
		if t.rendered && image.Kept != "" {
			drift.Stale = append(drift.Stale, fmt.Sprintf("stale %s: the file has %s, and the node %s", image.Field, image.Asked, image.Kept))
		}
	}
	if len(drift.Stale) > 0 && drift.InSync() {
		drift.summary = "its file names other images, to which `talosctl apply-config` would take it; all else is the same"
	}
	if drift.Staged && len(t.changes) == 0 {
		drift.summary = "has another config staged for its next boot"
	}
	return drift
}
