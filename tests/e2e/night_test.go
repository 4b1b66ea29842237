package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hop-cluster/hop/tests/e2e/harness"
	"github.com/hop-cluster/hop/tests/lab/journal"
	"github.com/hop-cluster/hop/tests/lab/outside"
	"github.com/hop-cluster/hop/tests/lab/queue"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// hopStatus is the part of `hop status --json` that the tests read.
type hopStatus struct {
	State, Holder, Message, Backup string
	Hop                            struct {
		To, Place, Awaited          string
		AwaitedSeconds, LeftSeconds int
	}
	Nodes []struct{ Name, Talos, Step, Problem string }
}

// elsewhere runs hop as on another machine: in an empty folder, without Pulumi.
func (s site) elsewhere(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return s.Run(t, "env", append([]string{"-C", t.TempDir(), "PATH=", filepath.Join(s.Workspace.Root, "bin", "hop")}, args...)...)
}

func (s site) status(t *testing.T) (status hopStatus) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.elsewhere(t, "status", "--json").Succeeds().Stdout), &status))
	return status
}

func (s hopStatus) steps() (steps []string) {
	for _, node := range s.Nodes {
		steps = append(steps, node.Step)
	}
	slices.Sort(steps)
	return steps
}

// windowUntil is a window that has opened within the last hour.
func windowUntil(closes time.Time) string {
	zone, _ := time.LoadLocation("Asia/Kolkata")
	opened := time.Now().Add(-time.Hour).Truncate(time.Minute).In(zone)
	return fmt.Sprintf(`window: {schedule: "%d %d * * *", duration: %s, timeZone: Asia/Kolkata}`, opened.Minute(), opened.Hour(), closes.Sub(opened).Round(time.Second))
}

func (s site) leavesNothing(t *testing.T) {
	t.Helper()
	_, err := s.Kube().CoordinationV1().Leases("kube-system").Get(t.Context(), "hop-lock", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "the lock: %v", err)
	nodes, err := s.Kube().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, node := range nodes.Items {
		assert.False(t, node.Spec.Unschedulable, node.Name)
	}
}

func TestAHopAtNight(t *testing.T) {
	queue.Jump(t)
	const planted = "planted-in-the-config"
	s := adopted(t, "workers: 3")
	alerts, bucket, receiver, dead := outside.StartAlertmanager(t), outside.StartBucket(t), outside.StartReceiver(t), outside.StartReceiver(t)
	dead.Close()
	// The check reaches Alertmanager through the API server's proxy, and the silences by its URL.
	address, err := url.Parse(alerts.URL)
	require.NoError(t, err)
	s.Workloads.Answer("/api/v2/", httputil.NewSingleHostReverseProxy(address).ServeHTTP)
	require.NoError(t, s.Workloads.Install(t.Context(), workloads.App{Name: "alertmanager", Replicas: 2}))
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	keyFile := filepath.Join(t.TempDir(), "key.txt")
	require.NoError(t, os.WriteFile(keyFile, []byte(key.String()), 0o600))
	kept, err := s.Kube().CoreV1().Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{})
	require.NoError(t, err)

	configure := func(stack *harness.Stack, closes time.Time) {
		stack.SetYAML(t, fmt.Sprintf(`
talosVersion: v1.13.11
hop:backupRecipients: [%s]
hop:backupKeep: 1
rollout: {%s, soak: 2s, silence: {url: %q}, timeouts: {gate: 70s}}
checks: [{name: quiet, alerts: {service: "default/alertmanager:80", matchers: [severity=critical]}}]`, key.Recipient(), windowUntil(closes), alerts.URL))
		stack.Set(t, "hooks", []map[string]any{{"at": "finally", "command": []any{"true", stack.Secret(t, planted)}}})
		stack.Set(t, "hop:backupStore", stack.Secret(t, bucket.URL))
		stack.Set(t, "hop:notify", []any{stack.Secret(t, receiver.URL+"/planted-token"), stack.Secret(t, dead.URL+"/planted-token")})
	}
	heard := func(text string) bool { return strings.Contains(strings.Join(receiver.Heard(), "\n"), text) }
	var (
		first string
		said  []string
	)

	_ = t.Run("it starts in its window, soaks its canary, is held by an alert, and is paused from elsewhere", func(t *testing.T) {
		alerts.Fire(t, `"alertname": "Old", "severity": "critical"`, time.Now().Add(-time.Hour))
		configure(s.Stack, time.Now().Add(time.Hour))
		s.Preview(t).Succeeds("window  open until", "soak    2s", "encrypted and uploaded")
		assert.Empty(t, receiver.Heard())

		stale := s.NewStack(t)
		var reboots atomic.Int32
		third := s.Journal.Hold(func(e journal.Entry) bool { return e.Event == journal.Reboot && reboots.Add(1) == 3 })
		defer third.Release()
		run := s.StartUp(t)
		entry, err := third.Wait(run.Context(t))
		require.NoError(t, err, run.Output())
		resolve := alerts.Fire(t, fmt.Sprintf(`"alertname": "DiskSlow-%s", "severity": "critical", "node": %q`, planted, entry.Node), time.Now())
		silences := alerts.Silences(t)
		require.Len(t, silences, 2, "one for each label of the current node")
		assert.Contains(t, alerts.Call(t, "alerts?active=false", ""), "DiskSlow")
		third.Release()

		// The notice comes halfway to the gate's timeout. What is slow goes before it, so that the pause is in time.
		stale.Preview(t).Fails("holds the cluster's lock", "this stack never had v1.13.11")
		require.Eventually(t, func() bool { return heard("has been held for") }, 2*time.Minute, 200*time.Millisecond)
		status := s.status(t)
		assert.Equal(t, "running", status.State)
		assert.Contains(t, status.Hop.Awaited, `check "quiet" fails: firing since the hop began: DiskSlow-[secret] on `+entry.Node)
		assert.Positive(t, min(status.Hop.AwaitedSeconds, status.Hop.LeftSeconds))
		assert.Equal(t, []string{"done", "done", "reboot", "waiting"}, status.steps())
		for _, renewed := range alerts.Silences(t) {
			assert.True(t, slices.ContainsFunc(silences, func(s outside.Silence) bool { return s.ID == renewed.ID && s.EndsAt.Before(renewed.EndsAt) }))
		}

		s.elsewhere(t, "pause").Succeeds()
		resolve()
		result := run.Wait(t).Fails("Uploaded it as", "hop:notify[1] was not told", "is paused", "ran `hop pause`")
		assert.Equal(t, 2, strings.Count(result.Output, "The gates have passed for 2s"), "after the control plane, and after the canary")
		assert.Len(t, s.Journal.Entries(journal.Reboot), 3)
		assert.Empty(t, alerts.Silences(t))
		s.leavesNothing(t)
		status = s.status(t)
		assert.Equal(t, "paused", status.State)
		assert.Equal(t, []string{"done", "done", "done", "waiting"}, status.steps())
		first, said = filepath.Base(status.Backup), append(said, result.Output, s.elsewhere(t, "status").Succeeds("paused: Talos v1.13.5 -> v1.13.11", "Next: pulumi up").Output)
	}) && t.Run("outside the window nothing changes", func(t *testing.T) {
		configure(s.Stack, time.Now().Add(-time.Minute))
		since, before := s.Mark(), len(receiver.Heard())
		s.Preview(t).Succeeds("warn    [outside-window] The window is closed. It next opens on", "it was paused")
		s.Up(t).Fails("block   [outside-window]", "IST")
		assert.Empty(t, since())
		assert.Len(t, receiver.Heard(), before)
	}) && t.Run("a second machine, with no state, finishes it", func(t *testing.T) {
		require.NoError(t, os.RemoveAll(s.Workspace.BackupDir()))
		other := s.NewStack(t)
		configure(other, time.Now().Add(time.Hour))
		said = append(said, other.Up(t).Succeeds("Talos v1.13.5 -> v1.13.11 is done").Output)
		assert.Len(t, s.Journal.Entries(journal.Reboot), 4)
		assert.Equal(t, "idle", s.status(t).State)
		require.Len(t, receiver.Heard(), 5)
		for i, text := range []string{"has started.", "has been held for", "is paused", "goes on.", "hop lab: Talos v1.13.5 -> v1.13.11 is done."} {
			assert.Contains(t, receiver.Heard()[i], text)
		}

		events, err := s.Kube().CoreV1().Events("").List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=hop"})
		require.NoError(t, err)
		reasons := map[string]int{}
		for _, event := range events.Items {
			reasons[event.Reason]++
			said = append(said, event.Message)
		}
		assert.Equal(t, map[string]int{"HopStarted": 2, "HopStepStarted": 4, "HopStepDone": 4, "HopPaused": 1, "HopCompleted": 1}, reasons)
		assert.NotContains(t, strings.Join(slices.Concat(said, receiver.Heard()), "\n"), "planted")
	}) && t.Run("the bucket alone restores it", func(t *testing.T) {
		require.NoError(t, errors.Join(os.RemoveAll(s.Workspace.BackupDir()), s.Kube().CoreV1().Secrets("default").Delete(t.Context(), kept.Name, metav1.DeleteOptions{})))
		s.Run(t, "sh", "-c", `cat "$1" | hop backup --verify latest --store "$0" --identity /dev/stdin`, bucket.URL, keyFile).Succeeds("It is whole")
		s.elsewhere(t, "restore", first, "--store", bucket.URL, "--identity", keyFile, "--force", "--yes").Succeeds("The cluster is restored")
		_, err := s.Kube().CoreV1().Secrets("default").Get(t.Context(), kept.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, "v1.13.5", s.Node("cp-1").State().Version)
	})
}
