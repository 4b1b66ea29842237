package confighop

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// target is one node, with the config that it runs and the one that it should.
type target struct {
	cluster.Node
	// managed says that some input is for this node, rendered that one is a whole config, and covered that the
	// rollout may touch the node.
	managed, rendered, covered bool
	// live and wanted are nil when the node does not answer.
	live, wanted *machineconfig.Config
	changes      []machineconfig.Change
	overruled    []machineconfig.Overruled
	// staged is what someone else left for the next boot. leftover says that an unfinished hop left something
	// there, or on try.
	staged   *machineconfig.Config
	leftover bool
}

func (t target) due() bool {
	return t.covered && (len(t.changes) > 0 || t.leftover || t.managed && t.live == nil)
}

func (t target) summary() string {
	switch {
	case len(t.changes) > 0:
		return "differs in " + fields(t.changes)
	case t.leftover:
		return "has a config staged that is no longer wanted"
	case t.Unrendered != "":
		return "has a config that is not in effect: " + t.Unrendered
	case !t.managed:
		return "has no config or patch to compare with"
	case t.live == nil:
		return "does not answer"
	}
	return "in sync"
}

// observation is every node of the cluster, set against the inputs.
type observation struct {
	inputs  *inputs
	targets []target
	key     digestKey
	// unknownNodes is the error of the keys that name no node.
	unknownNodes error
}

func (h Hop) observe(s *session.Observation) (*observation, error) {
	in, err := h.load()
	if err != nil {
		return nil, err
	}
	key, err := keyOf(s.Cluster)
	if err != nil {
		return nil, err
	}
	observed := &observation{inputs: in, key: key}
	observed.unknownNodes = errors.Join(checkKeys("configs", in.configs, s.Cluster), checkKeys("nodePatches", in.nodePatches, s.Cluster))
	for _, node := range s.Cluster.Nodes {
		t, err := observed.readTarget(s, node)
		if err != nil {
			return nil, err
		}
		observed.targets = append(observed.targets, t)
	}
	return observed, nil
}

func (v *observation) readTarget(s *session.Observation, node cluster.Node) (t target, err error) {
	rendered, patches := v.inputs.of(node)
	t = target{Node: node, rendered: rendered != nil, managed: rendered != nil || len(patches) > 0, covered: s.Policy.Rollout.Covers(node)}
	if node.Unreachable != "" {
		// One that the last run rebooted is waited for.
		if _, rebooted := s.Last.Steps[node.Address]; t.managed && t.covered && !rebooted {
			return t, fmt.Errorf("%s does not answer (%s), so its machine config is unknown; bring it back, or leave it out with rollout.skip",
				node.Name, node.Unreachable)
		}
		return t, nil
	}
	if t.live, err = liveConfig(node); err != nil {
		return t, err
	}

	stored, storedErr := machineconfig.Parse(node.StagedConfig)
	if storedErr == nil && s.Last.Notes[triedNote(node)] == v.key.try(stored, t.live) {
		// The last run died while it tried a config, and Talos is about to take that back.
		t.live, t.leftover = stored, true
	}
	if t.rendered {
		t.wanted, err = rendered.Patched(patches)
	} else {
		t.wanted, err = t.live.Settled(patches)
	}
	if err == nil {
		t.live.Hide(v.inputs.private)
		t.wanted.Hide(v.inputs.private)
		t.overruled, err = t.wanted.KeepVersions(t.live, node.Runs)
	}
	if err == nil && !s.Cluster.Trial().IsZero() {
		err = t.wanted.KeepEmulation(t.live)
	}
	if err != nil {
		return t, fmt.Errorf("the config for %s: %w", node.Name, err)
	}
	if t.changes = machineconfig.Compare(t.live, t.wanted); len(t.changes) == 0 {
		t.wanted = t.live
	}

	switch {
	case node.StagedConfig == nil:
	case storedErr != nil:
		return t, fmt.Errorf("the staged config of %s: %w", node.Name, storedErr)
	case s.Last.Notes[stagedNote(node)] == v.key.digest(stored.Canonical()):
		t.leftover = true
	case len(machineconfig.Compare(t.live, stored)) > 0:
		t.staged = stored
	}
	return t, nil
}

// stagedNote is where the progress record says which config hop staged on a node.
func stagedNote(node cluster.Node) string { return "staged on " + node.Address }

func liveConfig(node cluster.Node) (*machineconfig.Config, error) {
	config, err := machineconfig.Parse(node.Config)
	if err != nil {
		return nil, fmt.Errorf("the live config of %s: %w", node.Name, err)
	}
	return config, nil
}

// digestKey makes digests that are safe to print and store. A plain hash of a patch that holds one password could be
// guessed at leisure, so they are keyed with the private key of the Talos CA.
type digestKey []byte

func keyOf(c *cluster.Cluster) (digestKey, error) {
	for _, node := range c.ControlPlanes() {
		if node.Unreachable != "" {
			continue
		}
		config, err := liveConfig(node)
		if err != nil {
			return nil, err
		}
		if key := config.IssuingKey(); len(key) > 0 {
			return key, nil
		}
	}
	return nil, cmp.Or(cluster.NoControlPlaneAnswers(c.Nodes), errors.New("no control plane's machine config holds the key of the Talos CA"))
}

func (k digestKey) digest(parts ...[]byte) string {
	mac := hmac.New(sha256.New, k)
	for _, part := range parts {
		fmt.Fprintf(mac, "%d:%s", len(part), part)
	}
	// The prefix keeps YAML from reading a waiver's target as a number.
	return "mc-" + hex.EncodeToString(mac.Sum(nil)[:6])
}

// digests names the live configs, the wanted ones and the inputs. The second stays the same while a hop is under way.
func (v *observation) digests(last cluster.Record) (from, to, inputs string) {
	inputs = v.key.digest(v.inputs.texts...)
	var live, wanted [][]byte
	for _, t := range v.targets {
		if t.live != nil {
			live, wanted = append(live, t.live.Canonical()), append(wanted, t.wanted.Canonical())
		} else if last.Unfinished() && last.Digest == inputs {
			// A node in the middle of its reboot must not make this look like another hop.
			return last.From, last.To, inputs
		}
	}
	return v.key.digest(live...), v.key.digest(wanted...), inputs
}
