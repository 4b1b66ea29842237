package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

const (
	// justBooted is how long status may be left over from before a boot. A node's boot time shifts when its clock is
	// stepped, so an old one proves nothing.
	justBooted = 15 * time.Minute
	// parallelCalls bounds calls that are made for each node or pod.
	parallelCalls = 16
)

// snapshot is what one round saw.
type snapshot struct {
	nodes     []cluster.Node
	etcd      cluster.Etcd
	workloads *cluster.Workloads
	addons    []listing
	// secretErr says why no Secret could be read.
	secretErr error
	// booted holds the nodes that have just come up. Before a hop it is empty.
	booted map[string]time.Time
	// drained is the node that waits for its reboot, if any.
	drained string
}

func (s *snapshot) controlPlanes() []cluster.Node {
	return (&cluster.Cluster{Nodes: s.nodes}).ControlPlanes()
}

// problems lists causes before their effects.
func (s *snapshot) problems() []cluster.Problem {
	problems := slices.Concat(nodeProblems(s.nodes), etcdProblems(s.etcd, s.controlPlanes()), s.addonProblems(betweenSteps), s.workloadProblems())
	if s.secretErr != nil {
		problems = append(problems, cluster.Problem{
			Key: "secrets", Area: cluster.AreaWorkloads, Subject: "a stored Secret", Seen: fmt.Sprintf("cannot be read (%v)", s.secretErr),
			Advice: "Compare the encryption keys in the machine config with those in the backup.",
		})
	}
	return problems
}

// dropForbidden takes out what the credentials may not read, and names it. A gate that is read in part does not count.
func (s *snapshot) dropForbidden() (unread []string) {
	var skipped []string
	for _, l := range s.addons {
		if kube.Denied(l.err) && !slices.Contains(skipped, l.addon) {
			skipped, unread = append(skipped, l.addon), append(unread, "the health of "+l.addon)
		}
	}
	s.addons = slices.DeleteFunc(s.addons, func(l listing) bool { return slices.Contains(skipped, l.addon) })
	if kube.Denied(s.secretErr) {
		s.secretErr, unread = nil, append(unread, "Secrets, and so whether they can be decrypted")
	}
	return unread
}

// read asks the machines first, so that the status which it then reads is judged against a boot that came before it.
func (g Gates) read(ctx context.Context) (s *snapshot, err error) {
	s = &snapshot{booted: map[string]time.Time{}}
	if s.nodes, _, err = g.Kube.Nodes(ctx, g.Machines); err != nil {
		return nil, err
	}
	g.Kube.AskAPIServers(ctx, s.nodes)
	g.readMachines(ctx, s)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return g.readObjects(ctx, s, betweenSteps) })
	group.Go(func() (err error) {
		s.workloads, err = g.Kube.Workloads(ctx)
		return err
	})
	return s, group.Wait()
}

func (g Gates) readMachines(ctx context.Context, s *snapshot) {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	controlPlanes := s.controlPlanes()
	group.Go(func() error {
		s.etcd = g.Etcd.Status(ctx, controlPlanes)
		return nil
	})
	for i := range s.nodes {
		group.Go(func() error {
			if machine, err := g.Machines.Read(ctx, s.nodes[i]); err != nil {
				s.nodes[i].Unreachable = err.Error()
			} else {
				s.nodes[i].Machine = machine
			}
			return nil
		})
	}
	_ = group.Wait()
	for _, node := range s.nodes {
		if time.Since(node.Booted) < justBooted {
			s.booted[node.Name] = node.Booted
		}
	}
}

// readObjects reads the add-ons that a phase judges, and a Secret. It fails only when the API is unreachable: a refusal is
// evidence, and is kept.
func (g Gates) readObjects(ctx context.Context, s *snapshot, judged phase) error {
	s.addons = nil
	gates := g.Catalog.Gates.Addons
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		for _, resource := range slices.Sorted(maps.Keys(gates[name].Resources)) {
			if rule := gates[name].Resources[resource]; !judged(rule).IsZero() {
				s.addons = append(s.addons, listing{addon: name, gate: gates[name], resource: resource, rule: rule})
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for i := range s.addons {
		group.Go(func() error {
			l := &s.addons[i]
			l.objects, l.err = g.Kube.Objects(ctx, l.resource.Kind(), "", l.rule.Selector)
			return ifUnreachable(l.err)
		})
	}
	var served []listing
	group.Go(func() (err error) {
		served, err = g.readAPIs(ctx, judged)
		return err
	})
	group.Go(func() error {
		s.secretErr = g.readSecret(ctx)
		return ifUnreachable(s.secretErr)
	})
	err := group.Wait()
	s.addons = append(s.addons, served...)
	return err
}

// readSecret proves that the API server can still decrypt. A list may come from its cache; a get comes from etcd.
func (g Gates) readSecret(ctx context.Context) error {
	secrets := g.Kube.Core.CoreV1().Secrets(kube.Namespace)
	list, err := secrets.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(list.Items) == 0 {
		return err
	}
	_, err = secrets.Get(ctx, list.Items[0].Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ifUnreachable keeps an error that says nothing about what was asked for. A Secret that cannot be decrypted and a conversion
// webhook that is down are internal errors, and last.
func ifUnreachable(err error) error {
	if kube.Transient(err) && !apierrors.IsInternalError(err) {
		return err
	}
	return nil
}
