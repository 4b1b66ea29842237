package packagehop_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/kubeadm"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/tests/fake"
)

// onHosts has a stack with a new label, and a new version of each package upstream.
func onHosts(t *testing.T, test func(*testing.T, *fake.Cluster, *fake.Stack)) {
	synctest.Test(t, func(t *testing.T) {
		c := fake.New(fake.Shape{Kubeadm: true, ControlPlanes: 1, Workers: 2, Talos: version.MustParse("1.13.5"), Kubernetes: version.MustParse("1.35.2")})
		stack := c.NewStack("main")
		stack.Versions[cluster.OSPackages] = fake.VersionOf("2027-01")
		c.Publish(fake.PackageNames...)
		test(t, c, stack)
		assert.Empty(t, c.Referee.Objections())
		// hop's clean-up timers must end inside the test.
		time.Sleep(time.Minute)
	})
}

func previewed(stack *fake.Stack) string {
	run := stack.Start()
	run.Preview()
	return run.Log.String()
}

func TestEachHostGetsTheCanarysVersions(t *testing.T) {
	onHosts(t, func(t *testing.T, c *fake.Cluster, stack *fake.Stack) {
		c.Break(fake.MirrorAhead, "cp-1")
		stack.Rollout.Only = []string{"worker-1", "cp-1"}
		require.NoError(t, stack.Start().Up()[0].Err)
		c.Publish(fake.PackageNames...)
		stack.Rollout.Only = nil
		require.NoError(t, stack.Start().Up()[0].Err)
		for _, node := range c.State().Nodes {
			assert.Equal(t, fake.Packages{"curl": 2, "libc6": 2, "kubelet": 1}, node.Packages, node.Name)
		}
	})
}

func TestAVersionThatHasVanished(t *testing.T) {
	const lacks = "block   [package-change] worker-2: It would not get the versions of the other hosts. It would have curl 1, not 2."
	for name, downloaded := range map[string]bool{"after the download": true, "before it": false} {
		t.Run(name, func(t *testing.T) {
			onHosts(t, func(t *testing.T, c *fake.Cluster, stack *fake.Stack) {
				if stack.Rollout.PauseAfter = []policy.PausePoint{policy.AfterCanary}; !downloaded {
					stack.Rollout.Skip = []string{"worker-2"}
				}
				require.ErrorContains(t, stack.Start().Up()[0].Err, "the canary, worker-1, is done")
				c.Withdraw("curl")
				if stack.Rollout.Skip = nil; !downloaded {
					assert.Contains(t, previewed(stack), lacks)
					return
				}
				require.NoError(t, stack.Start().Up()[0].Err)
				assert.Equal(t, 2, c.State().Nodes[2].Packages["curl"])
			})
		})
	}
}

func TestWhatAHostSaysOfItself(t *testing.T) {
	const daily = "APT::Periodic::Unattended-Upgrade \"1\";\n"
	for name, test := range map[string]struct {
		facts kubeadm.Fields
		want  string
	}{
		"another system":            {kubeadm.Fields{"system": "rocky"}, "refuse  [host-requirement] worker-2: It runs rocky, and hop upgrades the packages only of debian and ubuntu."},
		"unattended-upgrades":       {kubeadm.Fields{"unattended": daily}, "warn    [foreign-owner] worker-2: unattended-upgrades upgrades it too"},
		"with reboots":              {kubeadm.Fields{"unattended": daily + `Unattended-Upgrade::Automatic-Reboot "true";`}, "block   [foreign-owner] worker-2: unattended-upgrades reboots it"},
		"with reboots, as a number": {kubeadm.Fields{"unattended": daily + `Unattended-Upgrade::Automatic-Reboot "1";`}, "block   [foreign-owner] worker-2"},
		"without reboots":           {kubeadm.Fields{"unattended": daily + `Unattended-Upgrade::Automatic-Reboot "false";`}, "warn    [foreign-owner] worker-2"},
		"switched off":              {kubeadm.Fields{"unattended": "APT::Periodic::Unattended-Upgrade \"0\";\nUnattended-Upgrade::Automatic-Reboot \"true\";"}, "verdict ready, with 1 finding"},
		"dpkg was cut short":        {kubeadm.Fields{"interrupted": "yes"}, "warn    [package-change] worker-2: dpkg has left packages half installed."},
	} {
		t.Run(name, func(t *testing.T) {
			onHosts(t, func(t *testing.T, c *fake.Cluster, stack *fake.Stack) {
				c.SetFacts("worker-2", test.facts)
				assert.Contains(t, previewed(stack), test.want)
			})
		})
	}
}

func TestKuredBlocks(t *testing.T) {
	onHosts(t, func(t *testing.T, c *fake.Cluster, stack *fake.Stack) {
		c.AddDaemonSet("dashboard", "example.com/kured/dashboard:1")
		assert.NotContains(t, previewed(stack), "[foreign-owner]")
		c.AddDaemonSet("reboots", "ghcr.io/kubereboot/kured:1.20.0")
		assert.Contains(t, previewed(stack), "block   [foreign-owner] kured: DaemonSet kube-system/reboots reboots a node")
	})
}
