package packagehop

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/imageref"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

// host is one that answers.
type host struct {
	cluster.Node
	system string
	// release tells apart hosts whose packages have different versions.
	release string
	// list is the text of installed.
	list      string
	installed map[string]string
	held      []string
	// unattended holds apt's settings for unattended-upgrades, if its timer is on.
	unattended                  string
	interrupted, rebootRequired bool
	// begun says that an earlier run has started apt for this label.
	begun   bool
	stored  pins
	changes []change
}

// hasWork is also true of a host that has the packages, and has yet to reboot.
func (h *host) hasWork() bool {
	return len(h.changes) > 0 || h.interrupted || h.rebootRequired || h.begun
}

func (r *rollout) read(ctx context.Context, node cluster.Node) (*host, error) {
	fields, err := r.client.Ask(ctx, node, kubeadm.Script("packages-host", r.Label))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", node.Name, err)
	}
	h := &host{
		Node: node, system: fields.Word("system"), release: fields.Word("release") + " " + fields.Word("architecture"), list: fields["installed"],
		installed: map[string]string{}, held: fields.Lines("held"), unattended: fields["unattended"], stored: parsePins(fields.Lines("pins")),
		interrupted: fields.Word("interrupted") != "", rebootRequired: fields.Word("reboot-required") != "", begun: fields.Word("begun") != "",
	}
	for _, line := range fields.Lines("installed") {
		// apt leaves out the host's own architecture.
		name, at, _ := strings.Cut(line, " ")
		h.installed[strings.TrimSuffix(name, ":"+fields.Word("architecture"))] = at
	}
	return h, nil
}

// survey finds what each host would install. The pins of a label come from a host that has them stored, or else from the
// hosts in order.
func (r *rollout) survey(ctx context.Context, s *session.Observation, nodes []cluster.Node) error {
	var all []*host
	for _, node := range nodes {
		if node.Unreachable == "" {
			all = append(all, &host{Node: node})
		}
	}
	err := session.Each(ctx, all, func(ctx context.Context, h *host) error {
		seen, err := r.read(ctx, h.Node)
		if err == nil {
			*h = *seen
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, h := range all {
		if len(r.pins[h.release]) == 0 {
			r.pins[h.release] = h.stored
		}
		if !h.Finished(r.Label) && s.Policy.Rollout.Covers(h.Node) {
			r.hosts = append(r.hosts, h)
		}
	}
	simulate := func(ctx context.Context, h *host) error {
		if !slices.Contains(r.rules.Systems, h.system) {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, s.Policy.Rollout.Timeouts.Pull)
		defer cancel()
		fields, err := r.client.AskSlowly(ctx, h.Node, kubeadm.Script("packages-simulate", r.Label, r.pins[h.release].preferences(r.rules.Kubernetes)))
		if h.changes = parseSimulation(fields["simulation"]); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
		return nil
	}
	if err := session.Each(ctx, r.hosts, simulate); err != nil {
		return err
	}
	for _, h := range r.hosts {
		r.pins[h.release].add(h.installed, h.changes)
	}
	// One host's mirror may be ahead of another's.
	return session.Each(ctx, slices.DeleteFunc(slices.Clone(r.hosts), func(h *host) bool { return r.pins[h.release].allow(h.changes) }), simulate)
}

func (r *rollout) evaluate(ctx context.Context, s *session.Observation) (findings []guard.Finding, err error) {
	for _, h := range r.hosts {
		findings = append(findings, r.judge(h)...)
	}
	workloads, err := s.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	for _, set := range workloads.DaemonSets {
		runsKured := func(c corev1.Container) bool {
			ref, _ := imageref.Parse(c.Image)
			return path.Base(ref.Repository) == "kured"
		}
		if set.Status.DesiredNumberScheduled > 0 && slices.ContainsFunc(set.Spec.Template.Spec.Containers, runsKured) {
			findings = append(findings, guard.Finding{
				Guard: guard.ForeignOwner, Level: guard.Block, Subject: "kured",
				Seen: fmt.Sprintf("DaemonSet %s/%s reboots a node that asks for it, and could take down a second one beside hop's.", set.Namespace, set.Name),
				Next: "Remove it, or hold its lock during the hop and waive this.",
			})
		}
	}
	return findings, nil
}

// rebootsByItself has each word that apt takes for true.
var rebootsByItself = regexp.MustCompile(`(?i)Automatic-Reboot "(true|yes|on|with|enable|1)"`)

func (r *rollout) judge(h *host) (findings []guard.Finding) {
	add := func(name guard.Name, level guard.Level, seen, next string) {
		findings = append(findings, guard.Finding{Guard: name, Level: level, Subject: h.Name, Seen: seen, Next: next})
	}
	if !slices.Contains(r.rules.Systems, h.system) {
		add(guard.HostRequirement, guard.Refuse, fmt.Sprintf("It runs %s, and hop upgrades the packages only of %s.", h.system, strings.Join(r.rules.Systems, " and ")), "Add it to rollout.skip.")
		return findings
	}
	var removed, ofKubernetes, lacking []string
	after := maps.Clone(h.installed)
	for _, c := range h.changes {
		if after[c.name] = c.to; slices.Contains(r.rules.Kubernetes, c.name) {
			ofKubernetes = append(ofKubernetes, c.name)
		} else if c.to == "" {
			removed = append(removed, c.name)
		}
	}
	for name, one := range r.pins[h.release] {
		if at := after[name]; one.due && at != "" && at != one.version && !slices.Contains(h.held, name) {
			lacking = append(lacking, fmt.Sprintf("%s %s, not %s", name, at, one.version))
		}
	}
	if len(ofKubernetes) > 0 {
		add(guard.PackageChange, guard.Refuse, "apt would remove or change "+strings.Join(ofKubernetes, ", ")+", which only kubeVersion may move.", "Hold the package that conflicts with it.")
	}
	if len(removed) > 0 {
		add(guard.PackageChange, guard.Block, "apt would remove "+spelling.Some(removed, 10, ", ")+".", "Remove those by hand, or hold the package that conflicts with them.")
	}
	if slices.Sort(lacking); len(lacking) > 0 {
		add(guard.PackageChange, guard.Block, "It would not get the versions of the other hosts. It would have "+spelling.Some(lacking, 5, "; ")+".",
			"If its repository no longer has those, set a new label.")
	}
	if h.interrupted {
		add(guard.PackageChange, guard.Warn, "dpkg has left packages half installed.", "The hop finishes those, once the node is drained.")
	}
	switch daily := strings.Contains(h.unattended, "Periodic::Unattended-Upgrade ") && !strings.Contains(h.unattended, `Periodic::Unattended-Upgrade "0"`); {
	case daily && rebootsByItself.MatchString(h.unattended):
		add(guard.ForeignOwner, guard.Block, "unattended-upgrades reboots it by itself, and could do so beside hop's node.", "Set Unattended-Upgrade::Automatic-Reboot to false.")
	case daily:
		add(guard.ForeignOwner, guard.Warn, "unattended-upgrades upgrades it too, with no drain.", "hop waits for that, and says what it has changed.")
	}
	return findings
}
