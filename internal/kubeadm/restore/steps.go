package restore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/engine/backup"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/recovery"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/rules/report"
)

func (r *rollout) steps(snapshot *backup.Raised) (prepare plan.Action, steps []plan.Step) {
	if !r.finishing {
		steps = []plan.Step{
			{Name: "stopping the control planes", Apply: r.stop},
			{Name: "the nodes' files", Apply: r.putBack},
			{Name: "the snapshot", Apply: r.swap},
		}
	}
	return func(ctx context.Context, env plan.Env) error { return r.prepare(ctx, env, snapshot) }, append(steps,
		plan.Step{Name: "etcd", Apply: r.start, Verify: r.awaitMembers},
		plan.Step{Name: "Kubernetes", Verify: recovery.AwaitSecrets},
		plan.Step{Name: "the kubelets", Apply: r.restartWorkers, Verify: r.awaitNodes})
}

// change runs a script that is safe to repeat, and repeats it while the host does not answer.
func (r *rollout) change(ctx context.Context, env plan.Env, host cluster.Node, input []byte, name string, args ...string) error {
	err := wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
		_, err := r.client.Change(ctx, host, kubeadm.Script(name, args...), bytes.NewReader(input))
		if errors.As(err, new(ssh.Unreachable)) {
			return err
		}
		return wait.Final(err)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", host.Name, err)
	}
	return nil
}

func (r *rollout) prepare(ctx context.Context, env plan.Env, snapshot *backup.Raised) error {
	env.Awaiting("the members to build their data from the snapshot")
	var peers []string
	for _, one := range r.members {
		for _, address := range one.PeerURLs {
			peers = append(peers, one.Name+"="+address)
		}
	}
	token := "hop-" + rand.Text()
	return errors.Join(
		session.Each(ctx, r.members, func(ctx context.Context, one *member) error {
			from, to := io.Pipe()
			defer from.Close()
			go func() { to.CloseWithError(snapshot.Send(to)) }()
			if _, err := r.client.Change(ctx, one.host, kubeadm.Script("restore-stage", one.data, one.image, "--name="+one.Name, "--initial-cluster-token="+token,
				"--initial-cluster="+strings.Join(peers, ","), "--initial-advertise-peer-urls="+strings.Join(one.PeerURLs, ",")), from); err != nil {
				return fmt.Errorf("%s: %w", one.host.Name, err)
			}
			return nil
		}),
		session.Each(ctx, r.targets, func(ctx context.Context, t *target) error {
			if t.kubeletTo.IsZero() {
				return nil
			}
			return r.change(ctx, env, t.Node, nil, "fetch", t.kubeletTo.Tag(), r.client.Mirror())
		}))
}

func (r *rollout) stop(ctx context.Context, env plan.Env) error {
	// From here on, an etcd with a quorum is no longer one that an earlier run has finished with.
	if err := env.Note(ctx, recovery.GivenNote, ""); err != nil {
		return err
	}
	layout := map[bool]string{true: "external", false: "stacked"}[r.etcd.External]
	err := session.Each(ctx, r.controlPlanes(), func(ctx context.Context, t *target) error {
		return r.change(ctx, env, t.Node, nil, "restore-stop", layout)
	})
	if err != nil {
		return err
	}
	return r.externalUnits(ctx, env, "stop")
}

func (r *rollout) externalUnits(ctx context.Context, env plan.Env, verb string) error {
	if !r.etcd.External {
		return nil
	}
	return session.Each(ctx, r.members, func(ctx context.Context, one *member) error {
		return r.change(ctx, env, one.host, nil, "etcd-unit", verb)
	})
}

// putBack comes before the API does, so that no kubelet is ever newer than that.
func (r *rollout) putBack(ctx context.Context, env plan.Env) error {
	return session.Each(ctx, r.targets, func(ctx context.Context, t *target) error {
		files := slices.DeleteFunc(slices.Clone(t.files), func(file string) bool { return slices.Contains(t.staticPods(), file) })
		if len(files) > 0 {
			if err := r.change(ctx, env, t.Node, t.archive, "restore-files", files...); err != nil {
				return err
			}
		}
		if t.kubeletTo.IsZero() {
			return nil
		}
		err := r.client.RunJob(ctx, t.Node, kubeadm.JobName("programs", t.kubeletTo), kubeadm.Script("restore-programs", t.kubeletTo.Tag()), env.Policy.Rollout.Timeouts.Node, env.Awaiting)
		if err != nil {
			return fmt.Errorf("taking the kubelet of %s back: %w", t.Name, err)
		} else if env.Say("%s has the kubelet %s again", t.Name, t.kubeletTo.Tag()); t.ControlPlane {
			return nil
		}
		return r.change(ctx, env, t.Node, nil, "restore-start")
	})
}

func (r *rollout) swap(ctx context.Context, env plan.Env) error {
	aside := "member-before-restore-" + time.Now().UTC().Format("20060102T150405Z")
	err := session.Each(ctx, r.members, func(ctx context.Context, one *member) error {
		err := r.change(ctx, env, one.host, nil, "restore-swap", one.data, aside)
		if err == nil {
			env.Say("%s has the snapshot; any old data is in %s", one.host.Name, path.Join(one.data, aside))
		}
		return err
	})
	if err != nil {
		return err
	}
	return env.Note(ctx, recovery.GivenNote, "all")
}

func (r *rollout) start(ctx context.Context, env plan.Env) error {
	if err := r.externalUnits(ctx, env, "start"); err != nil {
		return err
	}
	return session.Each(ctx, r.controlPlanes(), func(ctx context.Context, t *target) error {
		if pods := t.staticPods(); len(pods) > 0 {
			if err := r.change(ctx, env, t.Node, t.archive, "restore-files", pods...); err != nil {
				return err
			}
		}
		return r.change(ctx, env, t.Node, nil, "restore-start")
	})
}

func (r *rollout) awaitMembers(ctx context.Context, env plan.Env) error {
	err := wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
		etcd := env.Etcd.Status(ctx, env.Cluster.ControlPlanes())
		if why := etcd.UnhealthyMembers(); why != "" {
			return errors.New("etcd is not healthy yet: " + why)
		}
		return nil
	})
	if err == nil {
		env.Say("etcd is healthy, with %s", report.Count(len(r.members), "member"))
	}
	return err
}

func (r *rollout) restartWorkers(ctx context.Context, env plan.Env) error {
	return session.Each(ctx, r.targets, func(ctx context.Context, t *target) error {
		if t.ControlPlane {
			return nil
		}
		return r.change(ctx, env, t.Node, nil, "restore-start")
	})
}

func (r *rollout) awaitNodes(ctx context.Context, env plan.Env) error {
	return wait.For(ctx, env.Policy.Rollout.Timeouts.Node, env.Awaiting, func(ctx context.Context) error {
		for _, t := range r.targets {
			if err := env.ReadMachine(ctx, &t.Node); err != nil {
				return fmt.Errorf("%s: %w", t.Name, err)
			}
			if err := recovery.Reported(ctx, env, r.Backup, t.Node); err != nil {
				return err
			}
			if now, err := kubeadm.Seen(ctx, env.Session, t.Node); err != nil || len(t.staticPods()) > 0 && !now.ServesAPI() {
				return cmp.Or(err, fmt.Errorf("the API server of %s is not ready", t.Name))
			}
		}
		return nil
	})
}
