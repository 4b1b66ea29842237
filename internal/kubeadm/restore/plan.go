// Package restore takes a kubeadm cluster back to a backup, over SSH alone.
//
// Every member's data is built from the snapshot before anything stops. Those members are a new etcd cluster, which no
// old member can join, so starting over is always safe.
package restore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/engine/driver"
	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
)

const lateWorker = "Once it is back, give it the backup's kubelet, and restart that."

// Run shows the plan, and takes its steps.
func Run(ctx context.Context, s *session.Session, request recovery.Request) (recovery.Result, error) {
	m := method{Request: request, client: kubeadm.Of(s.Machines), nodes: request.Backup.ListedNodes()}
	text, err := request.Backup.File(kubeadm.EtcdFile)
	if err == nil {
		err = json.Unmarshal(text, &m.etcd)
	}
	if err != nil {
		return recovery.Result{}, err
	}
	return request.Run(ctx, s, m)
}

type method struct {
	recovery.Request
	client *kubeadm.Client
	// nodes and etcd are as the backup has them.
	nodes []cluster.Node
	etcd  kubeadm.SavedEtcd
}

func (m method) AwaitEarlierRun(ctx context.Context, seen *session.Observation, _ time.Duration) error {
	recovery.AwaitQuorum(ctx, seen, m.nodes, m.Log.Status)
	return seen.AwaitIdle(ctx, m.Log.Status)
}

// rollout is the planned restore.
type rollout struct {
	method
	targets []*target
	members []*member
	// finishing says that an earlier run has brought etcd back.
	finishing bool
}

// member is one of the backup's, on a host that answers.
type member struct {
	kubeadm.SavedMember
	host cluster.Node
	// image is empty for an external etcd.
	data, image string
}

func (m method) Plan(ctx context.Context, seen *session.Observation) (*recovery.Plan, error) {
	c := seen.ObserveMachines(ctx, m.nodes)
	// The settings may name the hosts of an external etcd, which are no nodes.
	c.Nodes = slices.DeleteFunc(c.Nodes, func(node cluster.Node) bool {
		return node.Unreachable != "" && slices.ContainsFunc(m.etcd.Members, func(one kubeadm.SavedMember) bool { return one.Node == "" && one.Name == node.Name })
	})
	c.ID, seen.Cluster = m.Backup.ClusterID, c
	r := &rollout{method: m, finishing: seen.Last.Notes[recovery.GivenNote] != "" && c.Etcd.Unreadable == "" && !m.Force}
	// A host that has lost its manifest is still what the backup says.
	for i, node := range c.Nodes {
		c.Nodes[i].ControlPlane = node.ControlPlane || slices.ContainsFunc(m.nodes, func(saved cluster.Node) bool { return saved.Name == node.Name && saved.ControlPlane })
	}
	if err := cluster.NoControlPlaneAnswers(c.Nodes); err != nil {
		return nil, err
	}
	saves, err := seen.Machines.(driver.Saver).Saves(ctx, c)
	if err != nil {
		return nil, err
	}
	findings, err := r.compare(ctx, c, saves)
	if err != nil {
		return nil, err
	}
	findings = append(findings, r.findMembers(ctx, c)...)
	if !r.finishing {
		findings = append(findings, guard.Restorable(c, m.Force, lateWorker)...)
	}
	if c.Etcd.Unreadable != "" {
		// Nobody can list the present members, and the backup of the present data needs some.
		if saves[kubeadm.EtcdFile], err = m.Backup.File(kubeadm.EtcdFile); err != nil {
			return nil, err
		}
	}
	planned := &recovery.Plan{
		ControlPlanes: len(r.controlPlanes()), Findings: findings, Rows: r.rows(), Saves: saves, Finishing: r.finishing, Given: "its members",
		CopyDatabase: r.copyDatabase, Steps: r.steps,
	}
	for _, one := range r.members {
		planned.EtcdHosts = append(planned.EtcdHosts, one.host)
	}
	for i, live := range c.Etcd.Members {
		c.Etcd.Members[i].Node = cmp.Or(live.Node, live.Hostname)
	}
	return planned, nil
}

// findMembers goes by the backup's list. A member whose host does not answer is left out of the new etcd.
func (r *rollout) findMembers(ctx context.Context, c *cluster.Cluster) (findings []guard.Finding) {
	for _, saved := range r.etcd.Members {
		one := &member{SavedMember: saved, host: cluster.Node{Name: cmp.Or(saved.Node, saved.Name), Address: saved.Address}}
		var err error
		if node, _ := c.Node(saved.Node); node.Unreachable != "" {
			continue
		} else if r.etcd.External {
			one.data, err = r.client.ProveMember(ctx, one.host, saved.Name)
		} else {
			err = r.findStacked(one)
		}
		if err == nil {
			r.members = append(r.members, one)
			continue
		}
		finding := guard.Finding{
			Guard: guard.EtcdQuorum, Level: guard.Refuse, Subject: saved.Name, Seen: fmt.Sprintf("hop cannot restore this member of etcd: %v.", err),
			Next: "Name its host in hop:ssh.hosts. To go on without it, see that it is off for good, and pass --force.",
		}
		if r.Force {
			finding.Level, finding.Next = guard.Warn, "Keep it off: it still has the old data."
		}
		findings = append(findings, finding)
	}
	if len(r.members) == 0 {
		findings = append(findings, guard.Finding{Guard: guard.EtcdQuorum, Level: guard.Refuse, Seen: "No host of the backup's etcd members answers.", Next: "Bring one back."})
	}
	return findings
}

func (r *rollout) findStacked(one *member) error {
	i := slices.IndexFunc(r.targets, func(t *target) bool { return t.Name == one.Node })
	if i < 0 {
		return errors.New("it was on no control plane")
	}
	pod, err := kubeadm.ParsePod(r.targets[i].saved[manifestOf(cluster.EtcdProcess)])
	if err != nil {
		return fmt.Errorf("the backup's etcd.yaml %w", err)
	}
	container, inside := kubeadm.Main(pod), kubeadm.Flag(kubeadm.CommandLine(pod), "data-dir")
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if mount.MountPath == inside && volume.Name == mount.Name && volume.HostPath != nil {
				one.data, one.image = volume.HostPath.Path, container.Image
				return nil
			}
		}
	}
	return errors.New("the backup's etcd.yaml mounts no folder of the host as its data")
}

func (r *rollout) copyDatabase(ctx context.Context, host cluster.Node, to io.Writer) error {
	i := slices.IndexFunc(r.members, func(one *member) bool { return one.host.Name == host.Name })
	sum := sha256.New()
	err := r.client.Download(ctx, host, kubeadm.Script("copy-database", r.members[i].data), io.MultiWriter(to, sum))
	if err == nil {
		_, err = to.Write(sum.Sum(nil))
	}
	return err
}

func (r *rollout) rows() (rows []report.Row) {
	var files, programs, members []string
	for _, t := range r.targets {
		if len(t.files) > 0 {
			files = append(files, t.Name+": "+spelling.Some(t.files, 8, ", "))
		}
		if !t.kubeletTo.IsZero() {
			programs = append(programs, fmt.Sprintf("%s: goes from %s back to %s", t.Name, t.kubelet.Tag(), t.kubeletTo.Tag()))
		}
	}
	for _, one := range r.members {
		members = append(members, fmt.Sprintf("%s: gets the snapshot, and keeps its old data in %s", one.host.Name, one.data))
	}
	rows = []report.Row{
		{Label: "files", Text: strings.Join(files, "\n")}, {Label: "kubelet", Text: strings.Join(programs, "\n")}, {Label: "etcd", Text: strings.Join(members, "\n")},
		{Label: "stop", Text: "the control planes' pods and etcd; other pods and all volumes stay"},
	}
	return slices.DeleteFunc(rows, func(row report.Row) bool { return row.Text == "" })
}
