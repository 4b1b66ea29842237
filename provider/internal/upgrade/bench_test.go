package upgrade_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/provider/internal/report"
	"github.com/hop-cluster/hop/provider/internal/upgrade"
	"github.com/hop-cluster/hop/provider/internal/upgrade/charthop"
	"github.com/hop-cluster/hop/provider/internal/upgrade/kubehop"
	"github.com/hop-cluster/hop/provider/internal/upgrade/taloshop"
	"github.com/hop-cluster/hop/provider/internal/upgrade/upgradetest"
	"github.com/hop-cluster/hop/provider/internal/version"
	"github.com/hop-cluster/hop/tests/lab/charts"
	"github.com/hop-cluster/hop/tests/lab/labtest"
	"github.com/hop-cluster/hop/tests/lab/workloads"
)

// BenchmarkPreview is the provider's part of a preview: connect, observe, plan and judge.
// The lab answers from the same process, so its work is in the figures too.
func BenchmarkPreview(b *testing.B) {
	for _, size := range []struct{ nodes, pods int }{{7, 100}, {10, 300}, {100, 3000}} {
		b.Run(fmt.Sprintf("%d nodes", size.nodes), func(b *testing.B) {
			l := labtest.Start(b, fmt.Sprintf("{talos: v1.13.5, kubernetes: v1.35.4, cilium: {version: 1.19.6}, controlPlanes: 3, workers: %d}", size.nodes-3))
			var load []workloads.Installable
			for i := range size.pods / 10 {
				load = append(load, workloads.App{Name: fmt.Sprintf("app-%d", i), Replicas: 10})
			}
			require.NoError(b, l.Workloads.Install(b.Context(), load...))
			repository, err := charts.Repository(l.Dir, "1.19.8")
			require.NoError(b, err)

			for _, hop := range []upgrade.Hop{
				taloshop.Hop{Target: version.MustParse("1.13.11")},
				kubehop.Hop{Target: version.MustParse("1.35.9")},
				charthop.Hop{Chart: "cilium", Repository: repository, Target: version.MustParse("1.19.8")},
			} {
				b.Run(string(hop.Component()), func(b *testing.B) {
					request, _ := upgradetest.Request(b, hop)
					request.Log = report.Discard{}
					for b.Loop() {
						session, err := upgrade.Connect(b.Context(), upgradetest.Settings(b, l))
						require.NoError(b, err)
						_, err = session.Preview(b.Context(), request)
						require.NoError(b, err)
						session.Close()
					}
				})
			}
		})
	}
}
