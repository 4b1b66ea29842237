// Package status tells how a cluster's latest hop stands, from the lock, the progress record and the nodes.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/engine/drain"
	"github.com/hop-cluster/hop/internal/engine/lock"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// State is how the latest hop stands.
type State string

// The states. Only the Kubernetes API can tell which it is.
const (
	Idle        State = "idle"
	Running     State = "running"
	Paused      State = "paused"
	Interrupted State = "interrupted"
	Failed      State = "failed"
	Unknown     State = "unknown"
)

// Status is also what `hop status --json` prints, which is public.
type Status struct {
	Cluster string `json:"cluster,omitempty"`
	State   State  `json:"state"`
	// Holder is who runs the hop, or ran it until it died.
	Holder string `json:"holder,omitempty"`
	// Hop is the one that runs or is unfinished, and otherwise the last.
	Hop *cluster.Live `json:"hop,omitempty"`
	// Message says why it stopped, or how it ended.
	Message    string   `json:"message,omitempty"`
	PauseAsked bool     `json:"pauseAsked,omitempty"`
	Nodes      []Node   `json:"nodes"`
	LeftBehind []string `json:"leftBehind"`
	// Trial is the minor that Kubernetes behaves as, while a trial is open.
	Trial string `json:"trial,omitempty"`
	// Backup is the latest that a hop names, on the machine that took it.
	Backup string `json:"backup,omitempty"`
	Next   string `json:"next"`
	// Unread names what the credentials may not read.
	Unread []string `json:"unread,omitempty"`

	words Words
}

// Words are a front end's commands, and its name for the config.
type Words struct{ Update, Preview, Config string }

// Pulumi has the words of a stack.
var Pulumi = Words{Update: "pulumi up", Preview: "pulumi preview --diff", Config: "the stack"}

// Node is one node, and where it stands in the hop.
type Node struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Talos        string `json:"talos"`
	Kubernetes   string `json:"kubernetes"`
	Step         string `json:"step,omitempty"`
	Problem      string `json:"problem,omitempty"`
}

// Read gives a status beside its error where only Talos answers, or nothing does.
func Read(ctx context.Context, conn *session.Session, words Words) (*Status, error) {
	s, err := read(ctx, conn, words)
	if finding, ok := errors.AsType[guard.Finding](err); err == nil || ok && finding.Guard != guard.EtcdQuorum {
		return s, err
	}
	s = &Status{Cluster: conn.ClusterName(ctx), State: Unknown, Nodes: []Node{}, LeftBehind: []string{}, Next: "hop status, once the Kubernetes API is back"}
	for _, node := range conn.ObserveMachines(ctx, nil).Nodes {
		s.Nodes = append(s.Nodes, nodeOf(node))
	}
	if errors.As(err, new(guard.Finding)) {
		s.Next = "bring etcd's members back, or else hop restore"
	}
	return s, err
}

func read(ctx context.Context, conn *session.Session, words Words) (*Status, error) {
	if err := conn.Reach(ctx); err != nil {
		return nil, err
	}
	// The lock comes first: a run that ends meanwhile has written its record by then.
	holder, err := lock.Inspect(ctx, conn.Kube)
	if err != nil {
		return nil, cmp.Or(conn.Denied(err), err)
	}
	c, err := conn.Observe(ctx)
	if err != nil {
		return nil, err
	}
	s := of(c, holder, words)
	if conn.Unread != "" {
		s.Unread = []string{conn.Unread}
	}
	return s, nil
}

// of tells the status from what was read. The holder is nil when the lock is free.
func of(c *cluster.Cluster, holder *lock.Holder, words Words) *Status {
	s := &Status{Cluster: c.Name, words: words, State: Idle, Nodes: []Node{}, LeftBehind: []string{}, Next: "hop check"}
	var record cluster.Record
	keys := slices.SortedFunc(maps.Keys(c.Progress), func(a, b cluster.Component) int { return c.Progress[a].Started.Compare(c.Progress[b].Started) })
	for _, key := range keys {
		one := c.Progress[key]
		for _, name := range one.LeftOut {
			s.LeftBehind = append(s.LeftBehind, fmt.Sprintf("%s, by the hop to %s %s", name, key.Title(), one.To))
		}
		if s.Backup = cmp.Or(one.Backup, s.Backup); one.Unfinished() || !record.Unfinished() {
			record, s.Hop, s.Message = one, &cluster.Live{Component: key, From: one.From, To: one.To}, one.Message
		}
	}
	if trial := c.Trial(); !trial.IsZero() {
		s.Trial, s.Next = trial.Line().String(), words.Update+", with kubeTrial false or the old kubeVersion"
	}

	latest := record
	if attempt, found := c.Attempt(); found {
		latest, s.Hop = attempt, &cluster.Live{Component: c.Summary.Component, From: attempt.From, To: attempt.To}
		if latest.Message += "; nothing was changed"; record.Unfinished() {
			latest.Message += " by that run"
		}
	}
	if alive := holder != nil && holder.Alive; alive {
		s.run(holder)
	} else if latest.Unfinished() {
		s.stop(latest)
	}
	if c.Summary.Component == cluster.Restore && s.State != Running {
		s.restored(c, latest)
	}
	if holder != nil && s.State != Idle {
		s.Holder = holder.Who
	}
	if s.Hop == nil || s.Hop.To != record.To {
		record = cluster.Record{}
	}
	for _, node := range c.Nodes {
		one := nodeOf(node)
		one.Step = s.step(record, node)
		s.Nodes = append(s.Nodes, one)
	}
	return s
}

func (s *Status) run(holder *lock.Holder) {
	s.State, s.Hop, s.Message, s.PauseAsked, s.Next = Running, nil, holder.Purpose, holder.PauseAsked, "hop status --watch"
	if holder.Live.To != "" {
		s.Hop, s.Message = &holder.Live, ""
	}
	if holder.Live.Component != "" && !s.PauseAsked {
		s.Next += ", or hop pause"
	}
}

func (s *Status) stop(record cluster.Record) {
	update, preview := s.words.Update, s.words.Preview
	if s.Hop.Component == cluster.Reboots {
		update, preview = "hop reboot, with the same nodes and flags", "hop reboot --dry-run"
	} else if _, err := version.Parse(record.To); err == nil || s.Hop.Component == cluster.OSPackages {
		// A stack without that version has nothing to go on with.
		update += fmt.Sprintf(", with %s %s in %s", s.Hop.Component.Title(), record.To, s.words.Config)
	}
	switch s.Message, s.Next = record.Message, update; record.State() {
	case cluster.Paused:
		s.State, s.Message = Paused, record.Paused
	case cluster.Killed:
		s.State, s.Message = Interrupted, "its run died, and last said: "+record.Message
		if s.words == Pulumi && s.Hop.Component != cluster.Reboots {
			s.Next += " (after pulumi cancel, if Pulumi says that the stack is locked)"
		}
	case cluster.Interrupted:
		s.State = Interrupted
	default:
		s.State, s.Next = Failed, "fix the cause, then "+preview+" and "+update
	}
}

// restored does not advise an update, since the stack may still ask for the hop that the restore has undone.
func (s *Status) restored(c *cluster.Cluster, latest cluster.Record) {
	var talos, kubernetes version.Version
	for _, node := range c.ControlPlanes() {
		talos, kubernetes = version.Lowest(talos, node.OS.Version), version.Lowest(kubernetes, node.KubernetesVersion())
	}
	for _, node := range c.ControlPlanes() {
		// A minor that an API server has reached can only be finished, unless it is on trial.
		if server := node.Runs[cluster.APIServer].Version; s.Trial == "" && kubernetes.Line().Less(server.Line()) {
			kubernetes = server
		}
	}
	versions := "Kubernetes " + kubernetes.Tag()
	if c.RunsTalos() {
		versions = "Talos " + talos.Tag() + " and " + versions
	}
	s.Next = fmt.Sprintf("set %s in %s, take out any other change since the backup, and run %s", versions, s.words.Config, s.words.Preview)
	if !latest.Unfinished() {
		s.Hop, s.Message = nil, c.Summary.Message
	}
}

func (s *Status) step(record cluster.Record, node cluster.Node) (step string) {
	recorded, open := record.Steps[node.Address]
	switch {
	case slices.Contains(record.LeftOut, node.Name):
		step = "left behind"
	case open:
		step = string(recorded.Action)
	case !record.Unfinished():
	case s.State == Running && slices.Contains(s.Hop.Nodes, node.Name):
		step = "current"
	case slices.Contains(record.Waiting, node.Name):
		step = "waiting"
	case slices.Contains(record.Reached, node.Name):
		step = "done"
	}
	if drain.Cordoned(node) {
		step = strings.TrimPrefix(step+", cordoned", ", ")
	}
	return step
}

func nodeOf(node cluster.Node) Node {
	one := Node{
		Name: node.Name, ControlPlane: node.ControlPlane, Talos: cluster.Talos.Spell(node.OS.Version),
		Kubernetes: cluster.Kubernetes.Spell(node.KubernetesVersion()), Problem: node.Unready,
	}
	if node.Unreachable != "" {
		one.Problem = "does not answer: " + node.Unreachable
	}
	return one
}
