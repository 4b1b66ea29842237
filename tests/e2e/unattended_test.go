package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/outside"
	"github.com/hop-cluster/hop/tests/lab/queue"
	"github.com/hop-cluster/hop/tests/lab/scenario"
)

func TestPauses(t *testing.T) {
	s := adopted(t, "workers: 3, maxUnavailable: 2")
	log := filepath.Join(t.TempDir(), "hooks")
	ended := func(t *testing.T) string {
		text, err := os.ReadFile(log)
		require.NoError(t, errors.Join(err, os.Remove(log)))
		return strings.Join(strings.Fields(string(text)), " ")
	}
	command := []string{"sh", "-c", `echo "$HOP_EVENT=$HOP_RESULT" >> "$0"`, log}
	s.Set(t, "hooks", []map[string]any{{"at": "onFailure", "command": command}, {"at": "finally", "command": command}})
	reboots := func() int { return len(s.Journal.Entries(journal.Reboot)) }

	_ = t.Run("pauseAfter holds back the resources after it", func(t *testing.T) {
		s.elsewhere(t, "pause").Fails("no hop is running")
		s.SetYAML(t, "{talosVersion: v1.13.9, kubeVersion: v1.36.5, rollout: {maxUnavailable: 2, pauseAfter: [controlPlanes, canary]}}")
		s.Up(t).Fails("pause   after canary", "is paused: the control planes are done")
		assert.Equal(t, 1, reboots())
		assert.NotContains(t, s.Up(t).Fails("is paused: the canary, worker-").Output, "Kubernetes v1.36.2 ->")
		assert.Equal(t, 2, reboots(), "the canary goes alone")
		s.leavesNothing(t)
		s.Up(t).Fails("Talos v1.13.5 -> v1.13.9 is done", "Kubernetes v1.36.2 -> v1.36.5 is paused: the control planes are done")
		s.Set(t, "rollout", nil)
		s.Up(t).Succeeds()
		assert.Equal(t, "finally=paused finally=paused finally=completed finally=paused finally=completed", ended(t))
	}) && t.Run("hop pause lets the open step finish", func(t *testing.T) {
		s.Set(t, "talosVersion", "v1.13.10")
		watch := s.Background(t, "hop", "status", "--watch")
		watch.WaitFor(t, "idle")
		run, release := s.upUntil(t, journal.On("cp-1", journal.Cordon))
		s.elsewhere(t, "pause").Succeeds("will pause after its open step")
		release()
		run.Wait(t).Fails("cp-1 is back on Talos v1.13.10", "ran `hop pause`")
		assert.Equal(t, 5, reboots())
		s.leavesNothing(t)
		watch.WaitFor(t, "paused: Talos v1.13.9 -> v1.13.10")
		watch.Interrupt()
		watch.Wait(t).Succeeds()
		assert.Equal(t, "finally=paused", ended(t))
	}) && t.Run("the last hooks run after Ctrl-C", func(t *testing.T) {
		run, release := s.upUntil(t, journal.On("", journal.Cordon))
		run.Interrupt()
		run.WaitFor(t, "received")
		release()
		run.Wait(t).Fails("interrupted")
		assert.Equal(t, "onFailure=interrupted finally=interrupted", ended(t))
		assert.Equal(t, "interrupted", s.status(t).State)
	}) && t.Run("a killed run reads as one, and its open step is finished outside the window", func(t *testing.T) {
		run, release := s.upUntil(t, journal.On("", journal.Install))
		require.True(t, run.KillProvider())
		release()
		run.Wait(t).Fails()
		status := s.status(t)
		assert.Equal(t, "interrupted", status.State)
		assert.Contains(t, status.steps(), "install, cordoned")
		s.SetYAML(t, "rollout: {"+windowUntil(time.Now().Add(-time.Minute))+"}")
		assert.NotContains(t, s.Preview(t).Succeeds("no longer renews it", "finishes the step that is open").Output, "Let it finish")
		before := reboots()
		s.Up(t).Fails("is paused: the window has closed")
		assert.Equal(t, before+1, reboots())
		s.leavesNothing(t)
		s.SetYAML(t, "waivers: [{guard: outside-window, component: talos, target: v1.13.10, reason: urgent}]")
		s.Up(t).Succeeds("is done")
	})
}

func TestWhatGoesWrongAtNight(t *testing.T) {
	queue.Jump(t)
	s := adopted(t, "workers: 1")
	receiver := outside.StartReceiver(t)
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)

	t.Run("a mistake fails the preview, and names its key", func(t *testing.T) {
		other := s.NewStack(t)
		other.SetYAML(t, `
rollout: {window: {schedule: "2:00", duration: 3h, timeZone: Berlin}, silence: {service: alertmanager}}
checks: [{name: a, alerts: {url: "planted:9093"}}, {name: b, alerts: {url: "http://127.0.0.1:1", matchers: ["a=b,c=d"]}}]`)
		other.Preview(t).Fails(`rollout.window.schedule: "2:00"`, `rollout.window.timeZone: "Berlin"`, "rollout.silence: service: ",
			`checks[0] "a": alerts: url: `, `checks[1] "b": alerts: matchers[0]: `)
		other.SetYAML(t, `{rollout: null, checks: null, "hop:backupKeep": 0}`)
		other.Set(t, "hop:notify", []any{other.Secret(t, "nfty://planted")})
		other.Set(t, "hop:backupStore", other.Secret(t, "s3://key:planted@bucket?endpoint=http://127.0.0.1:1"))
		result := other.Preview(t).Fails("hop:notify[0] is not the URL of a service", "hop:backupStore needs hop:backupRecipients", "hop:backupKeep must be at least 1")
		assert.NotContains(t, result.Output, "planted")
		other.Set(t, "hop:backupStore", "https://bucket.example")
		other.Preview(t).Fails("hop:backupStore: write it as s3://")
	})

	t.Run("a bucket that is unreachable stops the hop before its first change", func(t *testing.T) {
		bucket := outside.StartBucket(t)
		bucket.Stop()
		s.SetYAML(t, fmt.Sprintf(`{talosVersion: v1.13.9, "hop:backupRecipients": [%s], "hop:backupStore": %q, "hop:notify": [%q]}`, key.Recipient(), bucket.URL, receiver.URL))
		assert.NotContains(t, s.Up(t).Fails("did not start", "to hop:backupStore").Output, outside.BucketSecret)
		assert.Empty(t, s.Journal.Entries(journal.Cordon, journal.Install))
		assert.Contains(t, receiver.Heard()[1], "did not start")
		s.elsewhere(t, "status").Succeeds("failed: Talos v1.13.5 -> v1.13.9", "nothing was changed")
		s.Set(t, "hop:backupStore", nil)
	})

	t.Run("a step that was undone waits for a waiver, each time", func(t *testing.T) {
		s.Node("worker-1").SetFaults(scenario.NotReadyAfterUpgrade)
		s.SetYAML(t, `{"hop:backupKeep": 1, rollout: {retry: manual, timeouts: {node: 20s}}}`)
		waive := func(attempt int) {
			s.SetYAML(t, fmt.Sprintf("waivers: [{guard: retry, component: talos, target: v1.13.9, subject: attempt %d, reason: looked}]", attempt))
		}
		s.Up(t).Fails("hop rolled it back")
		first := s.status(t)
		assert.Equal(t, "failed", first.State)
		s.Up(t).Fails("block   [retry] attempt 2: The step for worker-1 has failed before")
		assert.Contains(t, receiver.Heard()[len(receiver.Heard())-1], "is stopped by [retry]")
		waive(2)
		s.Up(t).Fails("hop rolled it back")
		s.Up(t).Fails("block   [retry] attempt 3")

		s.Run(t, "hop", "backup").Succeeds("Removed the old backups")
		left, err := filepath.Glob(filepath.Join(s.Workspace.BackupDir(), "2*"))
		require.NoError(t, err)
		require.Len(t, left, 2)
		assert.Equal(t, first.Backup, left[0], "the unfinished hop's first backup stays")
		s.Node("worker-1").SetFaults()
		waive(3)
		s.Up(t).Succeeds("is done")
	})

	t.Run("without a node, without Kubernetes, and without the cluster", func(t *testing.T) {
		s.Up(t).Succeeds()
		s.Node("worker-1").PowerOff()
		assert.Contains(t, s.status(t).Nodes[1].Problem, "does not answer")
		s.Plane.Front("cp-1").Stop()
		result := s.elsewhere(t, "status").Fails("unknown", "cannot reach the Kubernetes API")
		assert.Regexp(t, `cp-1 +v1.13.9`, result.Stdout)
		assert.Equal(t, 1, result.Status)

		s.Node("cp-1").PowerOff()
		s.Run(t, "bash", "-e", workflowStep(t, "nightly.yml", "hop", "Hop")).Fails("cannot reach")
		review := s.Run(t, "sh", "-c", "pulumi preview --json | hop review").Fails("do not merge", "could not compare the cluster")
		assert.NotContains(t, review.Output, "no changes")
	})
}
