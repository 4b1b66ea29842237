package kubeadm

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hop-cluster/hop/internal/base/wait"
	"github.com/hop-cluster/hop/internal/kubeadm/ssh"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// jobTimeout outlasts kubeadm's own five minutes for each of four pods, and the build of a kernel's modules.
const jobTimeout = time.Hour

// Job is the last script that hop has started on a host as a systemd unit. Such a script outlives hop and its connection.
type Job struct {
	Name    string
	Running bool
	// Succeeded is false too for one that a reboot has cut short.
	Succeeded bool
	// Log is the end of its output.
	Log string
}

func parseJob(fields Fields) Job {
	return Job{Name: fields.Word("job"), Running: fields.Word("job-unit") == "active", Succeeded: fields.Word("job-status") == "0", Log: fields.Word("job-log")}
}

// JobName names the job that takes a part of a node to a version.
func JobName(part string, to version.Version) string { return part + " " + to.Tag() }

// JobFailed is a job that has ended badly, as opposed to one that hop has lost sight of.
type JobFailed struct{ Log string }

func (j JobFailed) Error() string { return cmp.Or(j.Log, "its job ended without a word") }

// RunJob starts a script, and waits for its end. It gives up on a host that does not answer for as long as patience.
func (c *Client) RunJob(ctx context.Context, node cluster.Node, name string, script ssh.Script, patience time.Duration, awaiting func(string)) error {
	if err := c.Fence(ctx); err != nil {
		return err
	}
	// The ID makes it safe to send the start again.
	next, answered := Script("start", rand.Text(), name, script.String()), time.Now()
	return wait.For(ctx, jobTimeout, awaiting, func(ctx context.Context) error {
		fields, err := c.Ask(ctx, node, next)
		if lost := errors.As(err, new(ssh.Unreachable)); lost && time.Since(answered) < patience {
			return fmt.Errorf("%s does not answer over SSH (%w)", node.Name, err)
		} else if lost {
			return wait.Final(fmt.Errorf("%s has not answered over SSH for %s: %w\nWhat hop started there goes on by itself, as the unit hop-job", node.Name, patience, err))
		} else if err != nil {
			return wait.Final(fmt.Errorf("%s: %w", node.Name, err))
		}
		next, answered = Script("job", "wait"), time.Now()
		switch job := parseJob(fields); {
		case job.Running:
			return fmt.Errorf("%s: %s", node.Name, cmp.Or(ssh.LastLines(job.Log, 1), name))
		case job.Name != name:
			return wait.Final(fmt.Errorf("somebody else has started %q on %s", job.Name, node.Name))
		case !job.Succeeded:
			return wait.Final(JobFailed{job.Log})
		}
		return nil
	})
}

// Busy names a job that runs on any host.
func (c *Client) Busy(ctx context.Context) error {
	// A backup may name hosts that have left the cluster since.
	nodes := c.seen()
	if len(nodes) == 0 {
		nodes = c.Known(ctx)
	}
	jobs := make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			if fields, err := c.Ask(ctx, node, Script("job", "look")); err == nil && parseJob(fields).Running {
				jobs[i] = fmt.Errorf("%s is still at work on %s, for an earlier run", node.Name, parseJob(fields).Name)
			}
		})
	}
	asking.Wait()
	return cmp.Or(append(jobs, nil)...)
}
